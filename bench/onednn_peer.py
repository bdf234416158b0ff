"""oneDNN's layers as runners, one for each way to set them up."""

from __future__ import annotations

import ctypes
import functools

from harness import ONEDNN, ROOT, Array, Runner, compile_c

LINKING = [f"-I{ONEDNN}/include", f"-L{ONEDNN}/lib", "-ldnnl"]


@functools.cache
def _library() -> ctypes.CDLL:
    return compile_c(ROOT / "bench" / "onednn_layers.cc", "onednn_layers", ["c++", "-O1"], LINKING)


def _runner(layer: str, arrays: tuple[Array, ...], *numbers: int) -> Runner:
    make_plan = getattr(_library(), f"plan_{layer}")
    make_plan.restype = ctypes.c_void_p
    plan = make_plan(*(ctypes.c_void_p(array.ctypes.data) for array in arrays), *numbers)
    return functools.partial(_library().run, ctypes.c_void_p(plan))


def convolution(arrays: tuple[Array, ...], shape: tuple[int, ...], channels_last: bool) -> dict[str, Runner]:
    """`shape` is the batch, height, width, channels, filters, window and stride."""
    layouts = ("as given", "blocked")
    return {layout: _runner("conv", arrays, *shape, channels_last, layout == "blocked") for layout in layouts}


def conv(image: Array, weights: Array, bias: Array, out: Array) -> dict[str, Runner]:
    return convolution((image, weights, bias, out), (1, *image.shape, len(bias), 3, 1), True)


def matmul(a: Array, b: Array, c: Array) -> Runner:
    """It runs on as many threads as OpenMP has now."""
    return _runner("matmul", (a, b, c), *c.shape, len(b), ord(a.dtype.kind))


def dense_gelu(x: Array, w: Array, bias: Array, y: Array, is_transposed: bool) -> dict[str, Runner]:
    return {"matmul": _runner("dense_gelu", (x, w, bias, y), *y.shape, x.shape[1], is_transposed)}


def softmax(x: Array, y: Array) -> dict[str, Runner]:
    return {"oneDNN": _runner("softmax", (x, y), *x.shape)}


def layer_norm(x: Array, gain: Array, bias: Array, y: Array) -> dict[str, Runner]:
    return {"oneDNN": _runner("layer_norm", (x, gain, bias, y), *x.shape)}


def prepared_dense(x: Array, w: Array, bias: Array, y: Array) -> dict[str, Runner]:
    """The weights are reordered now, and not in the timed calls."""
    names = ("matmul", "inner product")
    return {name: _runner("prepared_dense", (x, w, bias, y), *y.shape, len(w), i) for i, name in enumerate(names)}


def narrow(x: Array, w: Array, y: Array) -> Runner:
    """A product, or a convolution with its channels last, of bytes or of bf16. The weights are reordered now."""
    window = len(w) if x.ndim == 4 else 0
    return _runner("narrow", (x, w, y), len(x), x.shape[1], x.shape[-1], y.shape[-1], window, x.itemsize == 2)
