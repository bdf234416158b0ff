import cv2
import numpy as np
from scipy import ndimage, signal

from cases import Array, Case, uniform


def case() -> Case:
    x = uniform(200, 1401, dtype=np.float64)
    taps = np.stack([signal.savgol_coeffs(21, 3, deriv=order, use="dot") for order in range(3)])
    y = np.empty((3, *x.shape))

    def scipy(x: Array, taps: Array) -> Array:
        for order in range(3):
            ndimage.correlate1d(x, taps[order], output=y[order], mode="mirror")
        return y

    def opencv(x: Array, taps: Array) -> Array:
        for order in range(3):
            cv2.filter2D(x, -1, taps[order : order + 1], dst=y[order], borderType=cv2.BORDER_REFLECT_101)
        return y

    return Case([x, taps], {"SciPy": scipy, "OpenCV": opencv}, tolerance=1e-10)
