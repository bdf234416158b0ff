"""Writes a model as text, a file of weights, and a C library that loads that file."""

from __future__ import annotations

import json
import os
import shlex
import shutil
import string
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from plait._errors import Error
from plait._models.runner import Runner
from plait._models.segment import ArrayOutput, Segment
from plait._models.weights import FileArray, Weight
from plait._module import parse
from plait._ops.terms import type_of
from plait._ops.text import plain_name
from plait.onnx._files import ModelFiles
from plait.onnx._model import Model, read

_WEIGHTS_VERSION = "1"
_TYPE_CODES = {
    "i": "PLAIT_INT",
    "u": "PLAIT_UINT",
    "f": "PLAIT_FLOAT",
    "c": "PLAIT_COMPLEX",
    "b": "PLAIT_BOOL",
    "V": "PLAIT_BFLOAT",
}
_DECLARATION = """
/* Reads ${name}.safetensors, at `path`, and prepares a state for ${name}_run. ${name}_release frees the state. */
#ifdef __cplusplus
extern "C"
#endif
int ${name}_load(const char* path, void** state, plait_error* error);
"""
_LOADER = """\
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "${name}.h"

static const unsigned char header_[] = {${header}};

static int fail_(plait_error* error, int status, const char* message) {
  if (error) *error = (plait_error){.message = message};
  return status;
}

int ${name}_load(const char* path_, void** state_, plait_error* error_) {
  const size_t size_ = ${size};
  if (!path_ || !state_) return fail_(error_, PLAIT_BAD_INPUT, "path or state is a null pointer");
  *state_ = NULL;
  FILE* file_ = fopen(path_, "rb");
  if (!file_) return fail_(error_, PLAIT_BAD_INPUT, "the file of weights cannot be opened; errno says why");
  char* bytes_ = malloc(size_ + 1);
  int status_;
  if (!bytes_) {
    status_ = fail_(error_, PLAIT_OUT_OF_MEMORY, "out of memory for the weights");
  } else if (fread(bytes_, 1, size_ + 1, file_) != size_ || memcmp(bytes_, header_, sizeof header_) != 0) {
    status_ = fail_(error_, PLAIT_BAD_INPUT, "the file of weights is cut short, or belongs to another model");
  } else {
    status_ = ${name}_prepare(${arrays}, state_, error_);
  }
  free(bytes_);
  fclose(file_);
  return status_;
}
"""


def _whole_segment(model: Model) -> Segment:
    runner, hint = Runner(model.graph), "run it with plait.onnx.InferenceSession"
    segment = model.first_segment(runner, is_export=True)
    if node := runner.node_after(segment):
        raise node.error(
            "unsupported",
            "it draws random numbers" if node.fallback else "one kernel must end before it, as a shape depends on data",
            hint,
        )
    if segment.knows_elements:
        raise Error("unsupported", f"error: the values of an input decide a shape\n  hint: {hint}")
    for name, output in segment.outputs.items():
        if not isinstance(output, ArrayOutput) or output.ends is not None:
            raise Error("unsupported", f"error: the output {name!r} has no shape before the run\n  hint: {hint}")
    if not segment.text:
        raise Error("input", "error: the model has no output")
    return segment


def _write_weights(path: Path, weights: Mapping[str, Weight]) -> tuple[bytes, dict[str, int]]:
    """In the safetensors format. Returns the bytes before the data, and where each array starts."""
    # The format allows no gaps, so the widest types come first.
    names = sorted(weights, key=lambda name: -weights[name].dtype.itemsize)
    entries: dict[str, object] = {"__metadata__": {"plait_weights": _WEIGHTS_VERSION}}
    starts, end = {}, 0
    for name in names:
        dtype, shape = weights[name].dtype, weights[name].shape or (1,)
        starts[name], end = end, end + weights[name].size * dtype.itemsize
        type = type_of(dtype).upper()
        entries[name] = {"dtype": type, "shape": shape, "data_offsets": [starts[name], end]}
    text = json.dumps(entries, separators=(",", ":")).encode()
    text += b" " * (-(8 + len(text)) % 64)
    header = len(text).to_bytes(8, "little") + text
    with path.open("wb") as file:
        file.write(header)
        for own in map(weights.__getitem__, names):
            file.write(np.ascontiguousarray(own.read() if isinstance(own, FileArray) else own).view(np.uint8).data)
    return header, {name: len(header) + start for name, start in starts.items()}


def _array_in_c(weight: Weight, start: int) -> str:
    shape, dtype = weight.shape or (1,), weight.dtype
    return (
        f"\n        &(plait_array){{.data = bytes_ + {start}, .device_type = PLAIT_CPU, .rank = {len(shape)}, "
        f".type_code = {_TYPE_CODES[dtype.kind]}, .type_bits = {8 * dtype.itemsize}, .type_lanes = 1, "
        f".shape = (int64_t[]){{{', '.join(map(str, shape))}}}}}"
    )


def _run(words: list[str], folder: Path) -> None:
    try:
        subprocess.run(words, cwd=folder, check=True, capture_output=True, text=True)
    except FileNotFoundError:
        raise Error(
            "target", f"error: cannot run {words[0]}\n  hint: install a C compiler, or name one in CC"
        ) from None
    except subprocess.CalledProcessError as error:
        raise Error("target", f"error: {shlex.join(words)} failed\n{error.stderr}") from None


def _build(folder: Path, name: str, target: str, segment: Segment, weights: Mapping[str, Weight]) -> list[str]:
    """Returns the names of the files to keep."""
    assert segment.text
    kernel = parse(segment.text.text).compile(target=target)
    header, objects, kept = str(kernel.emit("h")), ["kernel.o"], [f"{name}.plait", f"{name}.h"]
    code = kernel.emit("o")
    assert isinstance(code, bytes)
    (folder / objects[0]).write_bytes(code)
    (folder / kept[0]).write_text(segment.text.text)
    (folder / kept[1]).write_text(header + string.Template(_DECLARATION * bool(weights)).substitute(name=name))
    prefix = "aarch64-linux-gnu-" if target == "aarch64" and os.uname().machine != target else ""
    compiler = shlex.split(os.environ.get("CC") or (f"{prefix}gcc" if prefix else "cc"))
    if weights:
        kept.append(f"{name}.safetensors")
        head, starts = _write_weights(folder / kept[-1], weights)
        arrays = ",".join(_array_in_c(weight, starts[own]) for own, weight in weights.items())
        size = (folder / kept[-1]).stat().st_size
        loader = string.Template(_LOADER).substitute(
            name=name, header=",".join(map(str, head)), size=size, arrays=arrays
        )
        (folder / "load.c").write_text(loader)
        _run([*compiler, "-fPIC", "-Wall", "-c", "load.c"], folder)
        objects.append("load.o")
    _run([*compiler, "-shared", "-o", f"lib{name}.so", *objects, "-lgomp", "-lm"], folder)
    _run([f"{prefix}ar", "rcs", f"lib{name}.a", *objects], folder)
    return [*kept, f"lib{name}.so", f"lib{name}.a"]


def export(path: Path, folder: Path, name: str, target: str) -> list[Path]:
    """Nothing in `folder` changes unless all goes well."""
    if plain_name(name) != name:
        raise Error("input", f"error: {name!r} cannot name a kernel\n  hint: try --name {plain_name(name)}")
    model = read(ModelFiles(path))
    model.graph.name = name
    segment = _whole_segment(model)
    weights = {own: model.graph.weights[given] for own, given in segment.weights.items()}
    try:
        with tempfile.TemporaryDirectory() as scratch:
            names = _build(Path(scratch), name, target, segment, weights)
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder) as beside:
                # A program may be running the old library, so no file is written over.
                for own in [Path(shutil.move(Path(scratch, own), beside)) for own in names]:
                    own.replace(folder / own.name)
    except OSError as error:
        raise Error("io", f"error: cannot write to {folder}: {error.strerror}") from None
    return [folder / own for own in names]
