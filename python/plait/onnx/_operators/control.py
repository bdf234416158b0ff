"""Tests, loops, sequences and optional values. A sequence is a list, and a graph is a function of a list."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

from plait._ops import joining, views
from plait._ops.arrays import Array
from plait._ops.builder import fail
from plait._ops.known import listed, number_of, numbers_in, sizes_in
from plait._ops.statements import Unsupported
from plait._ops.terms import TRUE, constant, index
from plait.onnx._operators.registry import operator
from plait.onnx._operators.shapes import pieces

Body = Callable[[list[Any]], list[Any]]
_MOST_ITERATIONS = 256


@operator("If")
def branch(condition: Array, *, then_branch: Body, else_branch: Body) -> tuple[Any, ...]:
    return tuple((then_branch if numbers_in(condition)[0] else else_branch)([]))


def _check_length(count: int) -> None:
    if not 0 < count <= _MOST_ITERATIONS:
        raise Unsupported(
            f"a loop is written out, so it must have 1 to {_MOST_ITERATIONS} iterations", "run its body from Python"
        )


@operator("Loop")
def repeat(trips: Array | None = None, condition: Array | None = None, *states: Any, body: Body) -> tuple[Any, ...]:
    most, carried, rows = numbers_in(trips)[0] if trips else None, list(states), []
    test = condition or listed([TRUE], [], "bool")
    for number in itertools.count():
        if (most is not None and number >= most) or (condition and not numbers_in(test)[0]):
            break
        _check_length(number + 1)
        test, *results = body([listed([index(number)], [], "i64"), test, *carried])
        carried = results[: len(states)]
        rows.append(results[len(states) :])
    return *carried, *(joining.stack(column, 0, column[0].type) for column in zip(*rows, strict=True))


@operator("Scan")
def scan(
    *given: Array,
    body: Body,
    num_scan_inputs: int,
    scan_input_axes: Any = None,
    scan_input_directions: Any = None,
    scan_output_axes: Any = None,
    scan_output_directions: Any = None,
) -> tuple[Any, ...]:
    carried, sources, rows = list(given[:-num_scan_inputs]), [], []
    for number, source in enumerate(given[-num_scan_inputs:]):
        source = views.move_axes(source, [scan_input_axes[number] if scan_input_axes else 0], [0])
        sources.append(views.flip(source, [0]) if scan_input_directions and scan_input_directions[number] else source)
    _check_length(number_of(sources[0].shape[0]))
    for step in range(number_of(sources[0].shape[0])):
        results = body([*carried, *(views.pick(source, 0, step) for source in sources)])
        carried = results[: len(carried)]
        rows.append(results[len(carried) :])
    stacks = (
        joining.stack(
            column[:: -1 if scan_output_directions and scan_output_directions[number] else 1],
            scan_output_axes[number] if scan_output_axes else 0,
            column[0].type,
        )
        for number, column in enumerate(zip(*rows, strict=True))
    )
    return *carried, *stacks


@operator("SequenceEmpty")
def empty_sequence(*, dtype: int = 1) -> list[Array]:
    return []


@operator("SequenceConstruct")
def sequence(*items: Array) -> list[Array]:
    return list(items)


@operator("SequenceLength")
def sequence_length(items: list[Array]) -> Array:
    return listed([index(len(items))], [], "i64")


@operator("SequenceAt")
def item_at(items: list[Array], position: Array) -> Array:
    item: Array = items[numbers_in(position)[0]]
    return item


@operator("SequenceInsert")
def inserted(items: list[Array], item: Array, position: Array | None = None) -> list[Array]:
    place = numbers_in(position)[0] if position else len(items)
    return [*items[:place], item, *items[place:]]


@operator("SequenceErase")
def erased(items: list[Array], position: Array | None = None) -> list[Array]:
    result = list(items)
    del result[numbers_in(position)[0] if position else -1]
    return result


@operator("SplitToSequence")
def split_to_sequence(x: Array, split: Array | None = None, *, axis: int = 0, keepdims: int = 1) -> list[Array]:
    axis = views.axis_of(axis, x.ndim)
    if split and split.ndim:
        return pieces(x, axis, sizes_in(split))
    extent, length = number_of(x.shape[axis]), numbers_in(split)[0] if split else 1
    parts = pieces(x, axis, [index(min(length, extent - start)) for start in range(0, extent, length)])
    return parts if split or keepdims else [views.pick(part, axis, 0) for part in parts]


@operator("ConcatFromSequence")
def joined(items: list[Array], *, axis: int, new_axis: int = 0) -> Array:
    return (joining.stack if new_axis else joining.concatenate)(items, axis, items[0].type)


@operator("Optional")
def optional(value: Any = None, *, type: Any = None) -> tuple[Any]:
    return (value,)


@operator("OptionalGetElement")
def element_of(value: Any) -> Any:
    if value is None:
        raise fail(ValueError, "it holds no element")
    return value


@operator("OptionalHasElement")
def has_element(value: Any = None) -> Array:
    return listed([constant(value is not None, "bool")], [], "bool")
