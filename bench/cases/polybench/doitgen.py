import numpy as np

from cases import Array, Case, uniform


def case() -> Case:
    r, q, p = 75, 70, 160
    scratch = np.empty((r * q, p))

    def with_numpy(a: Array, c: Array) -> Array:
        rows = a.reshape(-1, p)
        np.copyto(rows, np.matmul(rows, c, out=scratch))
        return a

    # An orthogonal matrix keeps the lengths of the vectors, however often the call is repeated.
    rotation = np.ascontiguousarray(np.linalg.qr(uniform(p, p, dtype=np.float64))[0])
    return Case([uniform(r, q, p, dtype=np.float64), rotation], {"NumPy": with_numpy}, tolerance=1e-9)
