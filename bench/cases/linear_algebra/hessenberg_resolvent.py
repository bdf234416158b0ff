import numba
import numpy as np
import scipy.linalg

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def with_numba(h: Array, b: Array, c: Array, omega: Array) -> Array:
    n = len(h)
    g = np.empty((len(omega), 2))
    for f in numba.prange(len(omega)):
        # Each row of U is used on c as soon as it is known, so only the row being eliminated is kept.
        w_re, w_im, c_re, c_im = np.empty(n), np.empty(n), np.empty(n), np.empty(n)
        for j in range(n):
            w_re[j], w_im[j], c_re[j], c_im[j] = -h[0, j], 0.0, c[j], 0.0
        w_im[0] = omega[f]
        right, total, shift = complex(b[0], 0.0), 0j, complex(0.0, omega[f])
        for k in range(n - 1):
            top, low, lead = complex(w_re[k], w_im[k]), -h[k + 1, k], complex(c_re[k], c_im[k])
            row, wr, wi, cr, ci = h[k + 1, k + 1 :], w_re[k + 1 :], w_im[k + 1 :], c_re[k + 1 :], c_im[k + 1 :]
            if abs(low) > abs(top.real) + abs(top.imag):
                m, y = top * (1 / low), lead * (1 / low)
                for j in range(len(row)):
                    value = row[j]
                    cr[j] += y.real * value
                    ci[j] += y.imag * value
                    wr[j] += m.real * value
                    wi[j] += m.imag * value
                cr[0] -= (y * shift).real
                ci[0] -= (y * shift).imag
                wr[0] -= (m * shift).real
                wi[0] -= (m * shift).imag
                total += y * b[k + 1]
                right -= m * b[k + 1]
            else:
                inverse = 1 / top
                m, y = low * inverse, lead * inverse
                for j in range(len(row)):
                    p, q = wr[j], wi[j]
                    cr[j] -= y.real * p - y.imag * q
                    ci[j] -= y.real * q + y.imag * p
                    wr[j] = -row[j] - (m.real * p - m.imag * q)
                    wi[j] = -(m.real * q + m.imag * p)
                wi[0] += omega[f]
                total += y * right
                right = b[k + 1] - m * right
        total += complex(c_re[n - 1], c_im[n - 1]) / complex(w_re[n - 1], w_im[n - 1]) * right
        g[f, 0], g[f, 1] = total.real, total.imag
    return g


def case() -> Case:
    n = 120
    h = np.ascontiguousarray(scipy.linalg.hessenberg(uniform(n, n, dtype=np.float64) - 5 * np.eye(n)))
    b, c = uniform(n, dtype=np.float64, seed=1), uniform(n, dtype=np.float64, seed=2)
    return Case([h, b, c, np.logspace(-2, 2, 600)], {"numba": with_numba}, tolerance=1e-9)
