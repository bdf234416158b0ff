"""Compiles Halide pipelines ahead of time, keeps the libraries, and calls them with no Python in between."""

from __future__ import annotations

import ctypes
import hashlib
import inspect
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import halide as hl
from halide_pipelines import Pipeline
from harness import BUILD, TARGET, Array, Runner, repeated

AUTOSCHEDULERS = ("Adams2019", "Mullapudi2016")
THREADS = 2
MACHINE = hl.get_host_target() if TARGET == "host" else hl.Target("x86-64-linux-sse41-avx-avx2-fma-f16c")

Definition = Callable[..., Pipeline]
Arguments = Sequence[Array | float]


class _Dimension(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_int32) for name in ("min", "extent", "stride", "flags"))


class _Buffer(ctypes.Structure):
    _fields_ = (
        ("device", ctypes.c_uint64),
        ("device_interface", ctypes.c_void_p),
        ("host", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("type_code", ctypes.c_uint8),
        ("type_bits", ctypes.c_uint8),
        ("type_lanes", ctypes.c_uint16),
        ("dimensions", ctypes.c_int32),
        ("dim", ctypes.POINTER(_Dimension)),
        ("padding", ctypes.c_void_p),
    )


def _axes(array: Array) -> list[tuple[int, int]]:
    """Extents and strides, innermost first."""
    return [(extent, stride // array.itemsize) for extent, stride in zip(array.shape, array.strides, strict=True)][::-1]


def _describe(array: Array) -> _Buffer:
    axes = (_Dimension * array.ndim)(*(_Dimension(0, extent, stride, 0) for extent, stride in _axes(array)))
    return _Buffer(
        0, None, array.ctypes.data, 0, "iuf".index(array.dtype.kind), 8 * array.itemsize, 1, array.ndim, axes
    )


def _fix_shape(parameter: Any, array: Array) -> None:
    """Halide gets to know the sizes, as Plait does."""
    parameter.set_host_alignment(64)
    for d, (extent, stride) in enumerate(_axes(array)):
        parameter.dim(d).set_bounds(0, extent).set_stride(stride).set_estimate(0, extent)


def _parameters(inputs: Arguments) -> list[Any]:
    parameters = []
    for n, value in enumerate(inputs):
        if isinstance(value, float):
            parameters.append(hl.Param(hl.Float(32), f"scalar{n}"))
            parameters[-1].set_estimate(value)
        else:
            scalar = (hl.Float if value.dtype.kind == "f" else hl.UInt)(8 * value.itemsize)
            parameters.append(hl.ImageParam(scalar, value.ndim, f"array{n}"))
            _fix_shape(parameters[-1], value)
    return parameters


def _compile(definition: Definition, schedule: str, inputs: Arguments, output: Array, library: Path) -> None:
    parameters = _parameters(inputs)
    pipeline = definition(*parameters)
    _fix_shape(pipeline.output.output_buffer(), output)
    pipeline.output.set_estimates([(0, extent) for extent, _ in _axes(output)])
    target = MACHINE.with_feature(hl.TargetFeature.NoAsserts).with_feature(hl.TargetFeature.NoBoundsQuery)
    whole = hl.Pipeline(pipeline.output)
    if schedule in AUTOSCHEDULERS:
        hl.load_plugin(str(next(Path(hl.install_dir()).glob(f"lib*/libautoschedule_{schedule.lower()}.so"))))
        whole.apply_autoscheduler(target, hl.AutoschedulerParams(schedule, {"parallelism": str(THREADS)}))
    else:
        for axis, (extent, _) in zip(pipeline.output.args(), _axes(output), strict=True):
            pipeline.output.bound(axis, 0, extent)
        pipeline.schedules[schedule]()
    code = library.with_suffix(".o")
    whole.compile_to_object(str(code), parameters, "pipeline", target)
    subprocess.run(["cc", "-shared", code, "-o", library, "-lpthread", "-ldl", "-lm"], check=True)
    code.unlink()


def hand_schedules(definition: Definition, inputs: Arguments) -> list[str]:
    return list(definition(*_parameters(inputs)).schedules)


def halide_runner(definition: Definition, schedule: str, inputs: Arguments, output: Array) -> Runner:
    """`schedule` is one of the pipeline's own or an autoscheduler."""
    source = inspect.getsource(definition)
    digest = hashlib.sha256(f"{source}{output.shape}{MACHINE}{hl.install_dir()}".encode()).hexdigest()
    path = BUILD / "bench" / "halide" / f"{definition.__name__}-{schedule}-{digest[:12]}.so"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        _compile(definition, schedule, inputs, output, path)
    library = ctypes.CDLL(str(path))
    library.halide_set_num_threads(THREADS)
    arguments = [
        ctypes.c_float(value) if isinstance(value, float) else ctypes.pointer(_describe(value))
        for value in (*inputs, output)
    ]
    return repeated(lambda: library.pipeline(*arguments))
