"""Operators whose indices are data."""

from __future__ import annotations

import functools
import operator as python
from collections.abc import Callable
from typing import Any

from plait._ops import indexing, joining, ordering, views
from plait._ops.arrays import Array, compute, copied
from plait._ops.builder import ensure
from plait._ops.indexing import Slice
from plait._ops.known import is_known, sizes_in
from plait._ops.networks import converted
from plait._ops.terms import Term, call, cast, equal, select
from plait.onnx._operators.registry import choice, operator

_UPDATES: dict[str, Callable[..., Term]] = {
    "none": lambda old, new: new,
    "add": python.add,
    "mul": python.mul,
    "max": functools.partial(call, "max"),
    "min": functools.partial(call, "min"),
}


@operator("Gather")
def gather(x: Array, positions: Array, *, axis: int = 0) -> Array:
    is_one = positions.ndim == 0 and is_known(positions)
    return indexing.get(x, [*[Slice()] * views.axis_of(axis, x.ndim), sizes_in(positions)[0] if is_one else positions])


@operator("GatherElements")
def gather_elements(x: Array, positions: Array, *, axis: int = 0) -> Array:
    picked = indexing.elements_along(x, positions, views.axis_of(axis, x.ndim))
    return compute(picked.shape, lambda *at: picked.at(at))


def _coordinates(positions: Array) -> list[Any]:
    return [views.pick(positions, positions.ndim - 1, own) for own in range(positions.shape[-1].value)]


@operator("GatherND")
def gather_points(x: Array, positions: Array, *, batch_dims: int = 0) -> Array:
    shape = positions.shape[:-1]
    batches = [compute(shape, lambda *at, axis=axis: at[axis]) for axis in range(batch_dims)]
    return indexing.get(x, [*batches, *_coordinates(positions)])


@operator("ScatterElements")
def scatter_elements(x: Array, positions: Array, values: Array, *, axis: int = 0, reduction: str = "none") -> Array:
    result = copied(x)
    target = indexing.elements_along(result, positions, views.axis_of(axis, x.ndim))
    indexing.update_each(target, _UPDATES[choice("reduction", reduction, *_UPDATES)], values)
    return result


@operator("ScatterND")
def scatter_points(x: Array, positions: Array, values: Array, *, reduction: str = "none") -> Array:
    result = copied(x)
    indexing.update_at(result, _coordinates(positions), _UPDATES[choice("reduction", reduction, *_UPDATES)], values)
    return result


@operator("OneHot")
def one_hot(positions: Array, depth: Array, values: Array, *, axis: int = -1) -> Array:
    (count,), axis = sizes_in(depth), views.axis_of(axis, positions.ndim + 1)

    def element(*at: Term) -> Term:
        own = call("wrap", cast(positions.at(views.replaced(at, axis)), "i64"), count)
        return select(equal(own, at[axis]), values[1], values[0])

    return compute([*positions.shape[:axis], count, *positions.shape[axis:]], element)


@operator("TopK")
def top(x: Array, k: Array, *, axis: int = -1, largest: int = 1, sorted: int = 1) -> tuple[Array, Array]:
    (count,), axis = sizes_in(k), views.axis_of(axis, x.ndim)
    ensure((count >= 0) & (count <= x.shape[axis]), ValueError, "k is larger than the axis")
    return ordering.first_in_order(x, axis, count, bool(largest))


@operator("NonZero")
def nonzero(x: Array) -> Array:
    return joining.stack(indexing.nonzero(converted(x, "bool")), 0, "i64")


@operator("Compress")
def compress(x: Array, mask: Array, *, axis: int | None = None) -> Array:
    x, axis = (views.ravel(x), 0) if axis is None else (x, views.axis_of(axis, x.ndim))
    return indexing.get(x, [*[Slice()] * axis, *indexing.nonzero(mask)])


@operator("ReverseSequence")
def reverse_sequences(x: Array, lengths: Array, *, batch_axis: int = 1, time_axis: int = 0) -> Array:
    def element(*at: Term) -> Term:
        length, time = lengths[at[batch_axis]], at[time_axis]
        source = indexing.checked(
            select(time < length, length - 1 - time, time), x.shape[time_axis], IndexError, "a length is out of range"
        )
        return x.at(views.replaced(at, time_axis, source))

    return compute(x.shape, element)
