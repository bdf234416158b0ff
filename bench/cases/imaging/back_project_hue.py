import cv2
import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(sample: Array, frame: Array, score: Array) -> Array:
    counts = np.zeros((32, 32), np.int32)
    for y in range(sample.shape[0]):
        for x in range(sample.shape[1]):
            counts[sample[y, x, 0] >> 3, sample[y, x, 1] >> 3] += 1
    scale = 255 / counts.max()
    likelihood = np.empty((32, 32), np.uint8)
    for h in range(32):
        for s in range(32):
            likelihood[h, s] = round(counts[h, s] * scale)
    for y in prange(frame.shape[0]):
        for x in range(frame.shape[1]):
            score[y, x] = likelihood[frame[y, x, 0] >> 3, frame[y, x, 1] >> 3]
    return score


def case() -> Case:
    sample = uniform(240, 320, 3, dtype=np.uint8, low=40, high=200)
    frame = uniform(1080, 1920, 3, dtype=np.uint8, low=0, high=256)
    score = np.empty(frame.shape[:2], np.uint8)
    ranges = [0, 256, 0, 256]

    def opencv(sample: Array, frame: Array) -> Array:
        counts = cv2.calcHist([sample], [0, 1], None, [32, 32], ranges)
        cv2.calcBackProject([frame], [0, 1], counts, ranges, 255 / float(counts.max()), dst=score)
        return score

    peers = {"OpenCV": opencv, "Numba": lambda sample, frame: loops(sample, frame, score)}
    return Case([sample, frame], peers, tolerance=1)
