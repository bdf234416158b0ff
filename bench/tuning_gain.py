"""Ten seconds of tuning beside auto, on twenty kernels that are spread evenly over the corpus."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from pathlib import Path

from corpus import THREADS, Subject, paths_with  # isort: skip (it sets the threads of the libraries below)

import numpy as np
import plait
from harness import geometric_mean, interleaved, print_table, workers_apart

COUNT = 20


def gain_of(path: Path, budget: str) -> tuple[int, float]:
    """The trials, and auto's time over the winner's. Both are timed afresh, so the winner's luck does not count."""
    subject = Subject(path)
    module = plait.load(path)
    tuning = module.tune(path.stem, sizes=subject.sizes, budget=budget, inputs=subject.inputs(), threads=THREADS)
    winner = module.extended(tuning.schedule).compile(path.stem, "tuned", sizes=subject.sizes, threads=THREADS)
    kernels = {"auto": subject.compiled(), "tuned": winner}
    subject.check("the winner", subject.results(winner), subject.results(kernels["auto"]))
    runners = {name: subject.kernel_runner(kernel) for name, kernel in kernels.items()}
    with workers_apart():
        seconds = interleaved(runners, 0.5, rounds=9, reset=subject.restore)
    return len(tuning.report["shapes"][0]["trials"]), seconds["auto"] / seconds["tuned"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="draw them from these kernels or families")
    parser.add_argument("--budget", default="10s")
    options = parser.parse_args()
    paths = paths_with(options.names)
    gains = []

    def rows() -> Iterator[list[str]]:
        for position in np.unique(np.arange(COUNT) * len(paths) // COUNT):
            trials, gain = gain_of(paths[position], options.budget)
            gains.append(gain)
            yield [f"`{paths[position].stem}`", str(trials), f"{gain:.2f}"]

    print_table("Tuned beside auto", ["Kernel", "Trials", "Speedup"], rows())
    print(f"\nThe geometric mean is {geometric_mean(gains):.2f}, and the least {min(gains):.2f}.")


if __name__ == "__main__":
    main()
