"""The time from text to callable code: the fast matmul, Harris, and chains of stencils of growing length."""

from __future__ import annotations

import json
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from harness import BUILD, ROOT, Kernel, print_table

REPEATS = 3
MATMUL_REPEATS = 11
SIZES = {"H": 1540, "W": 2564}


def chain(stages: int) -> str:
    """Five-point stencils. The schedule slides each group of five down strips of its last."""
    names = ["image", *(f"s{n}" for n in range(1, stages)), "out"]
    lines = [f"kernel chain(image: f32[H, W]) -> (out: f32[H - {2 * stages}, W - {2 * stages}]) {{"]
    for source, name in zip(names, names[1:], strict=False):
        taps = " + ".join(f"{source}[y + {r}, x + {s}]" for r, s in ((0, 1), (1, 0), (1, 1), (1, 2), (2, 1)))
        lines.append(f"{'' if name == 'out' else 'let'} {name}[y, x] = 0.2 * ({taps})")
    lines.append("}\nschedule expert for chain {")
    for last in range(5, stages + 1, 5):
        host = names[last]
        lines.append(f"{host}.split(y, yo, yi, 64).vectorize(x, 8).parallel(yo)")
        lines += [
            f"{name}.store_at({host}, yo).compute_at({host}, yi).vectorize(x, 8)" for name in names[last - 4 : last]
        ]
    return "\n".join([*lines, "}"])


def row(label: str, path: Path | str, stages: int) -> list[str]:
    given, any_size = (
        1e3 * min(Kernel(path, "expert", sizes).compile_s for _ in range(REPEATS)) for sizes in (SIZES, None)
    )
    return [label, f"{given:.0f}", f"{given / stages:.1f}", f"{any_size:.0f}", f"{any_size / stages:.1f}"]


def in_a_new_process() -> dict[str, Any]:
    """The compiler's own account of the fast matmul."""
    words = [str(BUILD / "bin/plait"), "run", str(ROOT / "examples/matmul.plait"), "--schedule", "fast"]
    words += ["--size", "M=1,N=1,K=1", "--dynamic", "--time-passes", "--json"]
    answer: dict[str, Any] = json.loads(subprocess.run(words, stdout=subprocess.PIPE, check=True).stdout)
    return answer


def print_fast_matmul() -> None:
    answers = [in_a_new_process() for _ in range(MATMUL_REPEATS)]
    first = statistics.median(answer["compile_s"] + answer["passes_s"]["parse"] for answer in answers)
    later = statistics.median(Kernel("examples/matmul.plait", "fast").compile_s for _ in range(MATMUL_REPEATS))
    print(f"\nThe fast matmul: {1e3 * later:.0f} ms in a running process, {1e3 * first:.0f} ms in a new one.")
    print(f"  peak memory: {max(answer['compiler']['peak_bytes'] for answer in answers) / 1e6:.0f} MB")
    for name in answers[0]["passes_s"]:
        if (seconds := statistics.median(answer["passes_s"][name] for answer in answers)) > 1e-3:
            print(f"  {name}: {1e3 * seconds:.0f} ms")


def main() -> None:
    rows = [row("harris", "examples/harris.plait", 11)]
    with tempfile.TemporaryDirectory() as folder:
        for stages in (10, 100):
            path = Path(folder, f"chain{stages}.plait")
            path.write_text(chain(stages))
            rows.append(row(f"chain of {stages}", path, stages))
    header = ("kernel", "sizes given, ms", "per stage", "any size, ms", "per stage")
    print_table("Compile time, with the proof", header, rows)
    print_fast_matmul()


if __name__ == "__main__":
    main()
