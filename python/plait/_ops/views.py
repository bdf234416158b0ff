"""Operators that copy nothing, and `reshape`, which copies where NumPy does."""

from __future__ import annotations

import copy
from collections.abc import Sequence

from numpy.exceptions import AxisError

from plait._ops.arrays import ONE, ZERO, Array, Indices, Shape, copied, shape_text
from plait._ops.builder import are_equal, builder, decide, ensure, fail, hint_of
from plait._ops.indices import divide, flat_index, greatest, least, proves, unflattened
from plait._ops.terms import Index, Symbol, Term, counters_for, equal, index, product, split, symbol


def axis_of(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise fail(AxisError, f"axis {axis} is out of bounds for array of dimension {rank}")
    return axis % rank


def axes_of(axes: Sequence[int], rank: int) -> list[int]:
    result = [axis_of(axis, rank) for axis in axes]
    if len(set(result)) < len(result):
        raise fail(ValueError, "repeated axis")
    return result


def replaced(items: Sequence[Term], axis: int, *new: Term) -> list[Term]:
    return [*items[:axis], *new, *items[axis + 1 :]]


def transpose(array: Array, order: Sequence[int] | None = None) -> Array:
    axes = list(reversed(range(array.ndim))) if order is None else axes_of(order, array.ndim)
    if len(axes) != array.ndim:
        raise fail(ValueError, "axes don't match array")
    return array.view(
        [array.shape[axis] for axis in axes], lambda at: [at[axes.index(own)] for own in range(len(axes))]
    )


def move_axes(array: Array, sources: Sequence[int], destinations: Sequence[int]) -> Array:
    moved = dict(zip(axes_of(destinations, array.ndim), axes_of(sources, array.ndim), strict=True))
    others = (axis for axis in range(array.ndim) if axis not in moved.values())
    return transpose(array, [moved[place] if place in moved else next(others) for place in range(array.ndim)])


def expand(array: Array, axes: Sequence[int]) -> Array:
    """With new dimensions of extent 1, which have these numbers in the result."""
    rank = array.ndim + len(axes)
    new, extents = axes_of(axes, rank), iter(array.shape)
    shape = [ONE if axis in new else next(extents) for axis in range(rank)]
    return array.view(shape, lambda at: [own for axis, own in enumerate(at) if axis not in new])


def pick(array: Array, axis: int, position: Index) -> Array:
    """The part at one index of `axis`, which is in range."""
    return array.view(replaced(array.shape, axis), lambda at: [*at[:axis], index(position), *at[axis:]])


def strided(array: Array, axis: int, start: Index, count: Index, step: Index = 1) -> Array:
    """`count` indices of `axis`, which are in range."""
    return array.view(replaced(array.shape, axis, index(count)), lambda at: replaced(at, axis, at[axis] * step + start))


def squeeze(array: Array, axes: Sequence[int] | None = None) -> Array:
    ones = [axis for axis, extent in enumerate(array.shape) if decide(equal(extent, 1))] if axes is None else axes
    for axis in sorted(axes_of(ones, array.ndim), reverse=True):
        ensure(equal(array.shape[axis], 1), ValueError, "cannot squeeze out an axis whose size is not one")
        array = pick(array, axis, ZERO)
    return array


def flip(array: Array, axes: Sequence[int]) -> Array:
    for axis in axes_of(axes, array.ndim):
        array = strided(array, axis, array.shape[axis] - 1, array.shape[axis], -1)
    return array


def diagonal(array: Array, offset: Index = 0, first: int = 0, second: int = 1) -> Array:
    moved = move_axes(array, [first, second], [-2, -1])
    row, column = greatest(-index(offset), 0), greatest(offset, 0)
    length = greatest(least(moved.shape[-2] - row, moved.shape[-1] - column), 0)
    return moved.view([*moved.shape[:-2], length], lambda at: [*at[:-1], at[-1] + row, at[-1] + column])


def windows(array: Array, lengths: Sequence[Term], axes: Sequence[int]) -> Array:
    """Every window of these lengths. Its own dimensions come last."""
    for length, axis in zip(lengths, [axis_of(axis, array.ndim) for axis in axes], strict=True):
        ensure(length >= 0, ValueError, "`window_shape` cannot contain negative values")
        ensure(length <= array.shape[axis], ValueError, "window shape cannot be larger than input array shape")
        shape = [*replaced(array.shape, axis, array.shape[axis] - length + 1), length]
        array = array.view(shape, lambda at, axis=axis: replaced(at[:-1], axis, at[axis] + at[-1]))  # type: ignore[misc]
    array.is_writable = False
    return array


def with_part(array: Array, part: str) -> Array:
    result = copy.copy(array)
    result.part, result.selection = part, None
    return result


def _are_equal_counts(a: Term, b: Term) -> bool:
    """Two empty runs say nothing about those that follow."""
    may_guard = not builder().has_free_layouts
    return a == b != 0 or (may_guard and hint_of(a) > 0 and are_equal(a, b) and proves(a - 1))


def _runs(old: Shape, new: Shape) -> list[tuple[slice, slice]]:
    """Runs of dimensions that have the same count on both sides. Each is reshaped alone."""
    runs, start = [], (0, 0)
    for a in range(1, len(old)):
        ends = (
            b
            for b in range(start[1] + 1, len(new))
            if _are_equal_counts(product(old[start[0] : a]), product(new[start[1] : b]))
        )
        if (b := next(ends, None)) is not None:
            runs.append((slice(start[0], a), slice(start[1], b)))
            start = a, b
    return [*runs, (slice(start[0], None), slice(start[1], None))]


def _address(array: Array, indices: Indices) -> Term:
    """Of an element in NumPy's memory."""
    shape, places = array.buffer.shape, array.place(indices)
    order = sorted(range(len(shape)), key=lambda axis: axis == array.buffer.dense_axis % len(shape))
    address = ZERO
    for axis in order:
        address = address * shape[axis] + places[axis]
        # Any stride that no other equals stands for the real one.
        address *= symbol(Symbol("", "size")) if axis in array.buffer.gaps else 1
    return address


def _is_contiguous(array: Array, run: slice) -> bool:
    """Whether one stride would step through those dimensions."""
    counters = counters_for(array.shape)
    used = [(own, extent) for own, extent in zip(counters[run], array.shape[run], strict=True) if own != 0]
    if len(used) < 2:
        return True
    address = _address(array, counters)
    strides = [split(address, own)[0] for own, _ in used]
    pairs = zip(strides, strides[1:], used[1:], strict=False)
    return all(outer == inner * extent != 0 for outer, inner, (_, extent) in pairs)


def is_row_major(array: Array) -> bool:
    """Whether its elements lie side by side in their order."""
    counters = counters_for(array.shape)
    used = [own for own in counters if own != 0]
    is_dense = not used or (not array.part and split(_address(array, counters), used[-1])[0] == 1)
    return is_dense and _is_contiguous(array, slice(None))


def reshape(array: Array, wanted: Sequence[Index]) -> Array:
    """One extent may be -1."""
    shape = [index(extent) for extent in wanted]
    unknown = [axis for axis, extent in enumerate(shape) if not extent.has_data and decide(extent < 0)]
    if len(unknown) > 1:
        raise fail(ValueError, "can only specify one unknown dimension")
    message = f"cannot reshape array of shape {shape_text(array.shape)} into shape {shape_text(shape)}"
    for axis in unknown:
        others = product(replaced(shape, axis))
        ensure(others > 0, ValueError, message)
        # Dimensions that stay as they are need no division.
        left, given = list(array.shape), [shape[:axis], shape[axis + 1 :]]
        for end, side in zip((0, -1), given, strict=True):
            while side and len(left) > 1 and are_equal(left[end], side[end]):
                del left[end], side[end]
        shape[axis] = divide(product(left), product(given[0] + given[1]))[0]
    if not are_equal(array.size, product(shape)):
        ensure(equal(array.size, product(shape)), ValueError, message)
    old = array.shape
    runs = _runs(old, tuple(shape))
    if not builder().has_free_layouts and not all(_is_contiguous(array, run) for run, _ in runs):
        array = copied(array)

    def place(at: Indices) -> Indices:
        return [own for before, after in runs for own in unflattened(flat_index(at[after], shape[after]), old[before])]

    return array.view(shape, place)


def ravel(array: Array) -> Array:
    return array if array.ndim == 1 else reshape(array, [array.size])
