"""A model's constants, as NumPy arrays."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from plait._errors import Error
from plait._ops.statements import Unsupported
from plait._ops.terms import DTYPES
from plait.onnx._operators.registry import type_numbered

Tensor = np.ndarray[Any, Any]
_CONSTANT_TYPES = {"value_float": np.float32, "value_floats": np.float32, "value_int": np.int64, "value_ints": np.int64}


class Tensors:
    def __init__(self, model: Path | None) -> None:
        self._model = model

    def array(self, proto: TensorProto) -> Tensor:
        dtype = DTYPES[type_numbered(proto.data_type)]
        try:
            if proto.data_location == TensorProto.EXTERNAL:
                return self._external(proto, dtype)
            return numpy_helper.to_array(proto)
        except (ValueError, OSError) as error:
            raise Error("input", f"error: the data of {proto.name!r} cannot be read: {error}") from None

    def _external(self, proto: TensorProto, dtype: np.dtype[Any]) -> Tensor:
        fields = {each.key: each.value for each in proto.external_data}
        location, size = fields.get("location", ""), math.prod(proto.dims) * dtype.itemsize
        if self._model is None:
            raise ValueError(f"it is in the file {location!r}\n  hint: load the model by its path")
        path = (self._model.parent / location).resolve()
        # In a download cache, the model and its data are both links into one other folder.
        folders = self._model.parent.resolve(), self._model.resolve().parent
        if Path(location).is_absolute() or not any(map(path.is_relative_to, folders)):
            raise ValueError(f"its file {location!r} is outside the model's folder\n  hint: copy the file into that folder")
        if not path.is_file():
            raise ValueError(f"there is no file {location!r}\n  hint: keep it beside the model")
        offset = int(fields.get("offset", 0))
        if int(fields.get("length", size)) != size or not 0 <= offset <= path.stat().st_size - size:
            raise ValueError(f"the file {location!r} does not hold its {size} bytes\n  hint: download it again")
        return np.fromfile(path, dtype, size // dtype.itemsize, offset=offset).reshape(proto.dims)

    def constant(self, proto: NodeProto) -> Tensor:
        """The value of a Constant node."""
        name = proto.attribute[0].name if len(proto.attribute) == 1 else ""
        if name == "value":
            return self.array(proto.attribute[0].t)
        if name not in _CONSTANT_TYPES:
            raise Unsupported("only dense constants of numbers are supported", "export the model without it")
        return np.array(helper.get_attribute_value(proto.attribute[0]), _CONSTANT_TYPES[name])
