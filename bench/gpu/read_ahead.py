"""Prints what read-ahead and unrolling cost examples/gpu/row_sums.plait on gfx1151, from its compile reports."""

from __future__ import annotations

import itertools
import json
import os
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PLAIT = os.environ.get("PLAIT", str(ROOT / "build/bin/plait"))
EXAMPLE = ROOT / "examples/gpu/row_sums.plait"
PARAMS = ("LEFT_DEPTH", "LEFT_UNROLL", "RIGHT_DEPTH", "RIGHT_UNROLL")
BINDINGS = [*itertools.product((1, 4), repeat=4), *((depth, 4, depth, 4) for depth in (8, 16, 32))]
COLUMNS = {
    "code_bytes": "Code bytes",
    "scalar_registers": "Scalar registers",
    "vector_registers": "Vector registers",
    "resident_warps": "Resident waves",
    "static_waits": "Waits",
    "spills": "Spills",
}


def settings(binding: tuple[int, ...]) -> list[str]:
    return [word for name, value in zip(PARAMS, binding, strict=True) for word in ("--set", f"{name}={value}")]


def table(bindings: list[tuple[int, ...]]) -> str:
    rows = [["Left depth, unroll", "Right depth, unroll", *COLUMNS.values()], ["---"] * (2 + len(COLUMNS))]
    with tempfile.TemporaryDirectory() as folder:
        for binding in bindings:
            command = [PLAIT, "compile", str(EXAMPLE), "--schedule", "paired", "--target", "amdgpu:gfx1151"]
            files = ["-o", f"{folder}/sums.hsaco", "--report", f"{folder}/sums.json"]
            subprocess.run([*command, *settings(binding), *files], check=True, stdout=subprocess.DEVNULL)
            figures = json.loads(Path(files[-1]).read_text())["targets"][0]["backend"]
            sides = [f"{depth}, {unroll}" for depth, unroll in (binding[:2], binding[2:])]
            rows.append([*sides, *(str(figures[name]) for name in COLUMNS)])
    return "".join("| " + " | ".join(row) + " |\n" for row in rows)


if __name__ == "__main__":
    print(table(BINDINGS), end="")
