"""Times each program of bench/numpy_programs under plait.jit, beside NumPy and the best of its Numba forms.

A program's file has `inputs`, the NumPy function `program`, and `for_numba`, which is the same computation as loops.
"""

from __future__ import annotations

import argparse
import copy
import importlib
import os
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import harness
import numpy as np
import plait

FOLDER = Path(__file__).parent / "numpy_programs"
os.environ.setdefault("NUMBA_CACHE_DIR", str(harness.BUILD / "bench" / "numba"))
# Long enough for OpenBLAS's idle threads to stop spinning.
SETTLE_S = 0.15
ROUNDS = 3


def values_of(function: Callable[..., Any], inputs: tuple[Any, ...]) -> tuple[float, list[Any]]:
    """The seconds of one call on fresh copies, and all that it returns or may have changed."""
    arguments = copy.deepcopy(inputs)
    start = time.perf_counter()
    result = function(*arguments)
    seconds = time.perf_counter() - start
    return seconds, [*(result if isinstance(result, tuple) else [] if result is None else [result]), *arguments]


def agree(got: list[Any], wanted: list[Any]) -> bool:
    def are_close(a: Any, b: Any) -> bool:
        tolerance = 1e-3 if np.asarray(b).real.dtype == np.float32 else 1e-6
        scale = float(np.abs(np.nan_to_num(b, posinf=0, neginf=0) * 1.0).max(initial=0))
        return np.shape(a) == np.shape(b) and np.allclose(a, b, tolerance, tolerance * scale, equal_nan=True)

    return len(got) == len(wanted) and all(map(are_close, got, wanted))


def measure(name: str) -> tuple[float, dict[str, float]]:
    """Plait's first call, and the least time of each contender whose results are NumPy's."""
    import numba

    warnings.simplefilter("ignore", numba.NumbaPerformanceWarning)

    module = importlib.import_module(name)
    inputs = module.inputs(np.random.default_rng(0))
    contenders = {"Plait": plait.jit(module.program), "NumPy": module.program}
    for label, is_parallel in ("Numba", False), ("Numba, parallel", True):
        # Numba's cache tells functions apart by name, and not by options.
        own = type(module.for_numba)(module.for_numba.__code__, vars(module), None, module.for_numba.__defaults__)
        own.__qualname__ += f"_{is_parallel}"
        contenders[label] = numba.njit(own, parallel=is_parallel, fastmath=True, cache=True)
    first, ours = values_of(contenders["Plait"], inputs)
    wanted = values_of(module.program, inputs)[1]
    if not agree(ours, wanted):
        raise AssertionError(f"{name} does not give NumPy's results")
    least = {label: np.inf for label, own in contenders.items() if agree(values_of(own, inputs)[1], wanted)}
    for _ in range(ROUNDS):
        for label in least:
            start = time.perf_counter()
            while time.perf_counter() - start < 0.03:
                least[label] = min(least[label], values_of(contenders[label], inputs)[0])
            time.sleep(SETTLE_S if least[label] < 2 * least["Plait"] or label == "NumPy" else harness.SETTLE_S)
    return first, least


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--folder", type=Path, default=FOLDER)
    options = parser.parse_args()
    sys.path.insert(0, str(options.folder))
    ratios: list[float] = []
    over_numpy: list[float] = []
    firsts: list[float] = []

    def rows() -> Iterator[list[str]]:
        for name in options.names or sorted(file.stem for file in options.folder.glob("*.py")):
            try:
                first, least = measure(name)
            except (plait.Error, AssertionError) as error:
                yield [name, f"failed: {str(error).splitlines()[0]}"]
                continue
            ours = least.pop("Plait")
            best = min(least, key=least.__getitem__)
            ratios.append(least[best] / ours)
            over_numpy.append(least["NumPy"] / ours)
            firsts.append(first)
            yield [name, f"{ours * 1e3:.2f}", f"{over_numpy[-1]:.1f}", f"{ratios[-1]:.2f}", best, f"{first:.2f}"]

    header = ("program", "ms", "over NumPy", "over the best", "the best", "first call, s")
    harness.print_table("plait.jit", header, rows())
    means = (
        f"{harness.geometric_mean(ratios):.2f} times the best and {harness.geometric_mean(over_numpy):.1f} times NumPy"
    )
    print(f"\n{len(ratios)} programs run at {means}. The median first call takes {statistics.median(firsts):.2f} s.")


if __name__ == "__main__":
    main()
