import numba
import numpy as np
import scipy.fft
import torch

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def weigh(rows: Array, taps: Array) -> Array:
    out = np.empty((len(rows) - len(taps) + 1, rows.shape[1]), np.float32)
    for f in numba.prange(len(out)):
        for m in range(rows.shape[1]):
            out[f, m] = taps[0, m] * rows[f, m]
        for t in range(1, len(taps)):
            row = rows[f + t]
            for m in range(rows.shape[1]):
                out[f, m] += taps[t, m] * row[m]
    return out


def branches(iq: Array, taps: Array) -> Array:
    # Doubled taps hide the interleaving.
    return weigh(iq.reshape(len(iq), -1), np.repeat(taps, 2, axis=1)).view(np.complex64)


def with_scipy(iq: Array, taps: Array) -> Array:
    spectra: Array = scipy.fft.fft(branches(iq, taps), overwrite_x=True, workers=2)
    return spectra.view(np.float32).reshape(len(spectra), -1, 2)


def with_torch(iq: Array, taps: Array) -> Array:
    return np.asarray(torch.view_as_real(torch.fft.fft(torch.from_numpy(branches(iq, taps)))).numpy())


def case() -> Case:
    channels, depth = 32, 12
    size = channels * depth
    prototype = np.sinc((np.arange(size) - (size - 1) / 2) / channels) * np.hamming(size)
    taps = prototype.astype(np.float32).reshape(depth, channels)
    return Case([uniform(20000, channels, 2), taps], {"numba+scipy": with_scipy, "numba+torch": with_torch})
