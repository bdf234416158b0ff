import numpy as np
import torch

from cases import Array, Case, uniform


def case() -> Case:
    tokens, heads, half = 512, 32, 64
    q = uniform(tokens, heads, 2 * half, dtype=np.float16, low=-3, high=3)
    angles = np.outer(np.arange(4096), 1e6 ** (-np.arange(half) / half))
    out, wide = torch.from_numpy(np.empty_like(q)), torch.empty(q.shape)
    turned = torch.empty(tokens, heads, half)

    def pytorch(*arrays: Array) -> torch.Tensor:
        q, weight, position, cosine, sine = map(torch.from_numpy, arrays)
        wide.copy_(q)
        scale = torch.linalg.vector_norm(wide, dim=-1, keepdim=True).square_().div_(2 * half).add_(1e-6).rsqrt_()
        low, high = wide.mul_(scale).mul_(weight.float()).chunk(2, -1)
        c, s = cosine[position, None], sine[position, None]
        out[..., :half] = torch.mul(low, c, out=turned).addcmul_(high, s, value=-1)
        out[..., half:] = torch.mul(high, c, out=turned).addcmul_(low, s)
        return out

    weight = uniform(2 * half, dtype=np.float16, low=0.5, high=1.5)
    position = np.concatenate([np.arange(1000, 1200), np.arange(tokens - 200)])
    arguments = [q, weight, position, np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)]
    return Case(arguments, {"PyTorch": pytorch}, tolerance=2e-3)
