from functools import partial

import numpy as np
import scipy.signal
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(echo: Array, element: Array, weight: Array, depth: Array, lateral: Array, image: Array) -> Array:
    for x in prange(len(lateral)):
        line = image[x]
        line[:] = 0
        delay = np.empty_like(depth)
        for e in range(len(element)):
            offset, gain, trace = lateral[x] - element[e], weight[e], echo[e]
            # The square roots vectorize only in a loop of their own.
            for z in range(len(depth)):
                delay[z] = depth[z] + np.sqrt(depth[z] * depth[z] + offset * offset)
            for z in range(len(depth)):
                n = np.int32(delay[z])
                if 0 <= n < len(trace) - 1:
                    line[z] += gain * (trace[n] + (delay[z] - np.float32(n)) * (trace[n + 1] - trace[n]))
    return image


def case() -> Case:
    echo = scipy.signal.resample_poly(uniform(64, 512), 4, 1, axis=1).astype(np.float32)
    element = np.linspace(-128, 128, 64, dtype=np.float32)
    weight = np.hamming(64).astype(np.float32)
    depth = np.linspace(50, 1000, 512, dtype=np.float32)
    lateral = np.linspace(-128, 128, 64, dtype=np.float32)
    image = np.empty((64, 512), np.float32)
    peers = {"Numba": partial(loops, image=image)}
    # One rounding of a delay near 2,000 samples moves it by 1e-4 of a sample.
    return Case([echo, element, weight, depth, lateral], peers, tolerance=1e-3)
