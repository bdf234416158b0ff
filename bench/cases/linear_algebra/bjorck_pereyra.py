import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform

PANEL = 128


@parallel_jit
def loops(nodes: Array, values: Array) -> Array:
    n, count = values.shape
    out = np.empty_like(values)
    for panel in numba.prange((count + PANEL - 1) // PANEL):
        # A panel of columns stays in the first cache through both sweeps.
        start = panel * PANEL
        width = min(PANEL, count - start)
        c = np.empty((n, width))
        for i in range(n):
            source = values[i, start:]
            for r in range(width):
                c[i, r] = source[r]
        for k in range(1, n):
            for i in range(n - 1, k - 1, -1):
                scale = 1 / (nodes[i] - nodes[i - k])
                row, before = c[i], c[i - 1]
                for r in range(width):
                    row[r] = (row[r] - before[r]) * scale
        for k in range(n - 2, -1, -1):
            node = nodes[k]
            for i in range(k, n - 1):
                row, after = c[i], c[i + 1]
                for r in range(width):
                    row[r] -= node * after[r]
        for i in range(n):
            target = out[i, start:]
            for r in range(width):
                target[r] = c[i, r]
    return out


def with_inverse(nodes: Array, values: Array) -> Array:
    # At this order the explicit inverse is accurate enough, and it leaves one matrix product.
    out: Array = np.linalg.inv(np.vander(nodes, increasing=True)) @ values
    return out


def case() -> Case:
    nodes = np.cos(np.pi * (np.arange(14) + 0.5) / 14)
    values = uniform(14, 40000, dtype=np.float64)
    return Case([nodes, values], {"numba": loops, "numpy": with_inverse}, tolerance=1e-9)
