"""Operators whose indices are data."""

from __future__ import annotations

import functools
import operator as python
from collections.abc import Callable, Sequence
from typing import Any

from plait._ops import indexing, ordering, views
from plait._ops.arrays import Array, as_array, compute, copied, resized
from plait._ops.indexing import Slice, Subscript
from plait._ops.terms import Term, call, cast, index
from plait.torch._operators.registry import axis_in, operand, operator, require

_UPDATES: dict[str | None, Callable[..., Term]] = {
    None: lambda old, new: new,
    "add": python.add,
    "sum": python.add,
    "multiply": python.mul,
    "prod": python.mul,
    "amax": functools.partial(call, "max"),
    "amin": functools.partial(call, "min"),
}


def _subscripts(indices: Sequence[Array | None]) -> list[Subscript]:
    require(all(own is None or own.type not in ("bool", "u8") for own in indices), "a mask as an index")
    return [Slice() if own is None else own for own in indices]


@operator("index _unsafe_index")
def take(x: Array, indices: Sequence[Array | None]) -> Array:
    return indexing.get(x, _subscripts(indices))


@operator("index_select")
def take_along(x: Array, dim: int, positions: Array) -> Array:
    return _rows(x, axis_in(x, dim), views.ravel(positions))


def _rows(x: Array, axis: int, positions: Array) -> Array:
    """These indices cannot count from the end."""

    def element(*at: Term) -> Term:
        own = cast(positions.at(at[axis : axis + positions.ndim]), "i64")
        own = indexing.checked(own, x.shape[axis], IndexError, "index out of range in self")
        return x.at([*at[:axis], own, *at[axis + positions.ndim :]])

    return compute(views.replaced(x.shape, axis, *positions.shape), element)


@operator("embedding")
def embedding(weight: Array, indices: Array, *for_gradients: Any) -> Array:
    return _rows(weight, 0, indices)


@operator("gather")
def gather(x: Array, dim: int, positions: Array, *, sparse_grad: bool = False) -> Array:
    picked = indexing.elements_along(x, positions, axis_in(x, dim))
    return compute(picked.shape, lambda *at: picked.at(at))


@operator("index_put _unsafe_index_put")
def put(x: Array, indices: Sequence[Array | None], values: Array, accumulate: bool = False) -> Array:
    result, (mask, *others) = copied(x), indices
    require(not accumulate or x.type != "bool", "adding to bools")
    if mask and mask.type == "bool" and not others and values.size == 1 and not accumulate:
        indexing.put(result, [mask], values.at([0] * values.ndim))
    else:
        indexing.update_at(result, _subscripts(indices), _UPDATES["add" if accumulate else None], values)
    return result


@operator("scatter")
def scatter(x: Array, dim: int, positions: Array, source: Any, *, reduce: str | None = None) -> Array:
    require(reduce is None or (reduce in _UPDATES and x.type != "bool"), "this reduction")
    result, values = copied(x), as_array(operand(source, x.type))
    target = indexing.elements_along(result, positions, axis_in(x, dim))
    indexing.update_each(target, _UPDATES[reduce], resized(values, positions.shape) if values.ndim else values)
    return result


operator("scatter_add")(functools.partial(scatter, reduce="add"))


@operator("scatter_reduce")
def scatter_reduce(
    x: Array, dim: int, positions: Array, source: Array, reduce: str, *, include_self: bool = True
) -> Array:
    require(include_self, "include_self=False")
    return scatter(x, dim, positions, source, reduce=reduce)


@operator("topk")
def top(x: Array, k: Any, dim: int = -1, largest: bool = True, sorted: bool = True) -> tuple[Array, Array]:
    return ordering.first_in_order(x, axis_in(x, dim), index(k), largest)


@operator("sort")
def sort(x: Array, dim: int = -1, descending: bool = False, *, stable: bool | None = None) -> tuple[Array, Array]:
    return top(x, x.shape[axis_in(x, dim)], dim, descending)
