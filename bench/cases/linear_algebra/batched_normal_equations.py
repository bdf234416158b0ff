import numpy as np
import torch

from cases import Array, Case, uniform


def case() -> Case:
    batch, rows, factors = 256, 150, 64
    gram, rhs = np.empty((batch, factors, factors), np.float32), np.empty((batch, factors), np.float32)

    def with_torch(x: Array, y: Array, ridge: float) -> tuple[Array, Array]:
        xt, out = torch.from_numpy(x), torch.from_numpy(gram)
        torch.bmm(xt.mT, xt, out=out)
        out.diagonal(dim1=1, dim2=2).add_(ridge)
        torch.bmm(torch.from_numpy(y)[:, None], xt, out=torch.from_numpy(rhs)[:, None])
        return gram, rhs

    def with_numpy(x: Array, y: Array, ridge: float) -> tuple[Array, Array]:
        np.matmul(x.transpose(0, 2, 1), x, out=gram)
        gram.reshape(batch, -1)[:, :: factors + 1] += ridge
        np.matmul(y[:, None], x, out=rhs[:, None])
        return gram, rhs

    arguments: list[Array | float] = [uniform(batch, rows, factors), uniform(batch, rows), 0.5]
    return Case(arguments, {"PyTorch": with_torch, "NumPy": with_numpy})
