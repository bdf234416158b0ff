import math

import numba
import numpy as np
import torch

from cases import Array, Case, parallel_jit, uniform

BANDS = 8  # each band of rows sums its own columns, so that threads share nothing


@parallel_jit
def with_numba(w: Array, g: Array, rows: Array, columns: Array, rate: float, decay: float) -> tuple[Array, ...]:
    height, width = w.shape
    partial = np.zeros((BANDS, width), np.float32)
    for band in numba.prange(BANDS):
        for r in range(band * height // BANDS, (band + 1) * height // BANDS):
            total = np.float32(0)
            for c in range(width):
                square = g[r, c] * g[r, c] + np.float32(1e-30)
                total += square
                partial[band, c] += square
            rows[r] = decay * rows[r] + (1 - decay) * total / width
    column_factor = np.empty(width, np.float32)
    for c in range(width):
        down = 0.0
        for k in range(BANDS):
            down += partial[k, c]
        columns[c] = decay * columns[c] + (1 - decay) * down / height
        column_factor[c] = 1 / np.sqrt(columns[c])
    mean = rows.mean()
    updates, weights = 0.0, 0.0
    for r in numba.prange(height):
        row_updates, row_weights = np.float32(0), np.float32(0)
        for c in range(width):
            scaled = g[r, c] * column_factor[c]
            row_updates += scaled * scaled
            row_weights += w[r, c] * w[r, c]
        updates += row_updates * mean / rows[r]
        weights += float(row_weights)
    step = rate * max(np.sqrt(weights / w.size), 1e-3) / max(np.sqrt(updates / w.size), 1.0)
    for r in numba.prange(height):
        factor = np.float32(step * np.sqrt(mean / rows[r]))
        for c in range(width):
            w[r, c] -= factor * column_factor[c] * g[r, c]
    return w, rows, columns


def with_torch(w: Array, g: Array, rows: Array, columns: Array, rate: float, decay: float) -> tuple[Array, ...]:
    weight, grad, by_row, by_column = (torch.from_numpy(a) for a in (w, g, rows, columns))
    square = grad * grad
    by_row.lerp_(square.mean(1) + 1e-30, 1 - decay)
    by_column.lerp_(square.mean(0) + 1e-30, 1 - decay)
    row_factor = (by_row.mean() / by_row).sqrt_()
    # The update's norm follows from the squares, without a pass of its own over the update.
    update_rms = math.sqrt(float(row_factor.square() @ (square @ by_column.reciprocal())) / w.size)
    weight_rms = math.sqrt(float(weight.view(-1) @ weight.view(-1)) / w.size)
    scaled = torch.mul(grad, by_column.rsqrt(), out=square)
    weight.addcmul_(scaled, row_factor[:, None], value=-rate * max(weight_rms, 1e-3) / max(update_rms, 1))
    return w, rows, columns


def case() -> Case:
    height, width = 768, 2048
    w, g = uniform(height, width, low=-0.05, high=0.05), uniform(height, width, seed=1)
    rows, columns = uniform(height, low=0.1, high=0.4), uniform(width, low=0.1, high=0.4)
    return Case([w, g, rows, columns, 0.01, 0.95], {"numba": with_numba, "torch": with_torch}, restores=True)
