import math

import numpy as np
from jit_support import case, floats, ints


def spd(n):
    a = floats(n, n)
    return a @ a.T + n * np.eye(n)


def pendulum(t, y, damping=0.1):
    return np.array([y[1], -math.sin(y[0]) - damping * y[1] + 0.3 * math.cos(t)])


def minmod(a, b):
    return np.where(a * b > 0, np.sign(a) * np.minimum(np.abs(a), np.abs(b)), 0.0)


def find_root(parent, i):
    while parent[i] != i:
        parent[i] = parent[parent[i]]
        i = parent[i]
    return i


@case(lambda: (floats(7, 6), floats(7, 6, seed=1)), lambda: (floats(6, 7).T, floats(7, 6)))
def red_black_poisson(u, f, sweeps=3, h=0.1):
    i, j = np.indices((u.shape[0] - 2, u.shape[1] - 2))
    inner = u[1:-1, 1:-1]
    for _ in range(sweeps):
        for colour in (0, 1):
            mask = (i + j) % 2 == colour
            mean = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - h**2 * f[1:-1, 1:-1])
            inner[mask] = mean[mask]
    return np.abs(inner).max()


@case(lambda: (floats(16), 0.4, 5), lambda: (floats(16, dtype=np.float32), 0.4, 2))
def limited_upwind_advection(q, courant, steps):
    for _ in range(steps):
        slope = minmod(q - np.roll(q, 1), np.roll(q, -1) - q)
        flux = q + 0.5 * (1 - courant) * slope
        q = q - courant * (flux - np.roll(flux, 1))
    return q


@case(lambda: (24, 30))
def fdtd_pulse(n, steps):
    e, h = np.zeros(n), np.zeros(n - 1)
    probe = []
    for t in range(steps):
        h += 0.5 * np.diff(e)
        e[1:-1] += 0.5 * (h[1:] - h[:-1])
        e[n // 3] += math.exp(-(((t - 8) / 3) ** 2))
        probe.append(e[n // 2])
    return e, np.asarray(probe)


@case(lambda: (np.array([1.0, 0.0]), np.linspace(0, 2, 11)))
def runge_kutta_trajectory(y0, t):
    y = np.zeros((len(t),) + y0.shape)
    y[0] = y0
    for n, h in enumerate(np.diff(t)):
        k1 = pendulum(t[n], y[n])
        k2 = pendulum(t[n] + h / 2, y[n] + h / 2 * k1)
        k3 = pendulum(t[n] + h / 2, y[n] + h / 2 * k2)
        k4 = pendulum(t[n] + h, y[n] + h * k3)
        y[n + 1] = y[n] + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
    return y


@case(lambda: (np.array([1.0, 0.0]), 1.5))
def adaptive_heun(y, end, tol=1e-3):
    t, h, rejected = 0, 1, 0
    while t < end:
        h = min(h, end - t)
        k1 = pendulum(t, y, damping=0.5)
        k2 = pendulum(t + h, y + h * k1, damping=0.5)
        error = h / 2 * np.linalg.norm(k2 - k1)
        if error <= tol:
            t, y = t + h, y + h / 2 * (k1 + k2)
        else:
            rejected += 1
        h *= min(2, max(0.2, 0.9 * math.sqrt(tol / (error + 1e-30))))
    return y, rejected


@case(lambda: (floats(6, 3) * 3, 5.0), lambda: (floats(1, 2), 5.0))
def periodic_lennard_jones(x, box):
    d = x[:, None, :] - x[None, :, :]
    d -= box * np.rint(d / box)
    r2 = (d**2).sum(-1)
    np.fill_diagonal(r2, np.inf)
    s6 = r2**-3
    force = np.einsum("ij,ijk->ik", 24 * (2 * s6**2 - s6) / r2, d)
    return force, 2 * np.sum(s6**2 - s6)


@case(lambda: (floats(20) * 5, np.abs(floats(20, seed=1)), 8), lambda: (floats(0), floats(0), 4))
def cloud_in_cell_deposit(x, charge, cells):
    left = np.floor(x).astype(np.intp)
    fraction = x - left
    density = np.zeros(cells)
    np.add.at(density, left % cells, charge * (1 - fraction))
    np.add.at(density, (left + 1) % cells, charge * fraction)
    return density


@case(lambda: (spd(6), floats(6)), lambda: (spd(3), np.zeros(3)))
def preconditioned_conjugate_gradient(a, b, tol=1e-7):
    x = np.zeros_like(b)
    r = b.copy()
    p = z = r / np.diag(a)
    rz = r @ z
    for _ in range(2 * len(b)):
        if np.linalg.norm(r) < tol:
            break
        ap = a @ p
        alpha = rz / (p @ ap)
        x += alpha * p
        r -= alpha * ap
        z = r / np.diag(a)
        rz, previous = r @ z, rz
        p = z + rz / previous * p
    return x


@case(lambda: (floats(5, 5),), lambda: (floats(4, 4).T,), lambda: (floats(1, 1),))
def pivoted_lu_in_place(a):
    n = len(a)
    order = np.arange(n)
    for k in range(n - 1):
        p = k + np.argmax(np.abs(a[k:, k]))
        if p != k:
            a[[k, p]] = a[[p, k]]
            order[k], order[p] = order[p], order[k]
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= a[k + 1 :, k, None] * a[k, k + 1 :]
    return np.tril(a, -1) + np.eye(n), np.triu(a), order


@case(lambda: (floats(5, 3),), lambda: (ints(4, 3),))
def householder_triangularisation(a):
    r = a.astype(float)
    for k in range(min(r.shape)):
        v = r[k:, k].copy()
        v[0] += math.copysign(np.linalg.norm(v), v[0])
        v /= np.sqrt(v.dot(v))
        r[k:, k:] -= 2 * np.outer(v, v @ r[k:, k:])
    return np.triu(r)


@case(lambda: (floats(5), floats(6) + 6, floats(5, seed=1), floats(6, 2)))
def tridiagonal_with_many_right_sides(lower, diagonal, upper, rhs):
    d, x = diagonal.copy(), rhs.copy()
    for i in range(1, len(d)):
        w = lower[i - 1] / d[i - 1]
        d[i] -= w * upper[i - 1]
        x[i] -= w * x[i - 1]
    x[-1] /= d[-1]
    for i in reversed(range(len(d) - 1)):
        x[i] = (x[i] - upper[i] * x[i + 1]) / d[i]
    return x


@case(lambda: (np.array([0, 2, 2, 5], np.int32), np.array([0, 3, 1, 2, 3], np.int32), floats(5), floats(4)))
def sparse_product_with_empty_row(indptr, indices, data, x):
    y = np.empty(len(indptr) - 1, dtype=np.result_type(data, x))
    for row, (lo, hi) in enumerate(zip(indptr[:-1], indptr[1:])):
        y[row] = data[lo:hi] @ x[indices[lo:hi]]
    return y


@case(lambda: (np.array([[0.0, 0.0], [1.0, 0.0], [1.2, 1.0], [0.0, 0.8]]), np.array([[0, 1, 2], [0, 2, 3]])))
def triangle_stiffness_assembly(nodes, triangles):
    stiffness = np.zeros((len(nodes), len(nodes)))
    for triangle in triangles:
        m = np.column_stack((np.ones(3), nodes[triangle]))
        gradients = np.linalg.inv(m)[1:]
        area = abs(np.linalg.det(m)) / 2
        stiffness[np.ix_(triangle, triangle)] += area * gradients.T @ gradients
    return stiffness


@case(lambda: (np.array([0.1, 0.4, np.nan, 1.1, 1.7, np.nan]),))
def kalman_with_missing_readings(readings, dt=0.5):
    f = np.array([[1, dt], [0, 1]])
    h = np.array([[1.0, 0.0]])
    x, p = np.zeros(2), np.eye(2)
    for z in readings:
        x = f @ x
        p = f @ p @ f.T + 0.01 * np.eye(2)
        if np.isnan(z):
            continue
        gain = p @ h.T @ np.linalg.inv(h @ p @ h.T + 0.2)
        x += gain @ (z - h @ x)
        p = (np.eye(2) - gain @ h) @ p
    return x, p


@case(lambda: (floats(20, 2), 3), lambda: (floats(12, 3, dtype=np.float32), 2))
def k_means_until_labels_settle(points, k):
    centres = points[:k].copy()
    labels = np.full(len(points), -1)
    while True:
        fresh = np.linalg.norm(points[:, None] - centres, axis=2).argmin(axis=1)
        if (fresh == labels).all():
            return centres, labels
        labels = fresh
        for c in range(k):
            if np.any(labels == c):
                centres[c] = points[labels == c].mean(axis=0)


@case(lambda: (floats(6, 4, dtype=np.float32), floats(4, 3, dtype=np.float32), ints(6, hi=3)))
def softmax_regression_step(x, w, y, rate=0.1):
    n = x.shape[0]
    logits = x @ w
    logits -= logits.max(axis=1, keepdims=True)
    p = np.exp(logits)
    p /= p.sum(axis=1, keepdims=True)
    loss = -np.log(p[range(n), y]).mean()
    p[np.arange(n), y] -= 1
    w -= rate * (x.T @ p) / n
    return loss


@case(lambda: (floats(2, 5, 4, dtype=np.float32),), lambda: (floats(1, 1, 4),))
def causal_attention(x):
    length, width = x.shape[-2:]
    scores = x @ x.swapaxes(-1, -2) / width**0.5
    scores[:, ~np.tri(length, dtype=bool)] = -np.inf
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return (weights / weights.sum(-1, keepdims=True)) @ x


@case(lambda: (floats(25), np.array([-1.0, 1.0])))
def gaussian_mixture_em(x, mean):
    weight, variance = np.full(2, 0.5), np.ones(2)
    for _ in range(4):
        r = weight * np.exp(-0.5 * (x[:, None] - mean) ** 2 / variance) / np.sqrt(2 * np.pi * variance)
        r /= r.sum(1)[:, None]
        mass = r.sum(0)
        mean = x @ r / mass
        variance = (r * (x[:, None] - mean) ** 2).sum(0) / mass
        weight = mass / x.size
    return weight, mean, variance


@case(lambda: (floats(3, 3), floats(3, 4), ints(7, hi=4)), lambda: (floats(3, 3), floats(3, 4), ints(1, hi=4)))
def viterbi_path(transition, emission, seen):
    score = emission[:, seen[0]]
    back = []
    for symbol in seen[1:]:
        candidates = score[:, None] + transition
        back.append(candidates.argmax(axis=0))
        score = candidates.max(axis=0) + emission[:, symbol]
    path = [score.argmax()]
    for pointers in reversed(back):
        path.append(pointers[path[-1]])
    return np.array(path[::-1]), score.max()


@case(lambda: (floats(8), floats(6), 3), lambda: (floats(2), floats(7), 1))
def banded_time_warping(a, b, band):
    cost = np.full((len(a) + 1, len(b) + 1), np.inf)
    cost[0, 0] = 0
    for i in range(1, len(a) + 1):
        for j in range(max(1, i - band), min(len(b), i + band) + 1):
            cost[i, j] = abs(a[i - 1] - b[j - 1]) + min(cost[i - 1, j], cost[i, j - 1], cost[i - 1, j - 1])
    return cost[-1, -1]


@case(lambda: (ints(5, lo=1, hi=7), ints(5, hi=30, seed=1), 12))
def knapsack_by_shifted_slices(weights, values, capacity):
    best = np.zeros(capacity + 1, dtype=values.dtype)
    for w, v in zip(weights, values):
        best[w:] = np.maximum(best[w:], best[:-w] + v)
    return best


@case(lambda: (np.where(floats(6, 6) > -0.3, np.abs(floats(6, 6, seed=1)), np.inf),))
def dense_dijkstra(weights, source=0):
    distance = np.full(len(weights), np.inf)
    distance[source] = 0
    done = np.zeros(len(weights), dtype=bool)
    while not done.all():
        pending = np.where(done, np.inf, distance)
        u = pending.argmin()
        if math.isinf(pending[u]):
            break
        done[u] = True
        np.minimum(distance, distance[u] + weights[u], out=distance)
    return distance


@case(lambda: (9, ints(6, 2, hi=9)), lambda: (3, ints(0, 2)), lambda: (9, ints(6, 2, hi=9, dtype=np.int32)))
def connected_components(n, edges):
    parent = np.arange(n)
    for u, v in edges:
        ru, rv = find_root(parent, u), find_root(parent, v)
        if ru != rv:
            parent[max(ru, rv)] = min(ru, rv)
    return np.array([find_root(parent, i) for i in range(n)])


@case(lambda: (ints(6, 7, hi=2, dtype=np.uint8), 3))
def game_of_life(board, steps):
    for _ in range(steps):
        around = sum(np.roll(board, (i, j), (0, 1)) for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j)
        board = ((around == 3) | (board & (around == 2))).astype(np.uint8)
    return board


@case(lambda: (ints(6, 8, lo=40, hi=180, dtype=np.uint8),))
def histogram_equalisation(image):
    cdf = np.bincount(image.ravel(), minlength=256).cumsum()
    lowest = cdf[cdf > 0][0]
    table = np.clip(np.round((cdf - lowest) * 255 / (image.size - lowest)), 0, 255).astype(np.uint8)
    return table[image]


@case(lambda: (floats(5, 6), floats(9) * 2 + 2, floats(9, seed=1) * 2 + 2))
def bilinear_sampling(image, x, y):
    rows, columns = image.shape
    i = np.clip(np.floor(y).astype(int), 0, rows - 2)
    j = np.clip(np.floor(x).astype(int), 0, columns - 2)
    v, u = y - i, x - j
    top = image[i, j] * (1 - u) + image[i, j + 1] * u
    bottom = image[i + 1, j] * (1 - u) + image[i + 1, j + 1] * u
    return top * (1 - v) + bottom * v


@case(lambda: (7, 9, 12))
def julia_escape_times(rows, columns, limit, c=-0.4 + 0.6j):
    z = np.linspace(-1.5, 1.5, columns) + 1j * np.linspace(-1, 1, rows)[:, None]
    alive = np.ones(z.shape, bool)
    time = np.zeros(z.shape, np.int32)
    for _ in range(limit):
        z[alive] = z[alive] ** 2 + c
        alive &= abs(z) <= 2
        time += alive
    return time


@case(lambda: (floats(16),), lambda: (floats(1),))
def radix_two_transform(x):
    spectrum = x.astype(complex).reshape(1, -1)
    while spectrum.shape[1] > 1:
        m, half = spectrum.shape[0], spectrum.shape[1] // 2
        twiddled = np.exp(-1j * np.pi * np.arange(m) / m)[:, None] * spectrum[:, half:]
        spectrum = np.vstack([spectrum[:, :half] + twiddled, spectrum[:, :half] - twiddled])
    return spectrum.ravel()


@case(lambda: (np.linspace(0.1, 6, 7), 0.6), lambda: (np.array([0.0]), 0.1))
def kepler_equation(mean_anomaly, e):
    anomaly = mean_anomaly.copy()
    for iteration in range(30):
        step = (anomaly - e * np.sin(anomaly) - mean_anomaly) / (1 - e * np.cos(anomaly))
        anomaly -= step
        if np.all(np.abs(step) < 1e-9):
            break
    else:
        raise RuntimeError("no convergence")
    return anomaly, iteration


@case(lambda: (100.0, 105, 0.03, 0.25, 12))
def american_put_on_a_tree(spot, strike, rate, volatility, steps):
    up = math.exp(volatility * math.sqrt(1 / steps))
    growth = math.exp(rate / steps)
    p = (growth - 1 / up) / (up - 1 / up)
    price = spot * up ** np.arange(-steps, steps + 1, 2)
    value = np.maximum(strike - price, 0)
    for _ in range(steps):
        price = price[:-1] * up
        value = np.maximum((p * value[1:] + (1 - p) * value[:-1]) / growth, strike - price)
    return float(value[0])


@case(lambda: (np.append(floats(20), [15.0, -40.0, np.nan]),))
def sigma_clipping(data, sigmas=2.5):
    data = data[np.isfinite(data)]
    previous = -1
    while data.size != previous:
        previous = data.size
        data = data[np.abs(data - np.median(data)) < sigmas * data.std()]
    return data.mean(), data.size


@case(lambda: (floats(30), np.linspace(0, 3, 30)))
def smooth_differentiate_and_resample(y, t):
    window = np.hanning(5)
    smooth = np.convolve(y, window / window.sum(), mode="same")
    slope = np.gradient(smooth, t[1] - t[0])
    peaks = np.where((slope[:-1] > 0) & (slope[1:] <= 0))[0]
    return t[peaks], np.interp([-1.0, 0.55, 9.0], t, smooth), np.trapezoid(smooth, t)


@case(lambda: (ints(15, hi=3),), lambda: (ints(1),))
def run_length_round_trip(a):
    starts = np.flatnonzero(np.concatenate(([True], a[1:] != a[:-1])))
    lengths = np.diff(starts, append=len(a))
    return a[starts], lengths, np.repeat(a[starts], lengths)


@case(lambda: (60,), lambda: (2,))
def prime_sieve(n):
    prime = np.ones(n + 1, dtype=bool)
    prime[:2] = False
    for p in range(2, int(n**0.5) + 1):
        if prime[p]:
            prime[p * p :: p] = False
    return prime.nonzero()[0]


@case(lambda: (ints(9, hi=256, dtype=np.uint8),), lambda: (ints(0, dtype=np.uint8),))
def bitwise_crc32(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= int(byte)
        for _ in range(8):
            crc = (crc >> 1) ^ (0xEDB88320 & -(crc & 1))
    return ~crc & 0xFFFFFFFF
