import numpy as np
import torch

from cases import Array, Case, uniform


def case() -> Case:
    buffers = np.empty((2, 200, 384), np.float32)
    tensors = torch.from_numpy(buffers).unbind()
    w = uniform(8, 384, 384) / 8
    transposed = torch.from_numpy(w).mT.contiguous().unbind()

    def library(*arrays: Array) -> torch.Tensor:
        y, w, bias = map(torch.from_numpy, arrays)
        for layer in range(8):
            y = torch.addmm(bias[layer], y, w[layer], out=tensors[layer % 2]).relu_()
        return y

    def onednn(x: Array, _w: Array, bias: Array) -> torch.Tensor:
        y = torch.from_numpy(x)
        for weights, shift in zip(transposed, torch.from_numpy(bias), strict=True):
            y = torch.ops.mkldnn._linear_pointwise(y, weights, shift, "relu", [], "")
        return y

    def blas(y: Array, w: Array, bias: Array) -> Array:
        for layer in range(8):
            y = np.matmul(y, w[layer], out=buffers[layer % 2])
            y += bias[layer]
            np.maximum(y, 0, out=y)
        return y

    return Case([uniform(200, 384), w, uniform(8, 384)], {"PyTorch": library, "PyTorch oneDNN": onednn, "NumPy": blas})
