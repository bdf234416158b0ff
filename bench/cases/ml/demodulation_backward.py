import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform

PARTS = 2


@parallel_jit
def with_numba(weight: Array, style: Array, grad: Array) -> tuple[Array, Array]:
    batch, outputs, inputs, taps = grad.shape
    width = inputs * taps
    # With the style repeated for each tap, every inner loop is dense.
    wide = np.repeat(style, taps).reshape(batch, width)
    filters, grads = weight.reshape(outputs, width), grad.reshape(batch, outputs, width)
    d_weight = np.empty((outputs, width), np.float32)
    partial = np.zeros((PARTS, batch, width), np.float32)
    for part in numba.prange(PARTS):
        for o in range(part * outputs // PARTS, (part + 1) * outputs // PARTS):
            w, dw = filters[o], d_weight[o]
            for j in range(width):
                dw[j] = 0
            for b in range(batch):
                s, g, ds = wide[b], grads[b, o], partial[part, b]
                energy, along = np.float32(1e-8), np.float32(0)
                for j in range(width):
                    scaled = w[j] * s[j]
                    energy += scaled * scaled
                    along += g[j] * scaled
                gain, pull = np.float32(1) / np.sqrt(energy), along / energy
                for j in range(width):
                    d_scaled = gain * (g[j] - pull * w[j] * s[j])
                    dw[j] += d_scaled * s[j]
                    ds[j] += d_scaled * w[j]
    d_style = np.zeros_like(style)
    for part in range(PARTS):
        for b in range(batch):
            for i in range(inputs):
                for t in range(taps):
                    d_style[b, i] += partial[part, b, i * taps + t]
    return d_weight.reshape(outputs, inputs, taps), d_style


def case() -> Case:
    batch, outputs, inputs, taps = 4, 256, 512, 9
    arguments = [
        uniform(outputs, inputs, taps),
        uniform(batch, inputs, low=0.2, high=1.8),
        uniform(batch, outputs, inputs, taps),
    ]
    return Case(arguments, {"numba": with_numba})
