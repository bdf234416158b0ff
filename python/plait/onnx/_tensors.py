"""A model's constants."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from plait._errors import Error
from plait._models.weights import FileArray, Weight
from plait._ops.statements import Unsupported
from plait._ops.terms import DTYPES
from plait.onnx._files import OWN_DATA, ModelFiles
from plait.onnx._operators.registry import type_numbered

Tensor = np.ndarray[Any, Any]
_CONSTANT_TYPES = {"value_float": np.float32, "value_floats": np.float32, "value_int": np.int64, "value_ints": np.int64}


class Tensors:
    """`has_read_data` says whether any has come into memory from beyond the model's outline."""

    def __init__(self, files: ModelFiles | None) -> None:
        self._files, self.has_read_data = files, False

    def weight(self, proto: TensorProto) -> Weight:
        dtype = DTYPES[type_numbered(proto.data_type)]
        fields = {each.key: each.value for each in proto.external_data}
        try:
            if proto.data_location != TensorProto.EXTERNAL and OWN_DATA not in fields:
                return numpy_helper.to_array(proto)
            return self._in_file(fields, dtype, tuple(proto.dims))
        except (ValueError, OSError) as error:
            raise Error("input", f"error: the data of {proto.name!r} cannot be read: {error}") from None

    def _in_file(self, fields: Mapping[str, str], dtype: np.dtype[Any], shape: tuple[int, ...]) -> Weight:
        location, size = fields.get("location", ""), math.prod(shape) * dtype.itemsize
        if self._files is None:
            raise ValueError(f"it is in the file {location!r}\n  hint: load the model by its path")
        file = self._files.own if OWN_DATA in fields else self._files.external(location)
        offset, length = map(
            int, fields.get(OWN_DATA, "").split() or (fields.get("offset", 0), fields.get("length", size))
        )
        if length != size or min(shape, default=0) < 0 or not 0 <= offset <= file.size - size:
            raise ValueError(f"the file {file.path.name!r} does not hold its {size} bytes\n  hint: download it again")
        array = FileArray(file, offset, dtype, shape)
        return array if file in self._files.opened.values() else self.in_memory(array)

    def in_memory(self, weight: Weight) -> Tensor:
        self.has_read_data |= isinstance(weight, FileArray)
        return weight.read() if isinstance(weight, FileArray) else weight

    def array(self, proto: TensorProto) -> Tensor:
        return self.in_memory(self.weight(proto))

    def constant(self, proto: NodeProto) -> Weight:
        """The value of a Constant node."""
        name = proto.attribute[0].name if len(proto.attribute) == 1 else ""
        if name == "value":
            return self.weight(proto.attribute[0].t)
        if name not in _CONSTANT_TYPES:
            raise Unsupported("only dense constants of numbers are supported", "export the model without it")
        return np.array(helper.get_attribute_value(proto.attribute[0]), _CONSTANT_TYPES[name])
