"""The time from text to callable code: the fast matmul, Harris, chains of stencils, and stacks of equal layers."""

from __future__ import annotations

import json
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from harness import BUILD, ROOT, Kernel, aligned, interleaved, print_table, workers_apart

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


def perceptron(layers: int, stacked: bool) -> str:
    """Each layer's weights are an argument, or they all lie in one."""
    weights = f"w: f32[{layers}, D, D]" if stacked else ", ".join(f"w{n}: f32[D, D]" for n in range(layers))
    lines = [f"kernel net(h0: f32[B, D], {weights}) -> (h{layers}: f32[B, D]) {{"]
    for n in range(layers):
        product = f"sum(h{n}[i, k] * w{f'[{n}, ' if stacked else f'{n}['}k, j] for k in 0..D)"
        lines.append(f"{'let ' if n + 1 < layers else ''}h{n + 1}[i, j] = max({product}, 0)")
    return "\n".join([*lines, "}"])


def print_layers(folder: str) -> None:
    """All layers get the same weights in memory, so that the stack's stay in the cache as the lone layer's do."""
    sizes = {"B": 64, "D": 256}
    weights = aligned((256, 256), np.float32, 1) / np.float32(8)
    first, last = aligned((64, 256), np.float32, 2), aligned((64, 256), np.float32)
    cases = {"1": (1, False), "100, an argument each": (100, False), "100, in one array": (100, True)}
    compile_s, runners = {}, {}
    for label, (layers, stacked) in cases.items():
        path = Path(folder, "net.plait")
        path.write_text(perceptron(layers, stacked))
        kernels = [Kernel(path, "auto", sizes) for _ in range(MATMUL_REPEATS)]
        compile_s[label] = statistics.median(kernel.compile_s for kernel in kernels)
        given = [np.broadcast_to(weights, (layers, 256, 256))] if stacked else [weights] * layers
        runners[label] = kernels[0].bind(first, *given, last)
        runners[label](1)
    with workers_apart():
        seconds = interleaved(runners, 0.5)
    rows = [
        [label, f"{1e3 * compile_s[label]:.0f}", f"{1e6 * seconds[label] / layers:.0f}"]
        for label, (layers, _) in cases.items()
    ]
    print_table("Equal layers under auto", ("layers", "compile, ms", "run, us a layer"), rows)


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
        print_layers(folder)
    header = ("kernel", "sizes given, ms", "per stage", "any size, ms", "per stage")
    print_table("Compile time, with the proof", header, rows)
    print_fast_matmul()


if __name__ == "__main__":
    main()
