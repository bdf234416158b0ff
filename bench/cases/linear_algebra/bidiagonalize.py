import ctypes

import numba.extending
import numpy as np

from cases import Array, Case, uniform


def case() -> Case:
    # SciPy exports this routine only to Cython.
    address = numba.extending.get_cython_function_address("scipy.linalg.cython_lapack", "dgebrd")
    dgebrd = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 11)(address)

    def lapack(a: Array) -> tuple[Array, Array, Array]:
        m, n = a.shape
        d, e, tauq, taup = np.empty((4, n))
        work = np.empty(64 * (m + n))
        rows, columns, room, info = (np.array([value], np.int32) for value in (n, m, work.size, 0))
        # LAPACK sees the transpose, so the two sets of reflectors change places.
        dgebrd(*(x.ctypes.data for x in (rows, columns, a, rows, d, e, taup, tauq, work, room, info)))
        return a, tauq, taup[:-1]

    return Case([uniform(420, 260, dtype=np.float64)], {"scipy": lapack}, tolerance=1e-8, restores=True)
