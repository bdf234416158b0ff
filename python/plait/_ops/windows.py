"""Operators that slide a window over images: convolutions and pooling. Their arrays have a batch, channels, and then
any number of dimensions of pixels; in memory the channels come last."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from plait._ops import winograd
from plait._ops.arrays import ZERO, Array, compute, ensure_same_extent, stored, within, writable
from plait._ops.builder import ensure
from plait._ops.indices import divide, flat_index, greatest, least, proves, quotient, remainder, unflattened
from plait._ops.layouts import reduction
from plait._ops.networks import along_channels, converted, mean_over, pointwise
from plait._ops.reductions import total
from plait._ops.terms import (
    TRUE,
    Operand,
    Term,
    Type,
    cast,
    equal,
    index,
    is_float,
    limits_of,
    product,
    select,
    working_type,
)
from plait._ops.views import replaced, reshape, transpose


@dataclass
class Window:
    """Along one dimension, with the padding at its two ends."""

    length: Term
    stride: int = 1
    dilation: int = 1
    before: Term = ZERO
    after: Term = ZERO

    @property
    def reach(self) -> Term:
        return (self.length - 1) * self.dilation + 1

    def position(self, place: Term, tap: Term) -> Term:
        return place * self.stride + tap * self.dilation - self.before

    def count(self, extent: Term, rounds_up: bool = False) -> Term:
        """Rounding up adds a window that reaches past the padding, unless it would start there."""
        room = extent + self.before + self.after - self.reach + (self.stride - 1) * rounds_up
        ensure(room >= 0, ValueError, "the window is larger than the padded input")
        count = quotient(room, self.stride) + 1
        return least(count, quotient(extent + self.before - 1, self.stride) + 1) if rounds_up else count

    def pad_to_cover(self, extent: Term, has_more_after: bool) -> None:
        """So that a window stands at every multiple of the stride."""
        both = greatest(quotient(extent - 1, self.stride) * self.stride + self.reach - extent, 0)
        self.before = quotient(both + (not has_more_after), 2)
        self.after = both - self.before


def _channels_last(shape: Sequence[Term], element: Callable[..., Term], name: str) -> Array:
    return stored(compute(shape, element, name, order=[0, *range(2, len(shape)), 1]))


def _is_inside(positions: Sequence[Term], extents: Sequence[Term]) -> Term:
    claims = (claim for own, extent in zip(positions, extents, strict=True) for claim in (own, extent - 1 - own))
    return functools.reduce(operator.and_, (claim >= 0 for claim in claims if not proves(claim, False)), TRUE)


def _padded(x: Array, widths: Sequence[tuple[Term, Term]], fill: Operand, type: Type) -> Array:
    if x.type == type and all(pair == (ZERO, ZERO) for pair in widths) and x.dense_axis() == 1:
        return stored(x)

    def element(sample: Term, channel: Term, *at: Term) -> Term:
        own = [place - before for place, (before, _) in zip(at, widths, strict=True)]
        return select(_is_inside(own, x.shape[2:]), cast(x.at([sample, channel, *own]), type), fill)

    extents = [extent + before + after for extent, (before, after) in zip(x.shape[2:], widths, strict=True)]
    return _channels_last([*x.shape[:2], *extents], element, "padded")


def with_bias(y: Array, bias: Array | None, type: Type) -> Array:
    shift = along_channels(bias, y.ndim)
    return converted(y, type) if shift is None else pointwise(lambda a, b: a + cast(b, a.type), y, shift, type=type)


def convolution(
    x: Array, weights: Array, bias: Array | None, windows: Sequence[Window], groups: int = 1, fill: Operand = 0
) -> Array:
    """The weights have the output's channels, a group's channels of the input, and the window. Bytes add up in i32."""
    outputs, inputs = weights.shape[:2]
    ensure_same_extent(x.shape[1], inputs * groups, "the input's channels do not match the weights")
    counts = [window.count(extent) for window, extent in zip(windows, x.shape[2:], strict=True)]
    is_of_bytes = x.type in ("u8", "i8")
    type = "i32" if is_of_bytes else working_type(x.type)
    if groups > 1 and inputs == 1:
        # Channels are in lanes here, with no product whose weights the compiler would pack.
        given = weights
        weights = compute(given.shape, lambda *at: given.at(at), "weights", order=[*range(1, given.ndim), 0])
    elif groups > 1 and weights.buffer.role != "argument":
        # The compiler packs a stage only along a dimension of its own.
        given = reshape(weights, [groups, -1, *weights.shape[1:]])
        weights = reshape(writable(given.shape, lambda *at: given.at(at), "weights"), weights.shape)
    weights = stored(weights)
    widths = [(window.before, window.after) for window in windows]
    is_plain = len(windows) == 2 and all(
        own.length == winograd.TAPS and own.stride == own.dilation == 1 for own in windows
    )
    is_known = outputs.is_constant and inputs.is_constant and groups == 1 and type == "f32"
    if is_plain and is_known and (dimensions := winograd.dimensions_to_transform(outputs.value, inputs.value)):
        for axis, count in enumerate(counts[:dimensions]):
            whole = quotient(count + winograd.TILE - 1, winograd.TILE) * winograd.TILE
            widths[axis] = windows[axis].before, windows[axis].after + whole - count
        images, taps = (transpose(own, [0, 2, 3, 1]) for own in (_padded(x, widths, 0, type), weights))
        return with_bias(transpose(winograd.convolution(images, taps, counts, dimensions), [0, 3, 1, 2]), bias, x.type)
    source = _padded(x, widths, fill, x.type if is_of_bytes else type)

    def element(sample: Term, channel: Term, *at: Term) -> Term:
        first = quotient(channel, quotient(outputs, groups)) * inputs if groups > 1 else ZERO

        def term(*steps: Term) -> Term:
            *taps, own = steps
            places = [each.position(*pair) + each.before for each, *pair in zip(windows, at, taps, strict=True)]
            return cast(source.at([sample, first + own, *places]), type) * cast(weights.at([channel, own, *taps]), type)

        return total([*weights.shape[2:], inputs], term, type, "sum")

    sums = _channels_last([x.shape[0], outputs, *counts], element, "convolution")
    return with_bias(sums, bias, type if is_of_bytes else x.type)


def transposed_convolution(
    x: Array, weights: Array, bias: Array | None, windows: Sequence[Window], groups: int = 1
) -> Array:
    """Padding is cut from the result. Each phase of the stride is a convolution with its own share of the weights."""
    inputs, outputs = quotient(weights.shape[0], groups), weights.shape[1]
    ensure_same_extent(x.shape[1], weights.shape[0], "the input's channels do not match the weights")
    type, rank, strides = working_type(x.type), len(windows), [index(window.stride) for window in windows]
    depths = [quotient(window.reach + window.stride - 1, window.stride) for window in windows]
    ends = [(extent - 1) * own.stride + own.reach - own.after for own, extent in zip(windows, x.shape[2:], strict=True)]
    counts = [quotient(end + own.stride - 1, own.stride) for own, end in zip(windows, ends, strict=True)]
    widths = [(d - 1, greatest(n - extent, 0)) for d, n, extent in zip(depths, counts, x.shape[2:], strict=True)]
    source = _padded(x, widths, 0, type)

    def weight(channel: Term, *at: Term) -> Term:
        steps, phases, own = at[:rank], at[rank:-1], at[-1]
        places = [(d - 1 - step) * s + phase for d, step, s, phase in zip(depths, steps, strides, phases, strict=True)]
        taps, rests = zip(
            *(divide(place, each.dilation) for place, each in zip(places, windows, strict=True)), strict=True
        )
        is_tap = functools.reduce(
            operator.and_, (equal(rest, 0) for rest in rests), _is_inside(taps, weights.shape[2:])
        )
        return select(is_tap, cast(weights.at([channel, own, *taps]), type), 0)

    shape = [weights.shape[0], *depths, *strides, outputs]
    phased = stored(compute(shape, weight, "phases", order=range(len(shape))))

    def element(sample: Term, *at: Term) -> Term:
        places, phases, group, channel = at[:rank], at[rank:-2], at[-2], at[-1]

        def term(*steps: Term) -> Term:
            own = group * inputs + steps[-1]
            return source.at([sample, own, *map(operator.add, places, steps)]) * phased.at(
                [own, *steps[:-1], *phases, channel]
            )

        return total([*depths, inputs], term, type, "sum")

    shape = [x.shape[0], *counts, *strides, index(groups), outputs]
    full = stored(compute(shape, element, "convolution", order=range(len(shape))))

    def pixel(sample: Term, channel: Term, *at: Term) -> Term:
        pairs = [divide(place + own.before, own.stride) for place, own in zip(at, windows, strict=True)]
        places, phases = zip(*pairs, strict=True)
        value = full.at([sample, *places, *phases, *divide(channel, outputs)])
        return select(_is_inside([place + own.before for place, own in zip(at, windows, strict=True)], ends), value, 0)

    extents = [end - own.before for own, end in zip(windows, ends, strict=True)]
    return with_bias(_channels_last([x.shape[0], outputs * groups, *extents], pixel, "pixels"), bias, x.type)


def _lowest(type: Type) -> float:
    return -math.inf if is_float(type) else limits_of(type)[0]


def _tap(x: Array, windows: Sequence[Window], at: Sequence[Term], taps: Sequence[Term], fill: float) -> Term:
    places = [window.position(*pair) for window, *pair in zip(windows, at[2:], taps, strict=True)]
    return select(_is_inside(places, x.shape[2:]), x.at([*at[:2], *places]), fill)


def _pooled_shape(x: Array, windows: Sequence[Window], rounds_up: bool) -> list[Term]:
    return [*x.shape[:2], *(own.count(extent, rounds_up) for own, extent in zip(windows, x.shape[2:], strict=True))]


def max_pool(x: Array, windows: Sequence[Window], rounds_up: bool) -> tuple[Array, Callable[[], Array]]:
    """With what makes the positions of the greatest elements among their channel's pixels."""
    shape, lengths, lowest = _pooled_shape(x, windows, rounds_up), [own.length for own in windows], _lowest(x.type)
    result = compute(
        shape, lambda *at: reduction("max", lengths, lambda *taps: _tap(x, windows, at, taps, lowest)), "max"
    )

    def position(*at: Term) -> Term:
        def candidate(*taps: Term) -> Term:
            places = [window.position(*pair) for window, *pair in zip(windows, at[2:], taps, strict=True)]
            value = x.at([*at[:2], *places])
            is_greatest = equal(value, result.at(at)) | ~equal(value, value)
            return select(_is_inside(places, x.shape[2:]) & is_greatest, flat_index(places, x.shape[2:]), 2**62)

        return reduction("min", lengths, candidate)

    return result, lambda: compute(shape, position, "position")


def sum_pool(x: Array, windows: Sequence[Window], rounds_up: bool) -> Array:
    """In the working type."""
    type, lengths = working_type(x.type), [own.length for own in windows]

    def element(*at: Term) -> Term:
        return total(lengths, lambda *taps: _tap(x, windows, at, taps, 0), type, "sum")

    return compute(_pooled_shape(x, windows, rounds_up), element, "sum")


def average_pool(x: Array, windows: Sequence[Window], rounds_up: bool, counts_padding: bool) -> Array:
    sums = sum_pool(x, windows, rounds_up)

    def count(window: Window, extent: Term, place: Term) -> Term:
        lo, hi = (-window.before, extent + window.after) if counts_padding else (ZERO, extent)
        start = window.position(place, ZERO)
        first = greatest(quotient(lo - start + window.dilation - 1, window.dilation), 0, False)
        return least(quotient(hi - start + window.dilation - 1, window.dilation), window.length, False) - first

    counts = compute(
        sums.shape[2:], lambda *at: cast(product(map(count, windows, x.shape[2:], at)), sums.type), "count"
    )
    return pointwise(operator.truediv, sums, counts, type=x.type)


def adaptive_average_pool(x: Array, counts: Sequence[Term]) -> Array:
    """The last dimensions are cut into so many parts each, which overlap where they cannot be even."""
    axes = range(x.ndim - len(counts), x.ndim)
    if all(count == 1 for count in counts):
        return converted(mean_over(x, axes), x.type)
    result = converted(x, working_type(x.type))
    for axis, count in zip(axes, counts, strict=True):

        def element(*at: Term, source: Array = result, axis: int = axis, count: Term = count) -> Term:
            extent = source.shape[axis]
            first = quotient(at[axis] * extent, count)
            length = quotient((at[axis] + 1) * extent + count - 1, count) - first
            if remainder(extent, count) == 0:
                length = quotient(extent, count)
            parts = total(
                [length], lambda own: source.at(replaced(at, axis, within(first + own, extent))), source.type, "sum"
            )
            return parts / cast(length, source.type)

        result = compute(replaced(result.shape, axis, count), element, "mean")
    return converted(result, x.type)


def patches(x: Array, windows: Sequence[Window]) -> Array:
    """For each sample, a row for each channel and tap, and a column for each window."""
    shape, lengths = _pooled_shape(x, windows, False), [own.length for own in windows]

    def element(sample: Term, row: Term, column: Term) -> Term:
        channel, *taps = unflattened(row, [x.shape[1], *lengths])
        return _tap(x, windows, [sample, channel, *unflattened(column, shape[2:])], taps, 0)

    return compute([shape[0], shape[1] * product(lengths), product(shape[2:])], element, "patches")
