"""Checks and times the kernels that prepare.py left beside this file. Needs an NVIDIA driver and PyTorch."""

from __future__ import annotations

import ctypes
import json
import statistics
import struct
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

HERE = Path(__file__).resolve().parent
DEVICE = "cuda"
TYPES = {"u8": torch.uint8, "f16": torch.float16, "f32": torch.float32, "f64": torch.float64}
MOST_DYNAMIC_SHARED_BYTES = 8  # a CUfunction_attribute
ROUNDS, CALLS = 9, 10

Tensors = dict[str, Any]
Work = Callable[[], Any]

# What PyTorch makes of an example's inputs. Its products are cuBLAS's.
PEERS: dict[str, Callable[[Tensors, float], Any]] = {
    "axpy": lambda t, scalar: torch.add(t["y"], t["x"], alpha=scalar),
    "blur": lambda t, _: torch.nn.functional.avg_pool2d(t["image"][None], 3, stride=1)[0],
    "layer_norm": lambda t, _: torch.nn.functional.layer_norm(t["x"], t["gain"].shape, t["gain"], t["bias"]),
    "matmul": lambda t, _: t["A"] @ t["B"],
    "softmax": lambda t, _: torch.softmax(t["x"], 1),
    "tensor_cores": lambda t, _: t["A"] @ t["B"],
}


def call(name: str, *arguments: object) -> None:
    status = getattr(DRIVER, name)(*arguments)
    if status != 0:
        raise RuntimeError(f"{name} failed with {status}")


def loaded(program: dict[str, Any], tensors: Tensors, scalar: float) -> Work:
    """The program's launches, on the default stream of the context that PyTorch has made current."""
    module = ctypes.c_void_p()
    call("cuModuleLoadData", ctypes.byref(module), (HERE / program["ptx"]).read_bytes())
    scratch = [torch.zeros(size, dtype=torch.uint8, device=DEVICE) for size in program["scratch_bytes"]]

    def bits_of(argument: dict[str, Any]) -> int:
        if "scratch" in argument:
            return int(scratch[argument["scratch"]].data_ptr())
        if argument.get("parameter") in tensors:
            return int(tensors[argument["parameter"]].data_ptr())
        return int(argument.get("value", int.from_bytes(struct.pack("<f", scalar), "little")))

    launches = []
    for launch in program["launches"]:
        function = ctypes.c_void_p()
        call("cuModuleGetFunction", ctypes.byref(function), module, launch["kernel"].encode())
        call("cuFuncSetAttribute", function, MOST_DYNAMIC_SHARED_BYTES, launch["shared_bytes"])
        values = [ctypes.c_int64(bits_of(argument)) for argument in launch["arguments"]]
        pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        sizes = [*launch["grid"], *launch["block"], launch["shared_bytes"]]
        launches.append(((function, *sizes, None, pointers, None), values, scratch))

    def run() -> None:
        for arguments, *_kept_alive in launches:
            call("cuLaunchKernel", *arguments)

    return run


def arrays_of(program: dict[str, Any]) -> list[dict[str, Any]]:
    return [each for each in program["parameters"] if "shape" in each]


def stored(name: str, array: dict[str, Any], ending: str) -> Any:
    data = bytearray((HERE / f"{name}.{array['name']}.{ending}").read_bytes())
    return torch.frombuffer(data, dtype=TYPES[array["type"]]).reshape(array["shape"]).to(DEVICE)


def random_like(array: dict[str, Any]) -> Any:
    values = torch.rand(array["shape"], device=DEVICE) * (256 if array["type"] == "u8" else 1)
    return values.to(TYPES[array["type"]])


def is_right(case: dict[str, Any], scalar: float) -> bool:
    name, arrays = case["name"], arrays_of(case["checked"])
    tensors = {each["name"]: stored(name, each, "in") if each["read"] else random_like(each) for each in arrays}
    run = loaded(case["checked"], tensors, scalar)
    run()
    torch.cuda.synchronize()
    pairs = [(tensors[each["name"]], stored(name, each, "out")) for each in arrays if each["written"]]
    return all(torch.equal(*pair) if case["exact"] else torch.allclose(*pair, rtol=1e-4, atol=1e-5) for pair in pairs)


def median_seconds(works: list[Work]) -> list[float]:
    """Each takes its turn in every round. The first round only warms up."""
    samples: list[list[float]] = [[] for _ in works]
    for _ in range(ROUNDS + 1):
        for work, own in zip(works, samples, strict=True):
            start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
            start.record()
            for _ in range(CALLS):
                work()
            end.record()
            end.synchronize()
            own.append(start.elapsed_time(end) / 1e3 / CALLS)
    return [statistics.median(own[1:]) for own in samples]


def measured(case: dict[str, Any], scalar: float) -> dict[str, Any]:
    arrays = arrays_of(case["timed"])
    tensors = {each["name"]: random_like(each) for each in arrays}
    # The copy reads and writes as many bytes as the kernel must.
    moved = sum(tensors[each["name"]].nbytes * (each["read"] + each["written"]) for each in arrays)
    source, target = torch.empty((2, moved // 32 * 16), dtype=torch.uint8, device=DEVICE)
    works: list[Work] = [loaded(case["timed"], tensors, scalar), lambda: target.copy_(source)]
    peer = PEERS.get(case["name"].split(".")[0])
    if peer:
        works.append(lambda: peer(tensors, scalar))
    seconds = median_seconds(works)
    right = is_right(case, scalar)
    if peer:
        output = tensors[arrays[-1]["name"]]
        right = right and torch.allclose(output, peer(tensors, scalar).to(output.dtype), rtol=2e-3, atol=1e-3)
    return {
        "name": case["name"],
        "sizes": case["sizes"],
        "right": right,
        "seconds": seconds[0],
        "of_copy": seconds[1] / seconds[0],
        "of_peer": seconds[2] / seconds[0] if peer else None,
    }


def main() -> int:
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    listed = json.loads((HERE / "cases.json").read_text())
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}. Ratios above 1 mean that Plait is faster.\n")
    print("| Kernel | Sizes | Result | Time | Of a copy | Of PyTorch |\n| --- | --- | --- | --- | --- | --- |")
    rows = []
    for case in listed["cases"]:
        rows.append(row := measured(case, listed["scalar"]))
        of_peer = f"{row['of_peer']:.2f}" if row["of_peer"] else ""
        cells = [
            "right" if row["right"] else "WRONG",
            f"{row['seconds'] * 1e3:.3f} ms",
            f"{row['of_copy']:.2f}",
            of_peer,
        ]
        print("| " + " | ".join([row["name"], row["sizes"], *cells]) + " |", flush=True)
    (HERE / "results.json").write_text(json.dumps({"version": 1, "device": torch.cuda.get_device_name(), "rows": rows}))
    return 0 if all(row["right"] for row in rows) else 1


if __name__ == "__main__":
    DRIVER = ctypes.CDLL("libcuda.so.1")
    sys.exit(main())
