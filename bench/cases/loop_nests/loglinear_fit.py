import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


def deviance(counts: Array, fit: Array) -> float:
    # An empty cell's logarithm is multiplied by zero, so any finite one will do.
    ratio = np.maximum(counts, 1) / fit
    return 2 * float(np.multiply(np.log(ratio, out=ratio), counts, out=ratio).sum())


@parallel_jit
def rake(seen_ij: Array, seen_ik: Array, seen_jk: Array, rounds: int) -> Array:
    ni, (nj, nk) = len(seen_ij), seen_jk.shape
    fit = np.ones((ni, nj, nk))
    for _ in range(rounds):
        # The first two margins stay within one slab, so they share a pass.
        for i in numba.prange(ni):
            margin = np.zeros(nk)
            for j in range(nj):
                total = 0.0
                for k in range(nk):
                    total += fit[i, j, k]
                factor = seen_ij[i, j] / total
                for k in range(nk):
                    fit[i, j, k] *= factor
                    margin[k] += fit[i, j, k]
            for k in range(nk):
                margin[k] = seen_ik[i, k] / margin[k]
            for j in range(nj):
                for k in range(nk):
                    fit[i, j, k] *= margin[k]
        for j in numba.prange(nj):
            margin = np.zeros(nk)
            for i in range(ni):
                for k in range(nk):
                    margin[k] += fit[i, j, k]
            for k in range(nk):
                margin[k] = seen_jk[j, k] / margin[k]
            for i in range(ni):
                for k in range(nk):
                    fit[i, j, k] *= margin[k]
    return fit


def margins(counts: Array) -> tuple[Array, Array, Array]:
    return counts.sum(2, np.int32), counts.sum(1, np.int32), counts.sum(0, np.int32)


def with_numba(counts: Array, rounds: int) -> tuple[Array, float]:
    fit = rake(*margins(counts), rounds)
    return fit, deviance(counts, fit)


def with_numpy(counts: Array, rounds: int) -> tuple[Array, float]:
    seen_ij, seen_ik, seen_jk = margins(counts)
    fit = np.ones(counts.shape)
    for _ in range(rounds):
        fit *= (seen_ij / fit.sum(2))[:, :, None]
        fit *= (seen_ik / fit.sum(1))[:, None]
        fit *= seen_jk / fit.sum(0)
    return fit, deviance(counts, fit)


def case() -> Case:
    ni, nj, nk = 60, 50, 90
    rate = np.exp(1.5 + uniform(ni, nj, 1) + uniform(ni, 1, nk) + uniform(1, nj, nk))
    counts = np.random.default_rng(0).poisson(rate).astype(np.int32)
    return Case([counts, 12], {"numba": with_numba, "numpy": with_numpy}, 1e-9)
