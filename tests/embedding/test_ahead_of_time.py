"""Code that `plait compile` writes, linked into programs that know nothing else of Plait."""

import json
import os
import platform
import re

import numpy as np
import plait
import pytest

from support import COMMAND, MATMUL, ROOT, failure_of, run

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="links x86 programs")
CROSS = ["clang-22", "--target=aarch64-linux-gnu", "-fuse-ld=lld"]
STRICT = ["-Wall", "-Wextra", "-Werror"]


class Program:
    """A kernel, with a C program that calls it once on random arguments."""

    def __init__(self, folder, source, output, *flags):
        self.folder, self.code = folder, folder / output
        run(COMMAND, "compile", source, "-o", self.code, "--symbol", "tried", "--report", folder / "report", *flags)
        self.report = json.loads((folder / "report").read_text())
        sizes = {"H": 67, "W": 83, "T": 3}
        random = np.random.default_rng(2)
        self.inputs, self.written, arguments, lines = [], [], [], []
        for number, parameter in enumerate(self.report["parameters"]):
            role, name = parameter["role"], parameter["type"]
            dtype = np.dtype("?" if name == "bool" else f"{name[0]}{int(name[1:]) // 8}")
            if role in ("size", "scalar"):
                self.inputs.append(
                    sizes.setdefault(parameter["name"], 3) if role == "size" else 0.5 if dtype.kind == "f" else 9
                )
                arguments.append(str(self.inputs[-1]))
                continue
            for size in re.findall(r"[A-Za-z_]\w*", " ".join(parameter["shape"])):
                sizes.setdefault(size, 17 + 2 * len(sizes))
            shape = [eval(extent, {}, sizes) for extent in parameter["shape"]]
            array = (random.random(shape) * (1 if dtype.kind in "fc" else 256)).astype(dtype)
            array.tofile(folder / f"in{number}")
            self.inputs += [array] * (role != "output")
            self.written += [(number, array if role == "inout" else None)] * (role != "input")
            code = "iuf__cb".index(dtype.kind)
            lines.append(
                f"static uint64_t data{number}[{array.nbytes // 8 + 1}];"
                f"const int64_t shape{number}[] = {{{', '.join(map(str, [*shape, 0]))}}};"
                f"plait_array a{number} = {{data{number}, PLAIT_CPU, 0, {len(shape)}, {code}, {8 * dtype.itemsize}, 1,"
                f" shape{number}, 0, 0}};"
                f'if (fread(data{number}, 1, {array.nbytes}, fopen("in{number}", "rb")) != {array.nbytes}) return 1;'
            )
            arguments.append(f"&a{number}")
        saves = "".join(f'fwrite(data{n}, 1, sizeof data{n}, fopen("out{n}", "wb"));' for n, _ in self.written)
        (folder / "main.c").write_text(
            f'#include <stdio.h>\n#include "{self.code.stem}.h"\nint main(void) {{\n{"".join(lines)}\n'
            f"plait_error error; int status = tried({', '.join(arguments)}, &error);\n"
            f'if (status) printf("%d %s", status, error.message);\n{saves} return 0; }}\n'
        )

    def link(self, *compiler):
        run(*compiler, *STRICT, "main.c", self.code, *self.report["libraries"], "-o", "main", cwd=self.folder)
        return self

    def run(self, *emulator):
        return run(*emulator, self.folder / "main", cwd=self.folder)

    def assert_gives_the_bits_of(self, kernel):
        results = kernel(*self.inputs)
        outputs = iter(results if isinstance(results, tuple) else [results])
        for number, inout in self.written:
            wanted = next(outputs) if inout is None else inout
            got = np.fromfile(self.folder / f"out{number}", wanted.dtype, wanted.size).reshape(wanted.shape)
            if self.report["identity"]["numerics"] == "exact":
                assert got.tobytes() == wanted.tobytes()
            else:
                np.testing.assert_allclose(got, wanted, rtol=1e-3, atol=1e-5)


def last_schedule(source):
    return ["auto", *re.findall(r"^schedule (\w+)", source.read_text(), re.MULTILINE)][-1]


@on_x86
@pytest.mark.parametrize("target", ["aarch64", "x86-64-v3"])
@pytest.mark.parametrize("source", sorted((ROOT / "examples").glob("*.plait")), ids=lambda path: path.stem)
def test_examples_give_the_hosts_bits(tmp_path, source, target):
    program = Program(tmp_path, source, "k.o", "--target", target, "--schedule", last_schedule(source))
    if target == "aarch64":
        assert program.link(*CROSS, "-static").run("qemu-aarch64") == ""
    else:
        assert program.link("cc").run() == ""
    program.assert_gives_the_bits_of(plait.load(source).compile(schedule="naive"))


@pytest.mark.parametrize("output", ["k.o", "k.a", "libk.so"])
@pytest.mark.parametrize("target", ["host", "c"])
def test_each_kind_of_file_links_alone(tmp_path, output, target):
    program = Program(tmp_path, MATMUL, output, "--target", target, "--schedule", "reordered")
    assert program.link("cc").run() == ""
    program.assert_gives_the_bits_of(plait.load(MATMUL).compile(schedule="naive"))
    assert not re.search("LLVM|libplait|stdc", run("ldd", tmp_path / "main"))


MIXED = """
const steps: i32[3] = [1, -2, 0]
kernel mixed(a: f32[H, W], h: f16[W], n: i32[H, W]) -> (x: f32[H, W], y: f16[H, W], z: i32[H, W], odd: bool[H, W]) {
  x[i, j] = max(exp(a[i, j]) * a[i, j] + 0.3, f32(h[j]) * 2) + a[i, W - 1 - j]
  y[i, j] = f16(a[i, j] * f32(n[i, j] - 99) * 900) * h[j] + f16(a[i, j] * 1e-4)
  z[i, j] = (n[i, j] - 99) // steps[n[i, j] % 3] + (n[i, j] << n[0, j]) + i32(a[i, j] * 4e9) * 7
  odd[i, j] = n[i, j] % 2 == 1 or a[i, j] < 0.1
}
schedule lanes for mixed { x.vectorize(j, 8).parallel(i) y.vectorize(j, 4) z.vectorize(j, 6) odd.vectorize(j, 16) }
"""


@pytest.mark.parametrize(
    ("compiler", "emulator"),
    [
        (["gcc", "-std=c11", "-O2", "-march=native", "-fopenmp"], []),
        (["gcc", "-O1", "-fsanitize=undefined", "-fno-sanitize-recover=all", "-fopenmp"], []),
        pytest.param([*CROSS, "-static", "-O2"], ["qemu-aarch64"], marks=on_x86),
    ],
    ids=["gcc", "no undefined behaviour", "clang for aarch64"],
)
def test_c_source_gives_the_same_bits_everywhere(tmp_path, compiler, emulator):
    source = tmp_path / "mixed.plait"
    source.write_text(MIXED)
    program = Program(tmp_path, source, "k.c", "--schedule", "lanes")
    assert "#pragma omp parallel" in program.code.read_text() and "vector_size" in program.code.read_text()
    program.report["libraries"].remove("-fopenmp")
    assert program.link(*compiler).run(*emulator) == ""
    program.assert_gives_the_bits_of(plait.load(source).compile(schedule="naive"))


@on_x86
def test_levels_dispatch_and_an_old_processor_gets_an_error(tmp_path):
    both = Program(tmp_path, MATMUL, "k.a", "--target", "x86-64-v4,x86-64-v3", "--schedule", "fast").link("cc")
    assert {"ymm", "zmm"} <= set(re.findall("[yz]mm", run("objdump", "-d", both.code)))
    for emulator in ([], ["qemu-x86_64", "-cpu", "Haswell"]):
        assert both.run(*emulator) == ""
        both.assert_gives_the_bits_of(plait.load(MATMUL).compile(schedule="naive"))
    assert both.run("qemu-x86_64", "-cpu", "Nehalem") == "3 this processor is too old: the kernel needs x86-64-v3"
    newest = Program(tmp_path, MATMUL, "k.a", "--target", "x86-64-v4", "--schedule", "fast").link("cc")
    assert newest.run("qemu-x86_64", "-cpu", "Haswell").endswith("too old: the kernel needs x86-64-v4")


def test_aarch64_code_uses_neon():
    assembly = run(COMMAND, "show", MATMUL, "--schedule", "fast", "--target", "aarch64", "--asm")
    assert re.search(r"fmla\s+v\d+\.4s", assembly)


def test_names_that_c_has_taken(tmp_path):
    source = tmp_path / "names.plait"
    source.write_text("""
        kernel int(float: f32[linux], error: f32, plait_result: f32[linux]) -> (__LINE__: f32[linux]) {
          let INT64_MAX[while] = float[while] * error
          __LINE__[int64_t] = INT64_MAX[int64_t] + plait_result[int64_t]
        }""")
    program = Program(tmp_path, source, "k.c", "--schedule", "naive")
    assert program.link("cc").run() == ""
    program.assert_gives_the_bits_of(plait.load(source).compile(schedule="naive"))
    run("g++", "-fsyntax-only", "-x", "c++", *STRICT, tmp_path / "k.h")
    for flags, fault in [
        ([], "is reserved"),
        (["--symbol", "free"], "the C library"),
        (["--symbol", "a;b"], "is not a C"),
    ]:
        kind, message = failure_of("compile", source, "-o", tmp_path / "refused.o", *flags)
        assert kind == "input" and fault in message
    assert not list(tmp_path.glob("refused*"))


def test_a_compilation_that_cannot_be_done_says_why(tmp_path):
    def failure(*flags, **options):
        return ": ".join(failure_of("compile", MATMUL, "--schedule", "naive", "-o", *flags, cwd=tmp_path, **options))

    assert failure("k.exe").startswith("usage: -o takes a file that ends in")
    assert failure("k.c", "--target", "aarch64") == "target: the target aarch64 gives machine code, not C"
    assert failure("k.o", "--target", "c,x86-64-v3").startswith("target: c cannot share")
    assert failure("absent/k.o").startswith("io: cannot write absent/k.o")
    assert failure("k.so", env={**os.environ, "CC": "absent-cc"}).startswith("target: cannot run absent-cc")
    assert failure("k.so", env={**os.environ, "CC": "false"}).startswith("target: false failed")
    assert not list(tmp_path.iterdir())
