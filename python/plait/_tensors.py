from __future__ import annotations

import sys
from typing import Any

from plait._errors import Error

# DLPack's numbers for the kinds of memory that a stream orders.
_CUDA, _ROCM, _CUDA_MANAGED = 2, 10, 13


class Tensors:
    """The arguments of one call that come through DLPack, and the stream on which it uses those on a device."""

    def __init__(self, stream: int | None) -> None:
        self.stream = stream
        self._torch: Any = sys.modules.get("torch")
        self._first: Any = None
        self._current: Any = None
        self._other: Any = None  # the call's stream as PyTorch knows it, unless that is its current one
        self._copies: list[tuple[Any, Any]] = []

    def admit(self, name: str, value: Any, is_written: bool) -> object:
        """Makes a tensor ready for the call, and returns what the call reads it through."""
        if getattr(value, "requires_grad", None) is True:
            fault = "requires a gradient, which a kernel does not record\n  hint: pass tensor.detach()"
            raise Error("input", f"error: {name} {fault}")
        if self._is_pytorchs(value):
            return self._admit_pytorchs(name, value, is_written)
        kind = value.__dlpack_device__()[0] if hasattr(value, "__dlpack_device__") else None
        if kind not in (_CUDA, _ROCM, _CUDA_MANAGED):
            return value
        if self._first is None:
            self._first = value
        self.stream = self.stream or 0
        # DLPack's number for CUDA's default stream is 1.
        stream = self.stream if kind == _ROCM else max(self.stream, 1)
        try:
            return value.__dlpack__(stream=stream, max_version=(1, 0))
        except TypeError:
            return value.__dlpack__(stream=stream)

    def allocate(self, name: str, shape: list[int], type_name: str) -> object:
        """A new tensor beside those that are on a device, or None if none is."""
        if self._first is None:
            return None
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

    def _is_pytorchs(self, value: object) -> bool:
        return self._torch is not None and isinstance(value, self._torch.Tensor)

    def _admit_pytorchs(self, name: str, value: Any, is_written: bool) -> object:
        if value.layout is not self._torch.strided:
            return value
        # DLPack cannot say that a tensor is lazily negated, and only PyTorch can copy one that is on a device.
        ready = value.resolve_neg()
        if value.is_cuda and value.ndim > 0 and value.shape[-1] > 1 and value.stride(-1) != 1:
            ready = ready.contiguous()
        if ready is not value and is_written:
            if any(step == 0 and extent > 1 for step, extent in zip(value.stride(), value.shape, strict=True)):
                raise Error("input", f"error: {name} is written, and its strides make its cells overlap")
            self._copies.append((value, ready))
        if not value.is_cuda:
            return ready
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
