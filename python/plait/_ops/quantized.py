"""Numbers that are stored as small integers, with a scale and a zero point. Their products are sums of integers."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass

from plait._ops import views, windows
from plait._ops.arrays import ONE, Array, compute, elementwise
from plait._ops.builder import builder
from plait._ops.indices import quotient
from plait._ops.known import scalar_in
from plait._ops.networks import along_channels, converted, pointwise
from plait._ops.products import matmul
from plait._ops.reductions import reduce
from plait._ops.terms import Term, Type, call, cast, constant, product
from plait._ops.windows import Window


@dataclass
class Quantized:
    """It stands for (values - zero) * scale. Those two broadcast against the values."""

    values: Array
    scale: Array
    zero: Array

    def varies_only_along(self, *axes: int) -> bool:
        """Axes count from the last, which is -1."""
        shapes = self.scale.shape, self.zero.shape
        return all(extent == 1 or axis in axes for shape in shapes for axis, extent in enumerate(shape, -len(shape)))

    def turned(self) -> Quantized:
        """Of a matrix."""
        parts = (views.expand(own, range(2 - own.ndim)) for own in (self.values, self.scale, self.zero))
        return Quantized(*map(views.transpose, parts))


def quantize(x: Array, scale: Array, zero: Array) -> Array:
    """A conversion to an integer saturates."""
    return pointwise(
        lambda own, step, middle: call("round", own / cast(step, own.type)) + cast(middle, own.type),
        *(x, scale, zero),
        type=zero.type,
    )


def dequantize(source: Quantized, type: Type) -> Array:
    def element(own: Term, step: Term, middle: Term) -> Term:
        return cast(cast(own, "i32") - cast(middle, "i32"), step.type) * step

    result = pointwise(element, source.values, source.scale, source.zero, type=type)
    builder().scopes[-1].known["quantized", result] = source
    return result


def bytes_behind(array: Array) -> Quantized | None:
    """What `dequantize` has made it from, if those are bytes."""
    source: Quantized | None = builder().scopes[-1].known.get(("quantized", array))
    return source if source and source.values.type in ("u8", "i8") else None


def _is_zero(zero: Array) -> bool:
    return bool(not zero.buffer.table.any() if zero.buffer.table is not None else zero.buffer.body == 0)


def _centred(raw: Array, a_zero: Array, b_zero: Array, a_sums: Array, b_sums: Array, count: Term) -> Array:
    """From the sums of products of a and b, and the sums of each, to those of (a - a_zero) * (b - b_zero)."""
    if not _is_zero(b_zero):
        own = elementwise(lambda total, zero: total - cast(count, "i32") * cast(zero, "i32"), a_sums, a_zero)
        raw = elementwise(lambda total, other, zero: total - other * cast(zero, "i32"), raw, own, b_zero)
    if not _is_zero(a_zero):
        raw = elementwise(lambda total, other, zero: total - other * cast(zero, "i32"), raw, b_sums, a_zero)
    return raw


def integer_matmul(a: Array, a_zero: Array, b: Array, b_zero: Array) -> Array:
    """Of matrices. A zero point may differ between the rows of `a`, and between the columns of `b`."""
    a_sums = views.expand(reduce("sum", a, [a.ndim - 1], "i32"), [a.ndim - 1])
    b_sums = views.expand(reduce("sum", b, [b.ndim - 2], "i32"), [b.ndim - 2])
    return _centred(matmul(a, b, "i32"), a_zero, b_zero, a_sums, b_sums, a.shape[-1])


def scaled_matmul(a: Quantized, b: Quantized) -> Array | None:
    """In f32. None if a scale varies within a sum."""
    if min(a.values.ndim, b.values.ndim) < 2 or not (a.varies_only_along(-2) and b.varies_only_along(-1)):
        return None
    return _scaled(integer_matmul(a.values, a.zero, b.values, b.zero), a.scale, b.scale)


def _scaled(sums: Array, first: Array, second: Array) -> Array:
    both = elementwise(operator.mul, converted(first, "f32"), converted(second, "f32"))
    return elementwise(lambda total, scale: cast(total, "f32") * scale, sums, both)


def _of_outputs(array: Array, rank: int) -> Array:
    """What may differ between the weights' outputs, as it broadcasts against a convolution's result."""
    result = along_channels(views.reshape(array, [-1]), rank)
    assert result
    return result


def integer_convolution(
    x: Array, x_zero: Array, w: Array, w_zero: Array, found: Sequence[Window], groups: int
) -> Array:
    """`x` has one zero point, and `w` may have one for each output."""
    (batch, _, *extents), (outputs, inputs, *taps), fill = x.shape, w.shape, scalar_in(x_zero)
    raw = windows.convolution(x, w, None, found, groups, fill)
    of_pixels = reduce("sum", views.reshape(x, [batch, groups, inputs, *extents]), [2], "i32")
    ones = compute([groups, ONE, *taps], lambda *at: constant(1, "i32"))
    of_windows = windows.convolution(of_pixels, ones, None, found, groups, cast(fill, "i32") * cast(inputs, "i32"))
    width = quotient(outputs, groups)
    x_sums = (
        of_windows.view(raw.shape, lambda at: [at[0], quotient(at[1], width), *at[2:]]) if groups > 1 else of_windows
    )
    w_sums, w_zero = (_of_outputs(own, x.ndim) for own in (reduce("sum", w, range(1, w.ndim), "i32"), w_zero))
    return _centred(raw, views.reshape(x_zero, []), w_zero, x_sums, w_sums, product(w.shape[1:]))


def scaled_convolution(
    x: Quantized, w: Quantized, found: Sequence[Window], groups: int, bias: Array | None = None
) -> Array | None:
    """As scaled_matmul. The bias is one of integers."""
    if not (x.varies_only_along() and w.varies_only_along(-w.values.ndim)):
        return None
    sums = integer_convolution(x.values, x.zero, w.values, w.zero, found, groups)
    sums = elementwise(operator.add, sums, _of_outputs(bias, sums.ndim)) if bias else sums
    return _scaled(sums, views.reshape(x.scale, []), _of_outputs(w.scale, sums.ndim))
