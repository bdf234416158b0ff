"""Plait as a guest in a Python program: its signals, its threads, its other processes and its other libraries."""

import importlib.util
import multiprocessing
import pickle
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import plait
import pytest

from support import MATMUL, run


def in_new_python(code, **options):
    return run(sys.executable, "-c", f"import os, plait, signal, sys\nMATMUL = {str(MATMUL)!r}\n{code}", **options)


def test_importing_loads_neither_numpy_nor_openmp():
    assert in_new_python("print('numpy' in sys.modules, 'omp.so' in open('/proc/self/maps').read())") == "False False\n"


def test_bfloat16_arrays_go_in_and_come_out():
    kernel = plait.parse("kernel k(x: bf16[M, N], g: bf16) -> (y: bf16[M, N]) { y[i, j] = x[i, j] * g }").k
    x = np.arange(12).reshape(3, 4).astype(ml_dtypes.bfloat16).T
    y = kernel(x, ml_dtypes.bfloat16(2))
    assert y.dtype == ml_dtypes.bfloat16 and np.array_equal(y, x + x)
    assert kernel(x, 3, out=y) is y and y[3, 2] == 33
    with pytest.raises(plait.Error, match="x must hold bfloat16, not float8_e5m2"):
        kernel(x.astype(ml_dtypes.float8_e5m2), 1)
    with pytest.raises(plait.Error, match="A must hold f32\n  hint: it holds bf16"):
        plait.load(MATMUL).matmul(x, x.T)


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_modules_and_kernels_are_pickled_with_their_text(tmp_path, method):
    (tmp_path / "gain.plait").write_text("const GAIN = 2")
    (tmp_path / "k.plait").write_text('import "gain.plait" kernel k(x: f32[N]) -> (y: f32[N]) { y[i] = GAIN * x[i] }')
    module = plait.load(tmp_path / "k.plait").extended("schedule back for k { y.reverse(i) }")
    kernel = module.compile(schedule=plait.Schedule("y").unroll("i", 2), bindings={"GAIN": 3})
    (tmp_path / "gain.plait").unlink()
    assert "reverse" in pickle.loads(pickle.dumps(module)).compile(schedule="back").emit("schedule")
    assert "unroll" in pickle.loads(pickle.dumps(kernel)).emit("schedule")
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert [y.tolist() for y in pool.map(kernel, [np.ones(n, np.float32) for n in (1, 2)])] == [[3], [3, 3]]
        assert pool.apply(module.k, [np.ones(1, np.float32)]).tolist() == [2]


# The signal comes once the compiler's own handler is in place, so no test depends on a time.
INTERRUPTED_COMPILATION = """
import ctypes, threading, numpy as np
lets = "".join(f"let s{n + 1}[i] = s{n}[i - 1] + sin(s{n}[i + 1]) * {n}\\n" for n in range(25))
body = f"let s0[i] = x[clamp(i, 0, N - 1)] {lets} y[i] = s25[i]"
module = plait.parse(f"kernel k(x: f32[N]) -> (y: f32[N]) {{ {body} }}")
def handler_of_sigint():
    action = (ctypes.c_void_p * 32)()
    ctypes.CDLL(None).sigaction(signal.SIGINT, None, action)
    return action[0]
def interrupt(usual):
    while handler_of_sigint() == usual:
        pass
    os.kill(os.getpid(), signal.SIGINT)
kernel, x = module.k, np.ones(64, np.float32)
def call():
    threading.Thread(target=interrupt, args=[handler_of_sigint()], daemon=True).start()
    return kernel(x, out=y)
y = np.zeros(64, np.float32)
"""


def test_ctrl_c_ends_a_compilation_and_the_next_call_works():
    code = "try:\n  call()\nexcept KeyboardInterrupt:\n  print(y.any(), kernel(x).all())"
    assert in_new_python(INTERRUPTED_COMPILATION + code) == "False True\n"


def test_a_handler_that_raises_nothing_lets_the_compilation_finish():
    code = "signal.signal(signal.SIGINT, lambda *_: print('handled'))\nprint(call().all())"
    assert in_new_python(INTERRUPTED_COMPILATION + code) == "handled\nTrue\n"


@pytest.mark.parametrize("is_loaded_first", [True, False])
def test_kernels_use_the_threads_of_the_programs_openmp(is_loaded_first):
    load = "import ctypes; gomp = ctypes.CDLL('libgomp.so.1'); gomp.omp_set_num_threads(5)\n"
    code = """
import numpy as np
a = np.ones((256, 256), np.float32)
kernel = plait.load(MATMUL).compile(schedule="tiled")
"""
    count = """
threads = lambda: set(os.listdir("/proc/self/task"))
before = threads()
assert kernel(a, a).min() == 256
ours = threads() - before
gomp.GOMP_parallel(ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: None), None, 0, 0)
print(len(ours), threads() - before == ours)
"""
    assert in_new_python((load + code if is_loaded_first else code + "kernel(a, a)\n" + load) + count) == "4 True\n"


def test_the_tuner_starts_its_worker_without_a_fork():
    code = """
import ctypes
forks = []
noted = ctypes.CFUNCTYPE(None)(lambda: forks.append(1))
getattr(ctypes.CDLL(None), "__register_atfork")(noted, None, None, None)
tuning = plait.load(MATMUL).tune(sizes={"M": 8, "N": 8, "K": 8}, budget=2, strategy="random")
print(forks, len(tuning.report["shapes"][0]["trials"]) >= 2)
"""
    assert in_new_python(code) == "[] True\n"


def test_the_ranker_learns_with_the_current_xgboost(tmp_path, monkeypatch):
    library = Path(importlib.util.find_spec("xgboost").origin).with_name("lib") / "libxgboost.so"
    (tmp_path / "libxgboost.so.0").symlink_to(library)
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{tmp_path}:{library.parents[2] / 'xgboost_cpu.libs'}")
    code = """
report = plait.load(MATMUL).tune(sizes={"M": 96, "N": 96, "K": 96}, budget=12).report
print(report["notes"], len(report["shapes"][0]["trials"]) >= 12, "xgboost/lib" in open("/proc/self/maps").read())
"""
    assert in_new_python(code) == "[] True True\n"


def test_kernels_are_right_beside_numpy_in_any_thread():
    code = """
import numpy as np
from concurrent.futures import ThreadPoolExecutor
kernel = plait.parse('''kernel k(a: f32[N, N]) -> (c: f32[N, N]) {
  let b[i, j] = a[j, i] + 1
  c[i, j] = b[j, i] - 1
}
schedule s for k { b.parallel(i); c.parallel(i) }''').compile(schedule="s", threads=2)
def alternate(seed):
    a = np.random.default_rng(seed).integers(0, 9, (200, 200)).astype(np.float32)
    return all(np.array_equal(kernel(a) @ a, a @ a) for _ in range(200))
with ThreadPoolExecutor(3) as pool:
    print(alternate(0) and all(pool.map(alternate, range(3))))
"""
    assert in_new_python(code) == "True\n"
