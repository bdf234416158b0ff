import numpy as np
import torch
from torch.nn import functional

from cases import Array, Case, uniform


def case() -> Case:
    batch, heads, group, depth, page, most = 8, 8, 4, 128, 16, 64
    length = uniform(batch, dtype=np.int32, low=100, high=page * most)
    pages = np.random.default_rng(0).permutation(batch * most).astype(np.int32).reshape(batch, most)
    q = uniform(batch, heads, group, depth, dtype=np.float16, low=-3, high=3)
    keys, values = (uniform(batch * most, page, heads, depth, dtype=np.float16, seed=seed) for seed in (1, 2))
    gathered = torch.empty(2, most, page, heads, depth, dtype=torch.float16)
    o = torch.empty(q.shape, dtype=torch.float16)

    def with_torch(q: Array, keys: Array, values: Array, pages: Array, length: Array) -> torch.Tensor:
        queries, caches = torch.from_numpy(q), (torch.from_numpy(keys), torch.from_numpy(values))
        for b, n in enumerate(length.tolist()):
            used = torch.from_numpy(pages[b, : -(-n // page)])
            k, v = (
                torch.index_select(cache, 0, used, out=into[: len(used)]).view(1, -1, heads, depth)[:, :n]
                for cache, into in zip(caches, gathered, strict=True)
            )
            # The heads of a group stand as query rows, so the cache is not repeated for each.
            o[b] = functional.scaled_dot_product_attention(queries[b : b + 1], k.transpose(1, 2), v.transpose(1, 2))[0]
        return o

    return Case([q, keys, values, pages, length], {"PyTorch": with_torch}, tolerance=3e-3)
