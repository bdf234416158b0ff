import numpy as np
import scipy.linalg

from cases import Array, Case, uniform


def with_scipy(qt: Array, r: Array, u: Array, v: Array) -> tuple[Array, Array]:
    # The vectors are copied because they would be overwritten with the factors.
    q, triangle = scipy.linalg.qr_update(qt.T, r, u.copy(), v.copy(), overwrite_qruv=True, check_finite=False)
    return q.T, triangle


def case() -> Case:
    n = 900
    q, r = np.linalg.qr(uniform(n, n, dtype=np.float64))
    u, v = uniform(n, dtype=np.float64, seed=1), uniform(n, dtype=np.float64, seed=2)
    arguments = [np.ascontiguousarray(q.T), np.ascontiguousarray(r), u, v]
    return Case(arguments, {"scipy": with_scipy}, tolerance=1e-9, restores=True)
