from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from plait._errors import Error
from plait._models.runner import Runner, Weights
from plait._models.segment import Segment
from plait.onnx._model import Model, NodeArg, Port, Source, read

# What open dimensions are tried as, before a call has shown any: the first of an input, and the others.
_GUESSES = (2, 32), (2, 224), (2, 16000)


def segment_for_any_call(model: Model, runner: Runner, is_export: bool = False) -> Segment:
    """The first kernel, for the shapes that the model declares."""
    for port in model.inputs:
        if not (port.has_rank and port.dtype):
            raise Error("unsupported", f"error: the input {port.declared.name!r} is no tensor of a declared rank")
    for first, other in _GUESSES:
        sizes: dict[Any, int] = {}
        values = {}
        for port in model.inputs:
            tags = model.graph.dimensions[port.declared.name]
            shape = [tag if isinstance(tag, int) else sizes.setdefault(tag, other if axis else first) for axis, tag in enumerate(tags)]
            values[port.declared.name] = np.broadcast_to(np.ones((), port.dtype), shape)
        try:
            return runner.first_segment(values, is_export)
        except Error as error:
            if error.kind != "input" or not sizes or (first, other) == _GUESSES[-1]:
                raise
    raise AssertionError


def _checked(port: Port, value: Any) -> Any:
    own = port.declared
    if value is None and own.type.startswith("optional"):
        return None
    if "seq(" in own.type:
        return [np.asarray(item, port.dtype) for item in value]
    if not isinstance(value, np.ndarray):
        value = np.asarray(value, port.dtype if isinstance(value, list | tuple | int | float) else None)
    if port.dtype is not None and value.dtype != port.dtype:
        raise Error("input", f"error: {own.name!r} must hold {port.dtype}, not {value.dtype}\n  hint: convert it with astype")
    if port.has_rank and (len(own.shape) != value.ndim or any(isinstance(a, int) and a != b for a, b in zip(own.shape, value.shape, strict=True))):
        raise Error("input", f"error: {own.name!r} must have the shape {own.shape}, not {list(value.shape)}")
    return value


class InferenceSession:
    """A compiled model, which any number of threads may run at once."""

    __module__ = "plait.onnx"

    def __init__(self, path_or_bytes: Source, sess_options: Any = None, providers: Any = None, *, threads: int = 0) -> None:
        """Of ONNX Runtime's options it reads `intra_op_num_threads`, and it ignores `providers`."""
        self._model = read(path_or_bytes)
        self._runner = Runner(self._model.graph, threads or getattr(sess_options, "intra_op_num_threads", 0))
        self._weights = Weights(self._model.graph.weights)
        # Where guesses do not do, the first call says what is wrong, or shows the right sizes.
        with contextlib.suppress(Error):
            segment = segment_for_any_call(self._model, self._runner)
            if not segment.knows_elements:
                self._runner.compile_ahead(segment, self._weights)

    def get_inputs(self) -> list[NodeArg]:
        return [port.declared for port in self._model.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [port.declared for port in self._model.outputs]

    def run(self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: Any = None) -> list[Any]:
        """The outputs of these names, or all of them."""
        graph, values = self._model.graph, {}
        for port in self._model.inputs:
            name = port.declared.name
            if name not in input_feed and not port.declared.type.startswith("optional"):
                raise Error("input", f"error: the input {name!r} is missing\n  hint: the inputs are {graph.inputs}")
            values[name] = _checked(port, input_feed.get(name))
        for name in input_feed.keys() - values.keys():
            raise Error("input", f"error: there is no input {name!r}\n  hint: the inputs are {graph.inputs}")
        for name in set(output_names or ()) - set(graph.outputs):
            raise Error("input", f"error: there is no output {name!r}\n  hint: the outputs are {graph.outputs}")
        results = dict(zip(graph.outputs, self._runner.run(values, self._weights), strict=True))
        for name in results.keys() & values.keys():
            results[name] = results[name].copy()
        return [results[name] for name in output_names or graph.outputs]
