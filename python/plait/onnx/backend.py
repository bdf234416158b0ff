"""ONNX's standard interface for back ends."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

from plait._errors import Error
from plait.onnx._session import InferenceSession

__all__ = ["is_compatible", "prepare", "run_model", "run_node", "supports_device"]


class _Prepared(base.BackendRep):
    def __init__(self, session: InferenceSession) -> None:
        self._session = session

    def run(self, inputs: Any, **options: Any) -> tuple[Any, ...]:
        names = [each.name for each in self._session.get_inputs()]
        if not isinstance(inputs, Mapping):
            values = [inputs] if isinstance(inputs, np.ndarray) else list(inputs)
            if len(values) != len(names):
                raise Error("input", f"error: the model takes the inputs {names}, but the call gives {len(values)}")
            inputs = dict(zip(names, values, strict=True))
        outputs = base.namedtupledict("Outputs", [each.name for each in self._session.get_outputs()])
        return outputs(*self._session.run(None, inputs))


def supports_device(device: str) -> bool:
    return device.partition(":")[0] == "CPU"


def is_compatible(model: onnx.ModelProto, device: str = "CPU", **options: Any) -> bool:
    return supports_device(device)


def prepare(model: onnx.ModelProto, device: str = "CPU", **options: Any) -> base.BackendRep:
    if not supports_device(device):
        raise Error("unsupported", f"error: models run on the device CPU, not on {device}")
    return _Prepared(InferenceSession(model))


def run_model(model: onnx.ModelProto, inputs: Any, device: str = "CPU", **options: Any) -> tuple[Any, ...]:
    return prepare(model, device).run(inputs)


def run_node(
    node: onnx.NodeProto, inputs: Any, device: str = "CPU", outputs_info: Any = None, **options: Any
) -> tuple[Any, ...]:
    names = list(dict.fromkeys(filter(None, node.input)))
    given = inputs if isinstance(inputs, Mapping) else dict(zip(filter(None, node.input), inputs, strict=False))
    taken, made = (
        [helper.make_empty_tensor_value_info(name) for name in side] for side in (names, filter(None, node.output))
    )
    opset = helper.make_opsetid("", options.get("opset_version", onnx.defs.onnx_opset_version()))
    return run_model(
        helper.make_model(helper.make_graph([node], "node", taken, made), opset_imports=[opset]), given, device
    )
