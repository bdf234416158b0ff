import json
import mmap
import os
import pickle
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import plait
import pytest

from support import COMMAND, MATMUL, run

MODULE = plait.load(MATMUL)
RANDOM = np.random.default_rng(1)


def whole(*shape):
    """Small whole numbers, whose products and sums are exact."""
    return RANDOM.integers(-9, 9, shape).astype(np.float32)


class OnlyDLPack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


def read_only(array):
    array.flags.writeable = False
    return array


def refusal(action, kind="input"):
    with pytest.raises(plait.Error) as caught:
        action()
    assert caught.value.kind == kind
    return str(caught.value)


def test_a_kernel_is_an_attribute_and_returns_an_array():
    a, b = whole(5, 7), whole(7, 3)
    assert np.array_equal(MODULE.matmul(a, b), a @ b)
    assert MODULE.matmul is MODULE.matmul and "matmul" in dir(MODULE)
    assert MODULE.matmul(whole(0, 7), b).shape == (0, 3)
    with pytest.raises(AttributeError, match="the kernels are matmul"):
        MODULE.matmull  # noqa: B018


VIEWS = {
    "crop": lambda: whole(9, 9)[1:7, 2:8],
    "transposed": lambda: whole(6, 6).T,
    "reversed": lambda: whole(6, 6)[::-1, ::-1],
    "rows reversed": lambda: whole(6, 6)[::-1],
    "stepped": lambda: whole(12, 18)[::2, ::3],
    "unaligned": lambda: np.frombuffer(bytearray(b"\0" + whole(36).tobytes()), np.float32, offset=1).reshape(6, 6),
}


@pytest.mark.parametrize("view", VIEWS)
def test_views_work_as_inputs_and_outputs(view):
    a, b, out = VIEWS[view](), np.broadcast_to(whole(6), (6, 6)), VIEWS[view]()
    assert MODULE.matmul(a, b, out=out) is out
    assert np.array_equal(out, a @ b)


def test_dlpack_passes_the_callers_own_memory():
    a, b, out = whole(4, 5), whole(3, 5).T, whole(4, 8)[:, :3]
    MODULE.matmul(OnlyDLPack(a), OnlyDLPack(b), out=OnlyDLPack(out))
    assert np.array_equal(out, a @ b)
    assert "C is written, and overlaps A" in refusal(lambda: MODULE.matmul(OnlyDLPack(a), b, out=a[:, :3]))
    assert "C is written, but" in refusal(lambda: MODULE.matmul(a, b, out=OnlyDLPack(read_only(out))))


WRONG = {
    "A must hold f32": lambda a, b, c: (a.astype(np.float64), b, c),
    "B must hold f32": lambda a, b, c: (a, b.astype(">f4"), c),
    "B has the wrong number of dimensions": lambda a, b, c: (a, b[0], c),
    "A has the wrong number of dimensions": lambda a, b, c: (a[0], b, None),
    "dimension 0 of B must be K": lambda a, b, c: (a, b[:3], c),
    "dimension 1 of C must be N": lambda a, b, c: (a, b, c[:, :3]),
    "A must be an array of float32, not NoneType": lambda a, b, c: (None, b, c),
    "B must be an array of float32, not list": lambda a, b, c: (a, b.tolist(), c),
    "C is written, but the array is read-only": lambda a, b, c: (a, b, read_only(c)),
    "C is written, and overlaps A": lambda a, b, c: (c, b, c),
    "C is written, and overlaps B": lambda a, b, c: (a, c, c.T),
    "C is written, and its strides make": lambda a, b, c: (a, b, np.lib.stride_tricks.as_strided(c, (4, 4), (16, 0))),
    "out must be (C), but the call gives 2": lambda a, b, c: (a, b, (c, c)),
}


@pytest.mark.parametrize("message", WRONG)
def test_a_wrong_argument_is_named_before_any_write(message):
    c = np.full((4, 4), 99, np.float32)
    a, b, out = WRONG[message](whole(4, 4), whole(4, 4), c)
    assert message in refusal(lambda: MODULE.matmul(a, b, out=out))
    assert np.all(c == 99)


def test_scalars_sizes_inout_and_several_outputs():
    kernel = plait.parse("""
        kernel k(inout a: i8[N], step: i8, on: bool, n: size) -> (halves: i8[(N + 1) // 2], rest: bool[N - n]) {
          halves[i] = step
          rest[i] = on
          a[i] += step
        }""").compile(schedule="naive")
    a = np.arange(10, dtype=np.int8)
    halves, rest = kernel(a[::2], -128, np.True_, 2)
    assert a.tolist() == [-128, 1, -126, 3, -124, 5, -122, 7, -120, 9]
    assert halves.tolist() == [-128] * 3 and rest.tolist() == [True] * 3
    assert kernel(a[:5], 0, False, 2, out=(None, rest))[1] is rest and not rest.any()
    assert "step takes one int8, not 128" in refusal(lambda: kernel(a, 128, True, 2))
    assert "step takes one int8, not 1.5" in refusal(lambda: kernel(a, 1.5, True, 2))
    assert "on takes one bool" in refusal(lambda: kernel(a, 1, "yes", 2))
    assert "rest" in refusal(lambda: kernel(a, 1, True, 11))
    assert "must be (a, step, on, n), but the call gives 1" in refusal(lambda: kernel(a))


@pytest.mark.filterwarnings("ignore:overflow")
def test_half_scalars_round_as_numpy_does():
    same = plait.parse("kernel same(x: f16) -> (y: f16) { y = x }").same
    for x in (0.0, -0.0, 0.1, -2049.0, 2051.0, 65519.0, 65520.0, 1e300, 2.0**-25, 3 * 2.0**-25, 6.1e-5, -np.inf):
        assert same(x).tobytes() == np.float16(x).tobytes(), x


def test_a_row_stride_over_two_gigabytes():
    stride = 2**31 + 64
    memory = mmap.mmap(-1, 2 * stride + 4096, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    a, out = (np.ndarray((3, 20), np.float32, memory, offset, (stride, 4)) for offset in (0, 2 * 1024))
    a[:], b = whole(3, 20), whole(20, 20)
    # Interleaved rows count as overlapping, so the two take turns.
    for kernel in (MODULE.matmul, MODULE.compile(schedule="fast"), MODULE.compile(schedule="reordered", target="c")):
        out[:] = 0
        assert np.array_equal(kernel(a, b), a @ b)
        assert np.array_equal(kernel(a.copy(), b, out=out), a @ b)


@pytest.mark.parametrize("target", ["host", "c"])
def test_a_failed_allocation_is_an_error(target):
    kernel = plait.parse("""
        kernel k(n: size) -> (y: f64[4]) {
          require n > 4
          for r in 0..4 {
            var scratch: f64[n]
            scratch[i] = f64(i)
            y[r] = scratch[n - 1 - r]
          }
        }
        schedule threads for k { y.parallel(r) }""").compile(schedule="threads", target=target)
    assert "not enough memory for scratch" in refusal(lambda: kernel(2**47), "limit")
    assert kernel(9).tolist() == [8, 7, 6, 5]


def test_built_schedules_are_proved_like_written_ones():
    base = plait.Schedule("C").split("j", "jo", "ji", 8, tail="guard").reorder("i", "jo", "k", "ji")
    kernel = MODULE.compile("matmul", base.vectorize("ji").parallel("i"), sizes={"K": 5})
    a, b = whole(3, 5), whole(5, 11)
    assert np.array_equal(kernel(a, b), a @ b)
    assert "vectorize(ji)" in kernel.emit("schedule") and kernel.emit("o").startswith(b"\x7fELF")
    text = refusal(lambda: MODULE.compile("matmul", base.parallel("k")), "illegal")
    assert "C.parallel(k)" in text and "^^^" in text
    assert "is not a name" in refusal(lambda: base.parallel("i).unroll(k"), "schedule")
    assert "no kernel called other" in refusal(lambda: MODULE.compile("other", base), "type")


def test_bindings_keep_their_types():
    module = plait.parse("const c = 1 const on = false kernel k() -> (y: f64) { y = select(on, -c, c) }")
    assert module.compile(bindings={"c": 0.1, "on": True})() == -0.1
    assert module.compile(bindings={"c": np.int32(7)})() == 7
    assert "must be bound to a number" in refusal(lambda: module.compile(bindings={"c": "1"}))


def test_errors_carry_the_diagnostic_and_survive_pickling():
    with pytest.raises(plait.Error) as caught:
        plait.parse("kernel k(a: f32[N]) -> (b: f32[N]) { b[i] = a[i + 1] }").compile()
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.kind == "bounds" and str(error).startswith("<text>:1:") and "a[i + 1]" in str(error)
    assert "cannot read" in refusal(lambda: plait.load(Path("no") / "such.plait"), "io")


def test_a_call_releases_the_gil():
    spin = plait.parse("""
        kernel spin(n: size, inout x: f32) { for i in 0..n { x = sqrt(x + 2) } }""").compile(schedule="naive")
    x = np.zeros((), np.float32)
    interval = sys.getswitchinterval()
    # With no forced switches, this thread runs again only once the other lets go.
    sys.setswitchinterval(1000)
    try:
        finished = []
        worker = threading.Thread(target=lambda: finished.append(spin(50_000_000, x)))
        worker.start()
        assert not finished
        worker.join()
    finally:
        sys.setswitchinterval(interval)
    assert x == pytest.approx(2)


def test_a_forked_child_can_call_and_compile():
    kernel = MODULE.compile(schedule="tiled", threads=4)
    a = whole(200, 200)
    wanted = kernel(a, a)
    busy = threading.Thread(target=lambda: [MODULE.compile(schedule="tiled") for _ in range(3)])
    busy.start()
    time.sleep(0.01)
    if (child := os.fork()) == 0:
        try:
            signal.alarm(60)
            same = all(np.array_equal(k(a, a), wanted) for k in (kernel, MODULE.compile(schedule="tiled")))
            os._exit(0 if same else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    busy.join()
    assert np.array_equal(kernel(a, a), wanted)


def test_a_wrong_type_is_told_what_it_holds():
    with pytest.raises(plait.Error, match=r"B must hold f32\n  hint: it holds f64"):
        MODULE.matmul(whole(2, 2), np.ones((2, 2)))


def test_modules_and_kernels_show_what_they_take():
    module = MODULE.extended("kernel add(inout a: i8[N], by: i8) { a[i] += by }")
    assert (repr(MODULE), repr(module)) == ("<plait.Module with matmul>", "<plait.Module with matmul, add>")
    assert repr(module.add) == "<plait.Kernel (inout a: int8[:], by: int8) -> ()>"


def test_an_attribute_compiles_for_eight_shapes_and_then_for_all(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.delenv("PLAIT_CACHE_MB", raising=False)
    twice = plait.parse("kernel twice(x: f32[N]) -> (y: f32[N]) { y[i] = 2 * x[i] }").twice
    arrays = [whole(n) for n in (1, 1, 2, 1, 3, 4, 5, 6, 7, 8, 9, 10, 2)]
    assert all(np.array_equal(twice(x), 2 * x) for x in arrays)
    entries = json.loads(run(COMMAND, "cache", "list", "--json"))["entries"]
    assert sorted(entry["label"].split(" at ")[1] for entry in entries) == [f"N={n}" for n in range(1, 9)] + [
        "any size"
    ]


def test_threads_share_the_versions_of_a_kernel():
    kernel = plait.parse("kernel k(x: f32[N]) -> (y: f32[N]) { require N > 1; y[i] = x[i] + f32(N) }").compile(
        specialize=3
    )
    with pytest.raises(plait.Error, match="N > 1"):
        kernel(whole(1))
    with ThreadPoolExecutor(4) as pool:
        sizes = [2, 2, 3, 3, 4, 4, 5, 2]
        assert [y[0] for y in pool.map(kernel, (np.zeros(n, np.float32) for n in sizes))] == sizes
