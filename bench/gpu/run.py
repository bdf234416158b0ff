"""Checks every GPU example and corpus kernel on a device, times each beside its peers, and prints the manual's table.

It needs the plait package and command, PyTorch and a driver. With --small it needs only the command and a driver.
"""

from __future__ import annotations

import argparse
import json
import multiprocessing
import os
import queue
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from workloads import Case, corpus, examples

PLAIT = os.environ.get("PLAIT", "plait")
CASE_SECONDS = 90
MOST_WORKERS = 12

Row = dict[str, Any]


def serve(connection: Connection) -> None:
    # The workers already fill the cores.
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    import measure

    while True:
        task, case, target = connection.recv()
        try:
            connection.send(getattr(measure, task)(case, target))
        except Exception as error:
            connection.send({"fault": f"{type(error).__name__}: {error}"})


class Worker:
    """A process of its own, since a kernel's fault spoils the device for the whole of its process."""

    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.connection, other_end = context.Pipe()
        self.process = context.Process(target=serve, args=(other_end,))
        self.process.start()
        other_end.close()

    def ask(self, task: str, case: Case, target: str, seconds: float) -> Row:
        try:
            self.connection.send((task, case, target))
            return dict(self.connection.recv()) if self.connection.poll(seconds) else {"fault": "it timed out"}
        except (EOFError, OSError):
            return {"fault": "its process died"}

    def stop(self) -> None:
        self.process.kill()
        self.process.join()


class Run:
    def __init__(self, target: str, cases: list[Case], seconds: float) -> None:
        self.target = target
        self.rows: dict[Case, Row] = {case: {"name": case.name, "sizes": case.large} for case in cases}
        self.idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
        self.deadline = time.monotonic() + seconds

    def patience(self) -> float:
        return max(min(CASE_SECONDS, self.deadline - time.monotonic()), 0)

    def note(self, case: Case, found: Row) -> None:
        self.rows[case] |= found
        if "fault" in found:
            print(f"{case.name}: {found['fault']}", file=sys.stderr, flush=True)

    def check_small(self, case: Case) -> None:
        """Against the interpreter, with the sizes known and with them left to run time."""
        words = ["run", str(case.path), "--kernel", case.kernel, "--schedule", case.schedule, "--size", case.small]
        for mode in ([], ["--dynamic"]):
            command = [PLAIT, *words, "--target", self.target, "--check", *mode]
            try:
                done = subprocess.run(command, capture_output=True, text=True, timeout=self.patience(), check=False)
            except subprocess.TimeoutExpired:
                return self.note(case, {"fault": f"at {case.small} it timed out"})
            if done.returncode != 0:
                return self.note(case, {"fault": f"at {case.small}: {done.stderr.strip() or 'its process died'}"})

    def ask(self, task: str, case: Case) -> None:
        if "fault" in self.rows[case]:
            return
        if self.patience() == 0:
            return self.note(case, {"fault": "no time was left"})
        try:
            worker = self.idle.get_nowait()
        except queue.Empty:
            worker = Worker()
        self.note(case, worker.ask(task, case, self.target, self.patience()))
        worker.stop() if "fault" in self.rows[case] else self.idle.put(worker)

    def keep_workers(self, count: int) -> None:
        while self.idle.qsize() > count:
            self.idle.get().stop()


def table_row(row: Row) -> list[str]:
    kernel, schedule = row["name"].split(".")
    cells = [f"`{kernel}`", f"`{schedule}`", row["sizes"].replace(",", ", ")]
    if "fault" in row:
        return [*cells, "failed", "", "", ""]
    peers = dict(row["seconds"])
    own, copy = peers.pop("Plait"), peers.pop("copy")
    best = min(peers, key=peers.__getitem__, default="")
    return [*cells, f"{own * 1e3:.3f}", f"{copy / own:.2f}", best, f"{peers[best] / own:.2f}" if best else ""]


def table(rows: list[Row]) -> str:
    lines = [
        ["Kernel", "Schedule", "Sizes", "Time (ms)", "Of a copy", "Best peer", "Of the peer"],
        ["---", "---", "---", "---:", "---:", "---", "---:"],
        *map(table_row, rows),
    ]
    return "".join("| " + " | ".join(line) + " |\n" for line in lines)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--target", default="cuda")
    parser.add_argument("--only", nargs="+", default=["*"], help="patterns of names, such as 'matmul.*'")
    parser.add_argument("--small", action="store_true", help="only check at small sizes")
    parser.add_argument("--seconds", type=float, default=570, help="what is not done by then counts as failed")
    parser.add_argument("--json", type=Path, help="a file for every time and fault")
    options = parser.parse_args()
    cases = [case for case in examples() + corpus() if any(fnmatch(case.name, pattern) for pattern in options.only)]
    if not cases:
        parser.error("--only matches no case")
    run = Run(options.target, cases, options.seconds)
    large = [] if options.small else cases
    with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), MOST_WORKERS)) as pool:
        list(pool.map(run.check_small, cases))
        list(pool.map(lambda case: run.ask("check", case), large))
    run.keep_workers(1)
    for case in large:
        run.ask("timed", case)
    run.keep_workers(0)
    rows = list(run.rows.values())
    if options.json:
        options.json.write_text(json.dumps({"version": 1, "rows": rows}, indent=1))
    if not options.small:
        print(*{row["machine"] for row in rows if "machine" in row}, table(rows), sep="\n\n")
    failed = sum("fault" in row for row in rows)
    print(f"{len(rows) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
