import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def with_numba(gather: Array, offset: Array, velocity: Array, dt: float, radius: int) -> Array:
    traces, length = gather.shape
    out = np.empty((len(velocity), length), np.float32)
    end = np.float32(length - 1)
    for v in numba.prange(len(velocity)):
        # Zeros at both ends spare the window its tests.
        stack, energy = np.zeros(length + 2 * radius, np.float32), np.zeros(length + 2 * radius, np.float32)
        inner_stack, inner_energy = stack[radius:], energy[radius:]
        index, part = np.empty(length, np.uint32), np.empty(length, np.float32)
        for x in range(traces):
            lag, trace, shifted = offset[x] / (velocity[v] * np.float32(dt)), gather[x], gather[x, 1:]
            # The hyperbola has a loop of its own, which vectorizes even if the lookups do not.
            for t in range(length):
                arrival = min(np.sqrt(np.float32(t) * np.float32(t) + lag * lag), end)
                sample = min(np.int32(arrival), np.int32(length - 2))
                index[t], part[t] = sample, arrival - np.float32(sample)
            for t in range(length):
                low = trace[index[t]]
                moved = low + part[t] * (shifted[index[t]] - low)
                inner_stack[t] += moved
                inner_energy[t] += moved * moved
        for t in range(length):
            coherent, total = np.float32(0), np.float32(0)
            for k in range(2 * radius + 1):
                coherent += stack[t + k] * stack[t + k]
                total += energy[t + k]
            out[v, t] = coherent / (traces * total + 1e-6)
    return out


def case() -> Case:
    offset = np.linspace(100, 3050, 60, dtype=np.float32)
    time = 0.004 * np.arange(1501)
    gather = 0.2 * uniform(60, 1501)
    # Ricker wavelets on a few hyperbolas give the scan something to find.
    for start, speed in [(0.8, 1700), (1.7, 2200), (2.9, 2800), (4.4, 3500)]:
        phase = (np.pi * 25 * (time - np.hypot(start, offset / speed)[:, None])) ** 2
        gather += (1 - 2 * phase) * np.exp(-phase)
    velocity = np.linspace(1400, 4500, 100, dtype=np.float32)
    return Case([gather, offset, velocity, 0.004, 5], {"Numba": with_numba}, tolerance=5e-4)
