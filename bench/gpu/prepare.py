"""Writes a folder that checks and times the examples on a machine with only an NVIDIA driver and PyTorch.

usage: prepare.py FOLDER [--target cuda:sm_90] [--only NAME]...
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
PLAIT = os.environ.get("PLAIT", str(ROOT / "build/bin/plait"))
LARGEST_FOLDER = 60_000_000
TYPES = {"u8": np.uint8, "f16": np.float16, "f32": np.float32, "f64": np.float64}
SCALAR = 0.5

# For each example, the sizes at which it is checked, which leave partial tiles, and those at which it is timed.
IMAGE = ("H=70,W=132", "H=4096,W=8192")
PRODUCT = ("M=150,N=136,K=72", "M=4096,N=4096,K=4096")
ROWS = ("R=9,C=1100", "R=16384,C=4096")
SIZES = {
    "axpy": ("N=5001", "N=134217728"),
    "conv": ("H=9,W=10,C=8,F=16", "H=112,W=112,C=128,F=128"),
    "jacobi": ("T=3,N=70", "T=20,N=4096"),
    "layer_norm": ROWS,
    "layouts": ("T=5", "T=524288"),
    "matmul": PRODUCT,
    "row_sums": ("L=37,R=5", "L=65536,R=65536"),
    "softmax": ROWS,
    "tensor_cores": PRODUCT,
}


def plait(*words: object) -> str:
    done = subprocess.run([PLAIT, *map(str, words)], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.stdout + done.stderr)
    return done.stdout


def cases() -> list[tuple[Path, str]]:
    """Every example under auto, and each that is written for GPUs under its own schedules too."""
    found = [(path, "auto") for path in sorted(ROOT.glob("examples/*.plait"))]
    for path in sorted(ROOT.glob("examples/gpu/*.plait")):
        text = path.read_text()
        kernel = re.findall(r"^kernel (\w+)", text, re.M)[-1]
        found += [(path, name) for name in re.findall(rf"^schedule (\w+) for {kernel}\b", text, re.M)]
        if not (ROOT / "examples" / path.name).exists():
            found.append((path, "auto"))
    return found


def compiled(folder: Path, name: str, words: list[object]) -> dict[str, Any]:
    (folder / f"{name}.ptx").write_text(plait("show", *words, "--asm"))
    return {"ptx": f"{name}.ptx", **json.loads(plait("show", *words, "--ir", "host"))}


def add_data(folder: Path, name: str, path: Path, sizes: str, parameters: list[dict[str, Any]]) -> None:
    """Random inputs, and what the kernel as written makes of them on this machine."""
    random = np.random.default_rng(1)
    with tempfile.TemporaryDirectory() as scratch:
        words = []
        for each in parameters:
            stem = f"{scratch}/{each['name']}"
            if "shape" not in each and each["type"] in TYPES:
                words += ["--in", f"{each['name']}={SCALAR}"]
            if each.get("read"):
                values = random.uniform(0, 256 if each["type"] == "u8" else 1, each["shape"]).astype(
                    TYPES[each["type"]]
                )
                values.tofile(folder / f"{name}.{each['name']}.in")
                np.save(f"{stem}.in.npy", values)
                words += ["--in", f"{each['name']}={stem}.in.npy"]
            if each.get("written"):
                words += ["--out", f"{each['name']}={stem}.out.npy"]
        plait("run", path, "--schedule", "naive", "--size", sizes, *words)
        for each in parameters:
            if each.get("written"):
                np.load(f"{scratch}/{each['name']}.out.npy").tofile(folder / f"{name}.{each['name']}.out")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--target", default="cuda:sm_90", choices=["cuda:sm_80", "cuda:sm_90"])
    parser.add_argument("--only", action="append", help="the name of an example")
    options = parser.parse_args()
    folder = options.folder
    folder.mkdir(parents=True, exist_ok=True)
    listed = []
    for path, schedule in cases():
        if options.only and path.stem not in options.only:
            continue
        name = f"{path.stem}.{schedule}"
        small, large = SIZES.get(path.stem, IMAGE)
        words: list[object] = [path, "--schedule", schedule, "--target", options.target, "--size"]
        checked = compiled(folder, f"{name}.small", [*words, small])
        add_data(folder, name, path, small, checked["parameters"])
        timed = compiled(folder, f"{name}.large", [*words, large])
        exact = "numerics relaxed" not in path.read_text()
        listed.append({"name": name, "sizes": large, "exact": exact, "checked": checked, "timed": timed})
    shutil.copy(Path(__file__).with_name("run.py"), folder)
    (folder / "cases.json").write_text(json.dumps({"version": 1, "scalar": SCALAR, "cases": listed}))
    size = sum(file.stat().st_size for file in folder.iterdir())
    if size > LARGEST_FOLDER:
        sys.exit(f"{folder} has grown to {size} bytes")
    print(f"{folder} has {len(listed)} cases in {size / 1e6:.1f} MB. Copy it, and run: python run.py")


if __name__ == "__main__":
    main()
