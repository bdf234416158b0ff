import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def equalize(h: Array, y: Array, noise: np.float32) -> tuple[Array, Array]:
    antennas, symbols, carriers = y.shape
    power, cross = np.full((2, carriers), noise, np.float32), np.zeros(carriers, np.complex64)
    for r in range(antennas):
        for k in range(carriers):
            a, b = h[r, 0, k], h[r, 1, k]
            power[0, k] += a.real * a.real + a.imag * a.imag
            power[1, k] += b.real * b.real + b.imag * b.imag
            cross[k] += a.conjugate() * b
    sinr = np.empty((2, carriers), np.float32)
    for k in range(carriers):
        det = power[0, k] * power[1, k] - cross[k].real * cross[k].real - cross[k].imag * cross[k].imag
        sinr[0, k] = det / (noise * power[1, k]) - np.float32(1)
        sinr[1, k] = det / (noise * power[0, k]) - np.float32(1)
        # Divided once here, since every symbol shares the inverse.
        inverse = np.float32(1) / det
        power[0, k] *= inverse
        power[1, k] *= inverse
        cross[k] *= inverse
    x = np.empty((2, symbols, carriers), np.complex64)
    for s in numba.prange(symbols):
        first, second = np.zeros(carriers, np.complex64), np.zeros(carriers, np.complex64)
        for r in range(antennas):
            for k in range(carriers):
                first[k] += h[r, 0, k].conjugate() * y[r, s, k]
                second[k] += h[r, 1, k].conjugate() * y[r, s, k]
        for k in range(carriers):
            x[0, s, k] = power[1, k] * first[k] - cross[k] * second[k]
            x[1, s, k] = power[0, k] * second[k] - cross[k].conjugate() * first[k]
    return x, sinr


def as_complex(a: Array) -> Array:
    return a.view(np.complex64).reshape(a.shape[:-1])


def with_numba(h: Array, y: Array, noise: float) -> tuple[Array, Array]:
    x, sinr = equalize(as_complex(h), as_complex(y), np.float32(noise))
    return x.view(np.float32).reshape(*x.shape, 2), sinr


def case() -> Case:
    # Four slots of a 100 MHz carrier.
    return Case([uniform(8, 2, 3276, 2), uniform(8, 56, 3276, 2), 0.05], {"numba": with_numba})
