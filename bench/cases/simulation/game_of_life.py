import cv2
import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(board: Array, out: Array, columns: Array) -> Array:
    h, w = board.shape
    for t in prange(2):
        column, inner, dead = columns[t], columns[t, 1:], columns[2]
        for y in range(t * h // 2, (t + 1) * h // 2):
            above = board[y - 1] if y > 0 else dead
            below = board[y + 1] if y + 1 < h else dead
            row, result = board[y], out[y]
            for x in range(w):
                inner[x] = above[x] + row[x] + below[x]
            for x in range(w):
                around = np.uint8(column[x] + column[x + 1] + column[x + 2] - row[x])
                result[x] = np.uint8(around | row[x]) == np.uint8(3)
    return out


def case() -> Case:
    board = uniform(3000, 3000, dtype=np.uint8, low=0, high=1.5)
    out, columns = np.empty_like(board), np.zeros((3, 3002), np.uint8)

    def opencv(board: Array) -> Array:
        cv2.boxFilter(board, -1, (3, 3), dst=out, normalize=False, borderType=cv2.BORDER_CONSTANT)
        np.subtract(out, board, out=out)
        np.bitwise_or(out, board, out=out)
        np.equal(out, 3, out=out.view(np.bool_))
        return out

    return Case([board], {"Numba": lambda board: loops(board, out, columns), "OpenCV": opencv}, 0)
