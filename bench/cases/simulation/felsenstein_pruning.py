import numba
import numpy as np

from cases import Array, Case, jit, parallel_jit, uniform

BLOCK = 128


@jit
def join(p: Array, x: Array, q: Array, y: Array, out: Array) -> None:
    for a in range(4):
        p0, p1, p2, p3 = p[a, 0], p[a, 1], p[a, 2], p[a, 3]
        q0, q1, q2, q3 = q[a, 0], q[a, 1], q[a, 2], q[a, 3]
        for s in range(out.shape[1]):
            left = p0 * x[0, s] + p1 * x[1, s] + p2 * x[2, s] + p3 * x[3, s]
            out[a, s] = left * (q0 * y[0, s] + q1 * y[1, s] + q2 * y[2, s] + q3 * y[3, s])


@jit
def prune(tips: Array, children: Array, transition: Array, frequency: Array, first: int, out: Array) -> None:
    taxa, rates, sites = tips.shape[0], transition.shape[1], out.size
    # Sites lie innermost, so that they fill the lanes.
    partial = np.empty((2 * taxa - 1, 4, sites))
    for t in range(taxa):
        codes = tips[t, first : first + sites]
        for a in range(4):
            for s in range(sites):
                partial[t, a, s] = (codes[s] >> a) & 1
    total = np.zeros(sites)
    for c in range(rates):
        for n in range(taxa - 1):
            left, right = children[n, 0], children[n, 1]
            join(transition[left, c], partial[left], transition[right, c], partial[right], partial[taxa + n])
        for a in range(4):
            for s in range(sites):
                total[s] += frequency[a] * partial[2 * taxa - 2, a, s]
    for s in range(sites):
        out[s] = np.log(total[s] / rates)


@parallel_jit
def by_blocks(tips: Array, children: Array, transition: Array, frequency: Array) -> Array:
    likelihood = np.empty(tips.shape[1])
    for block in numba.prange((likelihood.size + BLOCK - 1) // BLOCK):
        first = block * BLOCK
        prune(tips, children, transition, frequency, first, likelihood[first : first + BLOCK])
    return likelihood


def case() -> Case:
    taxa, sites = 48, 9000
    random = np.random.default_rng(0)
    roots, children = list(range(taxa)), []
    for node in range(taxa, 2 * taxa - 1):
        children.append([roots.pop(int(random.integers(len(roots)))) for _ in range(2)])
        roots.append(node)
    tips = random.choice(np.array([1, 2, 4, 8, 15], np.uint8), (taxa, sites), p=[0.28, 0.2, 0.2, 0.28, 0.04])
    # The F81 model: a base stays, or is drawn afresh.
    frequency = np.array([0.3, 0.2, 0.2, 0.3])
    lengths = uniform(2 * taxa - 2, dtype=np.float64, low=0.02, high=0.4)
    stay = np.exp(-np.outer(lengths, [0.14, 0.48, 1.0, 2.38]))[:, :, None, None]
    transition = stay * np.eye(4) + (1 - stay) * frequency
    return Case([tips, np.array(children, np.int32), transition, frequency], {"numba": by_blocks}, tolerance=1e-11)
