import cv2
import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform

BAND = 32


@parallel_jit
def bands(gauss: Array, contrast: float, edge_ratio: float) -> Array:
    scales, height, width = gauss.shape
    keypoint = np.empty((scales - 3, height - 2, width - 2), np.uint8)
    least = np.float32(contrast)
    for band in numba.prange((height - 2 + BAND - 1) // BAND):
        top = band * BAND
        rows = min(BAND, height - 2 - top)
        # A band of differences stays in cache.
        dog = np.empty((scales - 1, rows + 2, width), np.float32)
        for s in range(scales - 1):
            for y in range(rows + 2):
                upper, lower, row = gauss[s + 1, top + y], gauss[s, top + y], dog[s, y]
                for x in range(width):
                    row[x] = upper[x] - lower[x]
        for s in range(scales - 3):
            d = dog[s + 1]
            for y in range(rows):
                above, here, below, out = d[y], d[y + 1], d[y + 2], keypoint[s, top + y]
                # A test without branches in the pixel's own scale leaves few candidates.
                for x in range(width - 2):
                    v, left, right, up, down = here[x + 1], here[x], here[x + 2], above[x + 1], below[x + 1]
                    peak = (v > least) & (v >= left) & (v >= right) & (v >= up) & (v >= down)
                    pit = (v < -least) & (v <= left) & (v <= right) & (v <= up) & (v <= down)
                    out[x] = peak | pit
                for x in range(width - 2):
                    if out[x]:
                        v = here[x + 1]
                        high, low = v, v
                        for k in range(3):
                            for i in range(3):
                                for j in range(3):
                                    high = max(high, dog[s + k, y + i, x + j])
                                    low = min(low, dog[s + k, y + i, x + j])
                        dxx = here[x + 2] + here[x] - 2 * v
                        dyy = below[x + 1] + above[x + 1] - 2 * v
                        dxy = 0.25 * (below[x + 2] - below[x] - above[x + 2] + above[x])
                        blob = (dxx + dyy) ** 2 * edge_ratio < (edge_ratio + 1) ** 2 * (dxx * dyy - dxy * dxy)
                        out[x] = blob and v == (high if v > 0 else low)
    return keypoint


def case() -> Case:
    noise = uniform(768, 1024)
    # Detail at several scales, as in a photograph.
    image = 0.5 + np.sum([0.5 * sigma * cv2.GaussianBlur(noise, (0, 0), sigma) for sigma in (1, 2, 4)], axis=0)
    gauss = np.stack([cv2.GaussianBlur(image, (0, 0), 1.6 * 2 ** (s / 3)) for s in range(6)])
    return Case([gauss, 0.04 / 3, 10.0], {"numba": bands})
