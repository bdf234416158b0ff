import numba
import numpy as np

from cases import Array, Case, jit, parallel_jit, uniform


@jit
def step(cells: np.int32, limit: np.int32, dawdle: np.uint32, x: Array, speed: Array, seed: Array) -> np.int32:
    # Numba widens integers to 64 bits, so each result is cast back to keep the lanes narrow.
    i32 = np.int32
    cars = len(speed)
    x[cars] = x[0]
    for i in range(cars):
        draw = np.uint32(seed[i] * np.uint32(1664525) + np.uint32(1013904223))
        seed[i] = draw
        ahead = i32(x[i + 1] - x[i] - 1)
        gap = i32(ahead + cells) if ahead < 0 else ahead
        safe = np.minimum(np.minimum(i32(speed[i] + 1), limit), gap)
        speed[i] = np.maximum(i32(safe - i32(draw < dawdle)), i32(0))
    total = i32(0)
    for i in range(cars):
        reached = i32(x[i] + speed[i])
        x[i] = i32(reached - cells) if reached >= cells else reached
        total = i32(total + speed[i])
    return total


@parallel_jit
def with_numba(
    steps: int, cells: Array, limit: int, dawdle: int, position: Array, speed: Array, seed: Array
) -> tuple[Array, Array, Array, Array]:
    roads, cars = position.shape
    driven = np.zeros(roads, np.int64)
    for r in numba.prange(roads):
        # A ghost of the first car closes the ring.
        x = np.empty(cars + 1, np.int32)
        x[:cars] = position[r]
        total = 0
        for _ in range(steps):
            total += int(step(cells[r], np.int32(limit), np.uint32(dawdle), x, speed[r], seed[r]))
        position[r] = x[:cars]
        driven[r] = total
    return position, speed, seed, driven


def case() -> Case:
    roads, cars, steps = 40, 1500, 250
    # The densities run from free flow to a jam, as for a fundamental diagram.
    cells = (cars / np.linspace(0.04, 0.7, roads)).astype(np.int32)
    position = (np.arange(cars) * cells[:, None] // cars).astype(np.int32)
    seed = uniform(roads, cars, dtype=np.uint32, low=0, high=2**32)
    arguments: list[Array | float] = [steps, cells, 5, int(0.3 * 2**32), position, np.zeros_like(position), seed]
    return Case(arguments, {"numba": with_numba}, tolerance=0)
