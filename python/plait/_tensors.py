from __future__ import annotations

import contextlib
import importlib
import sys
from typing import Any

import numpy as np

from plait._errors import Error

# DLPack's numbers for the kinds of memory that a stream orders.
_CUDA, _ROCM, _CUDA_MANAGED = 2, 10, 13


class Tensors:
    """The arguments of one call that have no buffer, and the stream on which it uses those on a device."""

    def __init__(self, stream: int | None) -> None:
        self.stream = stream
        self._torch: Any = sys.modules.get("torch")
        self._first: Any = None
        self._current: Any = None
        self._other: Any = None  # the call's stream as PyTorch knows it, unless that is its current one
        self._copies: list[tuple[Any, Any]] = []

    def admit(self, name: str, value: Any, type_name: str, is_written: bool) -> object:
        """Makes a tensor ready for the call. Returns its DLPack capsule, or the bits of a NumPy array of bfloat16."""
        if getattr(value, "requires_grad", None) is True:
            fault = "requires a gradient, which a kernel does not record\n  hint: pass tensor.detach()"
            raise Error("input", f"error: {name} {fault}")
        if isinstance(value, np.ndarray) and value.dtype.name == "bfloat16":
            return value.view(np.uint16)
        if isinstance(value, np.ndarray):
            raise Error("input", f"error: {name} must hold {type_name}, not {value.dtype}\n  hint: convert it first")
        if not hasattr(value, "__dlpack__") and type(value).__name__ != "PyCapsule":
            fault = f"must be an array of {type_name}, not {type(value).__name__}\n  hint: numpy.asarray makes one"
            raise Error("input", f"error: {name} {fault}")
        try:
            return self._admit_pytorchs(name, value, is_written) if self._is_pytorchs(value) else self._capsule(value)
        except (BufferError, RuntimeError, ValueError) as error:
            raise Error("input", f"error: {name} must be an array that DLPack can pass: {error}") from None

    def allocate(self, name: str, shape: tuple[int, ...], type_name: str) -> object:
        """A new tensor beside those that are on a device, or else a NumPy array."""
        if self._first is None and type_name != "bfloat16":
            return np.empty(shape, type_name)
        if self._first is None:
            with contextlib.suppress(ImportError):
                return np.empty(shape, importlib.import_module("ml_dtypes").bfloat16)
            fault = "holds bf16, which NumPy lacks\n  hint: install ml_dtypes, or pass a PyTorch tensor in out="
            raise Error("input", f"error: {name} {fault}")
        if not self._is_pytorchs(self._first):
            fault = "can be made on the device only by PyTorch\n  hint: pass an array in out="
            raise Error("input", f"error: {name} {fault}")
        return self._first.new_empty(shape, dtype=getattr(self._torch, type_name))

    def finish(self) -> None:
        """Stores what the call wrote to copies."""
        for value, copy in self._copies:
            if self._other is None:
                value.copy_(copy)
            else:
                with self._torch.cuda.stream(self._other):
                    value.copy_(copy)

    def _capsule(self, value: Any) -> object:
        if not hasattr(value, "__dlpack__"):
            return value
        options = {}
        kind = value.__dlpack_device__()[0] if hasattr(value, "__dlpack_device__") else None
        if kind in (_CUDA, _ROCM, _CUDA_MANAGED):
            if self._first is None:
                self._first = value
            self.stream = self.stream or 0
            # DLPack's number for CUDA's default stream is 1.
            options["stream"] = self.stream if kind == _ROCM else max(self.stream, 1)
        try:
            return value.__dlpack__(**options, max_version=(1, 0))
        except TypeError:
            return value.__dlpack__(**options)

    def _is_pytorchs(self, value: object) -> bool:
        return self._torch is not None and isinstance(value, self._torch.Tensor)

    def _admit_pytorchs(self, name: str, value: Any, is_written: bool) -> object:
        if value.layout is not self._torch.strided:
            raise BufferError(f"its layout is {value.layout}")
        # DLPack cannot say that a tensor is lazily negated, and only PyTorch can copy one that is on a device.
        ready = value.resolve_neg()
        if value.is_cuda and value.ndim > 0 and value.shape[-1] > 1 and value.stride(-1) != 1:
            ready = ready.contiguous()
        if ready is not value and is_written:
            if any(step == 0 and extent > 1 for step, extent in zip(value.stride(), value.shape, strict=True)):
                raise Error("input", f"error: {name} is written, and its strides make its cells overlap")
            self._copies.append((value, ready))
        if not value.is_cuda:
            return self._torch.to_dlpack(ready)
        if self._current is None:
            self._choose_stream(value)
        if self._other is not None:
            self._other.wait_stream(self._current)
            # Otherwise PyTorch would reuse their memory as soon as its current stream is done with them.
            value.record_stream(self._other)
            ready.record_stream(self._other)
        return self._torch.to_dlpack(ready)

    def _choose_stream(self, value: Any) -> None:
        cuda = self._torch.cuda
        self._first = value
        self._current = cuda.current_stream(value.device)
        if self.stream is None:
            self.stream = self._current.cuda_stream
        elif self.stream != self._current.cuda_stream:
            device = value.device
            self._other = cuda.ExternalStream(self.stream, device) if self.stream else cuda.default_stream(device)
