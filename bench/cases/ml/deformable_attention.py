import numba
import numpy as np
import torch

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def with_numba(value: Array, shape: Array, start: Array, location: Array, weight: Array) -> Array:
    queries, heads, levels, points = weight.shape
    depth = value.shape[2]
    half, one = np.float32(0.5), np.float32(1)
    out = np.zeros((queries, heads, depth), np.float32)
    for q in numba.prange(queries):
        for h in range(heads):
            for level in range(levels):
                height, width = shape[level, 0], shape[level, 1]
                for p in range(points):
                    x = location[q, h, level, p, 0] * np.float32(width) - half
                    y = location[q, h, level, p, 1] * np.float32(height) - half
                    left, top = int(np.floor(x)), int(np.floor(y))
                    if left < -1 or left >= width or top < -1 or top >= height:
                        continue
                    # A corner outside the map gets no weight, so one pass over the channels serves all four.
                    fx, fy = x - np.float32(left), y - np.float32(top)
                    west, east = (one - fx) * np.float32(left >= 0), fx * np.float32(left + 1 < width)
                    north = weight[q, h, level, p] * (one - fy) * np.float32(top >= 0)
                    south = weight[q, h, level, p] * fy * np.float32(top + 1 < height)
                    upper = start[level] + max(top, 0) * width
                    lower = start[level] + min(top + 1, height - 1) * width
                    x0, x1 = max(left, 0), min(left + 1, width - 1)
                    for d in range(depth):
                        above = west * value[upper + x0, h, d] + east * value[upper + x1, h, d]
                        below = west * value[lower + x0, h, d] + east * value[lower + x1, h, d]
                        out[q, h, d] += north * above + south * below
    return out


def with_torch(value: Array, shape: Array, start: Array, location: Array, weight: Array) -> Array:
    queries, heads = weight.shape[:2]
    depth = value.shape[2]
    grids = 2 * torch.from_numpy(location).transpose(0, 1) - 1
    weights = torch.from_numpy(weight).transpose(0, 1)
    out = torch.zeros(heads, depth, queries)
    for level, ((height, width), first) in enumerate(zip(shape.tolist(), start.tolist(), strict=True)):
        maps = torch.from_numpy(value[first : first + height * width]).permute(1, 2, 0)
        maps = maps.reshape(heads, depth, height, width)
        samples = torch.nn.functional.grid_sample(maps, grids[:, :, level], align_corners=False)
        out += (samples * weights[:, None, :, level]).sum(-1)
    return np.asarray(out.permute(2, 0, 1).contiguous())


def case() -> Case:
    queries, heads, depth, levels, points = 900, 8, 32, 4, 4
    shape = np.array([[76, 100], [38, 50], [19, 25], [10, 13]], np.int32)
    areas = shape.prod(axis=1)
    start = (np.cumsum(areas) - areas).astype(np.int32)
    # Sampling points lie near each query's reference point, and some fall off the map.
    reference = uniform(queries, 1, 1, 1, 2, low=0)
    location = reference + uniform(queries, heads, levels, points, 2, low=-0.08, high=0.08)
    weight = np.exp(uniform(queries, heads, levels, points))
    weight /= weight.sum(axis=(2, 3), keepdims=True)
    value = uniform(int(areas.sum()), heads, depth)
    return Case([value, shape, start, location, weight], {"numba": with_numba, "torch": with_torch})
