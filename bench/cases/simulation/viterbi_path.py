import numpy as np

from cases import Array, Case, jit, uniform


@jit
def loops(first: Array, move: Array, emit: Array, seen: Array, path: Array) -> Array:
    states = len(first)
    score, best = first + emit[seen[0]], np.empty(states, np.float32)
    back = np.empty((len(seen), states), np.int32)
    for t in range(1, len(seen)):
        origin = back[t]
        for s in range(states):
            best[s], origin[s] = score[0] + move[0, s], 0
        for r in range(1, states):
            reached = score[r]
            for s in range(states):
                candidate, held = reached + move[r, s], best[s]
                origin[s] = max(origin[s], np.int32(r * (candidate > held)))
                best[s] = max(candidate, held)
        for s in range(states):
            score[s] = best[s] + emit[seen[t], s]
    path[-1] = np.argmax(score)
    for t in range(len(seen) - 1, 0, -1):
        path[t - 1] = back[t, path[t]]
    return path


def case() -> Case:
    first, move, emit = (uniform(*shape, low=-8, high=-2) for shape in ((128,), (128, 128), (40, 128)))
    seen = uniform(1000, dtype=np.int32, low=0, high=40)
    path = np.empty(1000, np.int32)
    return Case(
        [first, move, emit, seen], {"Numba": lambda first, move, emit, seen: loops(first, move, emit, seen, path)}, 0
    )
