"""PolyBench kernels under auto and exact numerics, beside plain C loops."""

from __future__ import annotations

import ctypes
import time
from collections.abc import Iterator

import numpy as np
from harness import MARCH, ROOT, Array, Kernel, Runner, aligned, compile_c, repeated
from score import Row, Wanted, Work, contest

# Each kernel's sizes, and its arrays' shapes. They are LARGE, but MEDIUM for the two whose peers then take over 10 s.
KERNELS: dict[str, tuple[dict[str, int], str]] = {
    "gemm": ({"M": 1000, "N": 1100, "K": 1200}, "MK KN MN"),
    "two_mm": ({"I": 800, "J": 900, "K": 1100, "L": 1200}, "IK KJ JL IL"),
    "syrk": ({"N": 1200, "M": 1000}, "NM NN"),
    "trmm": ({"M": 1000, "N": 1200}, "MM MN"),
    "atax": ({"M": 1900, "N": 2100}, "MN N N"),
    "mvt": ({"N": 2000}, "NN N N N N"),
    "gemver": ({"N": 2000}, "2N 2N N N NN N N"),
    "correlation": ({"M": 1200, "N": 1400}, "NM MM"),
    "jacobi_1d": ({"T": 500, "N": 2000}, "N N"),
    "jacobi_2d": ({"T": 500, "N": 1300}, "NN NN"),
    "heat_3d": ({"T": 500, "N": 120}, "NNN NNN"),
    "seidel_2d": ({"T": 100, "N": 400}, "NN"),
    "lu": ({"N": 2000}, "NN"),
    "cholesky": ({"N": 2000}, "NN"),
    "trisolv": ({"N": 2000}, "NN N N"),
    "floyd_warshall": ({"N": 500}, "NN"),
}
NEED_A_HEAVY_DIAGONAL = ("lu", "cholesky", "trisolv")
READ_A_TRIANGLE = ("cholesky", "trisolv")
# Where the text's own count will not do: a constant can leave its loop, and paths are integers.
OPERATIONS = {
    "gemm": 2 * 1000 * 1100 * 1200,
    "two_mm": 2 * 800 * 900 * (1100 + 1200),
    "syrk": 1200 * 1201 * 1000,
    "floyd_warshall": 2 * 500**3,
}
OPTIONS = ["-O3", MARCH, "-fno-math-errno"]
POLLY = ["-polly", "-polly-parallel", "-polly-vectorizer=stripmine"]
COMPILERS = {
    "gcc": ["gcc", *OPTIONS],
    "clang": ["clang-22", *OPTIONS],
    "Polly": ["clang-22", *OPTIONS, *(word for option in POLLY for word in ("-mllvm", option))],
}
# A peer that is this much slower than another in its first call is not called again.
HOPELESS = 1.5


def inputs(name: str) -> list[Array]:
    sizes, shapes = KERNELS[name]
    dtype = "i4" if name == "floyd_warshall" else "f8"
    arrays = [
        aligned([sizes.get(d) or int(d) for d in shape], dtype, seed) for seed, shape in enumerate(shapes.split())
    ]
    if name in NEED_A_HEAVY_DIAGONAL:
        np.fill_diagonal(arrays[0], sizes["N"])
    return arrays


def peer_runner(compiler: str, name: str, arrays: list[Array]) -> Runner:
    library = compile_c(
        ROOT / "bench/polybench_peers.c", f"polybench_{compiler}", COMPILERS[compiler], ["-lm", "-lgomp"]
    )
    pointers = [ctypes.c_void_p(array.ctypes.data) for array in arrays]
    return repeated(lambda: getattr(library, name)(*pointers))


def work_of(name: str, kernel: Kernel, arrays: list[Array]) -> Work:
    """An array that is updated counts once, as read."""
    operations = OPERATIONS.get(name) or kernel.flops()
    read = sum(array.nbytes for array in arrays) // (2 if name in READ_A_TRIANGLE else 1)
    return Work(operations, "f64" if arrays[0].dtype.kind == "f" else "i32", read, 0)


def compare(name: str) -> Row:
    sizes, originals, arrays = KERNELS[name][0], inputs(name), inputs(name)
    kernel = Kernel("bench/kernels/polybench.plait", "auto", sizes, kernel=name)

    def reset() -> None:
        for array, original in zip(arrays, originals, strict=True):
            array[...] = original

    runners = {"Plait": kernel.bind(*([sizes["T"]] if "T" in sizes else []), *arrays)}
    runners |= {compiler: peer_runner(compiler, name, arrays) for compiler in COMPILERS}
    first: dict[str, float] = {}
    results: list[Array] = []
    for contender, run in runners.items():
        reset()
        start = time.perf_counter()
        run(1)
        first[contender] = time.perf_counter() - start
        results = results or [array.copy() for array in arrays]
        for array, result in zip(arrays, results, strict=True):
            assert np.abs(array - result).max() <= 1e-9 * np.abs(result).max(), f"{name} differs under {contender}"
    best = min(first[compiler] for compiler in COMPILERS)
    rivals = {compiler: compiler for compiler in COMPILERS if first[compiler] <= max(HOPELESS * best, 0.05)}
    again = {contender: runners[contender] for contender in ("Plait", *rivals)}
    timings = contest(again, work_of(name, kernel, arrays), 0.1, 1 if best > 0.2 else 5, reset)
    return timings.row("PolyBench", name, kernel, "Plait", rivals)


def rows(wanted: Wanted) -> Iterator[Row]:
    return map(compare, filter(wanted, KERNELS))
