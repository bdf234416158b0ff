"""A minute of tuning beside auto and TVM; then the tuner's pace and the cache's."""

from __future__ import annotations

import argparse
import importlib
import json
import os
import statistics
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from harness import BUILD, ROOT, Kernel, aligned, geometric_mean, interleaved, print_table

# Six families. The first three are those that tuning_tvm.py has, at its sizes.
KERNELS: dict[str, tuple[str, dict[str, int]]] = {
    "matmul": ("examples/matmul.plait", {"M": 768, "N": 768, "K": 768}),
    "softmax": ("examples/softmax.plait", {"R": 512, "C": 1024}),
    "harris": ("examples/harris.plait", {"H": 768, "W": 1024}),
    "conv": ("examples/conv.plait", {"H": 28, "W": 28, "C": 64, "F": 64}),
    "iir_blur": ("examples/iir_blur.plait", {"H": 768, "W": 1024}),
    "histogram_equalise": ("examples/histogram_equalise.plait", {"H": 768, "W": 1024}),
}
SMALL = {
    "matmul": {"M": 64, "N": 64, "K": 64},
    "softmax": {"R": 64, "C": 128},
    "blur": {"H": 128, "W": 128},
}
WINNERS = BUILD / "bench" / "tuned"


def plait(home: str, command: str, path: str, sizes: Mapping[str, int], *more: str) -> Any:
    """The command's answer, on one thread, with its records and cache in `home`."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PLAIT_")}
    environment |= {"XDG_CACHE_HOME": f"{home}/cache", "XDG_DATA_HOME": f"{home}/data"}
    words = [f"--size={name}={size}" for name, size in sizes.items()] + ["--threads=1"] * bool(sizes)
    line = [str(BUILD / "bin" / "plait"), command, path, *words, *more, "--json"]
    answer = json.loads(subprocess.run(line, cwd=ROOT, env=environment, stdout=subprocess.PIPE, check=False).stdout)
    if not answer["ok"] or answer.get("alarms"):
        raise RuntimeError(answer)
    return answer


def tune(name: str, budget: str) -> None:
    """From no records at all. The winner is then timed afresh, so that the luck which chose it does not count."""
    path, sizes = KERNELS[name]
    winner = WINNERS / f"{name}.plait"
    with tempfile.TemporaryDirectory() as home:
        tuning = plait(home, "tune", path, sizes, "--budget", budget)
        winner.write_text(f'import "{ROOT / path}"\n{tuning["text"]}')
        timed = plait(home, "bench", str(winner), sizes, "--schedule=auto", "--schedule=tuned")
    figures = tuning["shapes"][0] | {row["schedule"]: row["median_s"] for row in timed["results"]}
    winner.with_suffix(".json").write_text(json.dumps(figures))


def beside_auto() -> Iterator[list[str]]:
    gains = []
    for name in KERNELS:
        found = json.loads((WINNERS / f"{name}.json").read_text())
        gains.append(found["auto"] / found["tuned"])
        times = [f"{found[schedule] * 1e3:.3f}" for schedule in ("auto", "tuned")]
        yield [name, str(len(found["trials"])), *times, f"{gains[-1]:.2f}"]
    yield ["geometric mean", "", "", "", f"{geometric_mean(gains):.2f}"]


def beside_tvm() -> Iterator[list[str]]:
    peer = importlib.import_module("tuning_tvm")
    for name, (_, sizes) in peer.KERNELS.items():
        assert sizes == KERNELS[name][1]
        shapes = [[int(extent) for extent in tensor.shape] for tensor in peer.KERNELS[name][0](sizes)]
        arrays = [aligned(shape, np.float32, seed) for seed, shape in enumerate(shapes)]
        theirs, tensors, trials = peer.found(name, arrays)
        ours = Kernel(WINNERS / f"{name}.plait", "tuned", sizes, threads=1).bind(*arrays)
        ours(1)
        for run in theirs:
            run(1)
            np.testing.assert_allclose(tensors[-1].numpy(), arrays[-1], atol=1e-4 * np.abs(arrays[-1]).max())
        times = interleaved({"plait": ours} | {str(rank): run for rank, run in enumerate(theirs)}, seconds=0.5)
        own = times.pop("plait")
        best = min(times.values())
        yield [name, str(trials), f"{best * 1e3:.3f}", f"{own * 1e3:.3f}", f"{best / own:.2f}"]


def pace() -> Iterator[list[str]]:
    for name, sizes in SMALL.items():
        path = f"examples/{name}.plait"
        with tempfile.TemporaryDirectory() as home:
            (shape,) = plait(home, "tune", path, sizes, "--budget", "3s")["shapes"]
            first, *later = (plait(home, "run", path, sizes) for _ in range(12))
        assert all(run["cached"] and run["schedule"] == "tuned" for run in later)
        timed = shape["outcomes"]["measured"] + shape["outcomes"]["slow"]
        load = statistics.median(run["compile_s"] for run in later)
        yield [name, f"{timed / shape['tuning_s']:.1f}", f"{first['compile_s'] * 1e3:.0f}", f"{load * 1e3:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", default="60s")
    parser.add_argument(
        "steps", nargs="*", default=[*KERNELS, "auto", "tvm", "pace"], help="kernels to tune, and tables"
    )
    options = parser.parse_args()
    WINNERS.mkdir(parents=True, exist_ok=True)
    for step in options.steps:
        if step == "auto":
            print_table("Beside auto", ["kernel", "candidates", "auto ms", "tuned ms", "speedup"], beside_auto())
        elif step == "tvm" and not Path(BUILD / "bench" / "tvm").exists():
            print("\nThere is no comparison with TVM until tuning_tvm.py has run.")
        elif step == "tvm":
            print_table("Beside TVM", ["kernel", "TVM's trials", "TVM ms", "tuned ms", "speedup"], beside_tvm())
        elif step == "pace":
            print_table("Small kernels", ["kernel", "timed a second", "compile ms", "cached load ms"], pace())
        else:
            tune(step, options.budget)


if __name__ == "__main__":
    main()
