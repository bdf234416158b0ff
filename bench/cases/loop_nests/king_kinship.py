import numba
import numpy as np

from cases import Array, Case, jit, parallel_jit, uniform


@jit
def ones(word: np.uint64) -> np.int64:
    # LLVM knows this idiom, and makes one instruction of it.
    word = word - ((word >> np.uint64(1)) & np.uint64(0x5555555555555555))
    word = (word & np.uint64(0x3333333333333333)) + ((word >> np.uint64(2)) & np.uint64(0x3333333333333333))
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((word * np.uint64(0x0101010101010101)) >> np.uint64(56))


@parallel_jit
def compare(zero: Array, one: Array, two: Array) -> Array:
    n, words = one.shape
    kinship = np.empty((n, n), np.float32)
    for turn in numba.prange(n):
        # Short and long rows alternate, which evens out the triangle.
        k = np.int64(turn)
        i = k // 2 if k % 2 == 0 else n - 1 - k // 2
        for j in range(i + 1):
            both, opposed, mixed = np.int64(0), np.int64(0), np.int64(0)
            for w in range(words):
                both += ones(one[i, w] & one[j, w])
                opposed += ones((zero[i, w] & two[j, w]) | (two[i, w] & zero[j, w]))
                mixed += ones((one[i, w] & (zero[j, w] | two[j, w])) | (one[j, w] & (zero[i, w] | two[i, w])))
            kinship[i, j] = kinship[j, i] = (both - 2 * opposed) / (mixed + 2 * both)
    return kinship


def with_numba(genotype: Array) -> Array:
    # One bit plane for each genotype; the number of markers is a multiple of 64.
    zero, one, two = (np.packbits(genotype == value, axis=1).view(np.uint64) for value in range(3))
    return compare(zero, one, two)


def with_numpy(genotype: Array) -> Array:
    zero, one, two = ((genotype == value).astype(np.float32) for value in range(3))
    opposed, mixed = zero @ two.T, one @ (zero + one + two).T
    return np.asarray((one @ one.T - 2 * (opposed + opposed.T)) / (mixed + mixed.T))


def case() -> Case:
    people, markers = 320, 4096
    genotype = np.random.default_rng(0).binomial(2, uniform(markers, low=0.05, high=0.5), (people, markers))
    genotype[uniform(people, markers, low=0) < 0.02] = -1
    return Case([genotype.astype(np.int8)], {"numba": with_numba, "numpy": with_numpy})
