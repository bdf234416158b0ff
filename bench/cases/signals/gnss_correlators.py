import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform

COSINE = np.array([7, 6, 4, 1, -1, -4, -6, -7, -7, -6, -4, -1, 1, 4, 6, 7], np.int32)
SINE = np.roll(COSINE, 4)


@parallel_jit
def with_numba(
    samples: Array,
    code: Array,
    carrier_phase: Array,
    carrier_step: Array,
    code_phase: Array,
    code_step: Array,
    spacing: int,
) -> Array:
    epochs, length, _ = samples.shape
    satellites, chips = code.shape
    sums = np.empty((satellites, epochs, 3, 2), np.int32)
    for s in numba.prange(satellites):
        turn, step = np.int64(carrier_step[s]), code_step[s]
        # Repeating the code takes the remainder out of the inner loop.
        repeated = np.empty(chips + ((length * step + 2 * spacing) >> 32) + 2, np.int32)
        for k in range(len(repeated)):
            repeated[k] = code[s, k % chips]
        for e in range(epochs):
            row = samples[e].reshape(-1)
            angle, start = np.int64(carrier_phase[s, e]), (code_phase[s, e] - spacing) % (chips << 32)
            early_i = early_q = prompt_i = prompt_q = late_i = late_q = 0
            for n in range(length):
                sector = (angle + n * turn) >> 28 & 15
                i = row[2 * n] * COSINE[sector] + row[2 * n + 1] * SINE[sector]
                q = row[2 * n + 1] * COSINE[sector] - row[2 * n] * SINE[sector]
                at = start + n * step
                late = repeated[np.uint32(at >> 32)]
                prompt = repeated[np.uint32((at + spacing) >> 32)]
                early = repeated[np.uint32((at + 2 * spacing) >> 32)]
                early_i, early_q = early_i + early * i, early_q + early * q
                prompt_i, prompt_q = prompt_i + prompt * i, prompt_q + prompt * q
                late_i, late_q = late_i + late * i, late_q + late * q
            sums[s, e, 0, 0], sums[s, e, 0, 1] = early_i, early_q
            sums[s, e, 1, 0], sums[s, e, 1, 1] = prompt_i, prompt_q
            sums[s, e, 2, 0], sums[s, e, 2, 1] = late_i, late_q
    return sums


def case() -> Case:
    satellites, epochs, length, chips = 12, 20, 10000, 1023
    step = (chips << 32) / length
    arguments: list[Array | float] = [
        uniform(epochs, length, 2, dtype=np.int8, low=-8, high=8),
        2 * uniform(satellites, chips, dtype=np.int8, low=0, high=2) - 1,
        uniform(satellites, epochs, dtype=np.uint32, low=0, high=2**32),
        uniform(satellites, dtype=np.uint32, low=0.12 * 2**32, high=0.121 * 2**32),
        uniform(satellites, epochs, dtype=np.int64, low=0, high=chips << 32, seed=1),
        uniform(satellites, dtype=np.int64, low=step - 1400, high=step + 1400),
        1 << 31,
    ]
    return Case(arguments, {"Numba": with_numba}, tolerance=0)
