"""Heuristic, random and ranked search on equal budgets. Every figure comes from a real run of `plait tune`.

The ranker is trained on other kernels, at square shapes; the tests are on oblong ones.
"""

from __future__ import annotations

import argparse
import json
import shutil
import statistics
import tempfile
from collections.abc import Iterator
from typing import Any

from harness import BUILD, geometric_mean, print_table
from tuning import plait

TRAINING = {
    "examples/conv.plait": {"H": 16, "W": 16, "C": 32, "F": 32},
    "examples/blur.plait": {"H": 256, "W": 256},
    "examples/layer_norm.plait": {"R": 256, "C": 256},
    "examples/unsharp.plait": {"H": 128, "W": 128},
}
TESTS = {
    "examples/matmul.plait": {"M": 40, "N": 400, "K": 150},
    "examples/softmax.plait": {"R": 512, "C": 100},
    "examples/harris.plait": {"H": 64, "W": 1024},
}
TRIALS = 48
RUNS = {
    "heuristic": ("heuristic", TRIALS),
    "random": ("random", TRIALS),
    "ranked, a third": ("ranked", TRIALS // 3),
    "ranked": ("ranked", TRIALS),
}
FAILURES = ("refused", "failed_to_compile", "wrong", "crashed", "timed_out")
STUDY = BUILD / "bench" / "study"


def train() -> None:
    shutil.rmtree(STUDY, ignore_errors=True)
    for path, sizes in TRAINING.items():
        plait(str(STUDY / "trained"), "tune", path, sizes, "--strategy=random", f"--budget={TRIALS}")


def run_seed(seed: int) -> None:
    """Each run starts from the training records alone. Its winner is timed afresh beside auto, by the least sample."""
    results = []
    for path, sizes in TESTS.items():
        for name, (strategy, trials) in RUNS.items():
            with tempfile.TemporaryDirectory() as home:
                shutil.copytree(STUDY / "trained", home, dirs_exist_ok=True)
                how = (f"--strategy={strategy}", f"--budget={trials}", f"--seed={seed}")
                (shape,) = plait(home, "tune", path, sizes, *how)["shapes"]
                timed = plait(home, "bench", path, sizes, "--schedule=auto", "--schedule=tuned", "--seconds=0.1")
            results.append(shape | {"path": path, "run": name} | {x["schedule"]: x["min_s"] for x in timed["results"]})
    (STUDY / f"{seed}.json").write_text(json.dumps(results))


def rows(results: list[Any]) -> Iterator[list[str]]:
    def correlation(runs: list[Any], model: str) -> str:
        known = [value for run in runs if (value := run["rank_correlation"][model]) is not None]
        return f"{statistics.mean(known):.2f}" if known else ""

    for path in [*TESTS, "all"]:
        for name in RUNS:
            runs = [run for run in results if run["run"] == name and path in (run["path"], "all")]
            gains = [run["auto"] / run["tuned"] for run in runs]
            yield [
                f"{path.removeprefix('examples/').removesuffix('.plait')}, {name}",
                "" if path == "all" else f"{statistics.median(run['tuned'] for run in runs) * 1e6:.1f}",
                f"{geometric_mean(gains):.3f}",
                "" if path == "all" else f"{statistics.stdev(gains):.3f}",
                f"{statistics.median(run['tuning_s'] for run in runs):.1f}",
                str(sum(run["outcomes"][outcome] for run in runs for outcome in FAILURES)),
                correlation(runs, "model"),
                correlation(runs, "ranker"),
            ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", nargs="*", default=["train", *"12345", "table"], help="train, seeds and table")
    for step in parser.parse_args().steps:
        if step == "train":
            train()
        elif step == "table":
            results = [run for file in sorted(STUDY.glob("*.json")) for run in json.loads(file.read_text())]
            header = ["search", "best us", "speedup", "deviation", "tuning s", "failures", "model rho", "ranker rho"]
            print_table(f"Strategies, with {TRIALS} trials", header, rows(results))
        else:
            run_seed(int(step))


if __name__ == "__main__":
    main()
