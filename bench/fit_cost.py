"""Fits the weights of auto's cost to measured times, and says how well it chooses on families that a fit never saw.

Each kernel of the corpus is timed under auto's choice and under some of its neighbours. With --write, the weights go
to src/model/weights.h.
"""

from __future__ import annotations

import argparse
import json
import random
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from corpus import THREADS, Subject, paths_with  # isort: skip (it sets the threads of the libraries below)

import numpy as np
import plait
from harness import ROOT, Array, candidates_of, geometric_mean, interleaved, print_table, term_names, workers_apart
from scipy.optimize import least_squares

WEIGHTS = ROOT / "src/model/weights.h"
CYCLES_A_SECOND = 3e9
# How much a kernel's own time counts, beside the ratios among its candidates.
PULL_OF_ABSOLUTE_TIME = 0.3
# A term that few candidates tell apart stays near its present weight.
PULL_OF_PRESENT_WEIGHTS = 0.6

Group = dict[str, Any]  # one kernel's family, and the knobs, terms and seconds of its candidates


def present_weights() -> Array:
    return np.array([float(each) for each in re.findall(r"^ +([\d.e+-]+),", WEIGHTS.read_text(), re.MULTILINE)])


def measure(path: Path, count: int, seed: int) -> Group:
    subject = Subject(path)
    chosen, *others = candidates_of(path, subject.sizes, THREADS)
    weights = present_weights()
    # A candidate that only changes a cold statement teaches nothing.
    others = [each for each in others if 0.02 < abs(np.log(weights @ each[1] / (weights @ chosen[1]))) < 2.5]
    random.Random(seed).shuffle(others)
    module = plait.load(path)

    def compiled(text: str) -> plait.Kernel | None:
        try:
            return module.extended(text).compile(path.stem, "candidate", sizes=subject.sizes, threads=THREADS)
        except plait.Error:
            return None

    candidates = [chosen, *others[: count - 1]]
    with ThreadPoolExecutor(THREADS) as pool:
        kernels = list(pool.map(compiled, (text for *_, text in candidates)))
    runners = {
        each[0]: subject.kernel_runner(kernel) for each, kernel in zip(candidates, kernels, strict=True) if kernel
    }
    with workers_apart():
        seconds = interleaved(runners, 0.03, rounds=3, reset=subject.restore) if runners else {}
    rows = [
        {"knob": knob, "terms": terms, "seconds": seconds[knob]} for knob, terms, _ in candidates if knob in seconds
    ]
    return {"name": path.stem, "family": path.parent.name, "rows": rows}


def arrays_of(group: Group) -> tuple[Array, Array]:
    return np.array([row["terms"] for row in group["rows"]]), np.array([row["seconds"] for row in group["rows"]])


def fit(groups: list[Group]) -> Array:
    data = [arrays_of(group) for group in groups]
    start = np.log(present_weights())

    def errors(logs: Array) -> Array:
        each = [np.log(terms @ np.exp(logs) / (seconds * CYCLES_A_SECOND)) for terms, seconds in data]
        relative = [error - (1 - PULL_OF_ABSOLUTE_TIME) * error.mean() for error in each]
        return np.concatenate([*relative, PULL_OF_PRESENT_WEIGHTS * (logs - start)])

    return np.asarray(np.exp(least_squares(errors, start, loss="soft_l1", f_scale=0.2).x))


def regret(group: Group, weights: Array) -> float:
    """The time of the candidate that the weights choose, over that of the fastest."""
    terms, seconds = arrays_of(group)
    return float(seconds[np.argmin(terms @ weights)] / seconds.min())


def write(weights: Array) -> None:
    lines = "".join(f"    {weight:.3g},  // {name}\n" for weight, name in zip(weights, term_names(), strict=True))
    WEIGHTS.write_text(re.sub(r"(?s)= \{\n.*\};", "= {\n" + lines + "};", WEIGHTS.read_text()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help="only these kernels or families")
    parser.add_argument("--candidates", type=int, default=10, help="for each kernel")
    parser.add_argument("--seed", type=int, default=0, help="chooses them")
    parser.add_argument("--times", type=Path, help="a file of times to use, or to write if there is none")
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    if options.times and options.times.exists():
        groups = json.loads(options.times.read_text())
    else:
        groups = [measure(path, options.candidates, options.seed) for path in paths_with(options.names)]
        if options.times:
            options.times.write_text(json.dumps(groups))
    groups = [group for group in groups if len(group["rows"]) > 1]
    regrets: dict[str, list[float]] = {}
    for family in sorted({group["family"] for group in groups}):
        weights = fit([group for group in groups if group["family"] != family])
        regrets[family] = [regret(group, weights) for group in groups if group["family"] == family]
    regrets["all"] = [each for members in regrets.values() for each in members]
    rows = ([name, str(len(each)), f"{geometric_mean(each):.2f}", f"{max(each):.2f}"] for name, each in regrets.items())
    print_table(
        "The chosen candidate over the fastest", ["Family left out", "Kernels", "Geometric mean", "Worst"], rows
    )
    if options.write:
        write(fit(groups))


if __name__ == "__main__":
    main()
