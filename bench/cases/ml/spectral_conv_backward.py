import numba
import numpy as np
import torch

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def gradients(x: Array, w: Array, dy: Array) -> tuple[Array, Array]:
    batch, inputs, modes = x.shape
    dx, dw = np.zeros_like(x), np.zeros_like(w)
    # Both gradients have the input channel as an index, so threads never share a cell.
    for i in numba.prange(inputs):
        for o in range(w.shape[1]):
            for b in range(batch):
                for m in range(modes):
                    g = dy[b, o, m]
                    dx[b, i, m] += g * np.conj(w[i, o, m])
                    dw[i, o, m] += g * np.conj(x[b, i, m])
    return dx, dw


def with_numba(x: Array, w: Array, dy: Array) -> tuple[Array, Array]:
    dx, dw = gradients(*(a.view(np.complex64).reshape(a.shape[:3]) for a in (x, w, dy)))
    return dx.view(np.float32).reshape(x.shape), dw.view(np.float32).reshape(w.shape)


def with_torch(x: Array, w: Array, dy: Array) -> tuple[Array, Array]:
    # With the modes outermost, each gradient is one batched matrix product.
    xs, ws, gs = (torch.view_as_complex(torch.from_numpy(a)).permute(2, 0, 1).contiguous() for a in (x, w, dy))
    dx = torch.bmm(gs, ws.mH).permute(1, 2, 0).contiguous()
    dw = torch.bmm(xs.mH, gs).permute(1, 2, 0).contiguous()
    return torch.view_as_real(dx).numpy(), torch.view_as_real(dw).numpy()


def case() -> Case:
    # A real transform in two dimensions keeps two corners of 12 by 12 modes.
    batch, channels, modes = 20, 32, 2 * 12 * 12
    arguments = [
        uniform(batch, channels, modes, 2),
        uniform(channels, channels, modes, 2),
        uniform(batch, channels, modes, 2, seed=1),
    ]
    return Case(arguments, {"numba": with_numba, "torch": with_torch})
