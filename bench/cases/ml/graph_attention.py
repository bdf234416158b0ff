import numba
import numpy as np
import torch

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def with_numba(x: Array, to_source: Array, to_target: Array, starts: Array, sources: Array) -> Array:
    nodes, heads, width = x.shape
    sent = np.empty((nodes, heads), np.float32)
    received = np.empty((nodes, heads), np.float32)
    for n in numba.prange(nodes):
        for h in range(heads):
            s, r = np.float32(0), np.float32(0)
            for d in range(width):
                s += x[n, h, d] * to_source[h, d]
                r += x[n, h, d] * to_target[h, d]
            sent[n, h], received[n, h] = s, r
    o = np.empty_like(x)
    slope = np.float32(0.2)
    for n in numba.prange(nodes):
        for h in range(heads):
            # The leaky ReLU is increasing, so it can be applied after the maximum.
            top = np.float32(-1e30)
            for e in range(starts[n], starts[n + 1]):
                top = max(top, sent[sources[e], h])
            top += received[n, h]
            peak = max(top, slope * top)
            total = np.float32(0)
            for d in range(width):
                o[n, h, d] = 0
            for e in range(starts[n], starts[n + 1]):
                m = sources[e]
                score = sent[m, h] + received[n, h]
                weight = np.exp(max(score, slope * score) - peak)
                total += weight
                for d in range(width):
                    o[n, h, d] += weight * x[m, h, d]
            for d in range(width):
                o[n, h, d] /= total
    return o


def with_torch(x: Array, to_source: Array, to_target: Array, starts: Array, sources: Array) -> Array:
    nodes, heads, width = x.shape
    features, offsets, source = torch.from_numpy(x), torch.from_numpy(starts).long(), torch.from_numpy(sources).long()
    target = torch.repeat_interleave(offsets.diff())
    sent = torch.einsum("nhd,hd->nh", features, torch.from_numpy(to_source))
    received = torch.einsum("nhd,hd->nh", features, torch.from_numpy(to_target))
    score = torch.nn.functional.leaky_relu(sent[source] + received[target], 0.2)
    weight = score.sub_(torch.segment_reduce(score, "max", offsets=offsets)[target]).exp_()
    total = torch.segment_reduce(weight, "sum", offsets=offsets)
    # A weighted bag gathers and sums without storing a message for each edge.
    rows, by_head = features.view(-1, width), weight.T.contiguous()
    sums = [
        torch.nn.functional.embedding_bag(
            source * heads + h, rows, offsets[:nodes], mode="sum", per_sample_weights=by_head[h]
        )
        for h in range(heads)
    ]
    return np.asarray(torch.stack(sums, 1).div_(total[:, :, None]).numpy())


def case() -> Case:
    nodes, heads, width = 10_000, 4, 32
    random = np.random.default_rng(0)
    starts = np.concatenate([[0], np.cumsum(random.geometric(0.1, nodes))]).astype(np.int32)
    sources = random.integers(0, nodes, starts[-1], dtype=np.int32)
    sources[starts[:-1]] = np.arange(nodes)  # every node attends to itself, so no softmax is empty
    arguments = [uniform(nodes, heads, width), uniform(heads, width), uniform(heads, width, seed=1), starts, sources]
    return Case(arguments, {"numba": with_numba, "torch": with_torch})
