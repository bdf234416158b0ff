import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(x: Array, radius: np.float32, entropy: Array) -> Array:
    for c in prange(x.shape[0]):
        shorter = longer = 0
        for i in range(x.shape[1] - 2):
            first, second, third = x[c, i], x[c, i + 1], x[c, i + 2]
            for j in range(i):
                two = (abs(first - x[c, j]) <= radius) & (abs(second - x[c, j + 1]) <= radius)
                shorter += two
                longer += two & (abs(third - x[c, j + 2]) <= radius)
        entropy[c] = -np.log(longer / shorter)
    return entropy


def case() -> Case:
    x = uniform(32, 1000)
    entropy = np.empty(32, np.float32)
    return Case([x, 0.125], {"Numba": lambda x, radius: loops(x, np.float32(radius), entropy)})
