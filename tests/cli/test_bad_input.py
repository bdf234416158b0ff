"""What a command costs, and leaves behind, when it cannot finish."""

import json
import os
import resource
import subprocess

import pytest

KERNEL = "kernel k(a: f32[N]) -> (b: f32[N], c: bf16[N]) { b[i] = a[i]; c[i] = bf16(a[i]) }"


def error_of(folder, command, *words):
    (folder / "k.plait").write_text(KERNEL)
    done = subprocess.run([os.environ["PLAIT"], command, "k.plait", "--json", *words], cwd=folder, capture_output=True)
    error = json.loads(done.stdout)["error"]
    assert done.returncode == (2 if error["kind"] == "usage" else 1)
    return error


@pytest.mark.parametrize(
    ("old", "words", "cause"),
    [
        ("b.npy", ["run", "--size", "N=3", "--out", "b=b.npy", "--out", "c=c.png"], "rank 2 or 3"),
        ("k.o", ["compile", "-o", "k.o", "--report", "none/report.json"], "No such file"),
        ("b.npy", ["run", "--size", "N=3", "--out", "b=b.npy", "--report", "none/report.json"], "No such file"),
        ("r.json", ["run", "--size", "N=3", "--out", "c=c.png", "--report", "r.json"], "rank 2 or 3"),
        ("b.npy", ["run", "--size", "N=3", "--out", "b=b.npy", "--out", "c=./b.npy"], "another of this command's"),
        ("k.o", ["compile", "-o", "k.o", "--depfile", "none/k.d"], "No such file"),
        ("k.o", ["compile", "-o", "k.o", "--report", "k.plait"], "the kernel's source"),
        ("k.h", ["compile", "-o", "k.o"], "which Plait did not write"),
        ("kept", ["bench", "--size", "N=3", "--bundle", "kept"], "replaces nothing"),
    ],
)
def test_a_failed_command_leaves_the_files_that_were_there(tmp_path, old, words, cause):
    (tmp_path / old).write_text("old")
    assert cause in error_of(tmp_path, *words)["message"]
    assert (tmp_path / old).read_text() == "old"
    assert (tmp_path / "k.plait").read_text() == KERNEL
    assert {path.name for path in tmp_path.iterdir()} == {old, "k.plait"}


def test_arrays_that_do_not_fit_together_are_never_touched(tmp_path):
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    assert error_of(tmp_path, "run", "--size", f"N={memory // 7}")["kind"] == "limit"
    assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 < memory // 4
