"""Calls a kernel's RISC-V object from a C program under qemu, and the same kernel in Plait's emulator."""

from __future__ import annotations

import json
import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from harness import BUILD, ROOT, Array, aligned

PLAIT = os.environ.get("PLAIT", str(BUILD / "bin" / "plait"))
CLANG = ("clang-22", "--target=riscv64-linux-gnu")
TYPE_CODES = {"i": "PLAIT_INT", "u": "PLAIT_UINT", "f": "PLAIT_FLOAT", "c": "PLAIT_COMPLEX", "b": "PLAIT_BOOL"}


def output_of(*words: object, folder: Path = ROOT) -> str:
    done = subprocess.run([str(word) for word in words], cwd=folder, capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(f"{words[0]} failed: {done.stdout}{done.stderr}")
    return done.stdout


@dataclass
class Parameter:
    name: str
    value: Array
    role: str  # as the header has it: "read", "written", "read and written", or "" for a scalar or size


class Call:
    """One call of a file's last kernel, on random data. `flags` go to every plait command."""

    def __init__(self, path: Path | str, sizes: Mapping[str, int], flags: Sequence[str], folder: Path) -> None:
        self._words = [str(path), "--target", "riscv", *flags, "--json"]
        self._words += ["--size", ",".join(f"{name}={size}" for name, size in sizes.items())]
        self._folder = folder
        self.object = folder / "kernel.o"
        self.symbol: str = self.plait("compile", "-o", self.object)["kernel"]
        lines = re.findall(r"^ \* (\w+): (\w+)(?:\[(.*)\], (.*))?", (folder / "kernel.h").read_text(), re.M)
        self.parameters = []
        for seed, (name, scalar, extents, role) in enumerate(lines):
            shape = eval(f"[{extents}]", {}, dict(sizes))
            dtype = {"size": "i8", "bool": "?"}.get(scalar) or f"{scalar[0]}{int(scalar[1:]) // 8}"
            value = np.array(sizes[name]) if scalar == "size" else aligned(shape, dtype, seed)
            self.parameters.append(Parameter(name, value, role))

    def plait(self, command: str, *words: object) -> Any:
        return json.loads(output_of(PLAIT, command, *self._words, *words))

    def _written(self) -> list[Parameter]:
        return [each for each in self.parameters if "written" in each.role]

    def emulate(self) -> tuple[bytes, dict[str, int]]:
        """The bytes of the written arrays, and what the emulator counted."""
        words = [word for each in self._written() for word in ("--out", f"{each.name}={self._folder}/{each.name}.npy")]
        for each in self.parameters:
            if each.role != "written":
                np.save(self._folder / f"in_{each.name}.npy", each.value)
                words += ["--in", f"{each.name}={self._folder}/in_{each.name}.npy"]
        counts = self.plait("run", *words)["emulated"]
        return b"".join(np.load(self._folder / f"{each.name}.npy").tobytes() for each in self._written()), counts

    def link(self, kernel: Path) -> Path:
        """A program that reads the arrays from its input, calls the kernel, and prints the written ones."""
        lines, arguments = [], []
        for each in self.parameters:
            value, name = each.value, f"p_{each.name}"
            if not each.role:
                arguments.append(float(value).hex() if value.dtype.kind == "f" else str(int(value)))
                continue
            kind = f"{TYPE_CODES[value.dtype.kind]}, {8 * value.itemsize}, 1"
            shape = f"(int64_t[]){{{', '.join(map(str, value.shape))}}}"
            lines.append(
                f"plait_array {name} = {{malloc({value.nbytes}), PLAIT_CPU, 0, {value.ndim}, {kind}, {shape}}};"
            )
            lines.append(f"fread({name}.data, 1, {value.nbytes}, stdin);")
            arguments.append(f"&{name}")
        lines.append(f"plait_error error; if ({self.symbol}({', '.join(arguments)}, &error))")
        lines.append('  return fprintf(stderr, "%s", error.message), 1;')
        lines += [f"fwrite(p_{each.name}.data, 1, {each.value.nbytes}, stdout);" for each in self._written()]
        heading = ["#include <stdio.h>", "#include <stdlib.h>", '#include "kernel.h"', "int main(void) {"]
        (self._folder / "main.c").write_text("\n".join([*heading, *lines, "}"]))
        program = kernel.with_suffix("")
        output_of(*CLANG, "-fuse-ld=lld", "-static", "-Wl,--no-relax", self._folder / "main.c", kernel, "-o", program)
        return program

    def under_qemu(self, program: Path, *options: str) -> bytes:
        given = b"".join(each.value.tobytes() for each in self.parameters if each.role)
        command = ["qemu-riscv64", *options, str(program)]
        return subprocess.run(command, input=given, stdout=subprocess.PIPE, check=True).stdout

    def count_under_qemu(self, program: Path) -> tuple[bytes, int]:
        """The written arrays, and the instructions that ran inside the kernel's function."""
        symbols = output_of("llvm-nm-22", "--print-size", program)
        start, size = re.findall(rf"^(\w+) (\w+) T {self.symbol}$", symbols, re.M)[0]
        log = self._folder / "trace"
        options = ("-d", "in_asm,exec,nochain", "-dfilter", f"0x{start}+0x{size}", "-D", str(log))
        written = self.under_qemu(program, *options)
        # The log lists each straight run of instructions once, and names its address each time that it is entered.
        text = log.read_text()
        runs = (re.findall(r"^0x(\w+):", part, re.M) for part in text.split("IN:")[1:])
        lengths = {int(run[0], 16): len(run) for run in runs}
        return written, sum(lengths[int(address, 16)] for address in re.findall(r"^Trace.*?/(\w+)/", text, re.M))
