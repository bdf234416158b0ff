"""Runs a graph. Most graphs are one kernel, which serves every size."""

from __future__ import annotations

import collections
import threading
import time
import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from plait._errors import Error
from plait._kernel import Kernel
from plait._models.graph import Graph, Node, Plan
from plait._models.profiles import current_times
from plait._models.results import ResultPool
from plait._models.segment import ArrayOutput, Segment, Sizes, passed, signature_of
from plait._models.translation import Experience, Refused, translate
from plait._module import parse
from plait._ops.facts import evaluate
from plait._ops.statements import Failed, Unsupported
from plait._ops.terms import DTYPES, Term

# Each holds its own packed weights.
_MOST_VARIANTS = 8
_MOST_CALLS_REMEMBERED = 4096


class Weights:
    """One value for each of a graph's weights, and the kernels that have been bound to those."""

    def __init__(self, arrays: dict[str, np.ndarray[Any, Any]]) -> None:
        self.arrays = arrays
        self.bound: weakref.WeakKeyDictionary[_Variant, Kernel] = weakref.WeakKeyDictionary()


@dataclass
class _Call:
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


class _Variant:
    def __init__(self, segment: Segment, threads: int) -> None:
        self.segment, self._threads = segment, threads
        self._calls: dict[Any, _Call | None] = {}
        self._pool = ResultPool(len(segment.results))
        self._plain: Kernel | None = None
        self._lock = threading.Lock()

    def kernel(self, weights: Weights) -> Kernel:
        if self not in weights.bound:
            with self._lock:
                assert self.segment.text
                self._plain = self._plain or parse(self.segment.text.text).compile(threads=self._threads)
                given = {own: np.atleast_1d(weights.arrays[name]) for own, name in self.segment.weights.items()}
                if self not in weights.bound:
                    weights.bound[self] = self._plain.bind(**given) if given else self._plain
        return weights.bound[self]

    def call_for(self, values: Mapping[str, Any]) -> _Call | None:
        segment = self.segment
        key = tuple([signature_of(pattern, values[name]) for name, pattern in segment.inputs.items()])
        call = self._calls.get(key, False)
        if call is False:
            sizes = segment.sizes_for(values)
            call = None if sizes is None else _Call(
                [sizes[own] for own in segment.sizes],
                [(tuple(evaluate(own, sizes) for own in shape), DTYPES[type]) for type, shape in segment.results],
                [(name, _evaluated(pattern, sizes)) for name, pattern in segment.outputs.items()],
            )
            if len(self._calls) == _MOST_CALLS_REMEMBERED:
                self._calls = {}
            self._calls[key] = call
        return call  # type: ignore[return-value]

    def run(self, call: _Call, values: dict[str, Any], weights: Weights) -> None:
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
            layer = layers[owner] if owner else stage
            times[layer] = times.get(layer, 0) + seconds


class Runner:
    """Any number of threads may run it at once."""

    def __init__(self, graph: Graph, threads: int = 0) -> None:
        self.graph, self._threads = graph, threads
        self._experience = Experience()
        self._lock = threading.RLock()
        self._state: tuple[Plan, dict[int, list[_Variant]]] = Plan(graph), {}

    @property
    def fallbacks(self) -> list[Node]:
        return [node for node in self._state[0].nodes if node.translate is None]

    def first_segment(self, values: Mapping[str, Any], is_export: bool = False) -> Segment:
        try:
            return translate(self.graph, self._state[0], self._experience, 0, values, is_export)
        except Refused as refusal:
            raise _error_for(refusal) from refusal.cause

    def node_after(self, segment: Segment) -> Node | None:
        return next(iter(self._state[0].nodes[segment.end :]), None)

    def compile_ahead(self, segment: Segment, weights: Weights) -> None:
        """It is one that first_segment gave."""
        variant = _Variant(segment, self._threads)
        if segment.text:
            variant.kernel(weights)
        self._state[1].setdefault(0, []).append(variant)

    def run(self, inputs: Mapping[str, Any], weights: Weights) -> list[Any]:
        while True:
            try:
                return self._run(dict(inputs), weights, *self._state)
            except Refused as refusal:
                if refusal.node.fallback is None:
                    raise _error_for(refusal) from refusal.cause
                with self._lock:
                    refusal.node.translate = None
                    self._state = Plan(self.graph), {}

    def _run(self, values: dict[str, Any], weights: Weights, plan: Plan, variants: dict[int, list[_Variant]]) -> list[Any]:
        position = 0
        while True:
            variant, call = self._variant_for(position, values, plan, variants)
            variant.run(call, values, weights)
            position = variant.segment.end
            if position == len(plan.nodes):
                return [values[name] for name in self.graph.outputs]
            if plan.nodes[position].translate is None:
                self._fall_back(plan.nodes[position], values, weights)
                position += 1
            values = {name: value for name, value in values.items() if plan.last_uses.get(name, -1) >= position}

    def _fall_back(self, node: Node, values: dict[str, Any], weights: Weights) -> None:
        assert node.fallback
        start, known = time.perf_counter(), collections.ChainMap[str, Any](values, self.graph.literals, weights.arrays)
        results = node.fallback([known[name] for name in node.inputs])
        values.update(zip(node.outputs, results, strict=False))
        if (times := current_times.get()) is not None:
            times[node.layer] = times.get(node.layer, 0) + time.perf_counter() - start

    def _variant_for(
        self, position: int, values: Mapping[str, Any], plan: Plan, variants: dict[int, list[_Variant]]
    ) -> tuple[_Variant, _Call]:
        known = variants.get(position, [])
        for variant in known:
            if call := variant.call_for(values):
                return variant, call
        with self._lock:
            if variants.get(position, known) is known:
                # A value that has changed once is likely to change again.
                self._experience.varying.update(self._experience.wanted if known else ())
                segment = translate(self.graph, plan, self._experience, position, values)
                if segment.sizes_for(values) is None:
                    raise Error("internal", "error: a model's kernel does not take the call that it was made for")
                variants[position] = [_Variant(segment, self._threads), *known][:_MOST_VARIANTS]
        return self._variant_for(position, values, plan, variants)


def _error_for(refusal: Refused) -> Error:
    node, cause = refusal.node, refusal.cause
    if isinstance(cause, Unsupported):
        return node.error("unsupported", cause.message, cause.hint)
    if isinstance(cause, Failed):
        return node.error("input", cause.failure.message)
    return node.error("input", f"its inputs and attributes do not fit together ({cause})", "onnx.checker may say more")
