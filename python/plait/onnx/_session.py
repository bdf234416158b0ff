from __future__ import annotations

import contextlib
import functools
import os
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from plait._errors import Error
from plait._models.variant import Variant
from plait._models.weights import Weights
from plait.onnx import _translations
from plait.onnx._files import ModelFiles
from plait.onnx._ports import NodeArg
from plait.onnx._translations import Translation

if TYPE_CHECKING:
    import onnx

    from plait._models.runner import Runner
    from plait.onnx._model import Model


class InferenceSession:
    """A compiled model, which any number of threads may run at once."""

    __module__ = "plait.onnx"

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes | onnx.ModelProto,
        sess_options: Any = None,
        providers: Any = None,
        provider_options: Any = None,
        *,
        threads: int = 0,
    ) -> None:
        """Of ONNX Runtime's options it reads `intra_op_num_threads`, and it ignores those of providers."""
        self._source = (
            ModelFiles(Path(path_or_bytes)) if isinstance(path_or_bytes, str | os.PathLike) else path_or_bytes
        )
        self._threads = threads or getattr(sess_options, "intra_op_num_threads", 0)
        self._lock = threading.Lock()
        found = _translations.find(self._source) if isinstance(self._source, ModelFiles) else None
        self._own = found or self._translated()
        self._weights = Weights(self._own.weights)
        self._usual = Variant(self._own.segment, self._threads) if self._own.segment else None
        if self._usual and found:
            self._usual.kernel(self._weights)
        elif self._usual and not self._read[1].compiles(self._usual, self._weights):
            self._usual = None
        elif isinstance(self._source, ModelFiles) and not self._read[0].tensors.has_read_data:
            _translations.store(self._source, self._own)

    @functools.cached_property
    def _read(self) -> tuple[Model, Runner]:
        from plait._models.runner import Runner
        from plait.onnx._model import read

        model = read(self._source)
        return model, Runner(model.graph, self._threads)

    def _translated(self) -> Translation:
        model, runner = self._read
        result = Translation(model.inputs, model.outputs, model.graph.weights, None)
        # Where guesses do not do, the first call says what is wrong, or shows the right sizes.
        with contextlib.suppress(Error):
            segment = model.first_segment(runner)
            result.segment = None if segment.knows_elements or runner.node_after(segment) else segment
        return result

    def get_inputs(self) -> list[NodeArg]:
        return [port.declared for port in self._own.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [port.declared for port in self._own.outputs]

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: Any = None
    ) -> list[Any]:
        """The outputs of these names, or all of them."""
        inputs, outputs = ([port.declared.name for port in side] for side in (self._own.inputs, self._own.outputs))
        given = {}
        for name, port in zip(inputs, self._own.inputs, strict=True):
            if name not in input_feed and not port.declared.type.startswith("optional"):
                raise Error("input", f"error: the input {name!r} is missing\n  hint: the inputs are {inputs}")
            given[name] = port.checked(input_feed.get(name))
        for name in input_feed.keys() - given.keys():
            raise Error("input", f"error: there is no input {name!r}\n  hint: the inputs are {inputs}")
        for name in set(output_names or ()) - set(outputs):
            raise Error("input", f"error: there is no output {name!r}\n  hint: the outputs are {outputs}")
        if self._usual and (call := self._usual.call_for(given)):
            self._usual.run(call, values := dict(given), self._weights)
        else:
            with self._lock:
                runner = self._read[1]
            values = dict(zip(outputs, runner.run(given, self._weights), strict=True))
        return [values[name] if given.get(name) is None else given[name].copy() for name in output_names or outputs]
