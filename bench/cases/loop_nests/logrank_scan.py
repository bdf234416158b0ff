import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform

BAND = 1000


@parallel_jit
def loops(carrier: Array, died: Array) -> Array:
    subjects, markers = carrier.shape
    chi2 = np.empty(markers, np.float32)
    for band in numba.prange((markers + BAND - 1) // BAND):
        # A band of markers advances together, so the rows are read in order.
        start = band * BAND
        width = min(BAND, markers - start)
        at_risk = np.zeros(width, np.float32)
        excess, variance = np.zeros(width, np.float32), np.zeros(width, np.float32)
        for i in range(subjects - 1, -1, -1):
            row = carrier[i, start:]
            if died[i]:
                share = np.float32(1 / (subjects - i))
                for g in range(width):
                    value = np.float32(row[g])
                    at_risk[g] += value
                    expected = at_risk[g] * share
                    excess[g] += value - expected
                    variance[g] += expected * (np.float32(1) - expected)
            else:
                for g in range(width):
                    at_risk[g] += np.float32(row[g])
        for g in range(width):
            chi2[start + g] = excess[g] * excess[g] / variance[g] if variance[g] > 0 else 0
    return chi2


def case() -> Case:
    frequency = uniform(8000, low=0.05, high=0.5)
    carrier = (uniform(2500, 8000, low=0) < frequency).astype(np.uint8)
    return Case([carrier, uniform(2500, low=0) < 0.4], {"numba": loops})
