import numpy as np

from cases import Array, Case, jit


@jit
def loops(a: Array) -> tuple[Array, int]:
    # One elimination is too short to share between threads.
    rows, words = a.shape
    held, hits = np.empty(words, np.uint64), np.empty(rows + 1, np.uint32)
    rank = 0
    for column in range(64 * words):
        word, bit = column // 64, np.uint64(column % 64)
        pivot = rank
        while pivot < rows and not (a[pivot, word] >> bit) & np.uint64(1):
            pivot += 1
        if pivot == rows:
            continue
        for j in range(words):
            held[j] = a[pivot, j]
            a[pivot, j] = a[rank, j]
            a[rank, j] = 0
        # Listing the rows first avoids a branch that cannot be predicted.
        count = 0
        for i in range(rows):
            hits[count] = i
            count += int(np.int64((a[i, word] >> bit) & np.uint64(1)))
        for hit in hits[:count]:
            for j in range(np.uint64(word), np.uint64(words)):
                a[hit, j] ^= held[j]
        for j in range(words):
            a[rank, j] = held[j]
        rank += 1
    return a, rank


def case() -> Case:
    # This is the parity-check matrix of a code of length 3488, with a few redundant checks.
    a = np.random.default_rng(0).integers(0, 2**64, (768, 55), np.uint64)
    a[:, -1] &= np.uint64(2**32 - 1)
    a[-4:] = a[:4] ^ a[4:8]
    return Case([a], {"numba": loops}, tolerance=0, restores=True)
