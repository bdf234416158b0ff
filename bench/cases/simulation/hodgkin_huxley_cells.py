import numba
import numpy as np

from cases import Array, Case, jit, parallel_jit, uniform

State = tuple[Array, Array, Array, Array, Array]
BLOCK = 128
LOG2_E, LN_2 = 1.4426950408889634, 0.6931471805599453
TAYLOR = tuple(1 / np.cumprod(np.arange(1.0, 13))[::-1])


@jit
def exp_in_place(x: Array, scratch: Array) -> None:
    """Numba calls libm for exp, one value at a time; this vectorizes, and suits moderate arguments."""
    for i in range(len(x)):
        whole = np.floor(x[i] * LOG2_E + 0.5)
        rest, series = x[i] - whole * LN_2, 0.0
        for k in range(12):
            series = (series + TAYLOR[k]) * rest
        x[i] = 1 + series
        scratch[i] = (np.int64(np.int32(whole)) + 1023) << 52
    powers = scratch.view(np.float64)
    for i in range(len(x)):
        x[i] *= powers[i]


@jit
def run_block(steps: int, v: Array, m: Array, h: Array, n: Array, current: Array, dt: float, spikes: Array) -> None:
    size = len(v)
    rates, decays, scratch = np.empty(6 * size), np.empty(3 * size), np.empty(6 * size, np.int64)
    rate, decay, steady = rates.reshape(6, size), decays.reshape(3, size), np.empty((3, size))
    for _ in range(steps):
        for k, (shift, width) in enumerate(((40, 10), (65, 20), (55, 10), (65, 18), (35, 10), (65, 80))):
            for i in range(size):
                rate[k, i] = (v[i] + shift) * (-1 / width)
        exp_in_place(rates, scratch)
        for i in range(size):
            u = (v[i] + 40) / 10
            rate[0, i] = 1 + u / 2 if abs(u) < 1e-6 else u / (1 - rate[0, i])
            rate[3, i] *= 4
        for i in range(size):
            rate[1, i] *= 0.07
            rate[4, i] = 1 / (1 + rate[4, i])
        for i in range(size):
            u = (v[i] + 55) / 10
            rate[2, i] = 0.1 * (1 + u / 2 if abs(u) < 1e-6 else u / (1 - rate[2, i]))
            rate[5, i] *= 0.125
        for k in range(3):
            for i in range(size):
                total = rate[k, i] + rate[k + 3, i]
                steady[k, i], decay[k, i] = rate[k, i] / total, -dt * total
        exp_in_place(decays, scratch)
        for k, gate in enumerate((m, h, n)):
            for i in range(size):
                gate[i] += (steady[k, i] - gate[i]) * (1 - decay[k, i])
        for i in range(size):
            old, sodium, potassium = v[i], 120 * m[i] ** 3 * h[i], 36 * n[i] ** 4
            drive = current[i] + 50 * sodium - 77 * potassium - 54.4 * 0.3
            v[i] = (old + dt * drive) / (1 + dt * (sodium + potassium + 0.3))
            spikes[i] += (old < 0) & (v[i] >= 0)


@parallel_jit
def with_numba(steps: int, v: Array, m: Array, h: Array, n: Array, current: Array, dt: float) -> State:
    spikes = np.zeros(len(v), np.int32)
    for block in numba.prange((len(v) + BLOCK - 1) // BLOCK):
        a, b = block * BLOCK, (block + 1) * BLOCK
        run_block(steps, v[a:b], m[a:b], h[a:b], n[a:b], current[a:b], dt, spikes[a:b])
    return v, m, h, n, spikes


def case() -> Case:
    cells = 2000
    v = uniform(cells, dtype=np.float64, low=-70, high=-60)
    m, h, n = np.full(cells, 0.053), np.full(cells, 0.596), np.full(cells, 0.318)
    current = uniform(cells, dtype=np.float64, low=0, high=20, seed=1)
    return Case([200, v, m, h, n, current, 0.025], {"numba": with_numba}, tolerance=1e-7, restores=True)
