import numpy as np
import torch

from cases import Array, Case, uniform


def case() -> Case:
    batch, inputs, hidden = 64, 300, 512
    gi = np.empty((batch, 3 * hidden), np.float32)
    gh = np.empty_like(gi)
    out = np.empty((batch, hidden), np.float32)

    def with_torch(*arrays: Array) -> torch.Tensor:
        x, h, w_ih, w_hh, b_ih, b_hh = map(torch.from_numpy, arrays)
        with torch.no_grad():
            return torch.gru_cell(x, h, w_ih, w_hh, b_ih, b_hh)

    def with_numpy(x: Array, h: Array, w_ih: Array, w_hh: Array, b_ih: Array, b_hh: Array) -> Array:
        np.add(np.matmul(x, w_ih.T, out=gi), b_ih, out=gi)
        np.add(np.matmul(h, w_hh.T, out=gh), b_hh, out=gh)
        gates = 1 / (1 + np.exp(-(gi[:, : 2 * hidden] + gh[:, : 2 * hidden])))
        fresh = np.tanh(gi[:, 2 * hidden :] + gates[:, :hidden] * gh[:, 2 * hidden :])
        np.add(fresh, gates[:, hidden:] * (h - fresh), out=out)
        return out

    bound = hidden**-0.5
    arguments = [
        uniform(batch, inputs),
        uniform(batch, hidden),
        uniform(3 * hidden, inputs, low=-bound, high=bound),
        uniform(3 * hidden, hidden, low=-bound, high=bound),
        uniform(3 * hidden, low=-bound, high=bound),
        uniform(3 * hidden, low=-bound, high=bound, seed=1),
    ]
    return Case(arguments, {"PyTorch": with_torch, "NumPy": with_numpy})
