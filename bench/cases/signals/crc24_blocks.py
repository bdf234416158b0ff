import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform

POLYNOMIAL = 0x800063
MASK = 0xFFFFFF


@parallel_jit
def with_numba(data: Array) -> Array:
    blocks, length = data.shape
    table = np.empty(256, np.uint32)
    for byte in range(256):
        r = byte << 16
        for _ in range(8):
            r = ((r << 1) & MASK) ^ (POLYNOMIAL if r >> 23 else 0)
        table[byte] = r
    parity = np.empty(blocks, np.uint32)
    # Four blocks at a time hide the latency of the lookups. The last group may repeat a block.
    for group in numba.prange((blocks + 3) // 4):
        i = 4 * np.int64(group)
        j, k, m = min(i + 1, blocks - 1), min(i + 2, blocks - 1), min(i + 3, blocks - 1)
        a = b = c = d = 0
        for n in range(length):
            a = (a << 8) ^ table[((a >> 16) ^ data[i, n]) & 255]
            b = (b << 8) ^ table[((b >> 16) ^ data[j, n]) & 255]
            c = (c << 8) ^ table[((c >> 16) ^ data[k, n]) & 255]
            d = (d << 8) ^ table[((d >> 16) ^ data[m, n]) & 255]
        parity[i], parity[j], parity[k], parity[m] = a & MASK, b & MASK, c & MASK, d & MASK
    return parity


def case() -> Case:
    # The largest code block has 6144 bits, of which 24 are parity.
    return Case([uniform(5200, 765, dtype=np.uint8, low=0, high=256)], {"numba": with_numba}, tolerance=0)
