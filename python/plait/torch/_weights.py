"""Notices when the weights that a graph is called with are others, or have changed."""

from __future__ import annotations

import ctypes
import operator
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from plait._models.weights import Weights
from plait.torch._graph import to_numpy

# A write through `.data` or NumPy leaves a tensor's version as it was, so some elements are compared too.
_SAMPLES, _WORD = 8, 8
_MOST_BYTES_COMPARED_WHOLE = 1 << 18


def _sampler(arrays: Sequence[Any]) -> Callable[[], bytes]:
    """Reads some words of each dense array, all in one gather, so that their misses in the cache overlap."""
    words: list[int] = []
    others = []
    for array in arrays:
        flat = array.transpose(np.argsort(array.strides)[::-1])
        first, end = -(-flat.ctypes.data // _WORD), (flat.ctypes.data + flat.nbytes) // _WORD
        if flat.flags.c_contiguous and end - first >= _SAMPLES:
            words.extend(range(first, end, (end - first) // _SAMPLES | 1))
        else:
            others.append(flat if flat.size <= _SAMPLES**2 else flat[(slice(_SAMPLES), *[slice(1)] * (flat.ndim - 1))])
    lowest = min(words, default=0)
    places = np.array(words, np.intp) - lowest
    memory = np.frombuffer((ctypes.c_uint64 * (places.max(initial=-1) + 1)).from_address(lowest * _WORD), np.uint64)
    return lambda: b"".join([memory.take(places).data, *[own.tobytes() for own in others]])


class _Snapshot:
    def __init__(self, names: Sequence[str], tensors: Sequence[torch.Tensor], constants: Mapping[str, Any]) -> None:
        # These also keep alive the memory that is sampled.
        arrays = list(map(to_numpy, tensors))
        self.weights = Weights({**constants, **dict(zip(names, arrays, strict=True))})
        self._has_versions = not any(tensor.is_inference() for tensor in tensors)
        is_small = sum(array.nbytes for array in arrays) <= _MOST_BYTES_COMPARED_WHOLE
        self._contents: Callable[[], bytes] = (
            (lambda: b"".join([own.tobytes() for own in arrays])) if is_small else _sampler(arrays)
        )
        self._state = self._state_of(tensors)

    def _state_of(self, tensors: Sequence[torch.Tensor]) -> tuple[Any, bytes]:
        versions = self._has_versions and list(map(operator.attrgetter("_version"), tensors))
        return versions, self._contents()

    def is_current(self, tensors: Sequence[torch.Tensor]) -> bool:
        return self._state_of(tensors) == self._state


class WeightWatcher:
    """One graph may serve several modules, such as the layers of a model, each with its own weights."""

    def __init__(self, names: Sequence[str], constants: Mapping[str, Any]) -> None:
        self._names, self._constants = names, constants
        self._without_any = Weights(dict(constants))
        self._snapshots: dict[int, tuple[list[int], _Snapshot]] = {}

    def weights_of(self, tensors: Sequence[torch.Tensor]) -> Weights:
        if not tensors:
            return self._without_any
        key, addresses = id(tensors[-1]), list(map(torch.Tensor.data_ptr, tensors))
        known = self._snapshots.get(key)
        if known is None:
            weakref.finalize(tensors[-1], self._snapshots.pop, key, None)
        if known is None or known[0] != addresses or not known[1].is_current(tensors):
            known = self._snapshots[key] = addresses, _Snapshot(self._names, tensors, self._constants)
        return known[1].weights
