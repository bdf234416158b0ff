"""How long kernels take from text to callable code: the fast matmul, Harris, and chains of stencils of growing length."""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

from harness import BUILD, ROOT, Kernel, print_table

REPEATS = 3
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


def fast_matmul() -> tuple[float, int]:
    """The seconds from text to callable code in a new process, and its peak memory in bytes."""
    words = [str(BUILD / "bin/plait"), "run", str(ROOT / "examples/matmul.plait"), "--schedule", "fast"]
    words += ["--size", "M=1,N=1,K=1", "--dynamic", "--time-passes", "--json"]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as process:
        assert process.stdout
        answer = json.load(process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    return answer["compile_s"] + answer["passes_s"]["parse"], usage.ru_maxrss * 1024


def main() -> None:
    rows = [row("harris", "examples/harris.plait", 11)]
    with tempfile.TemporaryDirectory() as folder:
        for stages in (10, 100):
            path = Path(folder, f"chain{stages}.plait")
            path.write_text(chain(stages))
            rows.append(row(f"chain of {stages}", path, stages))
    header = ("kernel", "sizes given, ms", "per stage", "any size, ms", "per stage")
    print_table("Compile time, with the proof", header, rows)
    seconds, peaks = zip(*(fast_matmul() for _ in range(11)), strict=True)
    print(f"\nThe fast matmul: {1e3 * statistics.median(seconds):.0f} ms, {max(peaks) / 1e6:.0f} MB at most.")


if __name__ == "__main__":
    main()
