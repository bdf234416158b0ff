import numpy as np

from cases import Array, Case, uniform


def case() -> Case:
    x = uniform(500, 1260) + uniform(1260, seed=1)
    z, r = np.empty_like(x), np.empty((500, 500), np.float32)

    def whole_arrays(x: Array, w: Array) -> Array:
        np.subtract(x, (x @ w / w.sum())[:, None], out=z)
        np.multiply(z, np.sqrt(w), out=z)
        np.matmul(z, z.T, out=r)
        scale = 1 / np.sqrt(r.diagonal())
        np.multiply(r, scale, out=r)
        np.multiply(r, scale[:, None], out=r)
        np.clip(r, -1, 1, out=r)
        return r

    return Case([x, uniform(1260, low=0.1, high=1)], {"NumPy": whole_arrays})
