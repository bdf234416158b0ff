import numba
import numpy as np

from cases import Array, Case, jit, parallel_jit, uniform


@jit
def near(value: int, old: int, reach: int) -> int:
    return min(max(value, old - reach), old + reach)


@jit
def side_of(pixels: Array, at: int, step: int) -> tuple[int, int, int, int]:
    # Unsigned indices spare Numba its test for negative ones.
    return (
        numba.int64(pixels[np.uint64(at)]),
        numba.int64(pixels[np.uint64(at + step)]),
        numba.int64(pixels[np.uint64(at + 2 * step)]),
        numba.int64(pixels[np.uint64(at + 3 * step)]),
    )


@jit
def filter_edges(pixels: Array, tcs: Array, first: int, apart: int, along: int, across: int, beta: int) -> None:
    """Filters a row of segments. The last three distances are between segments, lines and samples of a line."""
    side = (beta + (beta >> 1)) >> 3
    for segment in range(len(tcs)):
        tc = numba.int64(tcs[segment])
        if tc == 0:
            continue
        start = first + segment * apart
        bend_p, bend_q, strong = 0, 0, True
        for at in (start, start + 3 * along):
            p0, p1, p2, p3 = side_of(pixels, at - across, -across)
            q0, q1, q2, q3 = side_of(pixels, at, across)
            dp, dq = abs(p2 - 2 * p1 + p0), abs(q2 - 2 * q1 + q0)
            bend_p += dp
            bend_q += dq
            strong &= 2 * (dp + dq) < beta >> 2
            strong &= abs(p3 - p0) + abs(q3 - q0) < beta >> 3
            strong &= abs(p0 - q0) < (5 * tc + 1) >> 1
        if bend_p + bend_q >= beta:
            continue
        for line in range(4):
            at = start + line * along
            p0, p1, p2, p3 = side_of(pixels, at - across, -across)
            q0, q1, q2, q3 = side_of(pixels, at, across)
            if strong:
                pixels[at - 3 * across] = near((2 * p3 + 3 * p2 + p1 + p0 + q0 + 4) >> 3, p2, 2 * tc)
                pixels[at - 2 * across] = near((p2 + p1 + p0 + q0 + 2) >> 2, p1, 2 * tc)
                pixels[at - across] = near((p2 + 2 * (p1 + p0 + q0) + q1 + 4) >> 3, p0, 2 * tc)
                pixels[at] = near((q2 + 2 * (q1 + q0 + p0) + p1 + 4) >> 3, q0, 2 * tc)
                pixels[at + across] = near((q2 + q1 + q0 + p0 + 2) >> 2, q1, 2 * tc)
                pixels[at + 2 * across] = near((2 * q3 + 3 * q2 + q1 + q0 + p0 + 4) >> 3, q2, 2 * tc)
                continue
            jump = (9 * (q0 - p0) - 3 * (q1 - p1) + 8) >> 4
            if abs(jump) < 10 * tc:
                delta = near(jump, 0, tc)
                pixels[at - across] = min(max(p0 + delta, 0), 255)
                pixels[at] = min(max(q0 - delta, 0), 255)
                if bend_p < side:
                    change = near((((p2 + p0 + 1) >> 1) - p1 + delta) >> 1, 0, tc >> 1)
                    pixels[at - 2 * across] = min(max(p1 + change, 0), 255)
                if bend_q < side:
                    change = near((((q2 + q0 + 1) >> 1) - q1 - delta) >> 1, 0, tc >> 1)
                    pixels[at + across] = min(max(q1 + change, 0), 255)


@parallel_jit
def deblock(luma: Array, tc_vertical: Array, tc_horizontal: Array, beta: int) -> Array:
    height, width = luma.shape
    pixels = luma.reshape(height * width)
    for row in numba.prange(height // 4):
        filter_edges(pixels, tc_vertical[row, 1:], 4 * row * width + 8, 8, width, 1, beta)
    for edge in numba.prange(1, height // 8):
        filter_edges(pixels, tc_horizontal[edge], 8 * edge * width, 4, 1, width, beta)
    return luma


def case() -> Case:
    height, width = 1080, 1920
    y, x = np.ogrid[:height, :width]
    # A smooth picture with an offset in each block, and texture that comes and goes, reaches every branch.
    blocks = np.kron(uniform(height // 8, width // 8, low=-5, high=5), np.ones((8, 8)))
    texture = 12 * (np.sin(x / 130) * np.sin(y / 90)) ** 2 * uniform(height, width)
    luma = (128 + 90 * np.sin(x / 210 + y / 170) + blocks + texture).astype(np.uint8)
    choices = np.array([0, 0, 4, 5], np.uint8)
    vertical = choices[uniform(height // 8, width // 8, dtype=np.int64, low=0, high=4, seed=1)].repeat(2, axis=0)
    horizontal = choices[uniform(height // 8, width // 8, dtype=np.int64, low=0, high=4, seed=2)].repeat(2, axis=1)
    return Case([luma, vertical, horizontal, 36], {"numba": deblock}, restores=True)
