import numpy as np
from scipy.linalg import blas

from cases import Array, Case, uniform


def case() -> Case:
    n = 1500
    y = np.zeros(n, np.complex128)

    def zhemv(alpha: float, a: Array, x: Array) -> Array:
        matrix, vector = a.view(np.complex128)[..., 0].T, x.view(np.complex128)[:, 0]
        result: Array = blas.zhemv(alpha, matrix, vector, y=y, lower=1, overwrite_y=1)
        return result.view(np.float64).reshape(n, 2)

    return Case([0.5, uniform(n, n, 2, dtype=np.float64), uniform(n, 2, dtype=np.float64)], {"SciPy": zhemv}, 1e-10)
