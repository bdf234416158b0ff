"""What plait.jit does around a translation: its errors, its text, and when it compiles."""

import concurrent.futures
import importlib
import json
import math
import pickle
import sys
import threading

import numpy as np
import plait
import pytest
from jit_support import check, floats, ints
from plait._jit import program

from support import COMMAND, run

SCALE, WEIGHTS, SETTINGS = 2.0, np.ones(3), {"shift": 1}


def helper(x):
    return x * SCALE


@plait.jit
def captures(x):
    return helper(x) * WEIGHTS + SETTINGS["shift"]


@pytest.fixture
def compilations(monkeypatch):
    """The sizes of each compilation."""
    made, original = [], plait.Module.compile
    program.program_for.cache_clear()
    monkeypatch.setattr(
        plait.Module, "compile", lambda own, **options: made.append(options.get("sizes")) or original(own, **options)
    )
    return made


def refusal_of(function, *arguments):
    with pytest.raises(plait.Error) as raised:
        plait.jit(function)(*arguments)
    assert raised.value.kind == "unsupported"
    return str(raised.value)


def test_a_refusal_points_at_the_line_and_its_callers():
    def inner(x):
        return x + np.random.normal()

    def outer(x):
        return inner(x)

    lines = refusal_of(outer, floats(3)).splitlines()
    assert lines[0].startswith(f"{__file__}:{inner.__code__.co_firstlineno + 1}:20: error: ")
    assert "normal is not supported" in lines[0]
    assert lines[1:3] == ["    return x + np.random.normal()", "               " + "^" * 18]
    assert lines[3] == f"  inner is called from {__file__}:{outer.__code__.co_firstlineno + 1}."
    assert lines[4].startswith("  hint: ")


def catches(x):
    try:
        return x[5]
    except IndexError:
        return 0


def prints(x):
    print("hello")


def ragged(x):
    return x if x[0] > 0 else x[None]


def halving(x, n):
    return x if x[0] < 1 else halving(x / 2, n + 1)


def either(a, b):
    chosen = a if a[0] > b[0] else b
    chosen[1] = 0


def changes_a_list(x, seen):
    seen.append(x)


@pytest.mark.parametrize(
    ("function", "arguments", "cause"),
    [
        (catches, [floats(3)], "try is not supported"),
        (prints, [floats(3)], "print is not supported"),
        (ragged, [floats(3)], "shape (3,) on one path and an array of float64 with shape (1, 3) on another"),
        (halving, [floats(3), 0], "end only when data says so"),
        (either, [floats(3), floats(3)], "changed in place while another name may refer to it too"),
        (changes_a_list, [floats(3), []], "a list that comes from outside the function cannot be changed"),
        (lambda x: np.sum(x, colour=1), [floats(3)], "numpy.sum is not supported with these arguments"),
        (lambda x: x + 1, [np.array(["a"])], "arrays of <U1 are not supported"),
        (lambda x: x + 1, [np.ma.zeros(3)], "x is a MaskedArray"),
        (lambda x: x + 1, [floats(3).astype(">f8")], "the other byte order"),
        (lambda x: x.sum(int(x[0, 0])), [floats(3, 3)], "this axis depends on data"),
        (lambda n: n * 2**70, [3], "does not fit the 64 bits of an int"),
    ],
)
def test_what_cannot_be_compiled(function, arguments, cause):
    text = refusal_of(function, *arguments)
    assert cause in text and __file__ in text and "\n  hint: " in text


def test_only_a_function_can_be_decorated():
    with pytest.raises(plait.Error, match="takes a function that is written in Python"):
        plait.jit(np.add)


def test_a_failure_at_run_time_is_pythons_exception_with_the_line():
    @plait.jit
    def pick(x, at):
        if x[0] < 0:
            raise ValueError("negative")
        return x[at]

    with pytest.raises(IndexError) as raised:
        pick(np.ones(3), np.array([0, -4]))
    assert "return x[at]" in raised.value.__notes__[0]
    with pytest.raises(ValueError, match="negative"):
        pick(-np.ones(3), np.array([0]))
    with pytest.raises(ValueError, match="read-only"):
        plait.jit(lambda x: x.fill(1))(np.broadcast_to(1.0, (3,)))


def test_elementwise_arithmetic_has_numpys_bits():
    def step(x, v, dt):
        x += v * dt
        total = 0.0
        for i in range(len(x)):
            total += x[i] * v[i]
        return np.sqrt(abs(x)) / (v - 3), total

    check(step, *((floats(99, dtype=own), floats(99, dtype=own, seed=1), 0.1) for own in "fd"), is_exact=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_long_sums_are_as_accurate_as_numpys_whatever_the_threads(dtype):
    errors = np.zeros(2)
    for value in np.random.default_rng(0).random(20):
        x = np.full(300_001, value, dtype)
        one, two = (plait.jit(lambda a: a.sum(), threads=count)(x) for count in (1, 2))
        assert one == two
        errors += [abs(float(total) / math.fsum(x.tolist()) - 1) for total in (one, x.sum())]
    # Either may be luckier by a rounding here and there.
    assert errors[0] <= errors[1] + 5 * np.finfo(dtype).eps


def test_the_two_zeros_tie():
    assert plait.jit(lambda a: (np.argmax(a), np.argmin(-a)))(np.array([-0.0, 0.0])) == (0, 0)


def test_an_array_that_a_loop_changes_loses_what_was_known_of_it():
    def chase(x):
        at, total = np.arange(3), 0.0
        for _ in range(3):
            total += x[at[0]] + min(at[0], 2)
            at[0] = int(x[0]) - total
        return total

    check(chase, (np.array([0.0, 1, 2, 3, 4, 5, 6]) / 2 + 0.5,), (np.array([4.0, 1, 1, 1, 1, 1, 1]),))


def test_a_wrong_guess_and_too_little_room_cost_only_time():
    def tally(labels, calls):
        calls += 1
        return np.bincount(labels, minlength=4), np.zeros(labels.max() + 1)

    check(tally, *((ints(20, hi=most), np.zeros(1)) for most in (4, 3000, 4)))
    with pytest.raises(MemoryError, match="at most 268435456 rows"):
        plait.jit(lambda x: np.zeros(x[0], bool))(np.array([2**50]))


def test_edits_are_noticed(monkeypatch, compilations):
    x, module = np.ones(3), sys.modules[__name__]
    for name, value in [
        ("SCALE", 2.0),
        ("WEIGHTS", floats(3)),
        ("SETTINGS", {"shift": 7}),
        ("helper", lambda x: x - SCALE),
    ]:
        monkeypatch.setattr(module, name, value)
        assert np.array_equal(captures(x), captures.__wrapped__(x))
    WEIGHTS[1] = 5
    monkeypatch.setattr(helper, "__code__", (lambda x: x / SCALE).__code__)
    for scale in 2.0, 3.0, 4.0:
        compilations.clear()
        monkeypatch.setattr(module, "SCALE", scale)
        assert np.array_equal(captures(x), captures.__wrapped__(x))
    assert not compilations


def test_a_file_that_was_edited_after_its_import(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    text = "def f(x):\n    t = 0\n    for v in x:\n        t += v\n        t *= 2\n    return t\n"
    (tmp_path / "edited.py").write_text(text)
    module = importlib.import_module("edited")
    (tmp_path / "edited.py").write_text(text.replace("        t *= 2", "    t *= 2"))
    assert plait.jit(module.f)(np.ones(3)) == 14
    assert plait.jit(importlib.reload(module).f)(np.ones(3)) == 6


def test_many_shapes_share_one_compilation_until_one_runs_for_long(compilations):
    norm = plait.jit(lambda x, scale: np.sqrt((x * x).sum(axis=1)) * scale)
    for rows in range(2, 60):
        x = floats(rows, 5)
        np.testing.assert_allclose(norm(x, rows / 2), norm.__wrapped__(x, rows / 2))
    assert compilations == [{"X0": rows, "X1": 5} for rows in (2, 3, 4)] + [None]
    x = floats(20_000, 5)
    first = norm(x, 1.0)
    while len(compilations) == 4:
        norm(x, 1.0)
    for thread in threading.enumerate():
        thread.join() if thread.name == "plait.jit" else None
    assert compilations[4] == {"X0": 20_000, "X1": 5}
    assert np.array_equal(norm(x, 1.0), first)


PROMPT = """
import numpy as np, plait
@plait.jit
def steps(x):
    count = 0
    while x.max() > 1 and count < 50:
        x = np.where(x > 1, x / 2, x)
        count += 1
    return count

print("steps:", steps(np.array([3.0, 40.0])))
"""


def test_at_the_prompt():
    assert "steps: 6\n" in run(sys.executable, "-i", input=PROMPT)
    assert run(sys.executable, "-c", PROMPT) == "steps: 6\n"


def test_in_a_notebooks_cell(monkeypatch):
    cell, names = "def double(x):\n    return unknown(x)\n", {"unknown": np.fft.fft}
    monkeypatch.setitem(
        importlib.import_module("linecache").cache, "<cell-1>", (len(cell), None, cell.splitlines(True), "<cell-1>")
    )
    exec(compile(cell, "<cell-1>", "exec"), names)
    assert "<cell-1>:2:12: error: numpy.fft.fft is not supported\n    return unknown(x)" in refusal_of(
        names["double"], floats(2)
    )


def test_a_later_process_takes_the_code_from_the_cache(tmp_path, monkeypatch):
    for name, value in (
        ("XDG_CACHE_HOME", tmp_path / "cache"),
        ("XDG_DATA_HOME", tmp_path / "data"),
        ("PLAIT_CACHE_MB", 9),
    ):
        monkeypatch.setenv(name, str(value))
    for seed in "1", "2":
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        run(sys.executable, "-c", PROMPT)
    listing = json.loads(run(COMMAND, "cache", "list", "--json"))
    assert (len(listing["entries"]), listing["hits"]) == (1, 1)


def test_names_stay_names(tmp_path):
    def kernel(let, σ, sum):
        f64 = let * σ + sum
        return f64

    check(kernel, (floats(3), 2.0, floats(3)))
    text = plait.jit(kernel).source(floats(3), 2.0, floats(3))
    assert "f64_2[i] = let_2[i] * sigma + sum[i]" in text
    (tmp_path / "own.plait").write_text(text)
    run(COMMAND, "compile", tmp_path / "own.plait", "-o", tmp_path / "own.o")


def test_a_schedule_is_proved():
    def running(x):
        for i in range(1, len(x)):
            x[i] += x[i - 1]

    with pytest.raises(plait.Error, match="parallel") as raised:
        plait.jit(running, schedule=plait.Schedule("x").parallel("i"))(np.ones(9))
    assert raised.value.kind == "illegal"
    plait.jit(schedule="x.unroll(i, 2)")(running)(x := np.ones(9))
    assert x[-1] == 9


class Body:
    def __init__(self):
        self.position, self.rate = np.zeros(3), 0.5

    @plait.jit
    def move(self, velocity, *, steps=2):
        self.position += velocity * self.rate * steps


def test_methods_threads_and_pickles():
    body = Body()
    body.move(np.ones(3))
    body.rate = 2.0
    body.move(velocity=np.ones(3), steps=1)
    assert body.position.tolist() == [3, 3, 3]
    assert pickle.loads(pickle.dumps(captures)) is captures
    assert pickle.loads(pickle.dumps(plait.jit(helper)))(2) == 4
    double = plait.jit(lambda x: 2 * x)
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        inputs = [ints(size % 5, dtype=dtype) for size in range(20) for dtype in "if"]
        assert all(map(np.array_equal, pool.map(double, inputs), (2 * x for x in inputs)))


def test_a_choice_by_size_is_no_requirement_of_the_text():
    total = plait.jit(lambda x: x.sum())
    short, long = (total.source(np.ones(length)) for length in (9, 9999))
    assert short.count("tree_sum") == 1 and long.count("tree_sum") == 2
    assert plait.parse(short).compile()(np.ones(9999)) == 9999 and plait.parse(long).compile()(np.ones(9)) == 9
