"""The peer for tuning.py: TVM's MetaSchedule, ten minutes a kernel on one thread.

It needs apache-tvm 0.27, apache-tvm-ffi 0.1.14 (0.1.16 crashes with it) and xgboost.
Run it once, on an idle core. What it finds stays in build/bench/tvm, from where tuning.py loads and times it.
"""

from __future__ import annotations

import argparse
import contextlib
import importlib
import multiprocessing
import os
import shutil
import signal
from collections.abc import Callable
from typing import Any

from harness import BUILD, Array, Runner, repeated

os.environ["TVM_NUM_THREADS"] = "1"
tvm: Any = importlib.import_module("tvm")
te = tvm.te
meta_schedule = importlib.import_module("tvm.s_tir.meta_schedule")

FOUND = BUILD / "bench" / "tvm"


def matmul(sizes: dict[str, int]) -> list[Any]:
    a, b = te.placeholder((sizes["M"], sizes["K"]), name="A"), te.placeholder((sizes["K"], sizes["N"]), name="B")
    k = te.reduce_axis((0, sizes["K"]), "k")
    return [a, b, te.compute((sizes["M"], sizes["N"]), lambda i, j: te.sum(a[i, k] * b[k, j], axis=k), name="C")]


def softmax(sizes: dict[str, int]) -> list[Any]:
    x = te.placeholder((sizes["R"], sizes["C"]), name="x")
    # TVM's own softmax with its polynomial `exp`, which vectorises.
    return [x, tvm.topi.nn.fast_softmax(x)]


def harris(sizes: dict[str, int]) -> list[Any]:
    h, w = sizes["H"], sizes["W"]
    rgb = te.placeholder((3, h, w), name="rgb")

    def stage(name: str, shorter: int, narrower: int, value: Callable[[Any, Any], Any]) -> Any:
        return te.compute((h - shorter, w - narrower), value, name=name)

    def window(name: str, a: Any, b: Any) -> Any:
        down = stage(
            f"c{name}", 4, 2, lambda y, x: a[y, x] * b[y, x] + a[y + 1, x] * b[y + 1, x] + a[y + 2, x] * b[y + 2, x]
        )
        return stage(f"s{name}", 4, 4, lambda y, x: down[y, x] + down[y, x + 1] + down[y, x + 2])

    g = stage("gray", 0, 0, lambda y, x: 0.299 * rgb[0, y, x] + 0.587 * rgb[1, y, x] + 0.114 * rgb[2, y, x])

    def sobel(step: Callable[[int], Any]) -> Any:
        return (step(0) + 2.0 * step(1) + step(2)) * (1 / 12)

    gx = stage("gx", 2, 2, lambda y, x: sobel(lambda d: g[y + d, x + 2] - g[y + d, x]))
    gy = stage("gy", 2, 2, lambda y, x: sobel(lambda d: g[y + 2, x + d] - g[y, x + d]))
    xx, yy, xy = window("xx", gx, gx), window("yy", gy, gy), window("xy", gx, gy)
    trace = stage("trace", 4, 4, lambda y, x: xx[y, x] + yy[y, x])
    out = stage("out", 4, 4, lambda y, x: xx[y, x] * yy[y, x] - xy[y, x] * xy[y, x] - 0.04 * trace[y, x] * trace[y, x])
    return [rgb, out]


KERNELS = {
    "matmul": (matmul, {"M": 768, "N": 768, "K": 768}),
    "softmax": (softmax, {"R": 512, "C": 1024}),
    "harris": (harris, {"H": 768, "W": 1024}),
}


def problem(name: str) -> tuple[Any, Any]:
    define, sizes = KERNELS[name]
    target = {"kind": "llvm", "mcpu": tvm.target.codegen.llvm_get_system_cpu(), "num-cores": 1}
    return te.create_prim_func(define(sizes)), tvm.target.Target(target)


def build(module: Any, target: Any, _constants: object) -> Any:
    """TVM's default, but for importing every tensor intrinsic, which costs seconds a batch and is no use to floats."""
    return tvm.build(module, target=target)


def search(name: str) -> None:
    """Runs until it is stopped. Short samples and small batches let it measure more, and lose less at the end."""
    os.setsid()
    timing = meta_schedule.runner.EvaluatorConfig(number=1, min_repeat_ms=30)
    meta_schedule.tune_tir(
        *problem(name),
        work_dir=str(FOUND / name),
        max_trials_global=1_000_000,
        num_trials_per_iter=32,
        builder=meta_schedule.builder.LocalBuilder(max_workers=1, timeout_sec=15, f_build=build),
        runner=meta_schedule.runner.LocalRunner(timeout_sec=10, evaluator_config=timing),
        num_tuning_cores=1,
        seed=1,
    )


def found(name: str, arrays: list[Array], count: int = 5) -> tuple[list[Runner], list[Any], int]:
    """Runners for the best few schedules, the tensors that they use, and how many trials the search made."""
    function, target = problem(name)
    database = meta_schedule.database.JSONDatabase(work_dir=str(FOUND / name), allow_missing=False)
    records = sorted(database.get_all_tuning_records(), key=lambda record: float(record.run_secs[0]))
    tensors = [tvm.runtime.tensor(array) for array in arrays]

    def runner(record: Any) -> Runner:
        schedule = tvm.s_tir.Schedule(record.workload.mod)
        record.trace.apply_to_schedule(schedule, remove_postproc=False)
        entry = tvm.build(schedule.mod, target=target)["main"]
        return repeated(lambda: entry(*tensors))

    return [runner(record) for record in records[:count]], tensors, len(records)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("kernels", nargs="*", default=list(KERNELS))
    options = parser.parse_args()
    for name in options.kernels:
        shutil.rmtree(FOUND / name, ignore_errors=True)
        (FOUND / name).mkdir(parents=True)
        child = multiprocessing.Process(target=search, args=(name,))
        child.start()
        child.join(options.seconds)
        assert child.pid
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)


if __name__ == "__main__":
    main()
