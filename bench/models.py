"""Times pretrained models under Plait's two front ends, beside ONNX Runtime, OpenVINO and frozen Inductor.

All run in f32 on two threads, and every output is checked against eager PyTorch. The weights come from Hugging Face.
"""

from __future__ import annotations

import argparse
import copy
import functools
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

os.environ.setdefault("OMP_NUM_THREADS", "2")

import harness  # noqa: E402
import numpy as np  # noqa: E402
import onnxruntime  # noqa: E402
import openvino  # noqa: E402
import plait.onnx  # noqa: E402
import torch  # noqa: E402
from pretrained import CASES, OTHER_CASES, THREADS, Case, exported, loaded  # noqa: E402

PLAIT = ("Plait, ONNX", "Plait, PyTorch")
PEERS = ("ONNX Runtime", "OpenVINO", "Inductor")
Call = Callable[[], Any]


def onnx_runtime(path: str) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    # Its threads would otherwise go on spinning while the next contender is timed.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


def from_onnx(name: str, path: str, feed: dict[str, Any]) -> Call:
    if name == "OpenVINO":
        model = openvino.Core().read_model(path)
        model.reshape({key: list(value.shape) for key, value in feed.items()})
        options = {"INFERENCE_NUM_THREADS": THREADS, "INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY"}
        request = openvino.compile_model(model, "CPU", options | {"ENABLE_CPU_PINNING": False}).create_infer_request()
        return lambda: request.infer(feed, share_inputs=True, share_outputs=True)[0]
    session = onnx_runtime(path) if name == "ONNX Runtime" else plait.onnx.InferenceSession(path, threads=THREADS)
    return lambda: session.run(None, feed)[0]


def from_torch(name: str, model: Any, inputs: Sequence[Any]) -> Call:
    if name != "Inductor":
        return functools.partial(torch.compile(model, backend="plait", options={"strict": True}), *inputs)
    # As options of torch.compile, these would come too late for the tracing.
    with torch._inductor.config.patch(freezing=True, max_autotune=True):
        call = functools.partial(torch.compile(copy.deepcopy(model)), *inputs)
        call()
    return call


def contenders(case: Case, inputs: Sequence[Any], names: Sequence[str]) -> Iterator[tuple[str, Callable[[], Call]]]:
    """A peer gets each way of writing attention, since its fusions suit one or the other."""
    feed = {f"input_{number}": each.numpy() for number, each in enumerate(inputs)}
    for name in names:
        if name in ("Inductor", "Plait, PyTorch"):
            yield name, functools.partial(from_torch, name, loaded(case.model), inputs)
            continue
        for attention in ("sdpa", "eager")[: 1 + (name in PEERS and "resnet" not in case.model)]:
            yield f"{name}/{attention}", functools.partial(from_onnx, name, exported(case, attention), feed)


def measure(case: Case, names: Sequence[str], seconds: float) -> dict[str, float]:
    torch.compiler.reset()
    inputs = case.inputs()
    wanted = loaded(case.model)(*inputs).numpy()
    runners = {}
    for name, make in contenders(case, inputs, names):
        got = np.asarray((call := make())())
        if not np.abs(got - wanted).max() <= 1e-4 * np.abs(wanted).max():
            raise SystemExit(f"{name} is wrong on {case.name}")
        runners[name] = harness.repeated(call)
    with harness.workers_apart():
        times = harness.interleaved(runners, seconds, rounds=7)
    return {name: min(own for key, own in times.items() if key.startswith(name)) for name in names}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="parts of the names of those to run")
    parser.add_argument("--seconds", type=float, default=1.5, help="for each contender and case")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    options = parser.parse_args()
    names, ratios = [*PLAIT, *options.peers], []

    def rows() -> Iterator[list[str]]:
        for case in [case for case in CASES + OTHER_CASES if any(part in case.name for part in options.cases)] or CASES:
            times = measure(case, names, options.seconds)
            ratios.append([min(times[peer] for peer in options.peers) / times[own] for own in PLAIT])
            figures = (f"{1e3 * times[name]:.2f}" for name in names)
            yield [case.name, *figures, *(f"{own:.2f}" for own in ratios[-1])]

    torch.set_num_threads(THREADS)
    header = ["model", *(f"{name}, ms" for name in names), "ratio, ONNX", "ratio, PyTorch"]
    with torch.no_grad():
        harness.print_table("Models", header, rows())
    means = [harness.geometric_mean(column) for column in zip(*ratios, strict=True)]
    print(f"\nOver the best peer: {means[0]:.2f} from ONNX, and {means[1]:.2f} from PyTorch.")


if __name__ == "__main__":
    main()
