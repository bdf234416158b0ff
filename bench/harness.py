"""What the benchmarks share: Plait kernels in this process, interleaved timing, and tables."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import itertools
import math
import os
import statistics
import subprocess
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
ONEDNN = BUILD / "bench-onednn"
# "host", or "x86-64-v3" when `make bench` holds Plait and its peers to AVX2.
TARGET = os.environ.get("BENCH_TARGET", "host")
MARCH = f"-march={'native' if TARGET == 'host' else TARGET}"
DTYPES = {"bool": "?", **{f"{kind}{bits}": f"{kind}{bits // 8}" for kind in "iuf" for bits in (8, 16, 32, 64)}}
SHORTEST_SAMPLE_S = 5e-3
# Long enough for the last runtime's idle threads to stop spinning.
SETTLE_S = 0.01

Array = np.ndarray[Any, Any]
Runner = Callable[[int], object]  # makes that many calls


class _Descriptor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("type_code", ctypes.c_uint8),
        ("type_bits", ctypes.c_uint8),
        ("type_lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


@functools.cache
def _bridge() -> ctypes.CDLL:
    library = ctypes.CDLL(str(BUILD / "bench" / "libplait_bridge.so"))
    library.bridge_compile.restype = ctypes.c_void_p
    library.bridge_parameters.restype = library.bridge_shapes.restype = ctypes.c_char_p
    library.bridge_call.restype = library.bridge_candidates.restype = ctypes.c_char_p
    library.bridge_term_name.restype = ctypes.c_char_p
    library.bridge_flops.restype = ctypes.c_double
    return library


def _words(values: Mapping[str, int] | None) -> Any:
    words = [str(word).encode() for pair in (values or {}).items() for word in pair]
    return (ctypes.c_char_p * (len(words) + 1))(*words, None)


def describe(array: Array) -> _Descriptor:
    numbers = ctypes.c_int64 * array.ndim
    code = {"i": 0, "u": 1, "f": 2, "V": 4, "b": 6}[array.dtype.kind]
    strides = numbers(*(stride // array.itemsize for stride in array.strides))
    return _Descriptor(array.ctypes.data, 1, 0, array.ndim, code, 8 * array.itemsize, 1, numbers(*array.shape), strides)


class Kernel:
    """A compiled kernel. Sizes that are not given are left to run time."""

    def __init__(
        self,
        path: Path | str,
        schedule: str = "auto",
        sizes: Mapping[str, int] | None = None,
        *,
        kernel: str = "",
        settings: Mapping[str, int] | None = None,
        threads: int = 2,
    ) -> None:
        start = time.perf_counter()
        names = (str(ROOT / path).encode(), kernel.encode(), schedule.encode(), TARGET.encode())
        self._handle = ctypes.c_void_p(_bridge().bridge_compile(*names, _words(sizes), _words(settings), threads))
        if not self._handle:
            raise RuntimeError(f"{path} does not compile under {schedule}")
        self.compile_s = time.perf_counter() - start
        self._threads = threads

    def flops(self) -> float:
        """Of the program as written, at the given sizes."""
        return float(_bridge().bridge_flops(self._handle))

    def shapes(self) -> list[tuple[str, str, str, list[int]]]:
        """Each parameter's name, type and role (input, output or scalar), and its extents at the given sizes."""
        lines = (line.split() for line in _bridge().bridge_shapes(self._handle).decode().splitlines())
        return [(name, scalar, role, [*map(int, extents)]) for name, scalar, role, *extents in lines]

    def bind(self, *arguments: Array | float) -> Runner:
        """Arguments as declared, then the outputs."""
        kinds = [word.split(":")[1] for word in _bridge().bridge_parameters(self._handle).decode().split()]
        held: list[Any] = [
            describe(np.asarray(value)) if kind == "array" else np.array(value, f"{kind[0]}{int(kind[1:]) // 8}")
            for kind, value in zip(kinds, arguments, strict=True)
        ]
        addresses = [ctypes.addressof(x) if isinstance(x, _Descriptor) else x.ctypes.data for x in held]
        pointers = (ctypes.c_void_p * len(held))(*addresses)

        def run(calls: int = 1) -> object:
            if failure := _bridge().bridge_call(self._handle, pointers, self._threads, ctypes.c_int64(calls)):
                raise RuntimeError(failure.decode())
            return held, arguments  # keeps them alive

        return run


def candidates_of(path: Path, sizes: Mapping[str, int], threads: int) -> list[tuple[str, list[float], str]]:
    """auto's choice and then its neighbours, each as the knob that differs, the terms of its cost, and its text."""
    text = _bridge().bridge_candidates(str(path).encode(), _words(sizes), threads).decode()
    entries = (entry.split("\n", 2) for entry in text.split("\n\n") if entry)
    return [(knob.strip(), [*map(float, terms.split())], schedule) for knob, terms, schedule in entries]


def term_names() -> list[str]:
    names = (_bridge().bridge_term_name(term) for term in itertools.count())
    return [name.decode() for name in itertools.takewhile(bool, names)]


def repeated(call: Callable[[], object]) -> Runner:
    def run(calls: int) -> None:
        for _ in range(calls):
            call()

    return run


def aligned(shape: Sequence[int], dtype: Any, seed: int | None = None) -> Array:
    """An array that starts on a cache line: zeros or, with a seed, random."""
    count = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(count + 64, np.uint8)
    start = -raw.ctypes.data % 64
    array: Array = raw[start : start + count].view(dtype).reshape(shape)
    if seed is not None:
        random = np.random.default_rng(seed)
        is_float = array.dtype.kind in "fc"
        array[...] = random.uniform(-1, 1, shape) if is_float else random.integers(0, 256, shape).astype(dtype)
    return array


def interleaved(
    runners: Mapping[str, Runner], seconds: float = 0.25, rounds: int = 3, reset: Callable[[], object] | None = None
) -> dict[str, float]:
    """The seconds for a call of each. They take turns for about `seconds` each, and at least `rounds` times.

    The first runner's time is its median. A shared machine changes speed from one second to the next, so another's is
    that times the median of their ratios, turn by turn.

    `reset` runs before every sample, outside the timing. A sample that is not one long call follows an untimed call,
    which wakes the runner's threads.
    """

    def timed(run: Runner, calls: int) -> float:
        if reset:
            reset()
        start = time.perf_counter()
        run(calls)
        return time.perf_counter() - start

    first = {name: timed(run, 1) for name, run in runners.items()}
    is_long = {name: once > 20 * SETTLE_S for name, once in first.items()}
    samples = {name: [first[name]] if is_long[name] else [] for name in runners}
    calls = {
        name: 1 if is_long[name] else math.ceil(SHORTEST_SAMPLE_S / timed(run, 1)) for name, run in runners.items()
    }
    order = list(runners)
    while order:
        for name in list(order):
            if (
                len(samples[name]) >= rounds
                and len(samples[name]) * (calls[name] * min(samples[name]) + SETTLE_S) > seconds
            ):
                order.remove(name)
                continue
            time.sleep(SETTLE_S)
            if not is_long[name]:
                timed(runners[name], 1)
            samples[name].append(timed(runners[name], calls[name]) / calls[name])
        order.reverse()
    base = next(iter(samples.values()))
    return {
        name: statistics.median(base) * statistics.median(own / other for own, other in zip(values, base, strict=False))
        for name, values in samples.items()
    }


@contextlib.contextmanager
def workers_apart() -> Iterator[None]:
    """Left alone, a worker that slept often wakes on its caller's core, and that runtime runs at half speed."""
    cores = sorted(os.sched_getaffinity(0))
    for thread in map(int, os.listdir("/proc/self/task")):
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(thread, cores[:1] if thread == threading.get_native_id() else cores[-1:])
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def compile_c(source: Path, name: str, command: Sequence[str], libraries: Sequence[str] = ()) -> ctypes.CDLL:
    """Builds a peer as a shared library, unless it is up to date."""
    output = BUILD / "bench" / f"{name}-{TARGET}.so"
    if not output.exists() or output.stat().st_mtime < source.stat().st_mtime:
        subprocess.run([*command, "-shared", "-fPIC", str(source), "-o", str(output), *libraries], check=True)
    return ctypes.CDLL(str(output))


def geometric_mean(values: Iterable[float]) -> float:
    return statistics.geometric_mean(values)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """In Markdown, a row at a time."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n| --- |{' ---: |' * (len(header) - 1)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
