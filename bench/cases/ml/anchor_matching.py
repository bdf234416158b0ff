import numba
import numpy as np
import torch

from cases import Array, Case, uniform

BACKGROUND, IGNORED = -1, -2
BLOCK = 512


def match(anchors: Array, boxes: Array, low: float, high: float) -> tuple[Array, Array]:
    count, objects = len(anchors), len(boxes)
    blocks = (count + BLOCK - 1) // BLOCK
    matched, quality = np.zeros(count, np.int32), np.zeros(count, np.float32)
    peak, peak_at = np.zeros((objects, blocks), np.int32), np.zeros((objects, blocks), np.int64)
    zero = np.float32(0)
    for block in numba.prange(blocks):
        first = block * BLOCK
        n = min(BLOCK, count - first)
        # A transposed block lets the lanes run over anchors.
        corners = anchors[first : first + n].T.copy()
        best, top = matched[first : first + n], quality[first : first + n]
        iou = np.empty(n, np.float32)
        bits = iou.view(np.int32)
        for g in range(objects):
            x0, y0, x1, y1 = boxes[g, 0], boxes[g, 1], boxes[g, 2], boxes[g, 3]
            area = (x1 - x0) * (y1 - y0)
            for a in range(n):
                width = max(min(corners[2, a], x1) - max(corners[0, a], x0), zero)
                common = width * max(min(corners[3, a], y1) - max(corners[1, a], y0), zero)
                own = (corners[2, a] - corners[0, a]) * (corners[3, a] - corners[1, a])
                iou[a] = common / (own + area - common)
            for a in range(n):
                best[a] = g if iou[a] > top[a] else best[a]
                top[a] = max(top[a], iou[a])
            # Floats that are not negative order as their bits do, and an integer maximum vectorizes.
            most = bits[0]
            for a in range(n):
                most = max(most, bits[a])
            at = 0
            while bits[at] != most:
                at += 1
            peak[g, block], peak_at[g, block] = most, first + at
        for a in range(n):
            if top[a] < high:
                best[a] = BACKGROUND if top[a] < low else IGNORED
    for g in range(objects):
        matched[peak_at[g, peak[g].argmax()]] = g
    return matched, quality


# An approximate division would break ties between anchors differently.
with_numba = numba.njit(match, fastmath={"nnan", "ninf", "nsz"}, error_model="numpy", cache=True, parallel=True)


def with_torch(anchors: Array, boxes: Array, low: float, high: float) -> tuple[Array, Array]:
    a, b = torch.from_numpy(anchors).T.contiguous(), torch.from_numpy(boxes).T[..., None]
    common = torch.minimum(a[2], b[2]).sub_(torch.maximum(a[0], b[0])).clamp_(min=0)
    common *= torch.minimum(a[3], b[3]).sub_(torch.maximum(a[1], b[1])).clamp_(min=0)
    iou = common / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1])).sub_(common)
    quality, best = iou.max(0)
    matched = torch.where(quality >= high, best, torch.where(quality < low, BACKGROUND, IGNORED)).int().numpy()
    matched[iou.argmax(1).numpy()] = np.arange(len(boxes))
    return matched, quality.numpy()


def case() -> Case:
    # The anchors are RetinaNet's for a square image, rounded to whole pixels.
    side, objects = 640, 37
    levels = []
    for stride in (8, 16, 32, 64, 128):
        y, x = (np.mgrid[:side:stride, :side:stride] + stride / 2).reshape(2, -1, 1)
        scale = np.tile(4 * stride * 2 ** (np.arange(3) / 3), 3)
        aspect = np.repeat(np.sqrt([0.5, 1, 2]), 3)
        dx, dy = scale / aspect / 2, scale * aspect / 2
        levels.append(np.stack([x - dx, y - dy, x + dx, y + dy], axis=-1).reshape(-1, 4))
    anchors = np.concatenate(levels).round().astype(np.float32)
    corner = uniform(objects, 2, low=0, high=side - 200)
    boxes = np.hstack([corner, corner + uniform(objects, 2, low=12, high=200, seed=1)]).round()
    return Case([anchors, boxes, 0.375, 0.5], {"numba": with_numba, "torch": with_torch})
