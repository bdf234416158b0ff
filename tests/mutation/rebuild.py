"""Links the test programs again with a few folders of src compiled in another way."""

from __future__ import annotations

import json
import os
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
JOBS = len(os.sched_getaffinity(0))
# Only the proof and the checker judge, and no fault is cut down.
SYMBOLIC = {"PLAIT_SYMBOLIC_ONLY": "1", "PLAIT_RANDOM_PATIENCE": "30", "PLAIT_CACHE_MB": "0", "PLAIT_RECORDS": "off"}


def rebuild(programs: list[str], folders: set[str], changed: dict[Path, str], flags: list[str], into: Path) -> None:
    """Puts `programs` in `into`. `changed` gives other texts for some sources of `folders`."""
    commands = json.loads((BUILD / "compile_commands.json").read_text())

    def compile_folder(folder: str) -> str:
        entry = next(each for each in commands if f"plait_core.dir/Unity/unity_src_{folder}_cxx" in each["file"])
        sources = sorted((ROOT / "src" / folder).glob("*.cpp"))
        whole = into / f"{folder}.cpp"
        whole.write_text("".join(changed.get(source, f'#include "{source}"') + "\n" for source in sources))
        words = shlex.split(entry["command"])
        subprocess.run([*words[: words.index("-o")], *flags, "-w", "-c", whole, "-o", f"{whole}.o"], check=True)
        return f"{whole}.o"

    with ThreadPoolExecutor(JOBS) as pool:
        objects = list(pool.map(compile_folder, folders))
    for program in programs:
        steps = subprocess.run(
            ["ninja", "-t", "commands", program], cwd=BUILD, capture_output=True, text=True, check=True
        )
        words = shlex.split(steps.stdout.splitlines()[-1].split("&&")[1])
        # The linker then has no need of the library's own objects for those folders.
        at = words.index("-o")
        words[at : at + 2] = [*flags, *objects, "-o", str(into / program)]
        subprocess.run(words, cwd=BUILD, check=True)
