"""Views, and arrays that are put together or taken apart."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from plait._jit import operators
from plait._jit.library.creation import ensure_row_major, type_or
from plait._jit.library.registry import FUNCTIONS, implements
from plait._jit.lists import StoredList, fixed_count, unpacked
from plait._jit.values import (
    array_of,
    common_type,
    extents_of,
    index_of,
    is_known,
    is_python,
    is_scalar,
    items_of,
    known_int,
    python_int,
    result_of,
    scalar,
    term_of,
    type_of,
)
from plait._ops import arrays, joining, views
from plait._ops.arrays import ZERO, Array
from plait._ops.builder import ensure
from plait._ops.indexing import checked
from plait._ops.indices import divide, least, unflattened
from plait._ops.statements import Unsupported
from plait._ops.terms import DTYPES, call, constant, equal, is_complex, part_type, product


def numbers_of(axes: Any) -> list[int]:
    return [known_int(axis, "this axis") for axis in (unpacked(axes) if not is_scalar(axes) else [axes])]


def axis_in(array: Array, axis: Any) -> int:
    return views.axis_of(known_int(axis, "this axis"), array.ndim)


def along(a: Any, axis: Any) -> tuple[Array, int]:
    """The array and its axis; with None for that, the array is flattened."""
    own = array_of(a)
    return (views.ravel(own), 0) if axis is None else (own, axis_in(own, axis))


@implements(np.reshape)
def reshape(a: Any, /, shape: Any, order: Any = "C") -> Array:
    extents = [index_of(each) for each in (unpacked(shape) if isinstance(shape, Array) else items_of(shape))]
    if order == "F":
        return views.transpose(views.reshape(views.transpose(array_of(a)), extents[::-1]))
    return views.reshape(array_of(a), extents)


@implements(np.ravel, method="ravel")
def ravel(a: Any, order: Any = "C") -> Array:
    ensure_row_major("C" if order in ("C", "F") else "F")
    own = views.transpose(array_of(a)) if order == "F" else array_of(a)
    return views.ravel(own if views.is_row_major(own) else arrays.copied(own))


@implements(np.transpose, np.permute_dims)
def transpose(a: Any, axes: Any = None) -> Any:
    return a if is_scalar(a) else views.transpose(array_of(a), None if axes is None else numbers_of(axes))


@implements(np.swapaxes, method="swapaxes")
def swapaxes(a: Any, axis1: Any, axis2: Any) -> Array:
    own = array_of(a)
    first, second = axis_in(own, axis1), axis_in(own, axis2)
    return views.transpose(own, [{first: second, second: first}.get(axis, axis) for axis in range(own.ndim)])


implements(method="reshape")(lambda a, *shape, order="C": reshape(a, shape[0] if len(shape) == 1 else shape, order))
implements(method="transpose")(lambda a, *axes: transpose(a, axes[0] if len(axes) == 1 else axes or None))
implements(method="flatten")(
    lambda a, order="C": ravel(
        views.transpose(arrays.copied(views.transpose(a))) if order == "F" else arrays.copied(array_of(a)), order
    )
)
implements(np.squeeze, method="squeeze")(
    lambda a, axis=None: views.squeeze(array_of(a), None if axis is None else numbers_of(axis))
)
FUNCTIONS[np.matrix_transpose] = lambda x, /: swapaxes(x, -2, -1)
FUNCTIONS[np.moveaxis] = lambda a, source, destination: views.move_axes(
    array_of(a), numbers_of(source), numbers_of(destination)
)
FUNCTIONS[np.expand_dims] = lambda a, axis: views.expand(array_of(a), numbers_of(axis))
FUNCTIONS[np.flipud] = lambda m: views.flip(array_of(m), [0])
FUNCTIONS[np.fliplr] = lambda m: views.flip(array_of(m), [1])
FUNCTIONS[np.broadcast_to] = lambda array, shape: arrays.broadcast(array_of(array), tuple(extents_of(shape)))
FUNCTIONS[np.shape] = lambda a: tuple(map(python_int, array_of(a).shape))
FUNCTIONS[np.size] = lambda a, axis=None: python_int(array_of(a).size if axis is None else array_of(a).shape[axis])
FUNCTIONS[np.ndim] = lambda a: array_of(a).ndim
FUNCTIONS[np.isscalar] = lambda element: is_scalar(element) or isinstance(element, str)
FUNCTIONS[np.iscomplexobj] = lambda x: is_complex(type_of(x))
FUNCTIONS[np.isrealobj] = lambda x: not is_complex(type_of(x))
FUNCTIONS[np.result_type] = lambda *values: DTYPES[
    common_type(*(np.dtype(each).type() if is_known(each) and not is_scalar(each) else each for each in values))
]


@implements(np.broadcast_arrays)
def broadcast_arrays(*values: Any) -> tuple[Array, ...]:
    own = [array_of(each) for each in values]
    shape = arrays.broadcast_shape([each.shape for each in own])
    return tuple(arrays.broadcast(each, shape) for each in own)


@implements(np.flip)
def flip(m: Any, axis: Any = None) -> Array:
    own = array_of(m)
    return views.flip(own, range(own.ndim) if axis is None else numbers_of(axis))


@implements(np.rot90)
def rot90(m: Any, k: Any = 1, axes: Any = (0, 1)) -> Array:
    own = array_of(m)
    for _ in range(known_int(k, "the number of turns") % 4):
        own = swapaxes(flip(own, axes[1]), *axes)
    return own


@implements(np.diagonal, method="diagonal")
def diagonal(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Array:
    result = views.diagonal(array_of(a), index_of(offset), *numbers_of([axis1, axis2]))
    result.is_writable = False
    return result


@implements(sliding_window_view)
def windows(x: Any, window_shape: Any, axis: Any = None) -> Array:
    own, lengths = array_of(x), [index_of(each) for each in items_of(window_shape)]
    axes = list(range(own.ndim)) if axis is None else numbers_of(axis)
    ensure(constant(len(axes) == len(lengths), "bool"), ValueError, "window_shape must have an extent for each axis")
    return views.windows(own, lengths, axes)


def _part(name: str) -> Callable[[Any], Any]:
    def part(val: Any) -> Any:
        type = type_of(val)
        if is_scalar(val):
            term = term_of(val)
            own = (
                call(name, term, type=part_type(type))
                if is_complex(type)
                else term
                if name == "real"
                else constant(0, type)
            )
            return getattr(val, name) if is_known(val) else scalar(own, is_python(val))
        array = array_of(val)
        if is_complex(type):
            return views.with_part(array, name)
        return array if name == "real" else arrays.compute(array.shape, lambda *at: constant(0, type))

    return part


real, imag = implements(np.real)(_part("real")), implements(np.imag)(_part("imag"))


def with_rank(value: Any, rank: int) -> Array:
    own = array_of(value)
    axes = [*range(min(rank, 2) - own.ndim), *([2] if rank == 3 > own.ndim else [])]
    return views.expand(own, axes) if axes else own


def _at_least(rank: int) -> Callable[..., Any]:
    return lambda *values: (
        with_rank(values[0], rank) if len(values) == 1 else tuple(with_rank(each, rank) for each in values)
    )


FUNCTIONS.update({np.atleast_1d: _at_least(1), np.atleast_2d: _at_least(2), np.atleast_3d: _at_least(3)})


def _joined(parts: Any, prepare: Callable[[Any], Array], axis: Callable[[Array], int], dtype: Any = None) -> Array:
    """The rows of an array, or of a list that a loop has filled, are joined without being taken apart."""
    if not isinstance(parts, Array | StoredList):
        own = [prepare(each) for each in unpacked(parts)]
        return joining.concatenate(own, axis(own[0]) if own else 0, type_or(dtype, common_type(*own) if own else ""))
    rows = array_of(parts, type_or(dtype, ""))
    first = prepare(views.pick(rows, 0, ZERO))
    place = views.axis_of(axis(first), first.ndim)

    def element(*at: Any) -> Any:
        row, own = divide(at[place], first.shape[place])
        return prepare(views.pick(rows, 0, row)).at(views.replaced(at, place, own))

    return arrays.compute(views.replaced(first.shape, place, rows.shape[0] * first.shape[place]), element, "joined")


@implements(np.concatenate, np.concat)
def concatenate(arrays: Any, /, axis: Any = 0, out: Any = None, *, dtype: Any = None) -> Any:
    prepare = (lambda each: views.ravel(array_of(each))) if axis is None else array_of
    return operators.stored_in(out, _joined(arrays, prepare, lambda _: known_int(axis or 0, "this axis"), dtype))


@implements(np.stack)
def stack(arrays: Any, axis: Any = 0, out: Any = None, *, dtype: Any = None) -> Any:
    own = known_int(axis, "this axis")
    return operators.stored_in(
        out, _joined(arrays, lambda each: views.expand(array_of(each), [own]), lambda _: own, dtype)
    )


@implements(np.column_stack)
def column_stack(tup: Any) -> Array:
    return _joined(
        tup, lambda each: own if (own := array_of(each)).ndim > 1 else views.transpose(with_rank(own, 2)), lambda _: 1
    )


@implements(np.hstack)
def hstack(tup: Any, *, dtype: Any = None) -> Array:
    return _joined(tup, lambda each: with_rank(each, 1), lambda first: min(first.ndim - 1, 1), dtype)


def row_of(parts: list[Any]) -> Array:
    """numpy.r_, in which Python's numbers give way to the arrays' type."""
    return _joined(parts, lambda each: with_rank(each, 1), lambda _: 0, DTYPES[common_type(*parts)])


FUNCTIONS[np.vstack] = lambda tup, *, dtype=None: _joined(tup, lambda each: with_rank(each, 2), lambda _: 0, dtype)
FUNCTIONS[np.dstack] = lambda tup: _joined(tup, lambda each: with_rank(each, 3), lambda _: 2)
FUNCTIONS[np.append] = lambda arr, values, axis=None: concatenate([arr, values], axis)
FUNCTIONS[np.unstack] = lambda x, /, *, axis=0: tuple(unpacked(views.move_axes(x, numbers_of(axis), [0])))


@implements(np.block)
def block(arrays: Any) -> Array:
    def depth_of(part: Any) -> int:
        return 1 + depth_of(part[0]) if isinstance(part, list) else 0

    def rank_of(part: Any) -> int:
        return max(map(rank_of, part)) if isinstance(part, list) else array_of(part).ndim

    def joined(part: Any) -> Any:
        if isinstance(part, list):
            return concatenate([joined(each) for each in part], -depth_of(part))
        return views.expand(array_of(part), range(max(rank_of(arrays), depth_of(arrays)) - array_of(part).ndim))

    return array_of(joined(arrays))


@implements(np.array_split)
def array_split(ary: Any, indices_or_sections: Any, axis: Any = 0, *, is_even: bool = False) -> list[Any]:
    own, place = along(ary, axis)
    if is_scalar(indices_or_sections):
        count = fixed_count(index_of(indices_or_sections), "the number of sections")
        ensure(constant(count > 0, "bool"), ValueError, "number sections must be larger than 0.")
        length, extra = divide(own.shape[place], count)
        if is_even:
            ensure(
                equal(own.shape[place], length * count), ValueError, "array split does not result in an equal division"
            )
            return [views.strided(own, place, length * number, length) for number in range(count)]
        cuts = [python_int(length * number + least(extra, number)) for number in range(1, count)]
    else:
        cuts = unpacked(indices_or_sections)
    return [
        operators.get_item(own, (*[slice(None)] * place, slice(*ends)))
        for ends in itertools.pairwise([None, *cuts, None])
    ]


FUNCTIONS[np.split] = lambda ary, indices_or_sections, axis=0: array_split(ary, indices_or_sections, axis, is_even=True)
FUNCTIONS[np.hsplit] = lambda ary, indices_or_sections: array_split(
    ary, indices_or_sections, min(ary.ndim - 1, 1), is_even=True
)
FUNCTIONS[np.vsplit] = lambda ary, indices_or_sections: array_split(ary, indices_or_sections, is_even=True)
FUNCTIONS[np.tile] = lambda A, reps: joining.tile(array_of(A), [index_of(each) for each in items_of(reps)])


@implements(np.repeat, method="repeat")
def repeat(a: Any, repeats: Any, axis: Any = None) -> Array:
    own, place = along(a, axis)
    if isinstance(repeats, tuple | list) and is_known(repeats) and len(repeats) > 1:
        arrays.ensure_same_extent(
            own.shape[place], constant(len(repeats), "i64"), "operands could not be broadcast together"
        )
        return array_of(
            operators.get_item(own, (*[slice(None)] * place, np.repeat(range(len(repeats)), repeats).tolist()))
        )
    is_one = is_scalar(repeats) or array_of(repeats).size == 1
    return joining.repeat(
        own,
        term_of(array_of(repeats) if not is_scalar(repeats) else repeats, "i64") if is_one else array_of(repeats),
        place,
    )


@implements(np.roll)
def roll(a: Any, shift: Any, axis: Any = None) -> Array:
    own = array_of(a)
    if axis is None:
        return views.reshape(joining.roll(views.ravel(own), sum(map(index_of, items_of(shift)), ZERO), 0), own.shape)
    shifts, axes = items_of(shift), numbers_of(axis)
    count = max(len(shifts), len(axes))
    for amount, place in zip([*shifts] * (count // len(shifts)), axes * (count // len(axes)), strict=True):
        own = joining.roll(own, index_of(amount), axis_in(own, place))
    return own


def _pairs(given: Any, rank: int) -> list[tuple[Any, Any]]:
    """One for each axis, from any of the forms that numpy.pad takes."""
    rows = [given] if is_scalar(given) or all(map(is_scalar, unpacked(given))) else unpacked(given)
    ensure(constant(len(rows) in (1, rank), "bool"), ValueError, "there must be one pair, or one for each axis")
    return [(own[0], own[-1]) for own in ([row] if is_scalar(row) else unpacked(row) for row in rows)] * (
        rank // len(rows)
    )


@implements(np.pad)
def pad(array: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = 0) -> Array:
    own = array_of(array)
    if mode not in ("constant", "edge", "wrap", "reflect", "symmetric"):
        raise Unsupported(
            f"the mode {mode!r} is not supported", "the modes are constant, edge, wrap, reflect and symmetric"
        )
    widths = [(index_of(a), index_of(b)) for a, b in _pairs(pad_width, own.ndim)]
    return joining.pad(
        own, widths, mode, [(term_of(a, own.type), term_of(b, own.type)) for a, b in _pairs(constant_values, own.ndim)]
    )


@implements(np.unravel_index)
def unravel_index(indices: Any, shape: Any) -> tuple[Any, ...]:
    from_flat, extents = array_of(indices, "i64"), extents_of(shape)

    def coordinate(axis: int) -> Any:
        def own(flat: Any) -> Any:
            return unflattened(
                checked(flat, product(extents), ValueError, "index is out of bounds for array"), extents
            )[axis]

        return result_of(arrays.elementwise(own, from_flat, name="coordinate"))

    return tuple(map(coordinate, range(len(extents))))
