import numpy as np
import torch

from cases import Array, Case, uniform


def as_complex(pairs: Array) -> Array:
    return pairs.view(np.complex64)[..., 0]


def case() -> Case:
    m, k, n = 384, 512, 384
    c = np.empty((m, n, 2), np.float32)

    def numpy(a: Array, b: Array) -> Array:
        np.matmul(as_complex(a), as_complex(b), out=as_complex(c))
        return c

    def pytorch(a: Array, b: Array) -> Array:
        torch.mm(torch.from_numpy(as_complex(a)), torch.from_numpy(as_complex(b)), out=torch.from_numpy(as_complex(c)))
        return c

    return Case([uniform(m, k, 2), uniform(k, n, 2)], {"NumPy": numpy, "PyTorch": pytorch})
