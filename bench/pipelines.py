"""The image examples beside Halide, and the neural-network layers beside oneDNN.

Name examples to time only those. Halide's libraries are compiled once and kept in build/bench/halide.
"""

from __future__ import annotations

import argparse
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import halide_pipelines
import numpy as np
import onednn_peer
from halide_peer import AUTOSCHEDULERS, halide_runner, hand_schedules
from harness import Array, Kernel, Runner, aligned, geometric_mean, interleaved, print_table, workers_apart

H, W = 1536, 2560
SCHEDULES = ("expert", "auto")


@dataclass(frozen=True)
class Case:
    sizes: Mapping[str, int]
    inputs: Sequence[tuple[int, ...] | float]  # shapes and scalars
    output: tuple[int, ...]
    dtype: str = "f4"
    tolerance: float = 1e-4  # peers fuse and reorder float operations


IMAGES = {
    "blur": Case({"H": 4098, "W": 4098}, [(4098, 4098)], (4096, 4096)),
    "harris": Case({"H": H + 4, "W": W + 4}, [(3, H + 4, W + 4)], (H, W)),
    "unsharp": Case({"H": H, "W": W}, [(H, W, 3), 1.5], (H, W, 3), "u1", 1),
    "stencil_chain": Case({"H": H, "W": W}, [(H, W)], (H - 32, W - 32)),
    "laplacian_pyramid": Case({"H": H, "W": W}, [(H, W), 1.5], (H, W)),
    "bilateral_grid": Case({"H": H, "W": W}, [(H, W)], (H, W), tolerance=1e-3),
    "histogram_equalise": Case({"H": H, "W": W}, [(H, W)], (H, W), "u1", 0),
    "iir_blur": Case({"H": H, "W": W}, [(H, W), 0.3], (H, W)),
}
LAYERS = {
    "conv": Case({"H": 56, "W": 56, "C": 64, "F": 64}, [(56, 56, 64), (3, 3, 64, 64), (64,)], (56, 56, 64)),
    "softmax": Case({"R": 4096, "C": 1024}, [(4096, 1024)], (4096, 1024), tolerance=1e-7),
    "layer_norm": Case({"R": 4096, "C": 1024}, [(4096, 1024), (1024,), (1024,)], (4096, 1024)),
}

Peers = Callable[[str, Sequence[Array | float], Array], dict[str, Runner]]


def halide_peers(name: str, inputs: Sequence[Array | float], output: Array) -> dict[str, Runner]:
    definition = getattr(halide_pipelines, name)
    schedules = (*hand_schedules(definition, inputs), *AUTOSCHEDULERS)
    return {schedule: halide_runner(definition, schedule, inputs, output) for schedule in schedules}


def onednn_peers(name: str, inputs: Sequence[Array | float], output: Array) -> dict[str, Runner]:
    peers: dict[str, Runner] = getattr(onednn_peer, name)(*inputs, output)
    return peers


def measure(name: str, case: Case, peers: Peers, options: argparse.Namespace) -> dict[str, float]:
    """Milliseconds for each of Plait's schedules and each peer, once all of them agree."""
    arrays = {n: aligned(shape, case.dtype, n) for n, shape in enumerate(case.inputs) if isinstance(shape, tuple)}
    if name in IMAGES:
        np.abs(arrays[0], out=arrays[0])
    inputs = [value if isinstance(value, float) else arrays[n] for n, value in enumerate(case.inputs)]
    output = aligned(case.output, case.dtype)
    runners = {
        schedule: Kernel(f"examples/{name}.plait", schedule, case.sizes).bind(*inputs, output)
        for schedule in options.schedule or SCHEDULES
    } | peers(name, inputs, output)
    next(iter(runners.values()))(1)
    expected = output.astype("f4")
    for label, run in list(runners.items()):
        output[...] = 0
        run(1)
        if not (error := np.abs(output - expected).max()) <= case.tolerance:
            if label not in AUTOSCHEDULERS:
                raise SystemExit(f"{name}: {label} differs by {error}")
            print(f"{name}: {label} differs by {error:.2g}, and is left out")
            del runners[label]
    with workers_apart():
        times = {label: 1e3 * seconds for label, seconds in interleaved(runners, options.seconds).items()}
    if options.verbose:
        print(name, ", ".join(f"{label} {ms:.2f}" for label, ms in times.items()), flush=True)
    return times


def print_speedups(
    title: str,
    times: Mapping[str, Sequence[float]],
    columns: Sequence[str],
    ratios: Sequence[tuple[str, Callable[..., float]]],
) -> None:
    rows = [
        [name, *(f"{ms:.2f}" for ms in row), *(f"{ratio(*row):.2f}" for _, ratio in ratios)]
        for name, row in times.items()
    ]
    means = [f"{geometric_mean(ratio(*row) for row in times.values()):.2f}" for _, ratio in ratios]
    header = ["example", *(f"{column} ms" for column in columns), *(label for label, _ in ratios)]
    print_table(title, header, [*rows, ["geometric mean", *([""] * len(columns)), *means]])


def fastest(times: Mapping[str, float], wanted: Callable[[str], bool]) -> float:
    return min((ms for label, ms in times.items() if wanted(label)), default=float("nan"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("examples", nargs="*", metavar="EXAMPLE")
    parser.add_argument("--schedule", action="append", choices=SCHEDULES, help="time only this one of Plait's")
    parser.add_argument("--seconds", type=float, default=0.4, help="for each contender")
    parser.add_argument("--verbose", action="store_true", help="print every contender's time")
    options = parser.parse_args()
    if unknown := set(options.examples) - {*IMAGES, *LAYERS}:
        parser.error(f"no such example: {', '.join(sorted(unknown))}")

    def times_of(cases: Mapping[str, Case], peers: Peers) -> dict[str, list[float]]:
        rows = {}
        for name, case in cases.items():
            if name in (options.examples or cases):
                best = functools.partial(fastest, measure(name, case, peers, options))
                rows[name] = [
                    best("expert".__eq__),
                    best("auto".__eq__),
                    best(lambda label: label not in (*SCHEDULES, *AUTOSCHEDULERS)),
                    *([best(AUTOSCHEDULERS.__contains__)] if cases is IMAGES else []),
                ]
        return rows

    if images := times_of(IMAGES, halide_peers):
        print_speedups(
            "Image pipelines: speed relative to Halide",
            images,
            ("expert", "auto", "Halide by hand", "Halide autoscheduled"),
            (
                ("expert vs best Halide", lambda expert, _, hand, automatic: min(hand, automatic) / expert),
                ("auto vs expert", lambda expert, auto, *_: expert / auto),
                ("auto vs Halide autoscheduled", lambda _, auto, __, automatic: automatic / auto),
            ),
        )
    if layers := times_of(LAYERS, onednn_peers):
        print_speedups(
            "Layers: speed relative to oneDNN",
            layers,
            ("expert", "auto", "oneDNN"),
            (
                ("expert vs oneDNN", lambda expert, _, peer: peer / expert),
                ("auto vs expert", lambda expert, auto, _: expert / auto),
            ),
        )


if __name__ == "__main__":
    main()
