"""Times narrow products beside oneDNN, narrow matrices beside the memory's rate, and a quantised MiniLM."""

from __future__ import annotations

import ctypes
import functools
import os
import sys
from collections.abc import Iterator
from typing import Any

os.environ.setdefault("OMP_NUM_THREADS", "2")

import harness  # noqa: E402
import ml_dtypes  # noqa: E402
import numpy as np  # noqa: E402
import onednn_peer  # noqa: E402
import plait  # noqa: E402
from harness import Array, Runner, aligned  # noqa: E402

MODULE = plait.load(harness.ROOT / "bench/kernels/language/low_precision.plait")
PRODUCTS = [(1024, 1024, 1024), (128, 3072, 768), (128, 768, 3072), (16, 4096, 1024)]  # M, N, K
CONVOLUTIONS = [(1, 56, 64, 64, 3), (1, 56, 64, 256, 1), (4, 28, 128, 128, 3), (4, 14, 256, 256, 3)]  # B, H, K, N, R
_MATRIX_BYTES, _COLUMNS, _CHECKED_ROWS = 1 << 28, 4096, 64


def random(shape: tuple[int, ...], dtype: Any, seed: int) -> Array:
    array = aligned(shape, dtype)
    generator = np.random.default_rng(seed)
    if array.dtype.kind in "iu":
        array.view(np.uint8)[...] = generator.integers(0, 256, array.view(np.uint8).shape, np.uint8)
    else:
        array[...] = generator.random(shape, np.float32) - 0.5
    return array


def ahead_of_time(kernel: plait.Kernel, name: str, x: Array, w: Array, y: Array) -> Runner:
    """Through the shared library's own functions."""
    path = harness.BUILD / "bench" / f"{name}.so"
    code = kernel.emit("so")
    assert isinstance(code, bytes)
    path.write_bytes(code)
    library, state = ctypes.CDLL(str(path)), ctypes.c_void_p()
    given, weights, result = (ctypes.pointer(harness.describe(own)) for own in (x, w, y))
    assert library.layer_prepare(weights, ctypes.byref(state), None) == 0
    return harness.repeated(lambda: library.layer_run(state, given, result, None))


def beside_onednn(name: str, sizes: dict[str, int], shapes: list[tuple[int, ...]]) -> tuple[str, list[float]]:
    types = ("u1", "i1", "i4") if name.endswith("u8") else (ml_dtypes.bfloat16, ml_dtypes.bfloat16, "f4")
    x, w, y = map(random, shapes, types, range(3))
    if w.itemsize == 1:
        w >>= 1  # Without VNNI, oneDNN saturates on the full range.
    label = f"{name} {'×'.join(map(str, sizes.values()))}"
    kernel = MODULE.compile(name, sizes=sizes, target=harness.TARGET, threads=2, symbol="layer")
    bound = kernel.bind(w=w)
    runners = {"JIT": harness.repeated(lambda: bound(x, out=y)), "library": ahead_of_time(kernel, label, x, w, y)}
    runners["oneDNN"], results = onednn_peer.narrow(x, w, y), []
    for run in runners.values():
        y[...] = 0
        run(1)
        results.append(y.copy())
        np.testing.assert_allclose(y, results[0], atol=1e-3)
    with harness.workers_apart():
        return label, list(harness.interleaved(runners, 0.4).values())


def products() -> None:
    ratios = []

    def rows() -> Iterator[list[str]]:
        for type in "u8", "bf16":
            cases = [(f"product_{type}", dict(M=m, N=n, K=k), [(m, k), (k, n), (m, n)]) for m, n, k in PRODUCTS]
            every: list[Any] = [*cases]
            for b, h, k, n, r in CONVOLUTIONS:
                shapes = [(b, h, h, k), (r, r, k, n), (b, h, h, n)]
                every.append((f"convolution_{type}", dict(B=b, H=h, K=k, N=n, R=r), shapes))
            for label, times in (beside_onednn(*case) for case in every):
                ratios.append([times[2] / own for own in times[:2]])
                yield [label, *(f"{1e3 * own:.3f}" for own in times), *(f"{own:.2f}" for own in ratios[-1])]

    header = ["kernel", "JIT, ms", "library, ms", "oneDNN, ms", "ratio, JIT", "ratio, library"]
    harness.print_table("Products and convolutions, with their weights prepared", header, rows())
    means = [harness.geometric_mean(column) for column in zip(*ratios, strict=True)]
    print(f"\nOver oneDNN: {means[0]:.2f} from the JIT, and {means[1]:.2f} ahead of time.")


def matrix_cases() -> Iterator[tuple[str, list[Array], dict[str, Array], Array]]:
    """Each kernel's name, its other arguments, its weights, and its first results."""
    groups, first = _COLUMNS // 32, slice(_CHECKED_ROWS)
    x, bytes_, steps = random((_COLUMNS,), "f4", 1), random((groups, 32), "i1", 2), random((groups,), "f4", 3)
    w = random((_MATRIX_BYTES // 2 // _COLUMNS, _COLUMNS), ml_dtypes.bfloat16, 4)
    yield "rows_bf16", [x], {"w": w}, w[first].astype(float) @ x
    for bits in 8, 4:
        rows = _MATRIX_BYTES * 8 // bits // _COLUMNS
        w, scale = random((rows, groups, 4 * bits), "i1" if bits == 8 else "u1", 5), random((rows, groups), "f2", 6)
        halves = [w[first].astype(float)] if bits == 8 else [(w[first] & 15) - 8.0, (w[first] >> 4) - 8.0]
        paired = np.stack(halves, -1).reshape(_CHECKED_ROWS, groups, 32) * scale[first, :, None]
        yield f"rows_{bits}", [x], {"w": w.reshape(rows, -1), "scale": scale}, paired.reshape(_CHECKED_ROWS, -1) @ x
        dots = (np.concatenate(halves, -1) * bytes_).sum(-1)
        yield f"integer_rows_{bits}", [bytes_, steps], {"w": w, "scale": scale}, (dots * scale[first]) @ steps


def matrices() -> None:
    words = random((_MATRIX_BYTES // 4 // _COLUMNS, _COLUMNS), "i4", 0)
    read_all = harness.repeated(functools.partial(MODULE.compile("read_all", target=harness.TARGET, threads=2), words))

    def rows() -> Iterator[list[str]]:
        for name, arguments, weights, wanted in matrix_cases():
            bound = MODULE.compile(name, target=harness.TARGET, threads=2).bind(**weights)
            np.testing.assert_allclose(bound(*arguments)[:_CHECKED_ROWS], wanted, atol=1e-4 * abs(wanted).max())
            runners = {"memory": read_all, name: harness.repeated(functools.partial(bound, *arguments))}
            with harness.workers_apart():
                times = harness.interleaved(runners, 0.5)
            rate, own = words.nbytes / times["memory"], sum(each.nbytes for each in weights.values()) / times[name]
            yield [name, f"{own / 1e9:.1f}", f"{rate / 1e9:.1f}", f"{own / rate:.0%}"]

    header = ["kernel", "its weights, GB/s", "a sum of integers, GB/s", "share"]
    harness.print_table("A matrix of 256 MiB times a vector, under exact numerics", header, rows())


def quantised_minilm() -> None:
    import huggingface_hub
    import plait.onnx
    from models import onnx_runtime

    exact, path = (
        huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/model{own}.onnx")
        for own in ("", "_quantized")
    )
    sessions = {"Plait": plait.onnx.InferenceSession(path, threads=2), "ONNX Runtime": onnx_runtime(path)}

    def rows() -> Iterator[list[str]]:
        for shape in (1, 16), (1, 128), (8, 128):
            ids = np.random.default_rng(0).integers(1000, 20000, shape)
            feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            calls = {name: functools.partial(own.run, None, feed) for name, own in sessions.items()}
            [wanted] = onnx_runtime(exact).run(None, feed)
            errors = [np.linalg.norm(call()[0] - wanted) / np.linalg.norm(wanted) for call in calls.values()]
            assert errors[0] < 1.2 * errors[1]
            with harness.workers_apart():
                own, other = harness.interleaved(
                    {name: harness.repeated(call) for name, call in calls.items()}, 1
                ).values()
            figures = (
                f"{1e3 * own:.2f}",
                f"{1e3 * other:.2f}",
                f"{other / own:.2f}",
                *(f"{each:.3f}" for each in errors),
            )
            yield ["×".join(map(str, shape)), *figures]

    header = ["tokens", "Plait, ms", "ONNX Runtime, ms", "ratio", "Plait's error", "ONNX Runtime's error"]
    harness.print_table("The quantised MiniLM, and its error against f32", header, rows())


if __name__ == "__main__":
    # oneDNN needs the newer C++ library that comes with it.
    if os.environ.get("LD_LIBRARY_PATH") != (folder := str(harness.ONEDNN / "lib")):
        os.execve(sys.executable, sys.orig_argv, os.environ | {"LD_LIBRARY_PATH": folder})
    for part in products, matrices, quantised_minilm:
        if part.__name__ in sys.argv or not sys.argv[1:]:
            part()
