"""Lists the branches of the CPU's passes that the random programs never take. COUNT is how many of each kind run."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from pathlib import Path

from rebuild import ROOT, SYMBOLIC, rebuild


def llvm_tool(name: str) -> str:
    """The one that belongs to the compiler, for the profile's format changes between releases."""
    compiler = json.loads((ROOT / "CMakePresets.json").read_text())["configurePresets"][0]["cacheVariables"][
        "CMAKE_CXX_COMPILER"
    ]
    return subprocess.run(
        [compiler, f"-print-prog-name={name}"], capture_output=True, text=True, check=True
    ).stdout.strip()


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        rebuild(["plait_random"], {"lower"}, {}, ["-fprofile-instr-generate", "-fcoverage-mapping"], Path(name))
        program = f"{name}/plait_random"
        settings = (
            os.environ
            | SYMBOLIC
            | {"LLVM_PROFILE_FILE": f"{name}/%p.profraw", "PLAIT_RANDOM_COUNT": os.environ.get("COUNT", "1000")}
        )
        for running in [subprocess.Popen([program, mode], env=settings) for mode in ("code", "auto")]:
            running.wait()
        subprocess.run(
            [llvm_tool("llvm-profdata"), "merge", "-o", f"{name}/all", *Path(name).glob("*.profraw")], check=True
        )
        export = [
            llvm_tool("llvm-cov"),
            "export",
            f"-instr-profile={name}/all",
            program,
            *(ROOT / "src/lower").glob("*.cpp"),
        ]
        files = json.loads(subprocess.run(export, capture_output=True, check=True).stdout)["data"][0]["files"]
    taken = total = 0
    for file in files:
        path = Path(file["filename"])
        lines = path.read_text().splitlines()
        counts: dict[tuple[int, int, int, int, bool], int] = {}
        for line, column, last_line, last_column, if_true, if_false, *_ in file["branches"]:
            for way, count in ((True, if_true), (False, if_false)):
                place = (line, column, last_line, last_column, way)
                counts[place] = counts.get(place, 0) + count
        total += len(counts)
        taken += sum(count > 0 for count in counts.values())
        for (line, column, last_line, last_column, way), count in sorted(counts.items()):
            if count == 0:
                test = lines[line - 1][column - 1 : last_column - 1 if last_line == line else None]
                print(f"{path.name}:{line}: never {way}: {test}")
    print(f"{taken} of {total} branches are taken")


if __name__ == "__main__":
    main()
