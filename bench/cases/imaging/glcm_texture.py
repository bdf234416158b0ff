import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def with_numba(patches: Array, levels: int) -> tuple[Array, Array, Array, Array]:
    count, height, width = patches.shape
    contrast, homogeneity, energy, entropy = np.empty(count), np.empty(count), np.empty(count), np.empty(count)
    scale = 0.5 / (height * (width - 1) + (height - 1) * width)
    for p in numba.prange(count):
        level = np.empty((height, width), np.uint16)
        for y in range(height):
            for x in range(width):
                level[y, x] = min(patches[p, y, x] * levels >> 12, levels - 1)
        pairs = np.zeros((levels, levels), np.int32)
        for y in range(height):
            for x in range(width - 1):
                pairs[level[y, x], level[y, x + 1]] += 1
        for y in range(height - 1):
            for x in range(width):
                pairs[level[y, x], level[y + 1, x]] += 1
        spread, near, square, bits = 0.0, 0.0, 0.0, 0.0
        # The matrix is symmetric, so one triangle is enough.
        for i in range(levels):
            for j in range(i + 1):
                share = (pairs[i, j] + pairs[j, i]) * scale
                if share > 0:
                    both = share if i == j else 2 * share
                    spread += both * (i - j) ** 2
                    near += both / (1 + (i - j) ** 2)
                    square += both * share
                    bits -= both * np.log(share)
        contrast[p], homogeneity[p], energy[p], entropy[p] = spread, near, np.sqrt(square), bits
    return contrast, homogeneity, energy, entropy


def case() -> Case:
    y, x = np.mgrid[:64, :64]
    waves = np.sin(x * uniform(600, 1, 1, low=0.05, high=0.5)) * np.cos(y * uniform(600, 1, 1, high=0.4, seed=1))
    patches = (2048 + 1400 * waves + 600 * uniform(600, 64, 64)).astype(np.uint16)
    return Case([patches, 32], {"Numba": with_numba}, tolerance=1e-9)
