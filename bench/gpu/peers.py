"""Each kernel as a PyTorch user would write it. A peer takes the kernel's inputs, and returns what it writes last."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn import functional

ALPHA, BETA = 1.5, 1.2

Tensor = Any


@dataclass(frozen=True)
class Peer:
    function: Callable[..., Tensor]
    library: str = "PyTorch"  # what does the work when it runs eagerly
    compiles: bool = False  # torch.compile can fuse it into Triton kernels, so that is timed too


def window(image: Tensor, y: int, x: int) -> Tensor:
    return image[y : image.shape[0] - 2 + y, x : image.shape[1] - 2 + x]


def blur(image: Tensor) -> Tensor:
    across = (image[:, :-2] + image[:, 1:-1] + image[:, 2:]) * (1 / 3)
    return (across[:-2] + across[1:-1] + across[2:]) * (1 / 3)


def harris(rgb: Tensor) -> Tensor:
    gray = 0.299 * rgb[0] + 0.587 * rgb[1] + 0.114 * rgb[2]
    gx = sum(weight * (window(gray, y, 2) - window(gray, y, 0)) for y, weight in enumerate((1, 2, 1))) / 12
    gy = sum(weight * (window(gray, 2, x) - window(gray, 0, x)) for x, weight in enumerate((1, 2, 1))) / 12
    xx, yy, xy = (sum(window(a, y, x) for y in range(3) for x in range(3)) for a in (gx * gx, gy * gy, gx * gy))
    return xx * yy - xy * xy - 0.04 * (xx + yy) ** 2


def histogram_equalise(image: Tensor) -> Tensor:
    totals = torch.bincount(image.flatten(), minlength=256).cumsum(0)
    return ((totals * 255 + image.numel() // 2) // image.numel()).to(torch.uint8)[image.int()]


def jacobi(steps: int, a: Tensor, b: Tensor) -> Tensor:
    for _ in range(steps):
        for old, new in ((a, b), (b, a)):
            new[1:-1, 1:-1] = 0.2 * sum(window(old, *place) for place in ((1, 1), (1, 0), (1, 2), (2, 1), (0, 1)))
    return b


def conv_nchw(image: Tensor, weights: Tensor, bias: Tensor, stride: int) -> Tensor:
    return torch.cudnn_convolution_relu(image, weights, bias, [stride] * 2, [weights.shape[2] // 2] * 2, [1, 1], 1)


def conv_nhwc(image: Tensor, weights: Tensor, bias: Tensor, stride: int) -> Tensor:
    filters = weights.permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)
    return conv_nchw(image.permute(0, 3, 1, 2), filters, bias, stride).permute(0, 2, 3, 1)


def attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return functional.scaled_dot_product_attention(q[None], k[None], v[None])[0]


def mvt(a: Tensor, y1: Tensor, y2: Tensor, x1: Tensor, x2: Tensor) -> Tensor:
    x1.addmv_(a, y1)
    return x2.addmv_(a.T, y2)


def gemver(u: Tensor, v: Tensor, y: Tensor, z: Tensor, a: Tensor, x: Tensor, w: Tensor) -> Tensor:
    a.addmm_(u.T, v)
    return w.addmv_(a, x.addmv_(a.T, y, alpha=BETA).add_(z), alpha=ALPHA)


PRODUCT = Peer(torch.matmul, "cuBLAS")
PEERS = {
    "atax": Peer(lambda a, x: a.T @ (a @ x), "cuBLAS"),
    "attention": Peer(attention),
    "attention_bf16": Peer(attention),
    "axpy": Peer(lambda a, x, y: torch.add(y, x, alpha=a)),
    "blur": Peer(blur, compiles=True),
    "column_sums": Peer(lambda a: a.sum(0), compiles=True),
    "conv": Peer(lambda image, weights, bias: conv_nhwc(image[None], weights, bias, 1)[0], "cuDNN"),
    "conv_nchw": Peer(conv_nchw, "cuDNN"),
    "conv_nhwc": Peer(conv_nhwc, "cuDNN"),
    "correlation": Peer(lambda data: torch.corrcoef(data.T), "cuBLAS"),
    "dense_gelu": Peer(lambda x, w, bias: functional.gelu(torch.addmm(bias, x, w)), "cuBLAS"),
    "dot": Peer(torch.dot, "cuBLAS"),
    "embedding": Peer(lambda table, token: table[token.int()], compiles=True),
    "gemm": Peer(lambda a, b, c: c.addmm_(a, b, beta=BETA, alpha=ALPHA), "cuBLAS"),
    "gemm_bf16": PRODUCT,
    "gemm_f32": PRODUCT,
    "gemm_f64": PRODUCT,
    "gemm_i8": Peer(torch._int_mm, "cuBLAS"),
    "gemv_bf16": PRODUCT,
    "gemver": Peer(gemver, "cuBLAS"),
    "harris": Peer(harris, compiles=True),
    "histogram_equalise": Peer(histogram_equalise),
    "jacobi": Peer(jacobi, compiles=True),
    "layer_norm": Peer(lambda x, gain, bias: functional.layer_norm(x, gain.shape, gain, bias), compiles=True),
    "layouts": Peer(lambda x: (x * 2 + 1).transpose(1, 2).contiguous(), compiles=True),
    "linear_bf16": Peer(lambda x, w, bias: torch._addmm_activation(bias, x, w.T), "cuBLAS"),
    "linear_gelu": Peer(lambda x, w, bias: functional.gelu(functional.linear(x, w, bias)), "cuBLAS"),
    "lu": Peer(lambda a: torch.linalg.lu_factor_ex(a, pivot=False)[0], "cuSOLVER"),
    "matmul": PRODUCT,
    "mvt": Peer(mvt, "cuBLAS"),
    "rms_norm_bf16": Peer(lambda x, gain: functional.rms_norm(x, gain.shape, gain, 1e-5), compiles=True),
    "scatter_add": Peer(lambda rows, token, table: table.index_add_(0, token.int(), rows), compiles=True),
    "softmax": Peer(lambda x: torch.softmax(x, 1), compiles=True),
    "swiglu_bf16": Peer(lambda gate, up: functional.silu(gate) * up, compiles=True),
    "tensor_cores": Peer(lambda a, b: torch.mm(a, b, out_dtype=torch.float32), "cuBLAS"),
    "transposed": Peer(lambda a: a.T.contiguous(), compiles=True),
    "trisolv": Peer(lambda lower, b: torch.linalg.solve_triangular(lower, b[:, None], upper=False)[:, 0], "cuBLAS"),
    "two_mm": Peer(lambda a, b, c, d: d.addmm_(a @ b, c, beta=BETA, alpha=ALPHA), "cuBLAS"),
}
