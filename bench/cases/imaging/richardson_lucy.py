import cv2
import numpy as np

from cases import Array, Case, uniform


def case() -> Case:
    observed = uniform(512, 512, low=0.05, high=1)
    psf = uniform(7, 7, low=0.1, high=1)
    psf /= psf.sum()
    estimate, blurred, ratio, correction = (np.empty_like(observed) for _ in range(4))

    def opencv(observed: Array, psf: Array) -> Array:
        flipped = cv2.flip(psf, -1)
        np.copyto(estimate, observed)
        for _ in range(5):
            cv2.filter2D(estimate, -1, flipped, dst=blurred, borderType=cv2.BORDER_REPLICATE)
            cv2.divide(observed, blurred, dst=ratio)
            cv2.filter2D(ratio, -1, psf, dst=correction, borderType=cv2.BORDER_REPLICATE)
            cv2.multiply(estimate, correction, dst=estimate)
        return estimate

    return Case([observed, psf], {"OpenCV": opencv})
