"""Plants each fault of mutants.py in turn, and says whether the proof or the checker catches it.

All are compiled into one program, and PLAIT_MUTANT chooses one. A first run with none notes which cases and random
programs reach each, and only those are tried. Arguments choose the mutants whose names or files hold one of them.
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from mutants import HARMLESS, MUTANTS
from rebuild import JOBS, ROOT, SYMBOLIC, rebuild

SEEDS = int(os.environ.get("COUNT", "400"))
SWITCH = r"""
#include <cstdio>
#include <cstdlib>
inline bool mutant(int number) {
  static const int chosen = std::atoi(std::getenv("PLAIT_MUTANT"));
  static bool is_noted[1000];
  if (chosen < 0 && !is_noted[number]) is_noted[number] = std::fprintf(stderr, "reached %d\n", number) > 0;
  return number == chosen;
}
"""


@dataclass
class Trial:
    command: list[str]
    settings: dict[str, str] = field(default_factory=dict)
    reached: set[int] = field(default_factory=set)
    refused: int = 0

    def run(self, mutant: int) -> subprocess.CompletedProcess[str]:
        settings = os.environ | SYMBOLIC | self.settings | {"PLAIT_MUTANT": str(mutant)}
        return subprocess.run(
            ["timeout", "30", *self.command], env=settings, capture_output=True, text=True, check=False
        )

    def survey(self) -> None:
        done = self.run(-1)
        if "FAULT" in done.stdout or "FAILED" in done.stdout:
            sys.exit(f"with no fault planted, {self} fails:\n{done.stdout}")
        self.reached = {int(number) for number in re.findall(r"reached (\d+)", done.stderr)}
        self.refused = refusals_in(done.stdout)

    def catcher(self, mutant: int) -> str | None:
        said = self.run(mutant).stdout
        if re.search("the checker finds|as it is scheduled,|after the pass \\w+,", said):
            return "checker"
        if re.search("this is a fault in Plait|would |cannot be proved", said) or refusals_in(said) > self.refused:
            return "proof"
        return None


def refusals_in(output: str) -> int:
    return sum(int(count) for count in re.findall(r"(\d+) refused", output))


def plant(mutants: list[tuple[str, str, str, str]]) -> dict[Path, str]:
    texts: dict[Path, str] = {}
    for number, (file, name, marked, wrong) in enumerate(mutants):
        path = ROOT / "src" / file
        before, right, after = re.split(r"\[\[|\]\](?!\])", marked)
        pattern = "".join(
            "(" + r"\s*".join(map(re.escape, re.split(r"\s+", part))) + ")" for part in (before, right, after)
        )
        text = texts.get(path, path.read_text())
        found = list(re.finditer(pattern, text))
        if len(found) != 1:
            sys.exit(f"{file} holds the place of '{name}' {len(found)} times")
        begin, end = found[0].span(2)
        texts[path] = f"{text[:begin]}(mutant({number}) ? ({wrong}) : ({right})){text[end:]}"
    return texts


def main() -> int:
    mutants = [(file, *each) for file, listed in MUTANTS.items() for each in listed]
    mutants = [each for each in mutants if any(word in each[0] + each[1] for word in sys.argv[1:] or [""])]
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(JOBS) as pool:
        folder = Path(name)
        (folder / "switch.h").write_text(SWITCH)
        folders = {file.split("/")[0] for file, *_ in mutants}
        rebuild(["plait_tests", "plait_random"], folders, plant(mutants), ["-include", f"{name}/switch.h"], folder)
        cases = ROOT / "tests/cases"
        tests = ["_".join(case.relative_to(cases).with_suffix("").parts) for case in sorted(cases.rglob("*.plait"))]
        trials = [Trial([f"{name}/plait_tests", f"--gtest_filter=Files/Case.*/{test}"]) for test in tests]
        for seed in range(1, SEEDS + 1):
            one = {"PLAIT_RANDOM_SEED": str(seed), "PLAIT_RANDOM_COUNT": "1"}
            trials += [Trial([f"{name}/plait_random", mode], one) for mode in ("code", "auto")]
        list(pool.map(Trial.survey, trials))

        def judge(number: int) -> bool:
            reaching = [trial for trial in trials if number in trial.reached]
            catcher = next(filter(None, (trial.catcher(number) for trial in reaching)), None)
            file, name, *_ = mutants[number]
            verdict = catcher or f"{'survives' if name in HARMLESS else 'SURVIVES'} {len(reaching)} trials"
            print(f"{verdict:22} {file}: {name}", flush=True)
            return catcher is not None

        caught = list(pool.map(judge, range(len(mutants))))
    print(f"{sum(caught)} of {len(mutants)} are caught")
    return 0 if all(was or each[1] in HARMLESS for was, each in zip(caught, mutants, strict=True)) else 1


if __name__ == "__main__":
    sys.exit(main())
