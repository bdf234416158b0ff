"""Complex numbers, long reductions, bound arguments and many arguments, beside NumPy."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import plait
import pytest

from support import COMMAND, ROOT, run

RANDOM = np.random.default_rng(3)


def values(*shape):
    return RANDOM.uniform(-1, 1, shape).astype(np.float32)


def refusal(action):
    with pytest.raises(plait.Error) as caught:
        action()
    assert caught.value.kind == "input"
    return str(caught.value)


def test_the_examples_compute_what_they_say():
    x = values(3, 512).view(np.complex64)
    assert np.allclose(plait.load(ROOT / "examples/fft.plait").fft(x), np.fft.fft(x), atol=1e-4)
    a = values(110, 110) + 110 * np.eye(110)
    both = a.copy()
    plait.load(ROOT / "examples/blocked_lu.plait").blocked_lu(both)
    assert np.allclose((np.tril(both, -1) + np.eye(110)) @ np.triu(both), a)
    points = np.array([[0, 1, -2.5, 1j, 0.5 + 0.5j]], np.complex64)
    assert plait.load(ROOT / "examples/fractal.plait").escape(points, 50).tolist() == [[50, 2, 0, 50, 4]]


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_complex_rows_may_lie_apart(dtype):
    kind = f"c{8 * np.dtype(dtype).itemsize}"
    module = plait.parse(
        f"kernel f(A: {kind}[M, K], B: {kind}[K, N], s: {kind}) -> (C: {kind}[M, N]) {{"
        "  C[i, j] = sum(A[i, k] * B[k, j] for k in 0..K) / s }"
    )
    a, b = (values(2 * rows, 90).view(np.complex64).astype(dtype)[::2, 1:38] for rows in (21, 37))
    assert np.allclose(module.f(a, b, 2 - 1j), a @ b / (2 - 1j), atol=1e-5)


DOT = plait.parse("kernel f(a: f32[R, N]) -> (o: f32[R]) { o[r] = tree_sum(a[r, k] * a[r, k] for k in 0..N) }")
TOTAL = plait.parse("kernel f(a: f32[N]) -> (o: f32) { o = tree_sum(a[k] * a[k] for k in 0..N) }")


@pytest.mark.parametrize("count", [5, 100, 4096, 4097, 70_001, 300_000])
def test_a_tree_sum_depends_on_nothing_but_its_terms(count):
    rows = values(3, count)
    wanted = DOT.compile(schedule="naive")(rows)[1]
    assert wanted == pytest.approx(np.sum(rows[1].astype(np.float64) ** 2), rel=3e-7)
    assert DOT.f(rows)[1] == wanted and DOT.f(rows[1:2])[0] == wanted
    assert TOTAL.f(np.pad(rows[1], (0, 9000))) == wanted
    for threads in (1, 3):
        assert TOTAL.compile(threads=threads, sizes={"N": count})(rows[1]) == wanted


def test_fifty_million_ones():
    assert TOTAL.f(np.ones(50_000_000, np.float32)) == 50_000_000


@pytest.mark.parametrize("sizes", [{}, {"N": 400_000}])
def test_any_and_all_find_a_hit_anywhere(sizes):
    text = (
        "kernel f(a: f32[N]) -> (p: bool, q: bool) { p = any(a[k] > 0 for k in 0..N); q = all(a[k] < 1 for k in 0..N) }"
    )
    kernel = plait.parse(text).compile(sizes=sizes, threads=2)
    a = np.zeros(400_000, np.float32)
    assert kernel(a) == (False, True)
    for place in (0, 4095, 65_535, 65_536, 200_001, 399_999):
        a[place] = 1
        assert kernel(a) == (True, False)
        a[place] = 0


LAYER = """kernel f(x: f32[M, K], const W: f32[N, K], const scale: f32[N], const t: f32) -> (y: f32[M, N]) {
  let gain[j] = exp(scale[j] * t)
  y[i, j] = sum(x[i, k] * (W[j, k] * gain[j]) for k in 0..K)
}"""


@pytest.mark.parametrize("options", [{}, {"specialize": 1}, {"schedule": "naive"}, {"target": "simt"}])
def test_a_bound_kernel_gives_the_plain_ones_bits(options):
    kernel = plait.parse(LAYER).compile(**options)
    w, scale = values(70, 90)[:, :45], values(70)
    rows = [values(count, 45) for count in (16, 1, 0, 61)]
    wanted = [kernel(x, w, scale, 0.5) for x in rows]
    bound = kernel.bind(W=w, scale=scale, t=0.5)
    w[:] = scale[:] = 0
    with ThreadPoolExecutor(2) as pool:
        assert all(map(np.array_equal, pool.map(bound, rows), wanted))
    assert "dimension 1 of x must be 45" in refusal(lambda: bound(values(2, 44)))


def test_binding_takes_the_work_on_const_arguments_out_of_the_call():
    bound = plait.parse(LAYER).compile(sizes={"M": 16}).bind(W=values(256, 64), scale=values(256), t=1)
    schedule = bound.emit("schedule")
    assert "_packed.compute_root()" in schedule and "inline" not in schedule


def deep(layers):
    weights = "".join(f", const w{n}: f32[96, 96]" for n in range(layers))
    # The second layer's weights serve the last too, and the first has a stage that binding computes.
    lets = ["let u[j, k] = exp(w0[j, k]) / 96", "let h1[i, j] = tanh(sum(h0[i, k] * u[j, k] for k in 0..96))"]
    lets += [
        f"let h{n + 1}[i, j] = tanh(sum(h{n}[i, k] * w{n}[j, k] for k in 0..96)) + w{n}[0, j]" for n in range(1, layers)
    ]
    last = f"y[j] = sum(h{layers}[0, k] * w1[k, j] for k in 0..96)"
    return "\n".join([f"kernel deep(h0: f32[M, 96]{weights}) -> (y: f32[96]) {{", "require M >= 1", *lets, last, "}"])


@pytest.mark.parametrize("options", [{}, {"specialize": 1}, {"target": "x86-64-v3"}])
def test_a_bound_kernel_keeps_its_groups_and_its_bits(options):
    kernel = plait.parse(deep(7)).compile(**options)
    weights = {f"w{n}": (values(96, 200) / 8)[:, n :: 1 + n % 2][:, :96] for n in range(7)}
    rows = [values(count, 96) for count in (1, 30)]
    wanted = [kernel(x, *weights.values()) for x in rows]
    bound = kernel.bind(**weights)
    for each in weights.values():
        each[:] = 0
    assert all(map(np.array_equal, map(bound, rows), wanted))
    assert bound.emit("schedule").count(".group(") == 7


def test_binding_keeps_a_turned_copy_of_a_const_argument():
    text = """kernel f(x: f32[N, 3, 64], const w: f32[64, 3]) -> (y: f32[N, 64]) {
      let turned[k, j] = w[j, k]
      y[i, j] = sum(x[i, k, j] * turned[k, j] for k in 0..3) }"""
    kernel, x, w = plait.parse(text).compile(), values(9, 3, 64), values(64, 3)
    bound = kernel.bind(w=w)
    assert np.array_equal(bound(x), kernel(x, w))
    assert "var turned" in bound.emit("nest") and "var turned" not in kernel.emit("nest")


def test_bind_refuses_what_it_cannot_take():
    kernel = plait.parse(LAYER).compile(schedule="naive")
    assert "they are W, scale, t" in refusal(lambda: kernel.bind(W=values(2, 3)))
    assert "scale" in refusal(lambda: kernel.bind(W=values(2, 3), scale=values(5), t=1))
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(kernel.bind(W=values(2, 3), scale=values(2), t=1))


PREPARED = """
#include <stdio.h>
#include "f.h"
int main(void) {
  float x[] = {1, 2}, w[] = {1, 2, 3, 4}, scale[] = {0, 0}, y[2];
  int64_t row[] = {1, 2}, square[] = {2, 2};
  plait_array X = {x, PLAIT_CPU, 0, 2, PLAIT_FLOAT, 32, 1, row, 0, 0}, Y = X, W = X, S = X;
  Y.data = y, W.data = w, W.shape = square, S.data = scale, S.rank = 1, S.shape = square;
  void* state = 0;
  plait_error error;
  if (f_prepare(&W, &S, 1, &state, &error) != PLAIT_OK) return 1;
  w[0] = scale[0] = 9;
  if (f_run(state, &X, &Y, &error) != PLAIT_OK) return 2;
  printf("%g %g %d", y[0], y[1], f_run(state, &S, &Y, &error));
  f_release(state);
}
"""


@pytest.mark.parametrize(("output", "schedule"), [("f.a", "auto"), ("f.c", "naive")])
def test_prepare_run_and_release(tmp_path, output, schedule):
    (tmp_path / "f.plait").write_text(LAYER)
    (tmp_path / "main.c").write_text(PREPARED)
    run(COMMAND, "compile", "f.plait", "--schedule", schedule, "-o", output, cwd=tmp_path)
    run("cc", "-fopenmp", "-fsanitize=address", "main.c", output, "-lm", "-o", "main", cwd=tmp_path)
    assert run(tmp_path / "main") == "5 11 1"


@pytest.mark.parametrize(("count", "target"), [(2048, "host"), (70, "c"), (70, "simt")])
def test_many_arguments_are_still_kept_apart(count, target):
    pairs = ", ".join(f"g{i}: f32[N], inout p{i}: f32[N]" for i in range(count))
    steps = "\n".join(f"p{i}[j] -= g{i}[j]" for i in range(0, count, count // 10))
    kernel = plait.parse(f"kernel f({pairs}) {{ {steps} }}").compile(target=target)
    memory = np.ones((count + 1, 4), np.float32)
    arrays = [each for i in range(count) for each in (memory[count], memory[i])]
    kernel(*arrays)
    assert (memory[0, 0], memory[1, 0]) == (0, 1)
    kernel(*[memory[0, :0]] * len(arrays))
    arrays[4] = memory.ravel()[4 * 30 + 3 :][:4]
    assert "g2 overlaps another argument" in refusal(lambda: kernel(*arrays))
    arrays[4], arrays[7] = arrays[0], arrays[9]
    assert " overlaps another argument" in refusal(lambda: kernel(*arrays))
