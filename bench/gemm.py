"""Matrix products under auto, beside OpenBLAS and oneDNN. Arguments such as f32 or 64x64x64 choose rows."""

from __future__ import annotations

import ctypes
import functools
import sys
from collections.abc import Iterator

import numpy as np
from harness import (
    ROOT,
    Array,
    Kernel,
    Runner,
    aligned,
    compile_c,
    geometric_mean,
    interleaved,
    print_table,
    workers_apart,
)

Shape = tuple[int, int, int]  # M, N, K

SHAPES: list[Shape] = [
    *[(n, n, n) for n in (64, 128, 256, 512, 1024, 2048)],
    (127, 131, 137),
    (509, 521, 523),
    (1000, 1001, 997),
    (128, 3072, 768),
    (16, 4096, 4096),
    (4096, 64, 512),
    (1, 4096, 4096),
    (4096, 1, 4096),
]
TYPES = {"f32": "f4", "f64": "f8"}
PEERS = {"f32": ("OpenBLAS", "oneDNN"), "f64": ("OpenBLAS",)}


@functools.cache
def peers() -> ctypes.CDLL:
    return compile_c(ROOT / "bench/gemm_peers.c", "gemm_peers", ["gcc", "-O2", "-fopenmp"], ["-lopenblas", "-ldnnl"])


def peer_runner(name: str, scalar: str, shape: Shape, arrays: list[Array], threads: int) -> Runner:
    function = getattr(peers(), f"{name.lower()}_{scalar}")
    pointers = [ctypes.c_void_p(array.ctypes.data) for array in arrays]
    peers().use_threads(threads)
    return lambda calls: function(*shape, *pointers, calls)


def compare(kernel: Kernel, scalar: str, shape: Shape, threads: int) -> tuple[dict[str, float], list[Array]]:
    """Each contender's billions of operations a second, and Plait's arguments."""
    m, n, k = shape
    dtype = TYPES[scalar]
    a, b, c = aligned((m, k), dtype, 1), aligned((k, n), dtype, 2), aligned((m, n), dtype)
    outputs = {name: aligned((m, n), dtype) for name in PEERS[scalar]}
    runners = {name: peer_runner(name, scalar, shape, [a, b, output], threads) for name, output in outputs.items()}
    runners = {"Plait": kernel.bind(a, b, c), **runners}
    for run in runners.values():
        run(1)  # starts its threads
    with workers_apart():
        seconds = interleaved(runners, seconds=0.2, rounds=7)
    for output in outputs.values():
        np.testing.assert_allclose(c, output, atol=1e-3 if scalar == "f32" else 1e-10)
    return {name: 2e-9 * m * n * k / time for name, time in seconds.items()}, [a, b, c]


def cells(speeds: dict[str, float], ratios: list[float]) -> list[str]:
    ratios.append(speeds["Plait"] / max(speed for name, speed in speeds.items() if name != "Plait"))
    return [*(f"{speed:.1f}" for speed in speeds.values()), f"{ratios[-1]:.2f}"]


def rows(scalar: str, shapes: list[Shape]) -> Iterator[list[str]]:
    ratios: list[float] = []
    for shape in shapes:
        kernel = Kernel(
            "bench/kernels/gemm.plait", "auto", dict(zip("MNK", shape, strict=True)), kernel=f"gemm_{scalar}"
        )
        speeds, _ = compare(kernel, scalar, shape, 2)
        yield ["x".join(map(str, shape)), *cells(speeds, ratios), f"{1e3 * kernel.choose_s:.0f}"]
    yield ["geometric mean", *[""] * (len(PEERS[scalar]) + 1), f"{geometric_mean(ratios):.2f}", ""]


def main() -> None:
    shapes = [(int(m), int(n), int(k)) for m, n, k in (word.split("x") for word in sys.argv[1:] if "x" in word)]
    for scalar in [word for word in sys.argv[1:] if word in TYPES] or TYPES:
        header = ["M x N x K", "Plait", *PEERS[scalar], "ratio", "choosing, ms"]
        print_table(f"{scalar}, billions of operations a second", header, rows(scalar, shapes or SHAPES))


if __name__ == "__main__":
    main()
