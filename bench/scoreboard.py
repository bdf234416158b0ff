"""Times every family beside its peers, and writes the table in docs/scoreboard.md."""

from __future__ import annotations

import argparse
import importlib
import itertools
import multiprocessing
import os
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from harness import ONEDNN, ROOT, TARGET, geometric_mean
from score import Row

MODULES = ("gemm", "operators", "pipelines", "polybench")
PAGE = ROOT / "docs/scoreboard.md"
COLUMNS = ("kernel", "Plait, ms", "fastest peer", "peer, ms", "ratio", "roofline share", "roof", "compile, ms")


def line(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def figure(seconds: float) -> str:
    return f"{1e3 * seconds:#.3g}".rstrip(".") if seconds < 0.9995 else f"{1e3 * seconds:.0f}"


def line_of(row: Row) -> str:
    times = (figure(row.seconds), row.peer, figure(row.peer_seconds))
    return line(row.name, *times, f"{row.ratio:.2f}", f"{row.share:.0%}", row.roof, f"{1e3 * row.compile_seconds:.0f}")


def measure(module: str, words: Sequence[str]) -> list[Row]:
    rows = []
    for row in importlib.import_module(module).rows(lambda name: not words or any(word in name for word in words)):
        print(line_of(row), row.family, flush=True)
        rows.append(row)
    return rows


def table(rows: Sequence[Row]) -> Iterator[str]:
    yield line(*COLUMNS)
    yield line("---", "---:", "---", "---:", "---:", "---:", "---", "---:")
    for family in dict.fromkeys(row.family for row in rows):
        members = [row for row in rows if row.family == family]
        ratio, share = geometric_mean(row.ratio for row in members), geometric_mean(row.share for row in members)
        yield line(f"**{family}**", "", "", "", f"**{ratio:.2f}**", f"**{share:.0%}**", "", "")
        yield from map(line_of, members)


def processor() -> str:
    facts = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.M))
    flags = facts.get("flags", "").split()
    vectors = "AVX-512" if "avx512bw" in flags else "AVX2" if "avx2" in flags else "128-bit vectors"
    generation = f"family {facts.get('cpu family', 'unknown')}, model {facts.get('model', 'unknown')}"
    return f"{facts.get('model name', os.uname().machine)} ({generation}) with {vectors}"


def write_page(rows: Sequence[Row]) -> None:
    opening = [
        "# Scoreboard",
        "",
        f"`make bench` writes this page. It ran on two cores of an {processor()}.",
        "A ratio above 1 means that Plait is faster. Bold rows are a family's geometric means. Families marked",
        "*written* have a schedule in the language, and the rest have none. [Speed](speed.md) gives the method,",
        "and what bounds the weakest rows.",
        "",
    ]
    draft = PAGE.with_suffix(".new")
    draft.write_text("\n".join([*opening, *table(rows), ""]))
    draft.replace(PAGE)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="A run of some rows, or on AVX2, leaves the page as it is."
    )
    parser.add_argument("module", nargs="?", choices=MODULES)
    parser.add_argument("words", nargs="*", metavar="WORD", help="time only the rows whose names hold one of these")
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "2"
    # oneDNN needs the newer C++ library that comes with it.
    os.environ["LD_LIBRARY_PATH"] = str(ONEDNN / "lib")
    # A process each, so that no family's libraries and idle threads meet another's.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        parts = pool.map(measure, [options.module] if options.module else MODULES, itertools.repeat(options.words))
        rows = [row for part in parts for row in part]
    print("", *(each for each in table(rows) if each.startswith("| **")), sep="\n")
    if not options.module and TARGET == "host":
        write_page(rows)
        print(f"Wrote {PAGE.relative_to(ROOT)}.")


if __name__ == "__main__":
    main()
