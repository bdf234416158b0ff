"""How the processor time and peak memory of `plait run` grow at ten times the usual stages, directives and data."""

from __future__ import annotations

import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from compile_time import chain
from harness import BUILD, print_table

REPEATS = 3
Job = tuple[str, str, int]  # the text, the schedule and the height of the image; with no height it is only checked


def updates(count: int) -> str:
    lines = (f"out[y, x] += image[y, x] * {n}" for n in range(count))
    return "\n".join(["kernel k(image: f32[H, W]) -> (out: f32[H, W]) {", "out[y, x] = 0", *lines, "}"])


def sweeps(count: int) -> str:
    lines = (
        f"for i in 1..N - 1 {{ {'ab'[n % 2]}[i] = {'ba'[n % 2]}[i - 1] + {'ba'[n % 2]}[i + 1] }}" for n in range(count)
    )
    return "\n".join(["kernel k(T: size, inout a: f32[N], inout b: f32[N]) { for t in 0..T {", *lines, "} }"])


def reordered(count: int) -> str:
    return updates(0) + "schedule s for k { out" + ".reorder(x, y).reorder(y, x)" * (count // 2) + "}"


def cost(job: Job, folder: Path) -> tuple[float, float]:
    """Seconds of the processor, and MiB."""
    text, schedule, height = job
    (folder / "k.plait").write_text(text)
    command = ["run", "--size", f"H={height},W=1000"] if height else ["check"]
    words = [str(BUILD / "bin" / "plait"), *command, str(folder / "k.plait"), "--schedule", schedule]
    process = subprocess.Popen([*words, "--threads", "1"], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise RuntimeError(f"{words} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def row(label: str, usual: int, make: Callable[[int], Job], folder: Path) -> list[str]:
    small, large = (min(cost(make(n), folder) for _ in range(REPEATS)) for n in (usual, 10 * usual))
    seconds = (f"{small[0]:.2f}", f"{large[0]:.2f}", f"{large[0] / small[0]:.1f}x")
    return [f"{label}: {usual:,}", *seconds, f"{small[1]:.0f}", f"{large[1]:.0f}"]


def main() -> None:
    os.environ.update(PLAIT_CACHE_MB="0", PLAIT_RECORDS="off")
    cases: list[tuple[str, int, Callable[[int], Job]]] = [
        ("stencils in a chain, scheduled", 20, lambda n: (chain(n), "expert", 500)),
        ("stencils in a chain, under auto", 20, lambda n: (chain(n), "auto", 500)),
        ("updates of one array", 20, lambda n: (updates(n), "auto", 500)),
        ("updates of one array, checked for all sizes", 200, lambda n: (updates(n), "auto", 0)),
        ("sweeps in a time loop, checked for all sizes", 40, lambda n: (sweeps(n), "auto", 0)),
        ("directives on one stage", 200, lambda n: (reordered(n), "s", 500)),
        ("rows of 1,000 floats", 4000, lambda n: (chain(5), "auto", n)),
    ]
    header = ("usual job", "seconds", "at ten times", "ratio", "MiB", "at ten times")
    with tempfile.TemporaryDirectory() as folder:
        print_table("Growth", header, (row(*case, Path(folder)) for case in cases))


if __name__ == "__main__":
    main()
