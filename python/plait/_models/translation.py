"""Translates nodes into one kernel, for as long as no result has to be looked at."""

from __future__ import annotations

import contextlib
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from plait._models.graph import Graph, Node, Plan
from plait._models.segment import ArrayInput, ArrayOutput, Segment
from plait._models.sizes import Sizes
from plait._ops import views
from plait._ops.arrangement import arrange
from plait._ops.arrays import Array, allocate, assign, table, whole
from plait._ops.builder import Builder, builder
from plait._ops.known import MOST_KNOWN, NeedsValues, is_known, listed, worked_out
from plait._ops.layouts import factored
from plait._ops.simplify import simplify
from plait._ops.statements import Failed, Unsupported, walk, written_by
from plait._ops.terms import Buffer, Symbol, Term, cast, constant, index, symbol, type_of
from plait._ops.text import Signature, requirements_of, write

# Well below the language's limits on statements and arguments.
_MOST_STATEMENTS = 2500


class Refused(Exception):
    def __init__(self, node: Node, cause: Exception) -> None:
        self.node, self.cause = node, cause


class _Again(Exception):
    pass


@dataclass
class Experience:
    """What earlier translations of a graph have found."""

    wanted: set[str] = field(default_factory=set)  # values whose elements an operator must know
    varying: set[str] = field(default_factory=set)  # those of them that are sizes, and no constants
    dimensions: dict[str, Sequence[Hashable]] = field(default_factory=dict)  # of values between kernels
    fixes_sizes: bool = False  # since code for all sizes has met a limit of the compiler


def _inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def _argument(name: str, type: str, shape: Sequence[Term]) -> Array:
    """The language passes a scalar by value, so one with no dimensions gets one."""
    array = whole(Buffer(name, type, tuple(shape) or (index(1),), "argument"))
    return array if shape else views.pick(array, 0, 0)


def _arrays_in(value: Any) -> list[Array]:
    if isinstance(value, list):
        return [array for item in value for array in _arrays_in(item)]
    return [value] if isinstance(value, Array) else []


class _Attempt:
    def __init__(
        self, graph: Graph, plan: Plan, experience: Experience, given: Mapping[str, Any], sizes: Sizes, is_export: bool
    ) -> None:
        self.graph, self.plan, self.experience = graph, plan, experience
        self.given, self.sizes, self.is_export = given, sizes, is_export
        self.segment = Segment(0)
        self.values: dict[str, Any] = {"": None}
        self.arguments: dict[str, list[Buffer]] = {}
        self.weights: dict[Buffer, str] = {}
        self.outputs: list[Buffer] = []
        self.layers: dict[Buffer, str] = {}

    def value_of(self, name: str) -> Any:
        graph = self.graph
        if name in self.values:
            pass
        elif name in graph.literals:
            self.values[name] = table(graph.literals[name], name)
        elif name in graph.weights:
            weight = graph.weights[name]
            array = self.values[name] = _argument(name, type_of(weight.dtype), list(map(index, weight.shape)))
            array.buffer.is_weight, self.weights[array.buffer] = True, name
        elif name in self.plan.constants:
            self.add(self.plan.constants[name])
        else:
            self.arguments[name] = []
            tags = graph.dimensions.get(name) or self.experience.dimensions.get(name, ())
            self.segment.inputs[name], self.values[name] = self.admit(name, self.given[name], tags)
        return self.values[name]

    def admit(self, name: str, value: Any, tags: Sequence[Hashable]) -> tuple[Any, Any]:
        """Its pattern, and what operators get."""
        if isinstance(value, list):
            pairs = [self.admit(name, item, ()) for item in value]
            return [pattern for pattern, _ in pairs], [item for _, item in pairs]
        if isinstance(value, int) and not isinstance(value, bool):
            return (self.sizes.term_for(tags[0] if tags else name, value),) * 2
        if not isinstance(value, np.ndarray):
            return value, value
        type = type_of(value.dtype)
        if name in self.experience.wanted and value.size <= MOST_KNOWN:
            elements = value.ravel().tolist()
            for number, own in enumerate(elements if name in self.experience.varying else ()):
                if type != "bool" and 1 < own < 2**24 and own % 1 == 0:
                    elements[number] = self.sizes.term_for((name, number), int(own))
            terms = [cast(own, type) if isinstance(own, Term) else constant(own, type) for own in elements]
            return ArrayInput(type, tuple(map(index, value.shape)), None, elements), listed(terms, value.shape, type)
        if len(tags) != value.ndim:
            tags = [
                (name, len(self.arguments[name]), axis) if extent > 1 else 1 for axis, extent in enumerate(value.shape)
            ]
        shape = tuple(map(self.sizes.term_for, tags, value.shape))
        order = self.graph.orders.get(name)
        array = _argument(name, type, [shape[axis] for axis in order] if order else shape)
        self.arguments[name].append(array.buffer)
        return ArrayInput(type, shape, order), views.transpose(array, _inverse(order)) if order else array

    def add(self, node: Node) -> None:
        assert node.translate
        operands, own = list(map(self.value_of, node.inputs)), builder()
        own.place, first = node, len(own.body)
        try:
            results = list(node.translate(operands))
            if any(node.outputs[len(results) :]):
                raise Unsupported(f"it gives only {len(results)} outputs here", "")
        except NeedsValues as error:
            self.want_values(node, operands, error.array)
        except (
            Failed,
            Unsupported,
            ArithmeticError,
            AssertionError,
            AttributeError,
            LookupError,
            TypeError,
            ValueError,
        ) as error:
            raise Refused(node, error) from error
        for name, result in zip(node.outputs, results, strict=False):
            if name:
                self.values[name] = worked_out(result) if isinstance(result, Array) else result
        made = dict.fromkeys(filter(None, map(written_by, walk(own.body[first:]))))
        last = {array.buffer for array in _arrays_in(results[:1])}
        for buffer in made:
            self.layers[buffer] = node.layer
            buffer.name = node.layer[-80:] + ("" if buffer in last or buffer.name == "t" else f" {buffer.name}")

    def want_values(self, node: Node, operands: list[Any], array: Array) -> None:
        def is_candidate(name: str, value: Any) -> bool:
            is_small = isinstance(value, Array) and value.size.is_constant and value.size.value <= MOST_KNOWN
            is_constant = name in self.plan.constants or name in self.graph.weights
            return is_small and not is_constant and name not in self.experience.wanted and not is_known(value)

        found = {name: value for name, value in zip(node.inputs, operands, strict=True) if is_candidate(name, value)}
        names = [name for name, value in found.items() if value is array] or list(found)
        if not names:
            raise Refused(node, Unsupported("a shape or an axis depends on data inside it", "make that value an input"))
        self.experience.wanted.update(names)
        self.experience.varying.update(set(names) - set(self.graph.inputs))
        raise _Again

    def must_stop_before(self, node: Node) -> bool:
        def is_pending(name: str) -> bool:
            is_own = name in self.values and name not in self.segment.inputs
            return is_own and name in self.experience.wanted and not is_known(self.values[name])

        return node.translate is None or any(map(is_pending, node.inputs)) or len(self.layers) > _MOST_STATEMENTS

    def run(self, start: int) -> None:
        nodes, end = self.plan.nodes, start
        for name in self.graph.inputs if self.is_export else ():
            self.value_of(name)
        while end < len(nodes) and not self.must_stop_before(nodes[end]):
            self.add(nodes[end])
            results, end = [self.values.get(name) for name in nodes[end].outputs], end + 1
            if not all(array.size.is_static for array in _arrays_in(results)):
                break
        self.segment.end = end
        made = [name for node in nodes[start:end] for name in node.outputs]
        names = [name for name in made if name and self.plan.last_uses.get(name, -1) >= end]
        if end == len(nodes):
            names = [name for name in self.graph.outputs if self.is_export or name not in self.given]
        elif nodes[end].translate is None:
            names += [name for name in nodes[end].inputs if name in self.plan.constants]
        for name in dict.fromkeys(names):
            self.segment.outputs[name] = self.release(name, self.value_of(name))

    def release(self, name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [self.release(name, item) for item in value]
        if not isinstance(value, Array):
            return value
        if name not in self.graph.outputs or not value.size.is_static:
            tags = [own.value if own.is_constant else own for own in value.shape]
            self.experience.dimensions[name] = tags
        if not value.size.is_static:
            extents = listed(value.shape, [value.ndim], "i64")
            return ArrayOutput(self.output(name, value), (), None, self.output("extents", extents))
        order = self.graph.orders.get(name)
        value = views.transpose(value, order) if order else value
        shape = value.shape
        if not self.is_export:
            parts = factored(shape, lambda *at: value.at(at)).extents
            value = views.reshape(value, [extent for part in parts for extent in part])
        return ArrayOutput(self.output(name, value), shape, order and _inverse(order))

    def output(self, name: str, value: Array) -> int:
        result = allocate(value.shape, value.type, name, None)
        result.buffer.role, result.buffer.is_named = "output", True
        value.buffer.is_named = False
        assign(result, lambda element: element, value, is_rebinding=True)
        self.layers[result.buffer] = self.layers.get(value.buffer, name)
        self.outputs.append(result.buffer)
        return len(self.outputs) - 1

    def finished(self) -> Segment:
        segment, own = self.segment, builder()
        own.body[:0] = own.spares
        simplify(own.body)
        arrange(own.body)
        segment.guards = requirements_of(own.facts.guards) + own.facts.conditions
        if not self.outputs:
            return segment
        arrays = [buffer for buffers in self.arguments.values() for buffer in buffers]
        segment.sizes = _sizes_to_pass(segment, arrays)
        inputs: list[Term | Buffer] = [*map(symbol, segment.sizes), *arrays, *self.weights]
        signature = Signature(self.graph.name, inputs, self.outputs, set(segment.sizes), segment.guards)
        text = segment.text = write(signature, own.body)
        segment.weights = {text.names[buffer]: name for buffer, name in self.weights.items()}
        segment.results = [(buffer.type, buffer.shape) for buffer in self.outputs]
        segment.layers = {text.names[buffer]: layer for buffer, layer in self.layers.items() if buffer in text.names}
        return segment


def _terms_in(pattern: Any) -> Iterator[Term]:
    if isinstance(pattern, ArrayInput):
        yield from _terms_in([*pattern.shape, *(pattern.elements or ())])
    elif isinstance(pattern, list):
        for item in pattern:
            yield from _terms_in(item)
    elif isinstance(pattern, Term):
        yield pattern


def _sizes_to_pass(segment: Segment, arrays: Sequence[Buffer]) -> list[Symbol]:
    """Those that no array shows as a plain extent before they are needed."""
    shown: set[Symbol] = set()
    needed_early: set[Symbol] = set()
    for extent in (extent for array in arrays for extent in array.shape):
        (shown if extent.op == "symbol" else needed_early).update(extent.symbols - shown)
    every = {own for term in _terms_in(list(segment.inputs.values())) for own in term.symbols}
    return sorted(needed_early | (every - shown), key=lambda own: own.serial)


def translate(
    graph: Graph, plan: Plan, experience: Experience, start: int, given: Mapping[str, Any], is_export: bool = False
) -> Segment:
    """From the node at `start` on, for a call in which the values so far are `given`. An export takes all inputs, and
    gives each output its own shape."""

    def settled(avoids_ones: bool) -> Segment:
        sizes = Sizes(avoids_ones, experience.fixes_sizes)
        while True:
            with Builder({}, (), has_free_layouts=True).active(), contextlib.suppress(_Again):
                attempt = _Attempt(graph, plan, experience, given, sizes, is_export)
                attempt.run(start)
                if not sizes.learn():
                    return attempt.finished()

    with contextlib.suppress(Refused):
        if (segment := settled(avoids_ones=True)).sizes_for(given) is not None:
            return segment
    return settled(avoids_ones=False)
