import numpy as np
from scipy.linalg import lapack

from cases import Array, Case, uniform


def case() -> Case:
    n = 320
    reduced, scales, _ = lapack.dgehrd(uniform(n, n, dtype=np.float64))
    work = int(lapack.dorghr_lwork(n)[0])
    q = np.empty((n, n))

    def orghr(h: Array, tau: Array) -> Array:
        np.copyto(q, h)
        lapack.dorghr(q.T, tau, lwork=work, overwrite_a=1)
        return q

    return Case([np.ascontiguousarray(reduced.T), scales], {"SciPy": orghr}, tolerance=1e-10)
