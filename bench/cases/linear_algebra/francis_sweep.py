import numpy as np
from scipy.linalg import hessenberg

from cases import Array, Case, jit, uniform


@jit
def reflect(a: Array, b: Array, c: Array, tau: float, v1: float, v2: float) -> None:
    for j in range(len(a)):
        p, q, r = a[j], b[j], c[j]
        w = tau * (p + v1 * q + v2 * r)
        a[j], b[j], c[j] = p - w, q - w * v1, r - w * v2


@jit
def rotate(a: Array, b: Array, cosine: float, sine: float) -> None:
    for j in range(len(a)):
        a[j], b[j] = cosine * a[j] + sine * b[j], cosine * b[j] - sine * a[j]


@jit
def sweeps(h: Array, z: Array, shift_sum: Array, shift_product: Array) -> tuple[Array, Array]:
    # Each reflector waits for the one before, and is too little work to share between threads.
    n = len(h)
    for s in range(len(shift_sum)):
        a = h[0, 0] * (h[0, 0] - shift_sum[s]) + h[0, 1] * h[1, 0] + shift_product[s]
        b = h[1, 0] * (h[0, 0] + h[1, 1] - shift_sum[s])
        c = h[1, 0] * h[2, 1]
        for k in range(n - 2):
            norm = np.sqrt(a * a + b * b + c * c)
            beta = norm if a < 0 else -norm
            tau, v1, v2 = (beta - a) / beta, b / (a - beta), c / (a - beta)
            if k > 0:
                h[k, k - 1], h[k + 1, k - 1], h[k + 2, k - 1] = beta, 0.0, 0.0
            reflect(h[k, k:], h[k + 1, k:], h[k + 2, k:], tau, v1, v2)
            rows = min(k + 4, n)
            reflect(h[:rows, k], h[:rows, k + 1], h[:rows, k + 2], tau, v1, v2)
            reflect(z[k], z[k + 1], z[k + 2], tau, v1, v2)
            a, b, c = h[k + 1, k], h[k + 2, k], h[k + 3, k] if k + 3 < n else 0.0
        radius = np.sqrt(a * a + b * b)
        cosine, sine = a / radius, b / radius
        h[n - 2, n - 3], h[n - 1, n - 3] = radius, 0.0
        rotate(h[n - 2, n - 2 :], h[n - 1, n - 2 :], cosine, sine)
        rotate(h[:, n - 2], h[:, n - 1], cosine, sine)
        rotate(z[n - 2], z[n - 1], cosine, sine)
    return h, z


def case() -> Case:
    n, pairs = 300, 12
    h, q = hessenberg(uniform(n, n, dtype=np.float64), calc_q=True)
    # Conjugate pairs from inside the spectrum's disc.
    real, imaginary = uniform(2, pairs, dtype=np.float64, low=-6, high=6)
    arguments = [np.ascontiguousarray(h), np.ascontiguousarray(q.T), 2 * real, real**2 + imaginary**2]
    return Case(arguments, {"numba": sweeps}, tolerance=1e-8, restores=True)
