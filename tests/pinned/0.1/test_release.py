"""What release 0.1 promised."""

import json
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import plait
import pytest


def run(*words):
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    assert done.returncode == 0, (done.stdout + done.stderr)[-3000:]
    return done.stdout


def f32(*values):
    return np.array(values, np.float32)


def test_operators_and_types():
    module = plait.load("language.plait")
    o, p = module.operators(np.array([-7, 7, 100], np.int32), np.array([2, 0, 200], np.uint8))
    assert o[:7].tolist() == [
        [-4, 6, 243],
        [-2, 1, 25],
        [1, 3, 0],
        [-4, 0, 0],
        [31, -17, -113],
        [14, -14, -200],
        [-4, 3, 50],
    ]
    assert o[7:].tolist() == [
        [252, 250, 194],
        [-2, 5, 5],
        [0, 7, 103],
        [-1, -7, 7],
        [-24, 24, -96],
        [0, 255, 255],
        [385, 129, 133],
    ]
    assert p.tolist() == [False, False, True]
    assert module.types(-1, -2, -3, 4, 5, 6, 0.5, 0.25, 0.125, True) == 9.875
    assert module.types(0, 0, 0, 0, 0, 0, 0, 0, 0, False) == -math.inf


def test_functions_and_reductions():
    module = plait.load("language.plait")
    x = f32(0.5, 1.5, 2.5)
    exact, close = module.functions(x)
    assert np.array_equal(exact, [[0, 1, 2], [1, 2, 3], [0, 2, 2], np.sqrt(x), x * x + 1, x / f32(3) - f32(0.1)])
    functions = (math.exp, math.log, math.tanh, math.erf, math.sin, math.cos, lambda v: v**1.5)
    assert np.allclose(close, [[function(v) for v in x.tolist()] for function in functions], rtol=5e-7, atol=0)
    o, at = module.reductions(f32(2**24, 1, 1, -(2**24)))
    assert (o.tolist(), at.tolist()) == ([0, 2, -(2**48), -(2**25), -math.inf], [3, 0])


@pytest.mark.parametrize("schedule", ["naive", "auto", "parts"])
def test_statements(schedule):
    state = f32(10, 20)
    o, tail = plait.load("language.plait").compile("statements", schedule)(3, f32([2, -1], [0.5, 0]), state)
    assert (o.tolist(), tail.tolist(), state.tolist()) == ([[5.25, -21.5], [4.5, -21.5]], [0, 1, 2], [11, 21])


@pytest.mark.parametrize(
    "case",
    [
        "cpu blur sliding H=11,W=9",
        "cpu blur stored H=11,W=9",
        "cpu blur by_size H=11,W=8",
        "cpu gram cached N=7,K=5",
        "cpu jacobi skewed T=3,N=9",
        "cpu factor sunk N=6",
        "cpu paths pivots N=9",
        "cpu histogram partials H=5,W=9",
        "cpu histogram atomics H=5,W=9",
        "gpu product warps M=33,N=20,K=18",
        "gpu transpose converted T=2",
    ],
)
def test_directives(case):
    family, kernel, schedule, sizes = case.split()
    choices = ("--kernel", kernel, "--schedule", schedule, "--target", "simt" if family == "gpu" else "host")
    run("plait", "run", f"{family}.plait", *choices, "--size", sizes, "--check")


def fields_in(value, path):
    """Lines such as "bench.results[].median_s number". The items of a list share one path."""
    kinds = {bool: "bool", int: "number", float: "number", str: "text", list: "list", dict: "object"}
    yield f"{path} any"
    yield f"{path} {kinds.get(type(value))}"
    for item in value if isinstance(value, list) else []:
        yield from fields_in(item, f"{path}[]")
    for name, field in value.items() if isinstance(value, dict) else []:
        yield from fields_in(field, f"{path}.{name}")


def test_commands_and_their_fields():
    run("sh", "commands.sh")
    found = set()
    for path in Path("answers").iterdir():
        found.update(fields_in(json.loads(path.read_text()), path.stem))
    assert [line for line in Path("fields.txt").read_text().splitlines() if line not in found] == []


def test_records_are_read_from_the_database_and_from_text(monkeypatch):
    def records(text):
        return [json.loads(line) for line in text.splitlines()[1:]]

    wanted = records(Path("stored/records.jsonl").read_text())
    run("plait", "records", "import", "stored/records.jsonl")
    imported = records(run("plait", "records", "export"))
    monkeypatch.setenv("PLAIT_RECORDS", "stored/records.sqlite")
    for found in (imported, records(run("plait", "records", "export"))):
        assert [{name: new[name] for name in old} for old, new in zip(wanted, found, strict=True)] == wanted
    (winner,) = (record["schedule"] for record in wanted if record["winner"])
    assert plait.load("common.plait").extended(winner).compile("scale", "tuned")(f32(1), 1) == 2.5


def test_c_cpp_and_cmake(prefix):
    run("cmake", "-S", ".", "-B", "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "build", "-j", "1")
    for program in ("kernel", "library", "library_from_old_headers", "program"):
        run(f"build/{program}")
    assert "[libplait.so.0]" in run("readelf", "-d", "build/library")


def test_python():
    run(sys.executable, "program.py")
