import numpy as np

from cases import Array, Case, jit


@jit
def with_numba(
    label_a: Array, leftmost_a: Array, keyroots_a: Array, label_b: Array, leftmost_b: Array, keyroots_b: Array
) -> Array:
    n, m = len(label_a), len(label_b)
    forest, distance = np.empty((n + 1, m + 1), np.int32), np.empty((n, m), np.int32)
    # Unsigned indices spare the tests for negative ones.
    left_a, left_b = leftmost_a.view(np.uint32), leftmost_b.view(np.uint32)
    for root_a in keyroots_a:
        first_a = left_a[root_a]
        for root_b in keyroots_b:
            first_b, end_b = left_b[root_b], np.uint32(root_b + 1)
            for j in range(first_b, root_b + 2):
                forest[first_a, j] = j - first_b
            for i in range(first_a, np.uint32(root_a + 1)):
                before = left_a[i]
                value = i + 1 - first_a
                forest[i + 1, first_b] = value
                for k in range(first_b, end_b):
                    gap = min(forest[i, k + 1], value) + 1
                    if before == first_a and left_b[k] == first_b:
                        value = min(gap, forest[i, k] + (label_a[i] != label_b[k]))
                        distance[i, k] = value
                    else:
                        value = min(gap, forest[before, left_b[k]] + distance[i, k])
                    forest[i + 1, k + 1] = value
    return distance


def random_tree(nodes: int, seed: int) -> list[Array]:
    """Labels, each node's leftmost leaf, and the highest node above each such leaf."""
    rng = np.random.default_rng(seed)
    leftmost = np.empty(nodes, np.int32)
    pending: list[int] = []  # the leftmost leaves of subtrees that have no parent yet
    for node in range(nodes):
        children = len(pending) if node == nodes - 1 else min(int(rng.choice([0, 0, 0, 1, 2, 3])), len(pending))
        leftmost[node] = pending[-children] if children else node
        pending[len(pending) - children :] = [int(leftmost[node])]
    highest = {int(leaf): node for node, leaf in enumerate(leftmost)}
    return [rng.integers(0, 20, nodes, np.uint8), leftmost, np.array(sorted(highest.values()), np.int32)]


def case() -> Case:
    return Case([*random_tree(420, 0), *random_tree(380, 1)], {"numba": with_numba}, tolerance=0)
