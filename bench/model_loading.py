"""Times a model's first result, its peak memory, and sentences of many lengths. Each figure is from a new process."""

from __future__ import annotations

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

_SENTENCES, _LENGTHS = 200, 54


def first_result_from_onnx(runtime: str, path: str, shape: list[int], is_text: bool) -> dict[str, float]:
    start = time.perf_counter()
    import numpy as np

    if runtime == "plait":
        import plait.onnx

        session = plait.onnx.InferenceSession(path, threads=2)
    else:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 2
        session = onnxruntime.InferenceSession(path, options)
    feed = {each.name: np.ones(shape, np.int64 if is_text else np.float32) for each in session.get_inputs()}
    session.run(None, feed)
    seconds, faults = time.perf_counter() - start, []
    for _ in range(4):
        session.run(None, feed)
        faults.append(resource.getrusage(resource.RUSAGE_SELF).ru_minflt)
    [peak] = (int(line.split()[1]) for line in Path("/proc/self/status").read_text().splitlines() if "VmHWM" in line)
    return {"seconds": seconds, "MB": peak / 1024, "faults": faults[-1] - faults[0]}


def first_result_from_torch(backend: str, name: str) -> dict[str, float]:
    import torch
    from pretrained import CASES, THREADS, loaded

    [case] = (case for case in CASES if case.name == name)
    model, inputs = loaded(case.model), case.inputs()
    torch.set_num_threads(THREADS)
    with torch.no_grad():
        start = time.perf_counter()
        torch.compile(model, backend=backend)(*inputs)
        return {"seconds": time.perf_counter() - start}


def in_new_process(cache: str, function: Any, *arguments: Any) -> Any:
    """`cache` is a folder."""
    words = [sys.executable, __file__, json.dumps([function.__name__, *arguments])]
    settings = {"XDG_CACHE_HOME": cache, "PLAIT_CACHE_MB": "500", "TORCHINDUCTOR_CACHE_DIR": cache}
    home = {"HF_HOME": os.environ.get("HF_HOME", str(Path.home() / ".cache" / "huggingface"))}
    return json.loads(
        subprocess.run(words, env=os.environ | settings | home, check=True, stdout=subprocess.PIPE).stdout
    )


def loading_rows() -> Iterator[list[str]]:
    from pretrained import CASES, exported

    for case in (case for case in CASES if case.shape[1] != 16):
        with tempfile.TemporaryDirectory() as cache:
            arguments = exported(case), case.shape, case.is_text
            peer, cold, warm = (
                in_new_process(cache, first_result_from_onnx, own, *arguments) for own in ("peer", "plait", "plait")
            )
        with tempfile.TemporaryDirectory() as cache:
            tracing, own = (
                in_new_process(cache, first_result_from_torch, own, case.name) for own in ("aot_eager", "plait")
            )
        yield [
            case.name,
            *(f"{each['seconds']:.2f}" for each in (cold, warm, peer)),
            f"{own['seconds'] - tracing['seconds']:.1f}",
            *(f"{each['MB']:.0f}" for each in (cold, warm, peer)),
            str(cold["faults"] + warm["faults"]),
        ]


def sentences() -> Iterator[list[str]]:
    """No session has seen any length before its pass starts."""
    import harness
    import numpy as np
    import plait.onnx
    from models import onnx_runtime
    from pretrained import CASES, THREADS, exported

    random, path = np.random.default_rng(0), exported(CASES[0])
    lengths = random.permutation(np.resize(np.arange(5, 5 + _LENGTHS), _SENTENCES))
    feeds = [{"input_0": random.integers(1000, 20000, (1, n)), "input_1": np.ones((1, n), np.int64)} for n in lengths]
    makers: dict[str, Callable[[], Any]] = {
        "Plait": lambda: plait.onnx.InferenceSession(path, threads=THREADS),
        "ONNX Runtime": lambda: onnx_runtime(path),
    }
    times: dict[str, list[float]] = {name: [] for name in makers}
    for _ in range(5):
        results = []
        for name, make in makers.items():
            session = make()
            time.sleep(harness.SETTLE_S)
            start = time.perf_counter()
            results.append([session.run(None, feed)[0] for feed in feeds])
            times[name].append(time.perf_counter() - start)
        for own, other in zip(*results, strict=True):
            np.testing.assert_allclose(own, other, atol=1e-4)
    yield [f"{np.median(own):.2f}" for own in times.values()]


def main() -> None:
    import harness

    seconds = ["from ONNX, s", "cached, s", "ONNX Runtime, s", "beyond tracing, s"]
    memory = ["peak, MB", "cached, MB", "ONNX Runtime, MB", "fresh pages"]
    harness.print_table("The first result", ["model", *seconds, *memory], loading_rows())
    harness.print_table(f"{_SENTENCES} sentences of {_LENGTHS} lengths", ["Plait, s", "ONNX Runtime, s"], sentences())


if __name__ == "__main__":
    if sys.argv[1:]:
        name, *given = json.loads(sys.argv[1])
        print(json.dumps(globals()[name](*given)))
    else:
        main()
