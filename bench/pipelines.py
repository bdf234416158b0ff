"""The image examples beside Halide, and the neural-network layers beside oneDNN.

Halide's libraries are compiled once and kept in build/bench/halide.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import halide_pipelines
import numpy as np
import onednn_peer
from halide_peer import AUTOSCHEDULERS, halide_runner, hand_schedules
from harness import Array, Kernel, Runner, aligned
from score import Row, Wanted, Work, contest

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


def compare(name: str, case: Case, peers: Peers) -> Iterator[Row]:
    arrays = {n: aligned(shape, case.dtype, n) for n, shape in enumerate(case.inputs) if isinstance(shape, tuple)}
    if name in IMAGES:
        np.abs(arrays[0], out=arrays[0])
    inputs = [value if isinstance(value, float) else arrays[n] for n, value in enumerate(case.inputs)]
    output = aligned(case.output, case.dtype)
    kernels = {schedule: Kernel(f"examples/{name}.plait", schedule, case.sizes) for schedule in SCHEDULES}
    runners = {schedule: kernel.bind(*inputs, output) for schedule, kernel in kernels.items()}
    runners["expert"](1)
    expected = output.astype("f4")
    for label, run in (runners | peers(name, inputs, output)).items():
        output[...] = 0
        run(1)
        if (error := np.abs(output - expected).max()) <= case.tolerance:
            runners[label] = run
        elif label in AUTOSCHEDULERS:
            print(f"{name}: {label} differs by {error:.2g}, and is left out", file=sys.stderr)
        else:
            raise RuntimeError(f"{name}: {label} differs by {error}")
    work = Work(kernels["auto"].flops(), "f32", sum(array.nbytes for array in arrays.values()), output.nbytes)
    timings = contest(runners, work, seconds=0.4)
    rivals = [label for label in runners if label not in SCHEDULES]
    if name in LAYERS:
        for schedule, family in (("expert", "written layers"), ("auto", "layers")):
            yield timings.row(family, name, kernels[schedule], schedule, dict.fromkeys(rivals, "oneDNN"))
        return
    automatic = {label: f"Halide {label}" for label in rivals if label in AUTOSCHEDULERS}
    yield timings.row(
        "written pipelines", name, kernels["expert"], "expert", dict.fromkeys(rivals, "Halide") | automatic
    )
    yield timings.row("pipelines", name, kernels["auto"], "auto", automatic)


def rows(wanted: Wanted) -> Iterator[Row]:
    for cases, peers in ((IMAGES, halide_peers), (LAYERS, onednn_peers)):
        for name in filter(wanted, cases):
            yield from compare(name, cases[name], peers)
