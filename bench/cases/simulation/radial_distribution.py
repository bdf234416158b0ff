import numba
import numpy as np

from cases import Array, Case, jit, parallel_jit, uniform

SHARES = 2


@jit
def tally(share: int, bins: int, position: Array, kind: Array, box: Array, cutoff: float, count: Array) -> None:
    n = kind.size
    x, y, z = position[0], position[1], position[2]
    lx, ly, lz = box[0], box[1], box[2]
    scale, last = np.float32(bins) / np.float32(cutoff), np.float32(bins)
    slot = np.empty(n, np.uint32)
    for i in range(share, n, SHARES):
        xi, yi, zi = x[i], y[i], z[i]
        # Distances go in lanes, and counts afterwards; a spare bin takes pairs beyond the cutoff.
        for j in range(i):
            dx, dy, dz = xi - x[j], yi - y[j], zi - z[j]
            dx -= lx * np.rint(dx / lx)
            dy -= ly * np.rint(dy / ly)
            dz -= lz * np.rint(dz / lz)
            slot[j] = np.int32(min(np.sqrt(dx * dx + dy * dy + dz * dz) * scale, last)) + kind[j] * (bins + 1)
        own = count[kind[i]]
        for j in range(i):
            own[slot[j]] += 1


@parallel_jit
def histograms(kinds: int, bins: int, position: Array, kind: Array, box: Array, cutoff: float) -> Array:
    private = np.zeros((SHARES, kinds, kinds * (bins + 1)), np.int32)
    for share in numba.prange(SHARES):
        tally(int(share), bins, position, kind, box, cutoff, private[share])
    count = np.zeros((kinds, kinds, bins), np.int32)
    for part in range(SHARES):
        for p in range(kinds):
            for q in range(kinds):
                for b in range(bins):
                    count[min(p, q), max(p, q), b] += private[part, p, q * (bins + 1) + b]
    return count


def case() -> Case:
    n = 3600
    box = np.array([32, 33.5, 35], np.float32)
    position = uniform(3, n, low=0, high=1) * box[:, None]
    kind = uniform(n, dtype=np.uint8, low=0, high=3)
    # Rounding can move a pair across the edge of a bin.
    return Case([3, 200, position, kind, box, 16.0], {"numba": histograms}, tolerance=4)
