import numpy as np
import torch
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(dy: Array, x: Array, w: Array, dx: Array, dw: Array, db: Array) -> tuple[Array, Array, Array]:
    batch, channels, steps = x.shape
    for c in prange(channels):
        w0, w1, w2, w3 = w[c, 0], w[c, 1], w[c, 2], w[c, 3]
        s0 = s1 = s2 = s3 = total = np.float32(0)
        for k in range(4):
            dw[c, k] = 0
        for b in range(batch):
            g, v, out = dy[b, c], x[b, c], dx[b, c]
            for t in range(steps - 3):
                out[t] = w3 * g[t] + w2 * g[t + 1] + w1 * g[t + 2] + w0 * g[t + 3]
                s0 += v[t] * g[t + 3]
                s1 += v[t] * g[t + 2]
                s2 += v[t] * g[t + 1]
                s3 += v[t] * g[t]
                total += g[t]
            for t in range(steps - 3, steps):
                out[t] = 0
                total += g[t]
                for k in range(steps - t):
                    out[t] += w[c, 3 - k] * g[t + k]
                    dw[c, 3 - k] += v[t] * g[t + k]
        dw[c, 0] += s0
        dw[c, 1] += s1
        dw[c, 2] += s2
        dw[c, 3] += s3
        db[c] = total
    return dx, dw, db


def case() -> Case:
    batch, channels, steps = 2, 1536, 1024
    dy = uniform(batch, channels, steps, seed=1)
    dx, dw, db = np.empty_like(dy), np.empty((channels, 4), np.float32), np.empty(channels, np.float32)
    # PyTorch pads both ends and drops the last three outputs, whose gradient is zero.
    padded = torch.from_numpy(np.pad(dy, ((0, 0), (0, 0), (0, 3))))

    def pytorch(dy: Array, x: Array, w: Array) -> tuple[torch.Tensor, ...]:
        data, taps = torch.from_numpy(x), torch.from_numpy(w)[:, None]
        gx, gw, gb = torch.ops.aten.convolution_backward(
            padded, data, taps, [channels], [1], [3], [1], False, [0], channels, [True, True, True]
        )
        return gx, gw[:, 0], gb

    peers = {"PyTorch": pytorch, "Numba": lambda dy, x, w: loops(dy, x, w, dx, dw, db)}
    return Case([dy, uniform(batch, channels, steps), uniform(channels, 4)], peers)
