import numba
import numpy as np

from cases import Array, Case, jit, parallel_jit, uniform

STRIP = 24


@jit
def donor(left: float, right: float, courant: float) -> float:
    return max(courant, 0.0) * left + min(courant, 0.0) * right


@jit
def contrast(a: float, b: float) -> float:
    return (a - b) / (a + b + 1e-15)


@jit
def with_halo(field: Array, first: int, rows: int) -> Array:
    height, width = field.shape
    out = np.empty((rows + 4, width + 4))
    for y in range(rows + 4):
        row = field[(first + y - 2) % height]
        for x in range(width):
            out[y, x + 2] = row[x]
        for x in (0, 1, width + 2, width + 3):
            out[y, x] = row[(x - 2) % width]
    return out


@jit
def advect(q: Array, u: Array, v: Array, out: Array) -> None:
    rows, width = out.shape
    p = np.empty_like(q)
    # Counting from zero lets the compiler drop the tests for negative indices.
    for y in range(1, rows + 3):
        for i in range(width + 2):
            x = i + 1
            across = donor(q[y, x], q[y, x + 1], u[y, x + 1]) - donor(q[y, i], q[y, x], u[y, x])
            along = donor(q[y, x], q[y + 1, x], v[y + 1, x]) - donor(q[y - 1, x], q[y, x], v[y, x])
            p[y, x] = q[y, x] - across - along
    f, south, north = np.empty(width + 1), np.empty(width), np.empty(width)
    for y in range(2, rows + 3):
        south, north = north, south
        for i in range(width):
            x = i + 2
            c, mean = v[y, x], (u[y - 1, x] + u[y, x] + u[y - 1, x + 1] + u[y, x + 1]) / 4
            cross = contrast(p[y, x + 1] + p[y - 1, x + 1], p[y, i + 1] + p[y - 1, i + 1])
            anti = (abs(c) - c * c) * contrast(p[y, x], p[y - 1, x]) - 0.5 * c * mean * cross
            north[i] = donor(p[y - 1, x], p[y, x], anti)
        if y == 2:
            continue
        # The row below now has the fluxes through both its south and north faces.
        k = y - 1
        for i in range(width + 1):
            x = i + 2
            c, mean = u[k, x], (v[k, i + 1] + v[k, x] + v[y, i + 1] + v[y, x]) / 4
            cross = contrast(p[y, x] + p[y, i + 1], p[k - 1, x] + p[k - 1, i + 1])
            anti = (abs(c) - c * c) * contrast(p[k, x], p[k, i + 1]) - 0.5 * c * mean * cross
            f[i] = donor(p[k, i + 1], p[k, x], anti)
        for i in range(width):
            out[k - 2, i] = p[k, i + 2] - (f[i + 1] - f[i]) - (north[i] - south[i])


@parallel_jit
def with_numba(tracer: Array, cx: Array, cy: Array) -> Array:
    height = len(tracer)
    out = np.empty_like(tracer)
    # Strips keep the intermediate fields in the cache.
    for strip in numba.prange((height + STRIP - 1) // STRIP):
        first = strip * STRIP
        rows = min(STRIP, height - first)
        q, u, v = with_halo(tracer, first, rows), with_halo(cx, first, rows), with_halo(cy, first, rows)
        advect(q, u, v, out[first : first + rows])
    return out


def case() -> Case:
    height, width = 720, 960
    # Differences of a stream function give a flow without divergence.
    stream = 25 * np.outer(np.sin(np.arange(height) * 4 * np.pi / height), np.sin(np.arange(width) * 4 * np.pi / width))
    cx, cy = np.roll(stream, -1, 0) - stream, stream - np.roll(stream, -1, 1)
    tracer = uniform(height, width, dtype=np.float64, low=0.1)
    return Case([tracer, cx, cy], {"numba": with_numba}, tolerance=1e-11)
