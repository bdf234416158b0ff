"""oneDNN's layers as runners, one for each way to set them up."""

from __future__ import annotations

import ctypes
import functools

from harness import ROOT, Array, Runner, compile_c

THREADS = 2


@functools.cache
def _library() -> ctypes.CDLL:
    ctypes.CDLL("libgomp.so.1").omp_set_num_threads(THREADS)
    return compile_c(ROOT / "bench" / "onednn_layers.cc", "onednn_layers", ["c++", "-O1"], ["-ldnnl"])


def _runner(layer: str, arrays: tuple[Array, ...], *numbers: int) -> Runner:
    make_plan = getattr(_library(), f"plan_{layer}")
    make_plan.restype = ctypes.c_void_p
    plan = make_plan(*(ctypes.c_void_p(array.ctypes.data) for array in arrays), *numbers)
    return functools.partial(_library().run, ctypes.c_void_p(plan))


def conv(image: Array, weights: Array, bias: Array, out: Array) -> dict[str, Runner]:
    return {
        layout: _runner("conv", (image, weights, bias, out), *image.shape, len(bias), layout == "blocked")
        for layout in ("channels_last", "blocked")
    }


def softmax(x: Array, y: Array) -> dict[str, Runner]:
    return {"oneDNN": _runner("softmax", (x, y), *x.shape)}


def layer_norm(x: Array, gain: Array, bias: Array, y: Array) -> dict[str, Runner]:
    return {"oneDNN": _runner("layer_norm", (x, gain, bias, y), *x.shape)}
