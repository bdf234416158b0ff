"""Calls that alternate between Plait and another library with threads, beside the sum of their parts."""

from __future__ import annotations

import importlib
import itertools
import multiprocessing
import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

SIDES = (256, 512, 1024)
LIBRARIES = ("numpy", "torch", "numba omp", "numba workqueue")
MATMUL = Path(__file__).resolve().parent.parent / "examples/matmul.plait"
# OpenBLAS spins for about a tenth of a second.
PAUSE = 0.2


def call_of(library: str, side: int) -> Callable[[], object]:
    library, _, layer = library.partition(" ")
    os.environ["NUMBA_THREADING_LAYER"] = layer or os.environ.get("NUMBA_THREADING_LAYER", "default")
    module: Any = importlib.import_module(library)
    a, out = (importlib.import_module("numpy").ones((side, side), "f4") for _ in range(2))
    if library == "plait":
        kernel = module.load(MATMUL).matmul
        return lambda: kernel(a, a, out=out)
    if library == "numba":

        @module.njit(parallel=True, fastmath=True)  # type: ignore[untyped-decorator]
        def rows(a: Any, out: Any) -> None:
            for i in module.prange(side):
                for k in range(side // 4):
                    for j in range(side):
                        out[i, j] += a[i, k] * a[k, j]

        return lambda: rows(a, out)
    a, out = (module.from_numpy(a), module.from_numpy(out)) if library == "torch" else (a, out)
    return lambda: module.matmul(a, a, out=out)


def seconds_of(*calls: Callable[[], object]) -> float:
    time.sleep(PAUSE)
    rounds, start = 0, time.perf_counter()
    while time.perf_counter() - start < 0.2:
        rounds += 1
        for call in calls:
            call()
    return (time.perf_counter() - start) / rounds


def ratios(order: tuple[str, str]) -> list[float]:
    """Each library is imported, and has run, before the next is."""
    found = []
    for side in SIDES:
        calls = []
        for library in order:
            calls.append(call_of(library, side))
            calls[-1]()
        found.append(statistics.median(seconds_of(*calls) / sum(map(seconds_of, calls)) for _ in range(5)))
    return found


def main() -> None:
    from harness import print_table  # the processes below must start with no library loaded

    orders = [order for library in LIBRARIES for order in itertools.permutations((library, "plait"))]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        results = zip(orders, pool.map(ratios, orders), strict=True)
        rows = ([", then ".join(order), *(f"{ratio:.2f}" for ratio in found)] for order, found in results)
        print_table("Alternating products over the sum of their parts", ["Loaded", *map(str, SIDES)], rows)


if __name__ == "__main__":
    main()
