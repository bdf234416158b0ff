import numpy as np
from numba import prange
from scipy import signal

from cases import Array, Case, jit, parallel_jit, uniform


@jit
def one_pass(x: Array, sos: Array, steady: Array, y: Array) -> None:
    z = steady * x[0]
    for n in range(x.shape[0]):
        v = x[n]
        for s in range(sos.shape[0]):
            out = sos[s, 0] * v + z[s, 0]
            z[s, 0] = sos[s, 1] * v - sos[s, 4] * out + z[s, 1]
            z[s, 1] = sos[s, 2] * v - sos[s, 5] * out
            v = out
        y[n] = v


@parallel_jit
def loops(x: Array, sos: Array, steady: Array, y: Array) -> Array:
    for c in prange(x.shape[0]):
        one_pass(x[c], sos, steady, y[c])
        one_pass(y[c, ::-1], sos, steady, y[c, ::-1])
    return y


def case() -> Case:
    x = uniform(64, 7500, dtype=np.float64)
    sos = np.ascontiguousarray(signal.butter(4, [1, 40], "bandpass", fs=250, output="sos"))
    y = np.empty_like(x)
    peers = {
        "SciPy": lambda x, sos, steady: signal.sosfiltfilt(sos, x, padtype=None),
        "Numba": lambda x, sos, steady: loops(x, sos, steady, y),
    }
    return Case([x, sos, signal.sosfilt_zi(sos)], peers, tolerance=1e-9)
