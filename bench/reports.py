"""What a report adds to compile time, and how soon the explorer answers a slider."""

from __future__ import annotations

import contextlib
import http.client
import json
import statistics
import subprocess
import tempfile
import time
from typing import Any
from urllib.parse import urlsplit

from harness import BUILD, ROOT, print_table

PLAIT = BUILD / "bin" / "plait"
ROUNDS = 5
KERNELS = (
    ("matmul", "fast", "M=1024,N=1024,K=1024"),
    ("blur", "expert", "H=1536,W=2560"),
    ("harris", "expert", "H=1536,W=2560"),
)


def compile_row(name: str, schedule: str, sizes: str) -> list[str]:
    """The whole command, with the three levels taking turns."""
    with tempfile.TemporaryDirectory() as folder:
        command = [str(PLAIT), "compile", f"examples/{name}.plait", "--schedule", schedule, "--size", sizes]
        command += ["-o", f"{folder}/kernel.o"]
        report = ["--report", f"{folder}/report.json"]
        levels: list[list[str]] = [[], report, [*report, "--report-detail"]]
        samples: list[list[float]] = [[] for _ in levels]
        for _ in range(ROUNDS):
            for flags, taken in zip(levels, samples, strict=True):
                start = time.perf_counter()
                subprocess.run(command + flags, cwd=ROOT, check=True, stdout=subprocess.DEVNULL)
                taken.append(time.perf_counter() - start)
    return [name, *(f"{1e3 * statistics.median(taken):.0f}" for taken in samples)]


def request(url: str, path: str, question: dict[str, Any] | None = None) -> Any:
    with contextlib.closing(http.client.HTTPConnection(urlsplit(url).netloc)) as connection:
        headers = {"X-Plait-Token": url.split("token=")[1]}
        connection.request("POST" if question else "GET", path, json.dumps(question) if question else None, headers)
        answer = json.load(connection.getresponse())
    if "error" in answer:
        raise RuntimeError(answer["error"])
    return answer


def slider_row(label: str, *words: str) -> list[str]:
    """Moves each slider to each of its stops, and asks what the page then does: the view, and after it the code."""
    with subprocess.Popen([PLAIT, "explore", "--json", *words], cwd=ROOT, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            url = json.loads(server.stdout.readline())["url"]
            opening = request(url, "/opening")
            choices = opening["choices"] | {"text": opening["text"]}
            params = request(url, "/ask", choices | {"ask": "view"})["catalog"]["params"]
            moves = [{param["name"]: value} for param in params for value in param["choices"]]
            row = [label, str(len(moves))]
            for ask in ("view", "code"):
                taken = []
                for bindings in moves:
                    start = time.perf_counter()
                    request(url, "/ask", choices | {"ask": ask, "bindings": bindings})
                    taken.append(1e3 * (time.perf_counter() - start))
                row += [f"{statistics.median(taken):.0f}", f"{max(taken):.0f}"]
            return row
        finally:
            server.terminate()


def main() -> None:
    header = ("kernel", "no report", "summary", "detailed")
    print_table("plait compile, ms", header, (compile_row(*each) for each in KERNELS))
    rows = [slider_row("the opening matmul")]
    for name, schedule, sizes in KERNELS:
        rows.append(slider_row(name, f"examples/{name}.plait", "--schedule", schedule, "--size", sizes))
    columns = ("kernel", "moves", "nest and figures, median", "worst", "assembly, median", "worst")
    print_table("A slider's answer, ms", columns, rows)


if __name__ == "__main__":
    main()
