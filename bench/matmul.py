"""The written schedule `fast`, compiled once for all sizes, beside OpenBLAS and oneDNN."""

from __future__ import annotations

import json
import os
import statistics
import subprocess
from collections.abc import Iterator

import numpy as np
from gemm import cells, compare
from harness import BUILD, ROOT, Kernel, aligned, print_table

SOURCE = "examples/matmul.plait"
SHAPES = [(1024, 1024, 1024), (2048, 2048, 2048), (1000, 1001, 997)]
CHECKED_ROWS = 16


def rows() -> Iterator[list[str]]:
    naive = Kernel(SOURCE, "naive")
    for threads in (1, 2):
        kernel = Kernel(SOURCE, "fast", threads=threads)
        for shape in SHAPES:
            speeds, (a, b, c) = compare(kernel, "f32", shape, threads)
            # The triple loop is too slow for all rows; these include the last.
            step = shape[0] // CHECKED_ROWS
            wanted = aligned(c[::-step].shape, c.dtype)
            naive.bind(a[::-step], b, wanted)(1)
            np.testing.assert_array_equal(c[::-step].view("u4"), wanted.view("u4"))
            yield ["x".join(map(str, shape)), str(threads), *cells(speeds, [])]


def compile_once() -> tuple[float, int]:
    """The seconds from text to callable code in a new process, and its peak memory in bytes."""
    words = [str(BUILD / "bin/plait"), "run", str(ROOT / SOURCE), "--schedule", "fast", "--size", "M=1,N=1,K=1"]
    with subprocess.Popen([*words, "--dynamic", "--time-passes", "--json"], stdout=subprocess.PIPE) as process:
        assert process.stdout
        answer = json.load(process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    return answer["compile_s"] + answer["passes_s"]["parse"], usage.ru_maxrss * 1024


def main() -> None:
    seconds, peaks = zip(*(compile_once() for _ in range(7)), strict=True)
    print_table("f32 GFLOP/s", ["M x N x K", "threads", "Plait", "OpenBLAS", "oneDNN", "ratio"], rows())
    print(f"\nText to callable code: {1e3 * statistics.median(seconds):.0f} ms, {max(peaks) / 1e6:.0f} MB at most.")


if __name__ == "__main__":
    main()
