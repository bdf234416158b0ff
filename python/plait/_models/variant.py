"""Compiles a segment, and calls it."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from plait._errors import Error
from plait._kernel import Kernel
from plait._models.graph import Node
from plait._models.profiles import current_times
from plait._models.results import ResultPool
from plait._models.segment import ArrayOutput, Segment, Sizes, passed, signature_of
from plait._models.weights import Weights
from plait._module import parse
from plait._ops.facts import evaluate
from plait._ops.terms import DTYPES, Term

_MOST_CALLS_REMEMBERED = 4096


@dataclass
class Call:
    """What follows from the shapes of a call's inputs."""

    sizes: list[int]
    results: list[tuple[tuple[int, ...], np.dtype[Any]]]
    outputs: list[tuple[str, Any]]


def _evaluated(pattern: Any, sizes: Sizes) -> Any:
    if isinstance(pattern, ArrayOutput):
        shape: Any = tuple(evaluate(extent, sizes) for extent in pattern.shape)
        return ArrayOutput(pattern.number, shape, pattern.order, pattern.ends)
    if isinstance(pattern, list):
        return [_evaluated(item, sizes) for item in pattern]
    if isinstance(pattern, Term):
        return DTYPES[pattern.type].type(pattern.value if pattern.is_constant else evaluate(pattern, sizes)).item()
    return pattern


def _assembled(pattern: Any, results: list[Any]) -> Any:
    if not isinstance(pattern, ArrayOutput):
        return [_assembled(item, results) for item in pattern] if isinstance(pattern, list) else pattern
    result = results[pattern.number]
    if pattern.ends is not None:
        return result[tuple(map(slice, results[pattern.ends]))].copy()
    result = result if result.shape == pattern.shape else result.reshape(pattern.shape)
    return result.transpose(pattern.order) if pattern.order else result


class Variant:
    def __init__(self, segment: Segment, threads: int) -> None:
        self.segment, self._threads = segment, threads
        self._calls: dict[Any, Call | None] = {}
        self._pool = ResultPool(len(segment.results))
        self._plain: Kernel | None = None
        self._lock = threading.Lock()

    def kernel(self, weights: Weights) -> Kernel:
        if self not in weights.bound:
            with self._lock:
                assert self.segment.text
                self._plain = self._plain or parse(self.segment.text.text).compile(threads=self._threads)
                if self not in weights.bound:
                    names = self.segment.weights
                    weights.bound[self] = weights.bind(self._plain, names) if names else self._plain
        return weights.bound[self]

    def call_for(self, values: Mapping[str, Any]) -> Call | None:
        segment = self.segment
        key = tuple([signature_of(pattern, values[name]) for name, pattern in segment.inputs.items()])
        call = self._calls.get(key, False)
        if call is False:
            sizes = segment.sizes_for(values)
            call = (
                None
                if sizes is None
                else Call(
                    [sizes[own] for own in segment.sizes],
                    [(tuple(evaluate(own, sizes) for own in shape), DTYPES[type]) for type, shape in segment.results],
                    [(name, _evaluated(pattern, sizes)) for name, pattern in segment.outputs.items()],
                )
            )
            if len(self._calls) == _MOST_CALLS_REMEMBERED:
                self._calls = {}
            self._calls[key] = call
        return call  # type: ignore[return-value]

    def run(self, call: Call, values: dict[str, Any], weights: Weights) -> None:
        segment, results = self.segment, [self._pool.take(*each) for each in call.results]
        if segment.text:
            arrays = [own for name, pattern in segment.inputs.items() for own in passed(pattern, values[name])]
            try:
                if (times := current_times.get()) is None:
                    self.kernel(weights)(*call.sizes, *arrays, out=tuple(results))
                else:
                    self._add_times(self.kernel(weights)._stage_times((*call.sizes, *arrays), tuple(results)), times)
            except Error as error:
                failure = segment.text.failure_in(str(error))
                if failure is None or not isinstance(failure.place, Node):
                    raise
                raise failure.place.error("input", failure.message) from failure.exception(failure.message)
        for name, pattern in call.outputs:
            values[name] = _assembled(pattern, results)

    def _add_times(self, of_stages: Mapping[str, float], times: dict[str, float]) -> None:
        layers = self.segment.layers
        for stage, seconds in of_stages.items():
            # What the compiler adds is named after the stage that it serves.
            owner = max((name for name in layers if f"{stage}_".startswith(f"{name}_")), key=len, default=None)
            if not owner and any(stage.startswith(f"{name}_") for name in self.segment.weights):
                continue  # Binding has done its work.
            layer = layers[owner] if owner else stage
            times[layer] = times.get(layer, 0) + seconds
