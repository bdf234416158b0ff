import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def with_numba(image: Array) -> tuple[Array, Array]:
    rows, blocks = image.shape[0] // 4, image.shape[1] // 4
    colours, selectors = np.zeros((rows, blocks, 2), np.uint16), np.zeros((rows, blocks), np.uint32)
    for by in numba.prange(rows):
        # With the blocks of a row innermost, the loops below vectorize.
        texels, palette = np.empty((3, 16, blocks), np.uint8), np.empty((4, 3, blocks), np.uint8)
        for t in range(16):
            line = image[4 * by + t // 4].reshape(-1)[4 * (t % 4) :]
            for bx in range(blocks):
                for c in range(3):
                    texels[c, t, bx] = line[16 * bx + c]
        for c in range(3):
            bits, place = (5, 6, 5)[c], (11, 5, 0)[c]
            low, high = texels[c, 0].copy(), texels[c, 0].copy()
            for t in range(1, 16):
                for bx in range(blocks):
                    low[bx], high[bx] = min(low[bx], texels[c, t, bx]), max(high[bx], texels[c, t, bx])
            for bx in range(blocks):
                inset = (np.int32(high[bx]) - np.int32(low[bx])) >> 4
                a, b = (high[bx] - inset) >> (8 - bits), (low[bx] + inset) >> (8 - bits)
                colours[by, bx, 0] |= a << place
                colours[by, bx, 1] |= b << place
                a, b = a << (8 - bits) | a >> (2 * bits - 8), b << (8 - bits) | b >> (2 * bits - 8)
                palette[0, c, bx], palette[1, c, bx] = a, b
                palette[2, c, bx], palette[3, c, bx] = (2 * a + b) // 3, (a + 2 * b) // 3
        for t in range(16):
            for bx in range(blocks):
                # The index rides in the low bits, so that a minimum finds the first nearest colour.
                key = np.int32(1 << 30)
                for k in range(4):
                    red = np.int32(texels[0, t, bx]) - np.int32(palette[k, 0, bx])
                    green = np.int32(texels[1, t, bx]) - np.int32(palette[k, 1, bx])
                    blue = np.int32(texels[2, t, bx]) - np.int32(palette[k, 2, bx])
                    key = min(key, np.int32(4 * (red * red + green * green + blue * blue) + k))
                selectors[by, bx] |= np.uint32((key & 3) << 2 * t)
    return colours, selectors


def case() -> Case:
    y, x = np.mgrid[:1024, :1024]
    waves = np.sin(x[..., None] / np.array([9, 14, 23, 31]) + y[..., None] / 19)
    image = (128 + 95 * waves + 30 * uniform(1024, 1024, 4)).astype(np.uint8)
    return Case([image], {"Numba": with_numba}, tolerance=0)
