import numba
import numpy as np

from cases import Array, Case, jit, parallel_jit, uniform

FAR = 1e6


@jit
def sweep(t: Array, slowness: Array, down: bool, right: bool) -> None:
    height, width = slowness.shape
    for i in range(height):
        y = i if down else height - 1 - i
        for j in range(width):
            x = j if right else width - 1 - j
            a, b, f = min(t[y, x + 1], t[y + 2, x + 1]), min(t[y + 1, x], t[y + 1, x + 2]), slowness[y, x]
            if abs(a - b) >= f:
                new = min(a, b) + f
            else:
                new = (a + b + np.sqrt(np.float32(2) * f * f - (a - b) * (a - b))) * np.float32(0.5)
            if new < t[y + 1, x + 1]:
                t[y + 1, x + 1] = new


@jit
def shoot(rounds: int, slowness: Array, source: Array, time: Array) -> None:
    height, width = slowness.shape
    t = np.full((height + 2, width + 2), FAR, np.float32)
    t[source[0] + 1, source[1] + 1] = 0
    for _ in range(rounds):
        for down, right in ((True, True), (True, False), (False, False), (False, True)):
            sweep(t, slowness, down, right)
    for y in range(height):
        for x in range(width):
            time[y, x] = t[y + 1, x + 1]


@parallel_jit
def by_source(rounds: int, slowness: Array, source: Array) -> Array:
    time = np.empty((source.shape[0], slowness.shape[0], slowness.shape[1]), np.float32)
    for s in numba.prange(source.shape[0]):
        shoot(rounds, slowness, source[s], time[s])
    return time


def case() -> Case:
    height, width = 120, 300
    # Folded layers that get faster with depth, and shots just below the surface.
    y, x = np.indices((height, width))
    speed = 1.5 + 2.5 * y / height + 0.3 * np.sin(y / 7 + np.sin(x / 30)) + 0.05 * uniform(height, width)
    source = np.array([(2, column) for column in range(25, width, 50)], np.int32)
    return Case([2, (1 / speed).astype(np.float32), source], {"numba": by_source})
