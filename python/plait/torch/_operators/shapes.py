"""Operators that make, reshape, cut and join tensors."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

from plait._ops import joining, views
from plait._ops.arrays import ZERO, Array, as_array, broadcast, compute
from plait._ops.builder import are_equal
from plait._ops.indexing import Slice, position_in, range_of
from plait._ops.indices import count_of_steps, greatest, quotient, remainder
from plait._ops.known import scalar_in
from plait._ops.terms import Term, Type, cast, equal, index, is_float, select
from plait.torch._operators.registry import OPERATORS, axis_in, numbers, operand, operator, require

# ATen writes "to the end" as a huge number.
_BEYOND_ANY_END = 2**62


def _scalar(value: Any, type: Type) -> Term:
    own = operand(value, type)
    return cast(scalar_in(own), type) if isinstance(own, Array) else own


@operator("full")
def full(size: Sequence[Any], fill_value: Any, *, type: Type) -> Array:
    return compute(size, lambda *at: _scalar(fill_value, type))


OPERATORS["scalar_tensor"] = functools.partial(full, ())
OPERATORS["full_like"] = OPERATORS["fill"] = lambda x, value, *, type: full(x.shape, value, type=type)
for _name in "empty", "empty_strided", "empty_permuted":
    OPERATORS[_name] = lambda size, *order, type: full(size, 0, type=type)
OPERATORS["sym_size"] = lambda x, dim: x.shape[dim]
OPERATORS["sym_numel"] = lambda x: x.size
OPERATORS["python.getitem"] = lambda items, position: items[position]


@operator("arange")
def count(*given: Any, type: Type) -> Array:
    start, end, step = (0, given[0], 1) if len(given) == 1 else (*given, 1)[:3]
    if all(isinstance(own, Term) or own % 1 == 0 for own in (start, end, step)):
        ends = [own if isinstance(own, Term) else index(int(own)) for own in (start, end)]
        (stride,) = numbers(step if isinstance(step, Term) else int(step))
        low, high = ends if stride > 0 else reversed(ends)
        length = greatest(count_of_steps(low, high, index(abs(stride))), 0)
        return compute([length], lambda at: cast(at * stride + ends[0], type), "range")
    require(is_float(type), "a range of integers with fractions")
    return compute([math.ceil((end - start) / step)], lambda at: cast(cast(at, "f64") * step + start, type), "range")


@operator("iota")
def iota(length: Any, *, start: Any, step: Any, requires_grad: bool, type: Type) -> Array:
    return compute([length], lambda at: cast(at * step + start, type), "range")


@operator("view.default _unsafe_view")
def reshape(x: Array, size: Sequence[Any]) -> Array:
    return views.reshape(x, size)


@operator("expand")
def expand(x: Array, size: Sequence[Any], *, implicit: bool = False) -> Array:
    own: list[Any] = [*[None] * (len(size) - x.ndim), *x.shape]
    return broadcast(x, tuple(index(old if new == -1 else new) for old, new in zip(own, size, strict=True)))


@operator("copy")
def copy(target: Array, source: Any, non_blocking: bool = False) -> Array:
    return broadcast(as_array(operand(source, target.type)), target.shape)


@operator("permute")
def permute(x: Array, dims: Sequence[int]) -> Array:
    return views.transpose(x, dims)


@operator("unsqueeze")
def unsqueeze(x: Array, dim: int) -> Array:
    return views.expand(x, [dim])


@operator("squeeze")
def squeeze(x: Array, dim: Any = None) -> Array:
    axes = range(x.ndim) if dim is None or not x.ndim else numbers(dim)
    return views.squeeze(x, [axis for axis in axes if are_equal(x.shape[axis], 1)])


@operator("select")
def pick(x: Array, dim: int, position: Any) -> Array:
    return views.pick(x, axis_in(x, dim), position_in(index(position), x.shape[dim], dim))


def _range(extent: Term, start: Any, end: Any, step: Any) -> tuple[Term, Term, Term]:
    is_open = end is None or (isinstance(end, int) and end >= _BEYOND_ANY_END)
    return range_of(
        Slice(None if start is None else index(start), None if is_open else index(end), index(step)), extent
    )


@operator("slice")
def slice_of(x: Array, dim: int = 0, start: Any = None, end: Any = None, step: Any = 1) -> Array:
    return views.strided(x, axis_in(x, dim), *_range(x.shape[dim], start, end, step))


@operator("slice_scatter")
def with_slice(x: Array, source: Array, dim: int = 0, start: Any = None, end: Any = None, step: Any = 1) -> Array:
    axis, (first, length, stride) = axis_in(x, dim), _range(x.shape[dim], start, end, step)

    def element(*at: Term) -> Term:
        place = quotient(at[axis] - first, stride)
        is_inside = (place >= 0) & (place < length) & equal(remainder(at[axis] - first, stride), 0)
        return select(
            is_inside, cast(source.at(views.replaced(at, axis, ZERO if length == 1 else place)), x.type), x.at(at)
        )

    return x if length == 0 else compute(x.shape, element)


@operator("select_scatter")
def with_part(x: Array, source: Array, dim: int, position: Any) -> Array:
    first = position_in(index(position), x.shape[dim], dim)
    return with_slice(x, views.expand(source, [axis_in(x, dim)]), dim, first, first + 1)


@operator("split_with_sizes")
def split(x: Array, sizes: Sequence[Any], dim: int = 0) -> list[Array]:
    starts = itertools.accumulate(map(index, sizes), initial=ZERO)
    return [views.strided(x, axis_in(x, dim), start, size) for start, size in zip(starts, sizes, strict=False)]


@operator("cat")
def concatenate(tensors: Sequence[Array], dim: int = 0, *, type: Type) -> Array:
    return joining.concatenate(
        [each for each in tensors if each.shape != (index(0),)] or tensors[:1],
        dim if any(each.shape != (index(0),) for each in tensors) else 0,
        type,
    )


@operator("flip")
def flip(x: Array, dims: Sequence[int]) -> Array:
    return views.flip(x, dims) if x.ndim else x


@operator("roll")
def roll(x: Array, shifts: Any, dims: Any = ()) -> Array:
    result = x if numbers(dims) else views.ravel(x)
    for shift, dim in zip(shifts if isinstance(shifts, Sequence) else [shifts], numbers(dims) or [0], strict=True):
        result = joining.roll(result, index(shift), axis_in(result, dim))
    return views.reshape(result, x.shape)


@operator("repeat")
def repeat(x: Array, repeats: Sequence[Any]) -> Array:
    return joining.tile(x, list(map(index, repeats)))


@operator("diagonal")
def diagonal(x: Array, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Array:
    return views.diagonal(x, offset, dim1, dim2)


@operator("unfold")
def unfold(x: Array, dimension: int, size: Any, step: Any) -> Array:
    axis = axis_in(x, dimension)
    return views.strided(
        views.windows(x, [index(size)], [axis]), axis, 0, quotient(x.shape[axis] - size, step) + 1, step
    )


def _pad(mode: str, x: Array, pad: Sequence[Any], value: Any = 0) -> Array:
    widths = [(index(before), index(after)) for before, after in zip(pad[::2], pad[1::2], strict=True)][::-1]
    require(mode == "constant" or all(greatest(own, 0) == own for pair in widths for own in pair), "negative padding")
    return joining.pad_or_crop(x, [(ZERO, ZERO)] * (x.ndim - len(widths)) + widths, mode, _scalar(value, x.type))


OPERATORS["constant_pad_nd"] = functools.partial(_pad, "constant")
for _rank in "123":
    OPERATORS[f"reflection_pad{_rank}d"] = functools.partial(_pad, "reflect")
    OPERATORS[f"replication_pad{_rank}d"] = functools.partial(_pad, "edge")
