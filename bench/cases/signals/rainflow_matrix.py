import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def with_numba(classes: int, load: Array, lowest: float, class_width: float) -> tuple[Array, Array]:
    channels, length = load.shape
    cycles, residue = np.zeros((channels, classes, classes), np.int32), np.empty(channels, np.int32)
    low, width = np.float32(lowest), np.float32(class_width)
    for c in numba.prange(channels):
        level, stack = np.empty(length, np.int32), np.empty(length, np.int32)
        for t in range(length):
            level[t] = min(max(np.int32((load[c, t] - low) / width), 0), classes - 1)
        depth = 0
        for t in range(length):
            now = level[t]
            if depth >= 2 and (now - stack[depth - 1]) * (stack[depth - 1] - stack[depth - 2]) >= 0:
                stack[depth - 1] = now
            elif depth != 1 or now != stack[0]:
                stack[depth] = now
                depth += 1
            while depth >= 4:
                start, finish = stack[depth - 3], stack[depth - 2]
                if abs(finish - start) > min(abs(start - stack[depth - 4]), abs(now - finish)):
                    break
                cycles[c, start, finish] += 1
                stack[depth - 3] = now
                depth -= 2
        residue[c] = depth
    return cycles, residue


def case() -> Case:
    channels, length, smoothing = 12, 60_000, 8
    noise = uniform(channels, length + smoothing - 1)
    # Strain gauges are sampled well above their bandwidth.
    load = 40 * np.lib.stride_tricks.sliding_window_view(noise, smoothing, axis=1).sum(axis=2)
    # A width that is a power of two divides exactly, so all agree on each sample's class.
    return Case([64, load.astype(np.float32), -256.0, 8.0], {"numba": with_numba}, tolerance=0)
