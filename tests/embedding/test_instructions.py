"""One test for each row of the table of instructions, and the targets that have them."""

import platform
import re
from pathlib import Path

import numpy as np
import plait
import pytest
from test_ahead_of_time import CROSS, Program

from support import COMMAND, ROOT, failure_of, run

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="links x86 programs")
TABLE = (ROOT / "src/target/instructions.cpp").read_text()
ROWS = re.findall(r'\{"(\w+)", "([\w-]+)", "(\w*)", (\d+), Scalar::(\w+), Scalar::(\w+),', TABLE)
FLAGS = set(Path("/proc/cpuinfo").read_text().replace("_", "").split())
ARM = ["qemu-aarch64", "-cpu", "max"]


def product(folder, left, right, lanes=16, numerics=None):
    """Its operands come from 32-bit numbers, and take all values of their types."""
    is_float = left == "bf16"
    wide, group = "f32" if is_float else "i32", 4 if left.endswith("8") else 2
    spread = "" if is_float else " * 40503"
    (path := folder / "product.plait").write_text(f"""
        kernel product(a: {wide}[M, 70], b: {wide}[70, {2 * lanes}]) -> (c: {wide}[M, {2 * lanes}]) {{
          numerics {numerics or ("relaxed" if is_float else "exact")}
          let x[i, k] = {left}(a[i, k]{spread})
          let y[k, j] = {right}(b[k, j]{spread})
          c[i, j] = sum({wide}(x[i, k]) * {wide}(y[k, j]) for k in 0..70)
        }}
        schedule dots for product {{
          c.split(k, k, g, {group}).split(j, jo, j, {lanes}).reorder(i, jo, k, j, g).unroll(g).vectorize(j)
        }}""")
    return path


def assembly(source, target, schedule="dots"):
    return run(COMMAND, "show", source, "--schedule", schedule, "--target", target, "--asm")


def test_every_row_is_read():
    assert len(ROWS) == TABLE.count('{"')


@pytest.mark.parametrize("row", ROWS, ids="-".join)
def test_a_row(tmp_path, row):
    """QEMU has no VNNI and no AVX-512, so on a processor without the row, the library must say that it cannot run."""
    mnemonic, level, feature, size, left, right = row
    target, source = f"{level}+{feature}".rstrip("+"), product(tmp_path, left.lower(), right.lower(), int(size) // 4)
    register = {"16": r"v\d+\.4s", "32": "ymm", "64": "zmm"}[size]
    assert re.search(rf"\b{mnemonic}\s.*{register}", assembly(source, target))
    program = Program(tmp_path, source, "k.o", "--target", target, "--schedule", "dots")
    printed = program.link(*CROSS, "-static").run(*ARM) if level == "aarch64" else program.link("cc").run()
    if level == "aarch64" or {feature or "avx2", "avx512bw" if level.endswith("4") else "avx2"} <= FLAGS:
        assert printed == ""
        for name, array in zip("ab", program.inputs, strict=True):
            np.save(tmp_path / name, array)
        run(
            COMMAND,
            "run",
            source,
            "--schedule",
            "naive",
            "--check",
            "--in",
            "a=a.npy",
            "--in",
            "b=b.npy",
            "--out",
            "c=c.npy",
            cwd=tmp_path,
        )
        program.assert_gives_the_bits_of(lambda *inputs: np.load(tmp_path / "c.npy"))
    else:
        assert printed.endswith(f"the kernel needs {target}")


def test_exact_numerics_keep_their_rounding(tmp_path):
    assert "vdpbf16ps" not in assembly(product(tmp_path, "bf16", "bf16", numerics="exact"), "znver4")


@pytest.mark.parametrize(
    ("types", "target", "mnemonic"),
    [
        (("u8", "i8"), "alderlake", "vpdpbusd"),
        (("i8", "i8"), "icelake-server", "vpdpbusd"),
        (("u8", "i8"), "haswell", "vpmaddwd"),
        (("bf16", "bf16"), "znver4", "vdpbf16ps"),
        (("i8", "i8"), "neoverse-n1", "sdot"),
        (("i8", "u8"), "neoverse-v1", "usdot"),
        (("bf16", "bf16"), "aarch64+bf16", "bfdot"),
    ],
)
def test_auto_finds_a_processors_instruction(tmp_path, types, target, mnemonic):
    source = product(tmp_path, *types, lanes=32)
    assert re.search(rf"\b{mnemonic}\s", assembly(source, target, "auto"))
    is_arm = "dot" in mnemonic
    both = f"{'aarch64' if is_arm else 'x86-64-v3'},{target}"
    program = Program(tmp_path, source, "k.o", "--target", both)
    program.link(*CROSS, "-static") if is_arm else program.link("cc")
    for emulator in (ARM, [*ARM[:2], "cortex-a53"]) if is_arm else ([], ["qemu-x86_64", "-cpu", "Haswell"]):
        assert program.run(*emulator) == ""
        program.assert_gives_the_bits_of(plait.load(source).compile(schedule="naive"))


GROUPED = """kernel f(x: {x}[M, G, 32], const w: {w}[N, G, {length}], const scale: f16[N, G]) -> (y: f32[M, N]) {{
  let dots[i, n, g] = sum({term} for k in 0..{length})
  y[i, n] = sum(f32(dots[i, n, g]) * f32(scale[n, g]) for g in 0..G)
}}"""
LOW, HIGH = "i32(x[i, g, k])", "i32(x[i, g, k + 16])"


@pytest.mark.parametrize("target", ["host", "x86-64-v3"])
@pytest.mark.parametrize(
    ("x", "w", "term"),
    [
        ("i8", "i8", f"i32(w[n, g, k]) * {LOW}"),
        ("u8", "u8", f"(i32(w[n, g, k]) - 128) * {LOW}"),
        ("i8", "u8", f"(i32(w[n, g, k] & 15) - 8) * {LOW} + (i32(w[n, g, k] >> 4) - 8) * {HIGH}"),
        ("u8", "i8", f"{LOW} * (i32(w[n, g, k]) & 15) + {HIGH} * (i32(w[n, g, k]) >> 4)"),
        ("i8", "u8", f"((i32(w[n, g, k]) >> 2 & 3) - 1) * {LOW} + i32(w[n, g, k] - 200) * {HIGH}"),
    ],
)
def test_weights_with_a_scale_for_each_group_are_unpacked_in_registers(x, w, term, target):
    length, random = 16 if HIGH in term else 32, np.random.default_rng(0)
    module = plait.parse(GROUPED.format(x=x, w=w, length=length, term=term))
    weights = random.integers(0, 256, (150, 9, length), np.uint8).view(f"{w[0]}1")
    scales = random.random((150, 9)).astype(np.float16)
    bound, plain = module.compile(target=target).bind(w=weights, scale=scales), module.compile(schedule="naive")
    assert ".compute_at(y, g)" in bound.emit("schedule") or "- 128" in term
    for rows in 1, 11:
        given = random.integers(0, 256, (rows, 9, 32), np.uint8).view(f"{x[0]}1")
        assert bound(given).tobytes() == plain(given, weights, scales).tobytes()


def test_fields_of_a_byte_reach_the_instruction():
    source, sizes = ROOT / "bench/kernels/language/low_precision.plait", "N=4096,G=16"
    code = run(
        COMMAND,
        "show",
        source,
        "--kernel",
        "integer_rows_4",
        "--size",
        sizes,
        "--set",
        "#bound=true",
        "--target",
        "znver4",
        "--asm",
    )
    assert "vpdpbusd" in code and "vpmulld" not in code


def test_a_processor_without_a_feature_gets_an_error(tmp_path):
    source = product(tmp_path, "i8", "i8")
    program = Program(tmp_path, source, "k.o", "--target", "aarch64+dotprod").link(*CROSS, "-static")
    assert program.run(*ARM[:2], "cortex-a53") == "3 this processor is too old: the kernel needs aarch64+dotprod"
    program = Program(tmp_path, source, "k.o", "--target", "x86-64-v3+avxvnni").link("cc")
    assert program.run("qemu-x86_64", "-cpu", "Haswell").endswith("the kernel needs x86-64-v3+avxvnni")


def test_a_library_for_the_host_uses_its_features_and_does_not_need_them(tmp_path):
    program = Program(tmp_path, source := product(tmp_path, "u8", "i8"), "k.o", "--schedule", "dots").link("cc")
    code = run("objdump", "-d", program.code)
    assert "vpmaddwd" in code and ("vpdpbusd" in code) == bool({"avxvnni", "avx512vnni"} & FLAGS)
    assert program.run() == ""
    program.assert_gives_the_bits_of(plait.load(source).compile(schedule="naive"))


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("x86-64-v3+avx512vnni", "x86-64-v3 takes no feature called 'avx512vnni'"),
        ("x86-64-v4+", "takes no feature called ''"),
        ("host+avxvnni", "host takes no feature"),
        ("c+bf16", "c takes no feature"),
        ("nehalem", "nehalem is older than x86-64-v3"),
        ("znver0", "there is no target called znver0"),
        ("znver4,neoverse-n1", "cannot share a library"),
    ],
)
def test_a_bad_target(tmp_path, target, cause):
    kind, message = failure_of("compile", product(tmp_path, "i8", "i8"), "-o", tmp_path / "k.o", "--target", target)
    assert kind == "target" and cause in message
