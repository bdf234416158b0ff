import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform

# A constant number of variables lets the short loops unroll.
K = 7


@parallel_jit
def loops(horizon: int, lags: Array, impact: Array) -> tuple[Array, Array]:
    draws, order = lags.shape[:2]
    response, share = np.empty((draws, horizon, K, K)), np.empty((draws, K, K))
    for d in numba.prange(draws):
        row, variance = np.empty(K), np.empty((K, K))
        for i in range(K):
            for j in range(K):
                response[d, 0, i, j] = impact[d, i, j]
                variance[i, j] = impact[d, i, j] * impact[d, i, j]
        for h in range(1, horizon):
            for i in range(K):
                for j in range(K):
                    row[j] = 0
                for p in range(min(h, order)):
                    earlier = response[d, h - 1 - p]
                    for k in range(K):
                        coefficient = lags[d, p, i, k]
                        for j in range(K):
                            row[j] += coefficient * earlier[k, j]
                for j in range(K):
                    response[d, h, i, j] = row[j]
                    variance[i, j] += row[j] * row[j]
        for i in range(K):
            total = 0.0
            for j in range(K):
                total += variance[i, j]
            for j in range(K):
                share[d, i, j] = variance[i, j] / total
    return response, share


def with_numpy(horizon: int, lags: Array, impact: Array) -> tuple[Array, Array]:
    draws, order = lags.shape[:2]
    # With the oldest lag first, each horizon is one batched product with the responses before it.
    stacked = lags[:, ::-1].transpose(0, 2, 1, 3).reshape(draws, K, order * K)
    response = np.empty((draws, horizon, K, K))
    response[:, 0] = impact
    for h in range(1, horizon):
        used = min(h, order)
        np.matmul(stacked[:, :, -used * K :], response[:, h - used : h].reshape(draws, -1, K), out=response[:, h])
    variance = np.einsum("dhij,dhij->dij", response, response)
    return response, variance / variance.sum(axis=2, keepdims=True)


def case() -> Case:
    # The model is quarterly, with four lags and persistent but stable variables.
    lags = 0.04 * uniform(500, 4, K, K, dtype=np.float64)
    lags[:, 0] += 0.7 * np.eye(K)
    impact = np.tril(0.3 * uniform(500, K, K, dtype=np.float64)) + np.eye(K)
    return Case([40, lags, impact], {"numba": loops, "numpy": with_numpy}, tolerance=1e-9)
