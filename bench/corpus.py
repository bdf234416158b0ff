"""Times each kernel of bench/cases under auto, beside the best of its peers."""

from __future__ import annotations

import argparse
import importlib
import json
import os
import re
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

THREADS = 2
os.environ |= {f"{library}_NUM_THREADS": str(THREADS) for library in ("OMP", "OPENBLAS", "NUMBA", "OPENCV_FOR")}
# OpenBLAS would otherwise spin for longer than the pause between two contenders.
os.environ |= {"OPENBLAS_THREAD_TIMEOUT": "22", "PLAIT_CACHE_MB": "0", "PLAIT_RECORDS": "off"}
os.environ.setdefault("NUMBA_CACHE_DIR", str(Path(__file__).resolve().parent.parent / "build/bench/numba"))

import numpy as np  # noqa: E402
import plait  # noqa: E402
from cases import Array, Case  # noqa: E402
from harness import DTYPES, ROOT, TARGET, Runner, aligned, geometric_mean, interleaved, print_table, workers_apart  # noqa: E402


@dataclass
class Result:
    name: str
    family: str
    compile_s: float
    seconds: dict[str, float] = field(default_factory=dict)  # of "known", "open" and each peer

    def peer(self) -> str:
        return min(self.seconds.keys() - {"known", "open"}, key=self.seconds.__getitem__)

    def ratio(self, sizes: str = "known") -> float:
        return self.seconds[self.peer()] / self.seconds[sizes]


def copy_of(value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        return value
    copy = aligned(value.shape, value.dtype)
    copy[...] = value
    return copy


def as_arrays(results: Any) -> list[Array]:
    listed = () if results is None else results if isinstance(results, tuple) else (results,)
    return [np.asarray(each) for each in listed]


class Subject:
    """One kernel of the corpus, and the arguments that all of its contenders share."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.case: Case = importlib.import_module(f"cases.{path.parent.name}.{path.stem}").case()
        self.arguments = [copy_of(each) for each in self.case.arguments]
        header = re.sub("#.*", "", path.read_text()).split(f"kernel {path.stem}(")[1].split("{")[0].split("->")[0]
        parameters = re.findall(r"(inout\s+)?(\w+)\s*:\s*(\w+)(?:\[([^\]]*)\])?", header)
        self.parameters = [(name, scalar) for _, name, scalar, _ in parameters]
        self.written = [position for position, (inout, *_) in enumerate(parameters) if inout]
        self.sizes: dict[str, int] = {}
        for (_, name, scalar, extents), value in zip(parameters, self.arguments, strict=True):
            named = zip(re.split(r"\s*,\s*", extents.strip()), np.shape(value), strict=False)
            self.sizes |= {name: value} if scalar == "size" else {k: v for k, v in named if k.isidentifier()}
        constants = re.findall(r"^const (\w+)", path.read_text(), re.MULTILINE)
        self.sizes = {name: value for name, value in self.sizes.items() if name not in constants}

    def inputs(self) -> dict[str, Array]:
        """The arguments by name, but for the sizes."""
        given = zip(self.parameters, self.arguments, strict=True)
        return {name: np.asarray(value, DTYPES[scalar]) for (name, scalar), value in given if scalar != "size"}

    def restore(self) -> None:
        for position in self.written:
            np.copyto(self.arguments[position], self.case.arguments[position])

    def compiled(self, known: bool = True) -> plait.Kernel:
        sizes = self.sizes if known else {}
        return plait.load(self.path).compile(self.path.stem, "auto", target=TARGET, sizes=sizes, threads=THREADS)

    def results(self, kernel: plait.Kernel) -> list[Array]:
        self.restore()
        outputs = as_arrays(kernel(*self.arguments))
        return [self.arguments[position].copy() for position in self.written] + outputs

    def runner(self, call: Callable[..., object], **more: Any) -> Runner:
        def run(calls: int) -> None:
            for _ in range(calls):
                if self.case.restores:
                    self.restore()
                call(*self.arguments, **more)

        return run

    def kernel_runner(self, kernel: plait.Kernel) -> Runner:
        outputs = tuple(copy_of(each) for each in self.results(kernel)[len(self.written) :])
        return self.runner(kernel, out=outputs if len(outputs) > 1 else outputs[0]) if outputs else self.runner(kernel)

    def check(self, who: str, got: list[Array], wanted: list[Array]) -> None:
        for number, (a, b) in enumerate(zip(got, wanted, strict=True)):
            scale = np.abs(b).max(initial=0) if b.dtype.kind == "f" else 1
            error = np.abs(a.reshape(b.shape).astype(np.float64) - b).max(initial=0)
            if not error <= self.case.tolerance * scale:
                raise AssertionError(f"{self.path.stem}: result {number} of {who} is off by {error}, of {scale}")


def measure(path: Path, seconds: float) -> Result:
    subject = Subject(path)
    start = time.perf_counter()
    kernels = {"known": subject.compiled()}
    result = Result(path.stem, path.parent.name, time.perf_counter() - start)
    wanted = subject.results(kernels["known"])
    if seconds:
        kernels["open"] = subject.compiled(known=False)
        subject.check("the code for all sizes", subject.results(kernels["open"]), wanted)
    for name, peer in subject.case.peers.items():
        subject.restore()
        subject.check(name, as_arrays(peer(*subject.arguments)), wanted)
    if seconds:
        runners = {name: subject.kernel_runner(kernel) for name, kernel in kernels.items()}
        runners |= {name: subject.runner(peer) for name, peer in subject.case.peers.items()}
        with workers_apart():
            result.seconds = interleaved(runners, seconds, reset=subject.restore)
    return result


def paths_with(words: list[str]) -> list[Path]:
    paths = sorted((ROOT / "bench/cases").glob("*/*.plait"))
    return [path for path in paths if not words or path.stem in words or path.parent.name in words]


def summary(family: str, members: list[Result]) -> list[str]:
    worst = min(members, key=Result.ratio)
    means = (geometric_mean(each.ratio(sizes) for each in members) for sizes in ("known", "open"))
    return [family, str(len(members)), *(f"{mean:.2f}" for mean in means), f"{worst.ratio():.2f} (`{worst.name}`)"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these kernels or families")
    parser.add_argument("--check", action="store_true", help="compare the results, and time nothing")
    parser.add_argument("--seconds", type=float, default=0.15, help="for each contender")
    parser.add_argument("--json", type=Path, help="also write every time to this file")
    options = parser.parse_args()
    if options.check:
        for path in paths_with(options.names):
            print(f"{measure(path, 0).name} agrees with its peers", flush=True)
        return
    results: list[Result] = []

    def rows() -> Iterator[list[str]]:
        for path in paths_with(options.names):
            results.append(each := measure(path, options.seconds))
            figures = (each.ratio(), each.ratio("open"), each.compile_s)
            yield [f"`{each.name}`", f"{each.seconds['known'] * 1e3:.3f}", each.peer(), *(f"{x:.2f}" for x in figures)]

    print_table("Kernels", ["Kernel", "Plait (ms)", "Best peer", "Ratio", "Open sizes", "Compile (s)"], rows())
    families = {each.family: [other for other in results if other.family == each.family] for each in results}
    header = ["Family", "Kernels", "Geometric mean", "Open sizes", "Worst"]
    print_table("Families", header, (summary(*each) for each in (families | {"all": results}).items()))
    compile_times = [each.compile_s for each in results]
    print(
        f"\nText to code: {statistics.median(compile_times):.2f} s as the median, {max(compile_times):.2f} s at worst."
    )
    if options.json:
        options.json.write_text(json.dumps([asdict(each) for each in results]))


if __name__ == "__main__":
    main()
