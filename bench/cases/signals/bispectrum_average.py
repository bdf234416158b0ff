import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def with_numba(re: Array, im: Array) -> tuple[Array, Array, Array]:
    segments, bins = re.shape
    half = bins // 2
    scale = np.float32(1 / segments)
    # With segments last, each cell is a dense reduction that stays in registers.
    xr, xi = np.ascontiguousarray(re.T), np.ascontiguousarray(im.T)
    mean_power = (xr * xr + xi * xi).sum(axis=1) * scale
    b_re, b_im = np.empty((half, half), np.float32), np.empty((half, half), np.float32)
    bicoherence = np.empty((half, half), np.float32)
    for turn in numba.prange(half):
        # The results are symmetric; long and short rows of the triangle alternate to balance the threads.
        k = np.int64(turn)
        f = k // 2 if k % 2 == 0 else half - 1 - k // 2
        for g in range(f + 1):
            ar, ai, br, bi, cr, ci = xr[f], xi[f], xr[g], xi[g], xr[f + g], xi[f + g]
            real, imag, power = np.float32(0), np.float32(0), np.float32(0)
            for s in range(segments):
                pr, pi = ar[s] * br[s] - ai[s] * bi[s], ar[s] * bi[s] + ai[s] * br[s]
                real += pr * cr[s] + pi * ci[s]
                imag += pi * cr[s] - pr * ci[s]
                power += pr * pr + pi * pi
            real, imag, power = real * scale, imag * scale, power * scale
            b_re[f, g] = b_re[g, f] = real
            b_im[f, g] = b_im[g, f] = imag
            bicoherence[f, g] = bicoherence[g, f] = (real * real + imag * imag) / (power * mean_power[f + g])
    return b_re, b_im, bicoherence


def case() -> Case:
    segments, window = 256, 1024
    noise = uniform(segments, window)
    signal = noise + 0.5 * np.roll(noise, 1, axis=1) ** 2  # the square couples the phases
    spectra = np.fft.rfft((signal - signal.mean()) * np.hanning(window))
    return Case([spectra.real.astype(np.float32), spectra.imag.astype(np.float32)], {"numba": with_numba})
