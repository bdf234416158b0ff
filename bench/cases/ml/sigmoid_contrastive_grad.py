import numpy as np
import torch

from cases import Array, Case, uniform


def with_torch(image: Array, text: Array, scale: float, bias: float) -> tuple[Array, ...]:
    a, b, n = torch.from_numpy(image), torch.from_numpy(text), len(image)
    # Only the diagonal has a positive label, so signs are flipped there and need no matrix.
    against = torch.addmm(torch.tensor(bias), a, b.T, alpha=scale)
    against.diagonal().neg_()
    loss = torch.nn.functional.softplus(against).sum() / n
    dlogit = against.sigmoid_()
    dlogit.diagonal().neg_()
    pulled = dlogit @ b
    dscale = (pulled * a).sum() / n
    dimage, dtext = pulled.mul_(scale / n), (dlogit.T @ a).mul_(scale / n)
    return loss.numpy(), dimage.numpy(), dtext.numpy(), dscale.numpy(), (dlogit.sum() / n).numpy()


def unit_rows(a: Array) -> Array:
    return np.asarray(a / np.linalg.norm(a, axis=1, keepdims=True))


def case() -> Case:
    image = uniform(512, 384)
    text = image + 2 * uniform(512, 384, seed=1)
    # The scalars each sum a quarter of a million terms in single precision.
    return Case([unit_rows(image), unit_rows(text), 10.0, -5.0], {"torch": with_torch}, tolerance=1e-3)
