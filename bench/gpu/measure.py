"""One case at its large sizes, on PyTorch's tensors: checked against the CPU, or timed beside a copy and its peer."""

from __future__ import annotations

import json
import math
import statistics
import time
from collections.abc import Callable
from typing import Any

import plait
import torch
from peers import PEERS
from workloads import Case

TYPES = {
    "u8": torch.uint8,
    "i8": torch.int8,
    "u16": torch.uint16,
    "i32": torch.int32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
}
# As a share of the largest result. An integer that is made from relaxed floats may be off by one.
TOLERANCES = {torch.bfloat16: 1e-2, torch.float16: 2e-3, torch.float32: 1e-4, torch.float64: 1e-9, torch.uint8: 5e-3}
SOLVES = ("cholesky", "lu", "trisolv")
ROUNDS = 7
SAMPLE_SECONDS = 3e-3
SLOW_SECONDS = 0.05

Work = Callable[[], Any]

# Plait's f32 products are not rounded to TF32, so the peers' must not be either.
torch.backends.cuda.matmul.allow_tf32 = False
torch.backends.cudnn.allow_tf32 = False
torch.backends.cudnn.benchmark = True


def difference(got: Any, wanted: Any, exact: bool) -> str:
    if exact:
        bytes_of = [each.reshape(-1, 1).view(torch.uint8) for each in (got, wanted)]
        same = (bytes_of[0] == bytes_of[1]).all(1).reshape(got.shape)
    else:
        largest = wanted.double().abs().max()
        same = (got.double() - wanted.double()).abs() <= TOLERANCES.get(got.dtype, 0) * largest
    if same.all():
        return ""
    place = tuple((~same).nonzero()[0].tolist())
    return f"{list(place)} is {got[place].item()}, not {wanted[place].item()}"


class Subject:
    def __init__(self, case: Case, target: str) -> None:
        self.case = case
        self.device = "cuda" if target.startswith("cuda") else "cpu"
        self.sizes = {name: int(size) for name, size in (pair.split("=") for pair in case.large.split(","))}
        self.module = plait.load(case.path)
        self.kernel = self.module.compile(case.kernel, case.schedule, sizes=self.sizes, target=target)
        report = json.loads(self.module.compile(case.kernel, "naive", sizes=self.sizes).emit("report"))
        self.exact = report["identity"]["numerics"] == "exact"
        self.parameters = report["parameters"]
        self.inputs = sum(each["role"] != "output" for each in self.parameters)
        self.written = [i for i, each in enumerate(self.parameters) if each["role"] in ("inout", "output")]
        torch.manual_seed(1)
        self.values = [self.random(each) for each in self.parameters]

    def random(self, parameter: dict[str, Any]) -> Any:
        if parameter["role"] in ("size", "scalar"):
            return self.sizes.get(parameter["name"], 0.5)
        shape, dtype = [int(extent) for extent in parameter["shape"]], TYPES[parameter["type"]]
        if not dtype.is_floating_point:
            limits = torch.iinfo(dtype)
            lowest, highest = (0, 1000) if dtype == torch.int32 else (limits.min, limits.max)
            return torch.randint(lowest, highest + 1, shape, device=self.device, dtype=torch.int32).to(dtype)
        if parameter["role"] == "output":
            return torch.full(shape, math.nan, device=self.device, dtype=dtype)
        values = torch.rand(shape, device=self.device, dtype=torch.float64 if dtype == torch.float64 else None)
        if self.case.kernel in SOLVES and len(shape) == 2:
            values += shape[0] * torch.eye(shape[0], device=self.device)
        return (values if parameter["name"] == "image" else 2 * values - 1).to(dtype)

    def copies(self, device: str) -> list[Any]:
        return [value.to(device, copy=True) if torch.is_tensor(value) else value for value in self.values]

    def call(self, kernel: Any, values: list[Any]) -> None:
        kernel(*values[: self.inputs], out=tuple(values[self.inputs :]) or None)

    def peers(self) -> dict[str, Callable[..., Any]]:
        peer = PEERS.get(self.case.subject) if self.device == "cuda" else None
        if peer is None:
            return {}
        options = {"max_autotune_pointwise": True, "coordinate_descent_tuning": True}
        compiled = {"Triton": torch.compile(peer.function, dynamic=False, options=options)} if peer.compiles else {}
        return {peer.library: peer.function} | compiled


def check(case: Case, target: str) -> dict[str, Any]:
    """Besides checking, this fills the driver's and PyTorch's caches of compiled code."""
    subject = Subject(case, target)
    got, wanted = subject.copies(subject.device), subject.copies("cpu")
    subject.call(subject.kernel, got)
    subject.call(subject.module.compile(case.kernel, "auto", sizes=subject.sizes), wanted)
    for i in subject.written:
        if wrong := difference(got[i], wanted[i].to(subject.device), subject.exact):
            return {"fault": f"{subject.parameters[i]['name']} {wrong}"}
    for name, peer in subject.peers().items():
        result = peer(*subject.copies(subject.device)[: subject.inputs])
        if wrong := difference(result, got[subject.written[-1]], exact=False):
            return {"fault": f"in {name}'s result, {wrong}"}
    return {"exact": subject.exact}


def seconds_of(work: Work, calls: int, device: str) -> float:
    if device == "cpu":
        started = time.perf_counter()
        for _ in range(calls):
            work()
        return (time.perf_counter() - started) / calls
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    # The device is kept busy from the start, so that the host's first call is not counted.
    work()
    start.record()
    for _ in range(calls):
        work()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1e3 / calls


def median_seconds(works: dict[str, Work], device: str) -> dict[str, float]:
    """Each takes its turn in every round."""
    once = {name: seconds_of(work, 1, device) for name, work in works.items()}
    samples: dict[str, list[float]] = {name: [] for name in works}
    for _ in range(ROUNDS if max(once.values()) < SLOW_SECONDS else 1):
        for name, work in works.items():
            samples[name].append(seconds_of(work, math.ceil(SAMPLE_SECONDS / once[name]), device))
    return {name: statistics.median(own) for name, own in samples.items()}


def timed(case: Case, target: str) -> dict[str, Any]:
    subject = Subject(case, target)
    values = subject.values
    # The copy reads and writes as many bytes as the kernel must.
    moved = sum(
        value.nbytes * (2 if parameter["role"] == "inout" else 1)
        for value, parameter in zip(values, subject.parameters, strict=True)
        if torch.is_tensor(value)
    )
    source, copy = torch.rand((2, moved // 128 * 16 + 16), device=subject.device)
    works: dict[str, Work] = {"Plait": lambda: subject.call(subject.kernel, values), "copy": lambda: copy.copy_(source)}
    own = subject.copies(subject.device)[: subject.inputs]
    for name, peer in subject.peers().items():
        works[name] = lambda peer=peer: peer(*own)  # type: ignore[misc]
    machine = torch.cuda.get_device_name() if subject.device == "cuda" else target
    return {"seconds": median_seconds(works, subject.device), "machine": f"{machine}, PyTorch {torch.__version__}"}
