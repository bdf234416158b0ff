import numpy as np
import torch

from cases import Array, Case, uniform


def case() -> Case:
    v, o = 48, 10
    r = np.empty((v, v, o, o))

    def numpy_dot(t: Array, w: Array) -> Array:
        np.copyto(r, np.tensordot(t, w, ((1, 3), (2, 0))).transpose(0, 2, 1, 3))
        return r

    def pytorch(t: Array, w: Array) -> Array:
        torch.from_numpy(r).copy_(torch.einsum("acik,kbcj->abij", torch.from_numpy(t), torch.from_numpy(w)))
        return r

    arguments = [uniform(v, v, o, o, dtype=np.float64), uniform(o, v, v, o, dtype=np.float64)]
    return Case(arguments, {"NumPy": numpy_dot, "PyTorch": pytorch}, tolerance=1e-10)
