import numpy as np

from cases import Array, Case, jit, uniform


@jit
def with_numba(most_a: int, most_b: int, demand: Array, think: Array) -> tuple[Array, Array]:
    stations = demand.shape[1]
    throughput = np.empty((most_a + 1, most_b + 1, 2))
    queue = np.zeros((most_b + 2, stations))  # one row of populations, updated in place, after a row of zeros
    for a in range(most_a + 1):
        for b in range(most_b + 1):
            cycle_a, cycle_b = think[0], think[1]
            for k in range(stations):
                cycle_a += demand[0, k] * (1 + queue[b + 1, k])
                cycle_b += demand[1, k] * (1 + queue[b, k])
            rate_a, rate_b = a / cycle_a, b / cycle_b
            here, before = queue[b + 1], queue[b]
            for k in range(stations):
                here[k] = rate_a * demand[0, k] * (1 + here[k]) + rate_b * demand[1, k] * (1 + before[k])
            throughput[a, b, 0], throughput[a, b, 1] = rate_a, rate_b
    return throughput, queue[most_b + 1].copy()


def case() -> Case:
    demand = uniform(2, 48, dtype=np.float64, low=0.001, high=0.05)
    return Case([300, 200, demand, np.array([5.0, 2.0])], {"numba": with_numba}, tolerance=1e-10)
