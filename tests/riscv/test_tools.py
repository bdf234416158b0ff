"""Outside tools check the RISC-V back end: llvm-objdump its encodings, and qemu its objects and its emulator."""

import re
import shutil

import pytest
from riscv_caller import PLAIT, ROOT, Call, output_of

pytestmark = pytest.mark.skipif(not shutil.which("qemu-riscv64"), reason="needs qemu-user and the riscv64 C library")

OPERATIONS = ROOT / "tests/riscv/operations.plait"
SIZES = {"H": 35, "W": 37, "C": 5, "F": 6, "R": 7, "L": 3, "M": 13, "N": 11, "K": 9, "T": 3, "B": 2}


def call_of(path, folder, *flags):
    heading = re.findall(r"^kernel [^{]*", path.read_text(), re.M)[-1]
    sizes = {name: size for name, size in SIZES.items() if re.search(rf"\b{name}\b(?!: [a-z]\d)", heading)}
    return Call(path, sizes, flags, folder)


def decoded_alike(call):
    """Returns the instructions, which the two disassemblers must give in the same words."""
    listing = output_of("llvm-objdump-22", "-d", "-M", "no-aliases", "--no-print-imm-hex", call.object)
    theirs = re.findall(r"^ +(\w+): (\w{8})\s+(\S+)\s+(.*?)(?: <.*)?$", listing, re.M)
    ours = re.findall(r"^ +(\w+):  (\w{8})  (\S+) (.*?)(?:  #.*)?$", call.plait("show", "--ir", "encode")["text"], re.M)
    assert len(ours) > 100
    assert ours == theirs
    return ours


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.plait")), ids=lambda path: path.stem)
def test_examples_decode_alike_and_give_the_same_bits_under_qemu(path, tmp_path):
    call = call_of(path, tmp_path)
    decoded_alike(call)
    assert call.under_qemu(call.link(call.object)) == call.emulate()[0]


def test_every_instruction_is_decoded_alike_and_counted_as_qemu_counts_it(tmp_path):
    call = call_of(OPERATIONS, tmp_path, "--schedule", "naive", "--registers", "4", "--dynamic")
    table = re.findall(r'\{"([a-z.]+)", +"[a-zA-Z], ', (ROOT / "src/backend/riscv/machine.cpp").read_text())
    assert set(table) == {name for _, _, name, _ in decoded_alike(call)}
    written, counts = call.emulate()
    assert call.count_under_qemu(call.link(call.object)) == (written, counts["instructions"])
    assert 0 < counts["spills"] < counts["stores"] and 0 < counts["reloads"] < counts["loads"]


def test_a_linked_kernel_calls_malloc_and_reports_errors(tmp_path, capfd):
    call = call_of(ROOT / "examples/blur.plait", tmp_path, "--schedule", "naive", "--dynamic")
    assert "needs malloc\nneeds free\n" in call.plait("show", "--ir", "elf")["text"]
    assert call.under_qemu(call.link(call.object)) == call.emulate()[0]
    call.parameters[1].value = call.parameters[1].value[1:]
    with pytest.raises(Exception, match="exit status 1"):
        call.under_qemu(call.link(call.object))
    assert "dimension 0 of out must be H - 2" in capfd.readouterr().err


def test_the_manual_lists_every_step_and_each_prints():
    steps = re.findall(r'\{"(\w+)",\s+\[\]', (ROOT / "src/backend/riscv/generate.cpp").read_text())
    page = (ROOT / "docs/riscv-steps.md").read_text()
    assert len(steps) > 10
    assert [step for step in steps if f"| `{step}` |" not in page] == []
    words = ("show", "examples/softmax.plait", "--target", "riscv", "--ir")
    few = ("--registers", "4")
    assert len({output_of(PLAIT, *words, step, *few * (step == "spill")) for step in steps}) == len(steps)
