"""Times each way of writing one computation under auto, with sizes known and with sizes left to run time.

A file in bench/phrasings holds the ways as kernels that take the same arrays, and any kernels that those use. Its
comments give the sizes, and say how to fill any input that must hold valid offsets or indices.
"""

from __future__ import annotations

import argparse
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from harness import (
    DTYPES,
    ROOT,
    Array,
    Kernel,
    Runner,
    aligned,
    geometric_mean,
    interleaved,
    print_table,
    workers_apart,
)


@dataclass
class Timing:
    name: str
    known: dict[str, float]
    open: dict[str, float]

    def spread(self) -> float:
        return max(self.known.values()) / min(self.known.values())

    def costs_of_open_sizes(self) -> list[float]:
        return [self.open[way] / seconds for way, seconds in self.known.items()]


def settings(text: str, key: str) -> dict[str, str]:
    line = re.search(rf"^# {key}: (.*)$", text, re.MULTILINE)
    return dict(re.findall(r"(\w+)=([\w:]+)", line[1] if line else ""))


def filled(shape: list[int], scalar: str, seed: int, rule: str, sizes: Mapping[str, int]) -> Array:
    array = aligned(shape, DTYPES[scalar], seed)
    if rule:
        kind, size = rule.split(":")
        array[...] = np.random.default_rng(seed).integers(0, sizes[size], shape)
        if kind == "offsets":
            array.sort()
            array[0], array[-1] = 0, sizes[size]
    return array


def agree(got: Array, wanted: Array) -> bool:
    """Ways may round differently, and so now and then pick another of two near winners."""
    a, b = got.ravel().astype(np.float64), wanted.ravel().astype(np.float64)
    tolerance = 1e-3 * np.nanmax(np.abs(b), initial=0) if got.dtype.kind == "f" else 0
    return bool(np.isclose(a, b, rtol=0, atol=tolerance, equal_nan=True).mean() > 0.999)


def measure(path: Path, threads: int, seconds: float) -> Timing:
    text = path.read_text()
    sizes = {name: int(value) for name, value in settings(text, "sizes").items()}
    rules = settings(text, "steering")
    ways = [way for way in re.findall(r"^kernel (\w+)", text, re.MULTILINE) if f"= {way}(" not in text]
    runners: dict[str, Runner] = {}
    # All ways use the same memory, so that none has a luckier place in the caches.
    memory: list[Array] = []
    wanted: list[Array] = []
    for way in ways:
        header = text.split(f"kernel {way}(")[1].split("{")[0]
        own = {name: value for name, value in sizes.items() if re.search(rf"\b{name}\b", header)}
        fixed = Kernel(path, "auto", own, kernel=way, threads=threads)
        arguments: list[Array | float] = []
        outputs: list[Array] = []
        count = 0
        for name, scalar, role, shape in fixed.shapes():
            if role == "scalar":
                arguments.append(sizes.get(name, 0.25 if scalar[0] == "f" else 3))
                continue
            if count == len(memory):
                memory.append(filled(shape, scalar, count, rules.get(name, ""), sizes))
            arguments.append(array := memory[count].reshape(shape))
            outputs += [array] if role == "output" else []
            count += 1
        for key, kernel in ((way, fixed), (f"{way} open", Kernel(path, "auto", kernel=way, threads=threads))):
            for array in outputs:
                array[...] = 1
            runners[key] = kernel.bind(*arguments)
            runners[key](1)
            wanted = wanted or [array.copy() for array in outputs]
            if not all(map(agree, outputs, wanted)):
                raise AssertionError(f"{path.stem}: {key} gives other results than {ways[0]}")
    with workers_apart():
        times = interleaved(runners, seconds)
    return Timing(path.stem, {way: times[way] for way in ways}, {way: times[f"{way} open"] for way in ways})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*", help="only the files whose names hold one of these")
    parser.add_argument("--folder", type=Path, default=ROOT / "bench" / "phrasings")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=0.15, help="for each kernel")
    parser.add_argument("--each", action="store_true", help="also list each way's two times")
    options = parser.parse_args()
    paths = [
        path for path in sorted(options.folder.glob("*.plait")) if any(w in path.stem for w in options.words or [""])
    ]
    timings: list[Timing] = []

    def rows() -> Iterator[list[str]]:
        for path in paths:
            timings.append(timing := measure(path, options.threads, options.seconds))
            slowest = max(timing.known, key=timing.known.__getitem__)
            each = " ".join(f"{way} {t * 1e3:.3f}/{timing.open[way] * 1e3:.3f}" for way, t in timing.known.items())
            figures = (timing.spread(), max(timing.costs_of_open_sizes()))
            fastest = f"{min(timing.known.values()) * 1e3:.3f}"
            yield [
                f"`{timing.name}`",
                fastest,
                each if options.each else f"`{slowest}`",
                *(f"{x:.2f}" for x in figures),
            ]

    header = ["Computation", "Fastest (ms)", "Slowest way", "Slowest / fastest", "Run-time sizes, worst"]
    print_table("Phrasings", header, rows())
    costs = [cost for timing in timings for cost in timing.costs_of_open_sizes()]
    spreads = [timing.spread() for timing in timings]
    print(f"\nSlowest over fastest: {geometric_mean(spreads):.2f} as a geometric mean, {max(spreads):.2f} at worst.")
    print(f"Run-time sizes: {geometric_mean(costs):.2f} as a geometric mean, {max(costs):.2f} at worst.")


if __name__ == "__main__":
    main()
