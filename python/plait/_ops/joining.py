"""Operators that put arrays together, or repeat, shift and pad one."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from plait._ops.arrays import ONE, ZERO, Array, Value, allocate, compute, ensure_same_extent, store
from plait._ops.builder import Variable, builder, ensure, fail, loop, snapshot
from plait._ops.indices import greatest, least, quotient, remainder
from plait._ops.reductions import reduce
from plait._ops.terms import Term, Type, cast, index, select
from plait._ops.views import axis_of, expand, move_axes, pick, replaced, reshape, strided, transpose

# Up to this many parts, a test of the index costs less than a copy.
_MOST_CHOSEN = 3
_LANES = 16


def _chosen_by_index(arrays: Sequence[Array], axis: int, shape: Sequence[Term], type: Type) -> Array:
    starts = list(itertools.accumulate((each.shape[axis] for each in arrays), initial=ZERO))

    def element(*at: Term) -> Term:
        places = (ZERO if end - start == 1 else at[axis] - start for start, end in itertools.pairwise(starts))
        *others, value = (
            cast(each.at(replaced(at, axis, own)), type) for each, own in zip(arrays, places, strict=True)
        )
        for other, end in reversed(list(zip(others, starts[1:], strict=False))):
            value = select(at[axis] < end, other, value)
        return value

    return compute(shape, element, "joined")


def _is_better_chosen(arrays: Sequence[Array], axis: int) -> bool:
    if all(each.buffer.is_recomputed or each.buffer.table is not None for each in arrays):
        return True
    # A test that differs from lane to lane makes each vector compute every part.
    splits_vectors = any(
        each.dense_axis() == axis and each.shape[axis].is_constant and each.shape[axis].value % _LANES
        for each in arrays[:-1]
    )
    return len(arrays) <= _MOST_CHOSEN and not (splits_vectors and arrays[0].ndim > 1)


def concatenate(arrays: Sequence[Array], axis: int, type: Type) -> Array:
    if not arrays or any(each.ndim != arrays[0].ndim or each.ndim == 0 for each in arrays):
        raise fail(ValueError, "need at least one array to concatenate, and all with the same number of dimensions")
    axis = axis_of(axis, arrays[0].ndim)
    for each in arrays[1:]:
        for own, first in zip(replaced(each.shape, axis), replaced(arrays[0].shape, axis), strict=True):
            ensure_same_extent(
                own, first, "all the input array dimensions except for the concatenation axis must match"
            )
    length = sum((each.shape[axis] for each in arrays), ZERO)
    shape, start = replaced(arrays[0].shape, axis, length), ZERO
    if not builder().has_free_layouts:
        result = allocate(shape, type, "joined", None)
    elif length.is_static and _is_better_chosen(arrays, axis):
        return _chosen_by_index([each for each in arrays if each.shape[axis] != 0] or arrays[:1], axis, shape, type)
    else:
        order = sorted(range(len(shape)), key=lambda own: own == arrays[0].dense_axis())
        result = move_axes(allocate([shape[own] for own in order], type, "joined", None), range(len(shape)), order)
    for each in arrays:
        store(strided(result, axis, start, each.shape[axis]), each)
        start += each.shape[axis]
    return result


def stack(arrays: Sequence[Array], axis: int, type: Type) -> Array:
    return concatenate([expand(each, [axis]) for each in arrays], axis, type)


def tile(array: Array, counts: Sequence[Term]) -> Array:
    array = expand(array, range(len(counts) - array.ndim))
    counts = [ONE] * (array.ndim - len(counts)) + list(counts)
    for count in counts:
        ensure(count >= 0, ValueError, "negative dimensions are not allowed")
    shape = [extent * count for extent, count in zip(array.shape, counts, strict=True)]
    return compute(shape, lambda *at: array.at(list(map(remainder, at, array.shape))), "tiled")


def repeat(array: Array, counts: Value, axis: int) -> Array:
    message = "repeats may not contain negative values"
    if isinstance(counts, Term):
        ensure(counts >= 0, ValueError, message)
        shape = replaced(array.shape, axis, array.shape[axis] * counts)
        return compute(shape, lambda *at: array.at(replaced(at, axis, quotient(at[axis], counts))), "repeated")
    ensure_same_extent(counts.shape[0], array.shape[axis], "operands could not be broadcast together")
    ensure(snapshot(reduce("min", counts, [0], "i64")[()]) >= 0, ValueError, message)
    length = snapshot(reduce("sum", counts, [0], "i64")[()])
    result, cursor = allocate(replaced(array.shape, axis, length), array.type, "repeated"), Variable("cursor", ZERO)
    for own in loop(0, array.shape[axis]):
        count = snapshot(cast(counts[own], "i64"))
        store(strided(result, axis, cursor.value, count), expand(pick(array, axis, own), [axis]))
        cursor.value += count
    return result


def roll(array: Array, shift: Term, axis: int) -> Array:
    extent = array.shape[axis]
    facts = builder().facts
    is_short = facts.proves(extent - shift) and facts.proves(extent + shift) and not shift.has_data
    start = -shift if is_short else remainder(-shift, extent)
    return compute(array.shape, lambda *at: array.at(replaced(at, axis, remainder(at[axis] + start, extent))), "rolled")


def _padded_index(at: Term, extent: Term, mode: str, reach: Term) -> Term:
    """`at` counts from the first element, and goes no more than `reach` past either end."""
    if mode == "edge":
        return least(greatest(at, 0, False), extent - 1, False)
    if mode == "wrap":
        return remainder(at, extent)
    edge = index(mode == "symmetric")
    period = 2 * (extent + edge - 1)
    if not builder().facts.proves(extent + edge - 1 - reach):
        at = remainder(at, period)
    return least(greatest(at, -at - edge, False), period - edge - at, False)


def pad(array: Array, widths: Sequence[tuple[Term, Term]], mode: str, fills: Sequence[tuple[Term, Term]] = ()) -> Array:
    """`mode` is edge, wrap, reflect or symmetric, or constant with a fill for each end of each axis."""
    for (before, after), extent in zip(widths, array.shape, strict=True):
        ensure((before >= 0) & (after >= 0), ValueError, "index can't contain negative values")
        if mode != "constant" and (before != 0 or after != 0):
            ensure(extent > 0, ValueError, "can't extend empty axis using modes other than 'constant' or 'empty'")

    def element(*at: Term) -> Term:
        own = [each - before for each, (before, _) in zip(at, widths, strict=True)]
        if mode != "constant":
            reaches = [greatest(*pair) for pair in widths]
            return array.at(
                [
                    _padded_index(each, extent, mode, reach) if reach != 0 else each
                    for each, extent, reach in zip(own, array.shape, reaches, strict=True)
                ]
            )
        value = array.at(own)
        for each, extent, width, (first, last) in zip(own, array.shape, widths, fills, strict=True):
            if width == (ZERO, ZERO):
                continue
            if first == last:
                value = select((each >= 0) & (each < extent), value, first)
            else:
                value = select(each < 0, first, select(each < extent, value, last))
        return value

    return compute(
        [extent + before + after for extent, (before, after) in zip(array.shape, widths, strict=True)],
        element,
        "padded",
    )


def pad_or_crop(array: Array, widths: Sequence[tuple[Term, Term]], mode: str, fill: Term) -> Array:
    """A negative width cuts elements off."""
    added = [(greatest(before, 0), greatest(after, 0)) for before, after in widths]

    def cropped(array: Array) -> Array:
        for axis, (before, after) in enumerate(widths):
            first, last = greatest(-before, 0), greatest(-after, 0)
            ensure(first + last <= array.shape[axis], ValueError, "more is cut off than there is")
            array = strided(array, axis, first, array.shape[axis] - first - last)
        return array

    if all(pair == (ZERO, ZERO) for pair in added):
        return cropped(array)
    return (
        cropped(pad(array, added, mode, [(fill, fill)] * len(added)))
        if mode == "constant"
        else pad(cropped(array), added, mode)
    )


def depth_to_space(images: Array, block: int, has_channels_first: bool) -> Array:
    """Channels become blocks of pixels. The place in a block is the last part of a channel's number, or the first."""
    batch, depth, height, width = images.shape
    channels = quotient(depth, block * block)
    parts: list[Term | int] = [channels, block, block] if has_channels_first else [block, block, channels]
    blocks = transpose(
        reshape(images, [batch, *parts, height, width]),
        [0, 1, 4, 2, 5, 3] if has_channels_first else [0, 3, 4, 1, 5, 2],
    )
    return reshape(blocks, [batch, channels, height * block, width * block])


def space_to_depth(images: Array, block: int, has_channels_first: bool) -> Array:
    batch, channels, *pixels = images.shape
    height, width = (quotient(extent, block) for extent in pixels)
    blocks = reshape(images, [batch, channels, height, block, width, block])
    order = [0, 1, 3, 5, 2, 4] if has_channels_first else [0, 3, 5, 1, 2, 4]
    return reshape(transpose(blocks, order), [batch, channels * block * block, height, width])
