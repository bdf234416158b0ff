import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


def standardize(returns: Array) -> Array:
    """Gives each asset a dense row."""
    z: Array = np.ascontiguousarray((returns - returns.mean(axis=0)).T)
    z /= np.sqrt(np.einsum("it,it->i", z, z) / len(returns))[:, None]
    return z


def with_numpy(returns: Array) -> Array:
    z = standardize(returns)
    n, periods = z.shape
    skew = np.empty((n, n, n))
    for j in range(n):
        # With the middle index fixed, the distinct moments fill a rectangle, which is one matrix product.
        block = z[j:] @ (z[: j + 1] * (z[j] / periods)).T
        skew[j:, j, : j + 1] = skew[j:, : j + 1, j] = skew[j, j:, : j + 1] = block
        skew[: j + 1, j, j:] = skew[: j + 1, j:, j] = skew[j, : j + 1, j:] = block.T
    return skew


@parallel_jit
def moments(z: Array) -> Array:
    n, periods = z.shape
    skew = np.empty((n, n, n))
    # The work is symmetric about the middle j, so equal halves balance the threads.
    for j in numba.prange(n):
        pair = np.empty(periods)
        for i in range(j, n):
            for t in range(periods):
                pair[t] = z[i, t] * z[j, t]
            for k in range(j + 1):
                total = 0.0
                for t in range(periods):
                    total += pair[t] * z[k, t]
                moment = total / periods
                skew[i, j, k] = skew[i, k, j] = skew[j, i, k] = moment
                skew[j, k, i] = skew[k, i, j] = skew[k, j, i] = moment
    return skew


def loops(returns: Array) -> Array:
    return moments(standardize(returns))


def case() -> Case:
    # A skewed market factor gives the assets co-moments that are not just noise.
    market = uniform(1260, 1, dtype=np.float64, low=0) ** 3
    returns = 0.02 * uniform(1260, 60, dtype=np.float64) - 0.05 * market
    return Case([returns], {"numpy": with_numpy, "numba": loops}, tolerance=1e-9)
