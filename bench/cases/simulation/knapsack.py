import numpy as np

from cases import Array, Case, jit, uniform


@jit
def loops(weight: Array, value: Array, best: Array, spare: Array) -> Array:
    old, new = best, spare
    for i in range(len(weight)):
        w, v = weight[i], value[i]
        for c in range(w):
            new[c] = old[c]
        without, target = old[w:], new[w:]
        for c in range(len(target)):
            target[c] = max(without[c], np.int32(old[c] + v))
        old, new = new, old
    if len(weight) % 2:
        best[:] = old
    return best


def case() -> Case:
    weight, value = (uniform(500, dtype=np.int32, low=1, high=400, seed=seed) for seed in (0, 1))
    spare = np.empty(30_001, np.int32)

    def vectors(weight: Array, value: Array, best: Array) -> Array:
        for w, v in zip(weight.tolist(), value.tolist(), strict=True):
            np.maximum(best[w:], np.add(best[:-w], v, out=spare[:-w]), out=best[w:])
        return best

    peers = {"Numba": lambda weight, value, best: loops(weight, value, best, spare), "NumPy": vectors}
    return Case([weight, value, np.zeros(30_001, np.int32)], peers, 0, restores=True)
