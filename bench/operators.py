"""Neural-network operators under auto, beside oneDNN and PyTorch."""

from __future__ import annotations

import ctypes
import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import gemm
import numpy as np
import onednn_peer
import torch
from harness import Array, Kernel, Runner, aligned, repeated
from score import Row, Wanted, Work, contest

functional = torch.nn.functional


@dataclass
class Operator:
    kernel: str
    sizes: dict[str, int]
    inputs: list[Array | float]
    output: Array
    operations: float
    onednn: dict[str, Runner]  # these write `output`
    pytorch: dict[str, Callable[[], Any]]  # these return it


def dense(kernel: str, m: int, n: int, k: int) -> Operator:
    is_transposed = kernel == "linear_gelu"
    x, w, bias = aligned((m, k), "f4", 1), aligned((n, k) if is_transposed else (k, n), "f4", 2), aligned((n,), "f4", 3)
    y = aligned((m, n), "f4")
    tx, tw, tb = map(torch.from_numpy, (x, w.T if is_transposed else w, bias))
    pytorch = {"addmm": lambda: functional.gelu(torch.addmm(tb, tx, tw))}
    onednn = onednn_peer.dense_gelu(x, w, bias, y, is_transposed)
    return Operator(kernel, {"M": m, "N": n, "K": k}, [x, w, bias], y, 2 * m * n * k, onednn, pytorch)


def conv(kernel: str, n: int, side: int, c: int, f: int, r: int, stride: int) -> Operator:
    is_last = kernel == "conv_nhwc"
    out_side = (side - 1) // stride + 1
    image = aligned((n, side, side, c) if is_last else (n, c, side, side), "f4", 1)
    w, bias = aligned((r, r, c, f) if is_last else (f, c, r, r), "f4", 2), aligned((f,), "f4", 3)
    out = aligned((n, out_side, out_side, f) if is_last else (n, f, out_side, out_side), "f4")
    ti, tw, tb = map(torch.from_numpy, (image, w, bias))
    if is_last:
        ti, tw = ti.permute(0, 3, 1, 2), tw.permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)

    def call() -> Any:
        result = functional.conv2d(ti, tw, tb, stride, r // 2).relu_()
        return result.permute(0, 2, 3, 1) if is_last else result

    sizes = {"N": n, "H": side, "W": side, "C": c, "F": f, "R": r, "S": stride}
    onednn = onednn_peer.convolution((image, w, bias, out), (n, side, side, c, f, r, stride), is_last)
    return Operator(kernel, sizes, [image, w, bias, stride], out, 2 * out.size * c * r * r, onednn, {"conv2d": call})


def integers(kernel: str, m: int, n: int, k: int) -> Operator:
    is_signed = kernel == "gemm_i8"
    a, b, c = aligned((m, k), "i1" if is_signed else "u1", 1), aligned((k, n), "i1", 2), aligned((m, n), "i4")
    b >>= 1  # without VNNI, oneDNN saturates on the full range
    function = getattr(gemm.peers(), "onednn_i8" if is_signed else "onednn_u8")
    pointers = [ctypes.c_void_p(array.ctypes.data) for array in (a, b, c)]
    ta, tb = map(torch.from_numpy, (a, b))
    pytorch = {"_int_mm": lambda: torch._int_mm(ta, tb)}
    onednn: dict[str, Runner] = {"gemm": functools.partial(function, m, n, k, *pointers)}
    onednn["matmul"] = onednn_peer.matmul(a, b, c)
    return Operator(kernel, {"M": m, "N": n, "K": k}, [a, b], c, 2 * m * n * k, onednn, pytorch)


def attention(kernel: str, heads: int, length: int, depth: int) -> Operator:
    shape = (heads, length, depth)
    inputs = [aligned(shape, "f4", seed) for seed in range(3)]
    q, k, v = (torch.from_numpy(array)[None] for array in inputs)
    pytorch = {"flash": lambda: functional.scaled_dot_product_attention(q, k, v)[0]}
    sizes = dict(zip("HLD", shape, strict=True))
    return Operator(kernel, sizes, [*inputs], aligned(shape, "f4"), 4 * heads * length**2 * depth, {}, pytorch)


CONVOLUTIONS = [(1, 56, 64, 64, 3, 1), (1, 56, 64, 256, 1, 1), (4, 28, 128, 256, 3, 2), (4, 14, 256, 256, 3, 1)]
CONVOLUTIONS.append((1, 224, 3, 64, 7, 2))
ROWS: list[tuple[Callable[..., Operator], tuple[str, ...], list[Any]]] = [
    (dense, ("dense_gelu", "linear_gelu"), [(128, 3072, 768), (1024, 1024, 1024)]),
    (conv, ("conv_nhwc", "conv_nchw"), CONVOLUTIONS),
    (integers, ("gemm_u8", "gemm_i8"), [(1024, 1024, 1024), (128, 3072, 768)]),
    (attention, ("attention",), [(12, 128, 64), (12, 1024, 64), (2, 2048, 128)]),
]


def compare(name: str, operator: Operator) -> Row:
    kernel = Kernel("bench/kernels/operators.plait", "auto", operator.sizes, kernel=operator.kernel)
    runners = {"Plait": kernel.bind(*operator.inputs, operator.output)}
    runners["Plait"](1)
    ours = operator.output.copy()
    for run in operator.onednn.values():
        operator.output[...] = 0
        run(1)
        np.testing.assert_allclose(ours, operator.output, atol=2e-3)
    for call in operator.pytorch.values():
        np.testing.assert_allclose(ours, call().numpy(), atol=2e-3)
    runners |= operator.onednn | {label: repeated(call) for label, call in operator.pytorch.items()}
    read = sum(np.asarray(value).nbytes for value in operator.inputs)
    work = Work(operator.operations, "f32" if ours.dtype.kind == "f" else "i8", read, ours.nbytes)
    peers = dict.fromkeys(operator.onednn, "oneDNN") | dict.fromkeys(operator.pytorch, "PyTorch")
    return contest(runners, work, seconds=0.15).row("operators", name, kernel, "Plait", peers)


def rows(wanted: Wanted) -> Iterator[Row]:
    torch.set_num_threads(2)
    gemm.peers().use_threads(2)
    for make, kernels, shapes in ROWS:
        for kernel, shape in itertools.product(kernels, shapes):
            if wanted(name := f"{kernel} {'x'.join(map(str, shape))}"):
                with torch.inference_mode():
                    yield compare(name, make(kernel, *shape))
