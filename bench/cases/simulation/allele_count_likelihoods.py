import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def with_numba(genotype: Array) -> Array:
    sites, people, _ = genotype.shape
    counts = 2 * people + 1
    inverse_ways = np.ones(counts)
    for j in range(1, counts):
        inverse_ways[j] = inverse_ways[j - 1] * j / (counts - j)
    likelihood = np.empty((sites, counts))
    for s in numba.prange(sites):
        # Two tables with two leading zeros let the loop run upwards in lanes, with no special cases.
        tables = np.zeros((2, counts + 2))
        tables[0, 2] = 1
        for i in range(people):
            old, new = tables[i % 2], tables[1 - i % 2]
            none, one, both = genotype[s, i, 0], 2 * genotype[s, i, 1], genotype[s, i, 2]
            for j in range(2 * i + 3):
                new[j + 2] = none * old[j + 2] + one * old[j + 1] + both * old[j]
        most = 0.0
        for j in range(counts):
            likelihood[s, j] = tables[people % 2, j + 2] * inverse_ways[j]
            most = max(most, likelihood[s, j])
        for j in range(counts):
            likelihood[s, j] /= most
    return likelihood


def case() -> Case:
    # Two reads of each individual, with an error rate of 5%, keep every product clear of underflow.
    sites, people, reads = 3000, 90, 2
    chance = np.array([0.05, 0.5, 0.95])
    frequency = uniform(sites, 1, 1, low=0) ** 3
    truth = (uniform(sites, people, 2, low=0) < frequency).sum(axis=2)
    derived = (uniform(sites, people, reads, low=0, seed=1) < chance[truth][..., None]).sum(axis=2, keepdims=True)
    genotype = chance**derived * (1 - chance) ** (reads - derived)
    return Case([genotype / genotype.max(axis=2, keepdims=True)], {"numba": with_numba}, tolerance=1e-10)
