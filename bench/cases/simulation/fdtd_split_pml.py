import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(
    ezx: Array, ezy: Array, hx: Array, hy: Array, inv_eps: Array, ax: Array, ay: Array, pulse: Array, probe: Array
) -> tuple[Array, Array, Array, Array, Array]:
    nx, ny = ezx.shape
    for t in range(len(pulse)):
        for i in prange(nx - 1):
            decay, gain = ax[0, i], ax[1, i]
            for j in range(ny - 1):
                ez = ezx[i, j] + ezy[i, j]
                hx[i, j] = ay[0, j] * hx[i, j] - ay[1, j] * (ezx[i, j + 1] + ezy[i, j + 1] - ez)
                hy[i, j] = decay * hy[i, j] + gain * (ezx[i + 1, j] + ezy[i + 1, j] - ez)
        for i in prange(1, nx - 1):
            decay, gain = ax[2, i], ax[3, i]
            # Counting from 0 spares Numba its test for negative indices.
            for k in range(ny - 2):
                j = k + 1
                ezx[i, j] = decay * ezx[i, j] + gain * inv_eps[i, j] * (hy[i, j] - hy[i - 1, j])
                ezy[i, j] = ay[2, j] * ezy[i, j] - ay[3, j] * inv_eps[i, j] * (hx[i, j] - hx[i, k])
        ezx[nx // 4, ny // 2] += pulse[t]
        probe[t] = ezx[nx // 2, ny // 2] + ezy[nx // 2, ny // 2]
    return ezx, ezy, hx, hy, probe


def profile(cells: int, layer: int = 12, courant: float = 0.5) -> Array:
    rows = []
    for offset in (0.5, 0.0):
        place = np.arange(cells) + offset
        loss = 0.4 * (np.maximum(layer - np.minimum(place, cells - 1 - place), 0) / layer) ** 3
        rows += [(1 - loss) / (1 + loss), courant / (1 + loss)]
    return np.array(rows)


def case() -> Case:
    nx, ny, steps = 400, 300, 30
    fields = [uniform(nx, ny, dtype=np.float64, seed=seed) for seed in range(4)]
    inv_eps = np.ones((nx, ny))
    inv_eps[40:-40, ny // 2 - 10 : ny // 2 + 10] = 1 / 12
    pulse, probe = np.sin(0.3 * np.arange(steps)), np.empty(steps)

    def with_numba(*arguments: Array) -> tuple[Array, ...]:
        ezx, ezy, hx, hy, inv_eps, ax, ay, pulse = arguments
        return loops(ezx, ezy, hx, hy, inv_eps, ax, ay, pulse, probe)

    return Case([*fields, inv_eps, profile(nx), profile(ny), pulse], {"Numba": with_numba}, tolerance=1e-10)
