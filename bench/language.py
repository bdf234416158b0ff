"""tree_sum, loops that stop early, complex numbers, math functions and bound weights, under auto.

Arguments name the sections to run.
"""

from __future__ import annotations

import functools
import multiprocessing
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numba
import numpy as np
import onednn_peer
import plait
import scipy.special
import torch
from cases import parallel_jit
from harness import ONEDNN, ROOT, TARGET, Array, Runner, aligned, geometric_mean, interleaved, print_table, repeated

Row = list[str]

SUMS: list[tuple[str, Sequence[tuple[int, ...]]]] = [
    *(("dot", [(n,), (n,)]) for n in (4096, 100_000, 20_000_000)),
    *(("matvec", [(m, n), (n,)]) for m, n in ((256, 256), (384, 1000), (8192, 8192))),
    *(("layer_norm", [(m, n), (n,), (n,)]) for m, n in ((512, 128), (128, 768), (4096, 4096))),
    ("layer_norm_with_fma", [(512, 128), (128,), (128,)]),
    *(("softmax", [(m, n)]) for m, n in ((512, 128), (128, 1000), (4096, 4096))),
    *(("row_sums", [(2**17 // n, n)]) for n in (8, 16, 24, 32, 64, 128)),
    *(("column_sums", [shape]) for shape in ((16, 8192), (512, 256), (4096, 4096))),
    ("total", [(4000, 5000)]),
    *(("product", [(n, n), (n, n)]) for n in (128, 1024)),
    ("product_of_rows", [(512, 512), (512, 512)]),
]
PEERS: dict[str, Any] = {
    **{name: getattr(np, name) for name in ("tan", "sinh", "cosh", "log2", "log10", "log1p", "exp2", "expm1", "cbrt")},
    **{name: getattr(np, name) for name in ("asin", "acos", "atan", "atan2", "asinh", "acosh", "atanh", "hypot")},
    "erfc": scipy.special.erfc,
    "sigmoid": scipy.special.expit,
    "rsqrt": lambda x, out: np.reciprocal(np.sqrt(x, out=out), out=out),
}


def compiled(text: str, name: str, arrays: list[Any], threads: int = 2, **bound: Any) -> tuple[Runner, Any]:
    """A runner and its result. The code is made for the sizes of the first call."""
    kernel = plait.parse(text).compile(name, target=TARGET, threads=threads, specialize=1)
    kernel = kernel.bind(**bound) if bound else kernel
    first = np.asarray(kernel(*arrays))
    out = aligned(first.shape, first.dtype)
    kernel(*arrays, out=out)
    return repeated(functools.partial(kernel, *arrays, out=out)), out


def example(name: str) -> str:
    return (ROOT / "examples" / f"{name}.plait").read_text()


def compared(title: str, runners: dict[str, Runner]) -> Row:
    """Plait's runner comes first, and the fastest of the others counts."""
    own, *others = interleaved(runners, 0.5).values()
    return [title, f"{1e6 * own:.2f}", f"{1e6 * min(others):.2f}", f"{min(others) / own:.2f}"]


def sums() -> Iterator[Row]:
    """tree_sum beside sum under relaxed numerics"""
    exact = (ROOT / "bench" / "kernels" / "language" / "sums.plait").read_text()
    relaxed = exact.replace("tree_sum(", "sum(").replace(") {", ") { numerics relaxed;")
    for name, shapes in SUMS:
        arrays = [aligned(shape, "f4", seed) for seed, shape in enumerate(shapes)]
        (own, found), (peer, wanted) = (compiled(text, name, arrays) for text in (exact, relaxed))
        assert np.allclose(found, wanted, atol=1e-3 * np.abs(wanted).max() + 1e-3)
        yield compared(f"{name} {'x'.join(map(str, shapes[0]))}", {"tree_sum": own, "relaxed": peer})
    ones = np.ones(50_000_000, np.float32)
    assert compiled(exact, "dot", [ones, ones])[1] == len(ones)


@parallel_jit
def escape(c: Array, limit: int, steps: Array) -> None:
    for y in numba.prange(c.shape[0]):
        for x in range(c.shape[1]):
            z, n = c[y, x], 0
            while n < limit and z.real * z.real + z.imag * z.imag <= np.float32(4):
                z, n = z * z + c[y, x], n + 1
            steps[y, x] = n


def control() -> Iterator[Row]:
    """Loops that stop early, beside Numba's parallel loop and NumPy"""
    points = (np.linspace(-2, 0.7, 1200) + 1j * np.linspace(-1.2, 1.2, 800)[:, None]).astype(np.complex64)
    own, found = compiled(example("fractal"), "escape", [points, 200])
    steps = np.empty_like(found)
    escape(points, 200, steps)
    assert np.mean(found == steps) > 0.99  # Numba fuses and reorders
    yield compared("fractal 1200x800", {"Plait": own, "Numba": repeated(lambda: escape(points, 200, steps))})
    for hit in (100, 19_999_999):
        values = np.full(20_000_000, -1, np.float32)
        values[hit] = 1
        own, found = compiled("kernel f(a: f32[N]) -> (o: bool) { o = any(a[k] > 0 for k in 0..N) }", "f", [values])
        assert found
        peer = repeated(functools.partial(lambda a: (a > 0).any(), values))
        yield compared(f"any with a hit at {hit}", {"Plait": own, "NumPy": peer})


def complex_products() -> Iterator[Row]:
    """c64 products beside PyTorch"""
    text = "kernel f(A: c64[M, K], B: c64[K, N]) -> (C: c64[M, N]) { C[i, j] = sum(A[i, k] * B[k, j] for k in 0..K) }"
    for m, n, k in ((128, 128, 128), (512, 512, 512), (1024, 1024, 1024), (300, 700, 500)):
        a, b = (aligned((rows, 2 * columns), "f4", rows).view("c8") for rows, columns in ((m, k), (k, n)))
        own, found = compiled(text, "f", [a, b])
        assert np.allclose(found, a @ b, atol=1e-3)
        out = torch.empty(m, n, dtype=torch.complex64)
        peer = functools.partial(torch.matmul, torch.from_numpy(a), torch.from_numpy(b), out=out)
        yield compared(f"{m}x{n}x{k}", {"Plait": own, "PyTorch": repeated(peer)})


def functions() -> Iterator[Row]:
    """Math functions on 4,096 values and one thread, beside NumPy and SciPy"""
    for scalar, dtype in (("f32", "f4"), ("f64", "f8")):
        ratios = []
        for name, peer in PEERS.items():
            x, y, out = aligned((4096,), dtype, 1), aligned((4096,), dtype, 2), aligned((4096,), dtype)
            x *= 1 if name in ("asin", "acos", "atanh") else 5
            x += 6 if name in ("log2", "log10", "log1p", "acosh", "rsqrt") else 0
            operands = [x, y] if name in ("atan2", "hypot") else [x]
            call = f"{name}({', '.join(['x[i]', 'y[i]'][: len(operands)])})"
            text = f"kernel f(x: {scalar}[N], y: {scalar}[N]) -> (o: {scalar}[N]) {{ o[i] = {call} }}"
            own, found = compiled(text, "f", [x, y], threads=1)
            assert np.allclose(found, peer(*operands, out=out), rtol=1e-5, atol=0)
            other = repeated(functools.partial(peer, *operands, out=out))
            yield (row := compared(f"{name} {scalar}", {"Plait": own, "peer": other}))
            ratios.append(float(row[-1]))
        yield [f"mean for {scalar}", "", "", f"{geometric_mean(ratios):.2f}"]


def bound_weights() -> Iterator[Row]:
    """A dense layer with bound weights, beside oneDNN with its weights reordered beforehand"""
    for layout, index in (("K, N", "k, j"), ("N, K", "j, k")):
        text = f"""kernel f(x: f32[M, K], const W: f32[{layout}], const b: f32[N]) -> (y: f32[M, N]) {{
          y[i, j] = sum(x[i, k] * W[{index}] for k in 0..K) + b[j]
        }}"""
        for m, n, k in ((16, 512, 512), (16, 1024, 1024), (16, 3072, 768), (16, 4096, 4096), (1, 1024, 1024)):
            x, w, b, y = (
                aligned((m, k), "f4", 1),
                aligned((k, n), "f4", 2),
                aligned((n,), "f4", 3),
                aligned((m, n), "f4"),
            )
            own, found = compiled(text, "f", [x], W=w if layout == "K, N" else w.T.copy(), b=b)
            peers = onednn_peer.prepared_dense(x, w, b, y)
            for peer in peers.values():
                peer(1)
                assert np.allclose(found, y, atol=1e-3)
            yield compared(f"{m}x{n}x{k}, W[{layout}]", {"Plait": own, **peers})


def show(section: Callable[[], Iterator[Row]]) -> None:
    torch.set_num_threads(2)
    print_table(str(section.__doc__), ("case", "Plait µs", "peer µs", "speed ratio"), section())


def main() -> None:
    os.environ["OMP_NUM_THREADS"] = "2"
    os.environ["LD_LIBRARY_PATH"] = str(ONEDNN / "lib")
    sections = (sums, control, complex_products, functions, bound_weights)
    # A process each, so that no peer's idle threads meet another's.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        list(pool.map(show, [each for each in sections if each.__name__ in sys.argv or len(sys.argv) == 1]))


if __name__ == "__main__":
    main()
