import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def with_numba(image: Array, weight: float, steps: int) -> Array:
    height, width = image.shape
    one, tau, rate = np.float32(1), np.float32(0.25), np.float32(0.25 / weight)
    # A leading column or row of zeros spares the divergence its tests.
    px, py = np.zeros((height, width + 1), np.float32), np.zeros((height + 1, width), np.float32)
    out = image.copy()
    for _ in range(steps):
        for y in numba.prange(height):
            here, below = out[y], out[min(int(y) + 1, height - 1)]
            across, down = px[y], py[y + 1]
            for x in range(width - 1):
                gx, gy = here[x + 1] - here[x], below[x] - here[x]
                shrink = one / (one + rate * np.sqrt(gx * gx + gy * gy))
                across[x + 1] = (across[x + 1] + tau * gx) * shrink
                down[x] = (down[x] + tau * gy) * shrink
            last = below[width - 1] - here[width - 1]
            down[width - 1] = (down[width - 1] + tau * last) / (one + rate * abs(last))
        for y in numba.prange(height):
            for x in range(width):
                out[y, x] = image[y, x] + px[y, x + 1] - px[y, x] + py[y + 1, x] - py[y, x]
    return out


def case() -> Case:
    y, x = np.mgrid[:600, :800]
    image = (0.25 + 0.5 * ((y // 70 + x // 90) % 2) + 0.15 * uniform(600, 800)).astype(np.float32)
    return Case([image, 0.1, 20], {"Numba": with_numba})
