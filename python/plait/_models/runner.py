"""Runs a graph. Most graphs are one kernel, which serves every size."""

from __future__ import annotations

import threading
import time
from collections.abc import Mapping
from typing import Any

from plait._errors import Error
from plait._models.graph import Graph, Node, Plan
from plait._models.profiles import current_times
from plait._models.segment import Segment
from plait._models.translation import Experience, Refused, translate
from plait._models.variant import Call, Variant
from plait._models.weights import Weights
from plait._ops.statements import Failed, Unsupported

# Each holds its own packed weights.
_MOST_VARIANTS = 8


class Runner:
    """Any number of threads may run it at once."""

    def __init__(self, graph: Graph, threads: int = 0) -> None:
        self.graph, self._threads = graph, threads
        self._experience = Experience()
        self._lock = threading.RLock()
        self._state: tuple[Plan, dict[int, list[Variant]]] = Plan(graph), {}

    @property
    def fallbacks(self) -> list[Node]:
        return self._state[0].fallbacks

    def first_segment(self, values: Mapping[str, Any], is_export: bool = False) -> Segment:
        try:
            return translate(self.graph, self._state[0], self._experience, 0, values, is_export)
        except Refused as refusal:
            raise _error_for(refusal) from refusal.cause

    def node_after(self, segment: Segment) -> Node | None:
        return next(iter(self._state[0].nodes[segment.end :]), None)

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

    def _run(
        self, values: dict[str, Any], weights: Weights, plan: Plan, variants: dict[int, list[Variant]]
    ) -> list[Any]:
        position = 0
        while True:
            variant, call = self._variant_for(position, values, weights, plan, variants)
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
        start, known = time.perf_counter(), (values, self.graph.literals, weights.arrays)
        results = node.fallback([next(own[name] for own in known if name in own) for name in node.inputs])
        values.update(zip(node.outputs, results, strict=False))
        if (times := current_times.get()) is not None:
            times[node.layer] = times.get(node.layer, 0) + time.perf_counter() - start

    def _variant_for(
        self, position: int, values: Mapping[str, Any], weights: Weights, plan: Plan, variants: dict[int, list[Variant]]
    ) -> tuple[Variant, Call]:
        known = variants.get(position, [])
        for variant in known:
            if call := variant.call_for(values):
                return variant, call
        with self._lock:
            if variants.get(position, known) is known:
                # A value that has changed once is likely to change again.
                self._experience.varying.update(self._experience.wanted if known else ())
                variants[position] = [self._new_variant(position, values, weights, plan), *known][:_MOST_VARIANTS]
        return self._variant_for(position, values, weights, plan, variants)

    def _new_variant(self, position: int, values: Mapping[str, Any], weights: Weights, plan: Plan) -> Variant:
        variant = Variant(translate(self.graph, plan, self._experience, position, values), self._threads)
        if variant.call_for(values) is None:
            raise Error("internal", "error: a model's kernel does not take the call that it was made for")
        return variant if self.compiles(variant, weights) else self._new_variant(position, values, weights, plan)

    def compiles(self, variant: Variant, weights: Weights) -> bool:
        """If code for all sizes is too much for the compiler, each shape gets its own from now on."""
        try:
            if variant.segment.text:
                variant.kernel(weights)
        except Error as error:
            if error.kind != "limit" or self._experience.fixes_sizes:
                raise
            self._experience.fixes_sizes = True
            return False
        return True


def _error_for(refusal: Refused) -> Error:
    node, cause = refusal.node, refusal.cause
    if isinstance(cause, Unsupported):
        return node.error("unsupported", cause.message, cause.hint)
    if isinstance(cause, Failed):
        return node.error("input", cause.failure.message)
    return node.error("input", f"its inputs and attributes do not fit together ({cause})", "onnx.checker may say more")
