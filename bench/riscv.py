"""The direct RISC-V back end beside LLVM at -O2 on the same nests: instructions run, and time to make the code."""

from __future__ import annotations

import re
import resource
import tempfile
from collections.abc import Mapping
from pathlib import Path

from harness import print_table
from riscv_caller import Call, output_of

ROUNDS = 7
LLVM_FLAGS = ("-O2", "-mattr=+m,+f,+d", "-target-abi=lp64d")
KERNELS = (
    ("matmul", {"M": 48, "N": 48, "K": 48}, ("naive", "fast", "auto")),
    ("blur", {"H": 130, "W": 130}, ("naive", "expert", "auto")),
    ("jacobi", {"T": 4, "N": 66}, ("naive", "expert", "auto")),
)


def processor_seconds(*words: object) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output_of(*words)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def llvm_seconds(source: Path) -> tuple[float, float]:
    """Of the optimiser, and of the code generator. The object is left beside the source."""
    optimised = source.with_suffix(".bc")
    return (
        processor_seconds("opt-22", *LLVM_FLAGS, source, "-o", optimised),
        processor_seconds("llc-22", *LLVM_FLAGS, "-filetype=obj", optimised, "-o", source.with_suffix(".o")),
    )


def row(name: str, sizes: Mapping[str, int], schedule: str, is_dynamic: bool, folder: Path) -> list[str]:
    call = Call(f"examples/{name}.plait", sizes, ["--schedule", schedule, *["--dynamic"] * is_dynamic], folder)
    # The second entry point is no part of the kernel, and a module with no code shows what starting the tools costs.
    text = re.sub(r"define i32 @\w+_packed.*?\n}", "", call.plait("show", "--ir", "llvm")["text"], flags=re.S)
    (folder / "llvm.ll").write_text(text)
    (folder / "empty.ll").write_text("\n".join(line for line in text.splitlines() if line.startswith("target ")))
    samples = []
    for _ in range(ROUNDS):
        passes = call.plait("compile", "-o", call.object, "--time-passes")["passes_s"]
        direct = sum(seconds for step, seconds in passes.items() if step.startswith("riscv "))
        samples.append((direct, *llvm_seconds(folder / "llvm.ll"), *llvm_seconds(folder / "empty.ll")))
    direct, opt, llc, idle_opt, idle_llc = (1e3 * min(column) for column in zip(*samples, strict=True))
    opt, llc = opt - idle_opt, llc - idle_llc

    emulated, counts = call.emulate()
    written, ours = call.count_under_qemu(call.link(call.object))
    written_by_llvm, theirs = call.count_under_qemu(call.link(folder / "llvm.o"))
    if not emulated == written == written_by_llvm or counts["instructions"] != ours:
        raise RuntimeError(f"{name} under {schedule}: the results or the counts differ")
    label = f"{name}, {schedule}, {'any size' if is_dynamic else 'sizes given'}"
    times = (f"{direct:.1f}", f"{opt:.0f}", f"{llc:.0f}", f"{(opt + llc) / direct:.0f}x", f"{llc / direct:.0f}x")
    return [label, f"{ours:,}", f"{theirs:,}", f"{ours / theirs:.2f}x", *times]


def main() -> None:
    header = ("kernel", "instructions", "LLVM's", "ratio", "ms", "opt, ms", "llc, ms", "quicker", "than llc alone")
    with tempfile.TemporaryDirectory() as folder:
        rows = (
            row(name, sizes, schedule, is_dynamic, Path(folder))
            for name, sizes, schedules in KERNELS
            for schedule in schedules
            for is_dynamic in (False, True)
        )
        print_table("RISC-V: the direct back end and LLVM", header, rows)


if __name__ == "__main__":
    main()
