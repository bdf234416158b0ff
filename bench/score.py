"""One row of the scoreboard: a kernel beside its peers and the machine's two roofs, all timed in turns."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from harness import MARCH, ROOT, Kernel, Runner, aligned, compile_c, interleaved, workers_apart

Wanted = Callable[[str], bool]  # chooses rows by name
ARITHMETIC = ("f32", "f64", "i32", "i8")  # as roofline.c counts them


@dataclass(frozen=True)
class Work:
    """What no schedule can avoid."""

    operations: float
    arithmetic: str
    read_bytes: int
    written_bytes: int
    threads: int = 2


@dataclass(frozen=True)
class Row:
    family: str
    name: str
    seconds: float
    peer: str
    peer_seconds: float
    roof: str
    roof_seconds: float
    compile_seconds: float

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.seconds

    @property
    def share(self) -> float:
        return self.roof_seconds / self.seconds


@dataclass(frozen=True)
class Timings:
    seconds: Mapping[str, float]
    roof: str
    roof_seconds: float

    def row(self, family: str, name: str, kernel: Kernel, ours: str, peers: Mapping[str, str]) -> Row:
        """`peers` gives each rival runner's name in the table. The fastest counts."""
        best = min(peers, key=self.seconds.__getitem__)
        roof = (self.roof, self.roof_seconds)
        return Row(family, name, self.seconds[ours], peers[best], self.seconds[best], *roof, kernel.compile_s)


@functools.cache
def _roofs() -> ctypes.CDLL:
    library = compile_c(ROOT / "bench/roofline.c", "roofline", ["gcc", "-O2", MARCH, "-fopenmp"])
    library.operations_in_call.restype = ctypes.c_double
    return library


def _mover(work: Work, bypass: bool) -> Runner:
    buffers = [aligned((size,), "u1") for size in (work.read_bytes, work.written_bytes)]
    for buffer in buffers:
        buffer.fill(1)  # untouched pages would all be one page of zeros

    def run(calls: int) -> None:
        places = [x for b in buffers for x in (ctypes.c_void_p(b.ctypes.data), ctypes.c_size_t(b.nbytes))]
        _roofs().move(*places, bypass, work.threads, calls)

    return run


def contest(
    runners: Mapping[str, Runner],
    work: Work,
    seconds: float = 0.2,
    rounds: int = 7,
    reset: Callable[[], object] | None = None,
) -> Timings:
    """Each runner must have run once, so that its threads exist."""
    kind = ARITHMETIC.index(work.arithmetic)
    roofs: dict[str, Runner] = {
        "calculate": lambda calls: _roofs().calculate(kind, work.threads, calls),
        "move": _mover(work, False),
        "bypass": _mover(work, True),
    }
    roofs["calculate"](1)
    with workers_apart():
        times = interleaved({**runners, **roofs}, seconds, rounds, reset)
    calculating = times.pop("calculate") * work.operations / (_roofs().operations_in_call(kind) * work.threads)
    moving = min(times.pop("move"), times.pop("bypass"))
    return Timings(times, "arithmetic" if calculating > moving else "memory", max(calculating, moving))
