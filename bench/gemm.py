"""Matrix products beside OpenBLAS and oneDNN: under auto, and under the written schedule `fast`."""

from __future__ import annotations

import ctypes
import functools
import itertools
from collections.abc import Iterator

import numpy as np
import onednn_peer
from harness import ROOT, Array, Kernel, Runner, aligned, compile_c
from score import Row, Wanted, Work, contest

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
FAST_SHAPES: list[Shape] = [(1024, 1024, 1024), (2048, 2048, 2048), (1000, 1001, 997)]
CHECKED_ROWS = 16
TYPES = {"f32": "f4", "f64": "f8"}
# Each runner's name in the table. oneDNN has a BLAS routine and a primitive, and the faster one counts.
PEERS = {"f32": {"OpenBLAS": "OpenBLAS", "oneDNN": "oneDNN", "primitive": "oneDNN"}, "f64": {"OpenBLAS": "OpenBLAS"}}


@functools.cache
def peers() -> ctypes.CDLL:
    libraries = ["-lopenblas", *onednn_peer.LINKING]
    return compile_c(ROOT / "bench/gemm_peers.c", "gemm_peers", ["gcc", "-O2", "-fopenmp"], libraries)


def peer_runner(name: str, scalar: str, shape: Shape, arrays: list[Array], threads: int) -> Runner:
    peers().use_threads(threads)
    if name == "primitive":
        return onednn_peer.matmul(*arrays)
    function = getattr(peers(), f"{name.lower()}_{scalar}")
    pointers = [ctypes.c_void_p(array.ctypes.data) for array in arrays]
    return lambda calls: function(*shape, *pointers, calls)


def compare(family: str, name: str, kernel: Kernel, scalar: str, shape: Shape, threads: int) -> tuple[Row, list[Array]]:
    """Also gives Plait's arguments."""
    m, n, k = shape
    dtype = TYPES[scalar]
    a, b, c = aligned((m, k), dtype, 1), aligned((k, n), dtype, 2), aligned((m, n), dtype)
    outputs = {peer: aligned((m, n), dtype) for peer in PEERS[scalar]}
    runners = {peer: peer_runner(peer, scalar, shape, [a, b, output], threads) for peer, output in outputs.items()}
    runners = {"Plait": kernel.bind(a, b, c), **runners}
    for run in runners.values():
        run(1)
    for output in outputs.values():
        np.testing.assert_allclose(c, output, atol=1e-3 if scalar == "f32" else 1e-10)
    timings = contest(runners, Work(2 * m * n * k, scalar, a.nbytes + b.nbytes, c.nbytes, threads))
    return timings.row(family, name, kernel, "Plait", PEERS[scalar]), [a, b, c]


def written_rows(wanted: Wanted) -> Iterator[Row]:
    source = "examples/matmul.plait"
    for threads, shape in itertools.product((1, 2), FAST_SHAPES):
        name = f"fast {'x'.join(map(str, shape))}{', one thread' if threads == 1 else ''}"
        if not wanted(name):
            continue
        row, (a, b, c) = compare("written matmul", name, Kernel(source, "fast", threads=threads), "f32", shape, threads)
        # The triple loop is too slow for all rows; these include the last.
        step = shape[0] // CHECKED_ROWS
        plain = aligned(c[::-step].shape, c.dtype)
        Kernel(source, "naive").bind(a[::-step], b, plain)(1)
        np.testing.assert_array_equal(c[::-step].view("u4"), plain.view("u4"))
        yield row


def rows(wanted: Wanted) -> Iterator[Row]:
    yield from written_rows(wanted)
    for scalar, shape in itertools.product(TYPES, SHAPES):
        name = f"{scalar} {'x'.join(map(str, shape))}"
        if wanted(name):
            sizes = dict(zip("MNK", shape, strict=True))
            kernel = Kernel("bench/kernels/gemm.plait", "auto", sizes, kernel=f"gemm_{scalar}")
            yield compare(f"{scalar} products", name, kernel, scalar, shape, 2)[0]
