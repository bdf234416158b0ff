import numpy as np
import torch
from scipy.special import expit

from cases import Array, Case, uniform


def case() -> Case:
    n, d = 20000, 40
    weighted, hessian = np.empty((n, d)), np.empty((d, d))

    def numpy_blas(x: Array, y: Array, beta: Array) -> tuple[float, Array, Array]:
        z = x @ beta
        p = expit(z)
        loss = (np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z)))).sum() - y @ z
        # With the root of the weights on both sides, NumPy calls syrk.
        np.multiply(x, np.sqrt(p * (1 - p))[:, None], out=weighted)
        return loss, (p - y) @ x, np.matmul(weighted.T, weighted, out=hessian)

    def pytorch(features: Array, labels: Array, beta: Array) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        x, y = torch.from_numpy(features), torch.from_numpy(labels)
        z = x @ torch.from_numpy(beta)
        p = z.sigmoid()
        loss = torch.nn.functional.binary_cross_entropy_with_logits(z, y, reduction="sum")
        scaled = torch.mul(x, (p * (1 - p))[:, None], out=torch.from_numpy(weighted))
        return loss, (p - y) @ x, torch.mm(scaled.T, x, out=torch.from_numpy(hessian))

    labels = (uniform(n) > 0).astype(np.float64)
    arguments = [uniform(n, d, dtype=np.float64), labels, uniform(d, dtype=np.float64)]
    return Case(arguments, {"NumPy": numpy_blas, "PyTorch": pytorch}, tolerance=1e-10)
