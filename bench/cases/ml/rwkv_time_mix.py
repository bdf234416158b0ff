"""One layer of a small RWKV-4 model reading a batch of prompts."""

import numba
import numpy as np
import torch

from cases import Array, Case, parallel_jit, uniform


def with_torch(r: Array, k: Array, v: Array, decay: Array, bonus: Array) -> Array:
    keys, values, w, u = (torch.from_numpy(a) for a in (k, v, decay, bonus))
    num, den = torch.zeros_like(keys[:, 0]), torch.zeros_like(keys[:, 0])
    top = torch.full_like(num, -1e30)
    out = torch.empty_like(keys)
    steps = (a.unbind(1) for a in (keys, values, keys + u, out))
    for key, value, boosted, row in zip(*steps, strict=True):
        peak = torch.maximum(top, boosted)
        past, now = (top - peak).exp_(), (boosted - peak).exp_()
        torch.div((past * num).addcmul_(now, value), torch.addcmul(now, past, den), out=row)
        faded = top - w
        top = torch.maximum(faded, key)
        kept, added = faded.sub_(top).exp_(), (key - top).exp_()
        num.mul_(kept).addcmul_(added, value)
        den = added.addcmul_(kept, den)
    return np.asarray(out.mul_(torch.from_numpy(r).sigmoid()).numpy())


@parallel_jit
def with_numba(r: Array, k: Array, v: Array, decay: Array, bonus: Array) -> Array:
    batch, steps, channels = k.shape
    out = np.empty_like(k)
    one = np.float32(1)
    for b in numba.prange(batch):
        num, den = np.zeros(channels, np.float32), np.zeros(channels, np.float32)
        top = np.full(channels, -1e30, np.float32)
        for t in range(steps):
            for c in range(channels):
                key, value = k[b, t, c], v[b, t, c]
                # One of each pair of exponentials is 1, so only the other is computed.
                gap = top[c] - bonus[c] - key
                small = np.exp(-abs(gap))
                past, now = (one, small) if gap > 0 else (small, one)
                out[b, t, c] = (past * num[c] + now * value) / ((past * den[c] + now) * (one + np.exp(-r[b, t, c])))
                faded = top[c] - decay[c]
                small = np.exp(-abs(faded - key))
                kept, added = (one, small) if faded > key else (small, one)
                num[c] = kept * num[c] + added * value
                den[c] = kept * den[c] + added
                top[c] = max(faded, key)
    return out


def case() -> Case:
    r, k, v = (uniform(4, 192, 768, low=-3, high=3, seed=seed) for seed in range(3))
    decay = np.exp(uniform(768, low=-5, high=1))
    return Case([r, k, v, decay, uniform(768, seed=1)], {"torch": with_torch, "numba": with_numba})
