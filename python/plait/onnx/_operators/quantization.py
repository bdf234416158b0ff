"""Operators on quantised numbers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from plait._ops import grouped, networks, quantized, views
from plait._ops.arrays import Array, as_array, elementwise, stored
from plait._ops.builder import fail
from plait._ops.indices import quotient
from plait._ops.known import scalar_in
from plait._ops.quantized import Quantized
from plait._ops.reductions import reduce
from plait._ops.statements import Unsupported
from plait._ops.terms import Term, Type, call, cast, constant, equal, is_float, select
from plait.onnx._operators.images import Integers, windows_over
from plait.onnx._operators.registry import choice, operator, type_numbered

_IN_BYTES = 4


def _zero(given: Array | None, type: Type) -> Array:
    return given or as_array(constant(0, type))


def _spread(own: Array, x: Array, axis: int, block: int) -> Array:
    """A scale or a zero point, as it broadcasts against `x`."""
    if own.size == 1:
        return views.reshape(own, [])
    axis = views.axis_of(axis, x.ndim)
    if block:
        return own.view(x.shape, lambda at: views.replaced(at, axis, quotient(at[axis], block)))
    return views.reshape(own, [x.shape[axis], *[1] * (x.ndim - 1 - axis)])


@operator("QuantizeLinear")
def quantize(
    x: Array,
    scale: Array,
    zero: Array | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Array:
    """`saturate` only concerns floats of eight bits."""
    zero, type = _zero(zero, type_numbered(output_dtype or 2)), type_numbered(precision) if precision else scale.type
    if is_float(zero.type) or not is_float(type):
        raise Unsupported("only floats can be quantised, and only to integers", "quantise the model to 8 bits")
    return quantized.quantize(
        networks.converted(x, type), *(_spread(own, x, axis, block_size) for own in (scale, zero))
    )


@operator("DequantizeLinear")
def dequantize(
    x: Array, scale: Array, zero: Array | None = None, *, axis: int = 1, block_size: int = 0, output_dtype: int = 0
) -> Array:
    source = Quantized(x, *(_spread(own, x, axis, block_size) for own in (scale, _zero(zero, x.type))))
    return quantized.dequantize(source, type_numbered(output_dtype) if output_dtype else scale.type)


@operator("DynamicQuantizeLinear")
def quantize_dynamically(x: Array) -> tuple[Array, Array, Array]:
    # Rows first, so that threads and the stage that makes them can share the work.
    rows = {kind: stored(reduce(kind, x, [x.ndim - 1])) if x.ndim > 1 else x for kind in ("min", "max")}
    least, most = (call(kind, scalar_in(reduce(kind, own, range(own.ndim))), 0) for kind, own in rows.items())
    scale = as_array(select(equal(most, least), constant(1, x.type), (most - least) / 255))
    zero = as_array(cast(call("round", -least / scalar_in(scale)), "u8"))
    return quantized.quantize(x, scale, zero), scale, zero


def _of_rows(own: Array) -> Array:
    return views.expand(own, [1]) if own.ndim == 1 else own


def _as_matrices(a: Array, b: Array) -> tuple[Array, Array, list[int]]:
    """With the axes that the result then has too many."""
    added = [axis for axis, own in ((-2, a), (-1, b)) if own.ndim == 1]
    return views.expand(a, [0]) if a.ndim == 1 else a, _of_rows(b), added


@operator("MatMulInteger")
def integer_matmul(a: Array, b: Array, a_zero: Array | None = None, b_zero: Array | None = None) -> Array:
    a, b, added = _as_matrices(a, b)
    return views.squeeze(quantized.integer_matmul(a, _of_rows(_zero(a_zero, a.type)), b, _zero(b_zero, b.type)), added)


def _requantized(result: Array | None, scale: Array, zero: Array) -> Array:
    if result is None or scale.size != 1:
        raise Unsupported(
            "scales and zero points of these shapes are not supported", "quantise each tensor or each output"
        )
    return quantized.quantize(result, views.reshape(scale, []), views.reshape(zero, []))


@operator("QLinearMatMul")
def quantized_matmul(
    a: Array, a_scale: Array, a_zero: Array, b: Array, b_scale: Array, b_zero: Array, scale: Array, zero: Array
) -> Array:
    a, b, added = _as_matrices(a, b)
    result = quantized.scaled_matmul(Quantized(a, _of_rows(a_scale), _of_rows(a_zero)), Quantized(b, b_scale, b_zero))
    return views.squeeze(_requantized(result, scale, zero), added)


@operator("ConvInteger")
def integer_convolution(
    x: Array,
    w: Array,
    x_zero: Array | None = None,
    w_zero: Array | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Integers = None,
    group: int = 1,
    kernel_shape: Integers = None,
    pads: Integers = None,
    strides: Integers = None,
) -> Array:
    found = windows_over(x, w.shape[2:], strides, dilations, pads, auto_pad)
    return quantized.integer_convolution(x, _zero(x_zero, x.type), w, _zero(w_zero, w.type), found, group)


@operator("QLinearConv")
def quantized_convolution(
    x: Array,
    x_scale: Array,
    x_zero: Array,
    w: Array,
    w_scale: Array,
    w_zero: Array,
    scale: Array,
    zero: Array,
    bias: Array | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Integers = None,
    group: int = 1,
    kernel_shape: Integers = None,
    pads: Integers = None,
    strides: Integers = None,
) -> Array:
    found = windows_over(x, w.shape[2:], strides, dilations, pads, auto_pad)
    weights = Quantized(w, _spread(w_scale, w, 0, 0), _spread(w_zero, w, 0, 0))
    return _requantized(
        quantized.scaled_convolution(Quantized(x, x_scale, x_zero), weights, found, group, bias), scale, zero
    )


@operator("com.microsoft.MatMulNBits")
def matmul_with_few_bits(
    a: Array,
    b: Array,
    scales: Array,
    zeros: Array | None = None,
    groups: Any = None,
    bias: Array | None = None,
    *,
    K: int,
    N: int,
    block_size: int,
    bits: int = 4,
    accuracy_level: int = 0,
) -> Array:
    """Of the losses that `accuracy_level` allows, only that of bytes gains any speed."""
    choice("bits", bits, 2, 4, 8)
    if groups:
        raise Unsupported("the input g_idx is not supported", "quantise the model without reordering")
    blocks = -(-K // block_size)
    if a.shape[-1] != K or b.size != N * blocks * block_size * bits // 8 or scales.size != N * blocks:
        raise fail(ValueError, "its input, its weights or its scales do not have the size that its attributes give")
    middles = zeros and views.reshape(zeros, [N, -1])
    weights = grouped.Weights(views.reshape(b, [N, blocks, -1]), bits, views.reshape(scales, [N, -1]), middles)
    return networks.scaled_sum(grouped.matmul(a, weights, accuracy_level == _IN_BYTES), 1, bias, 1, a.type)


def _real(x: Array, scale: Array, zero: Array | None) -> Array:
    return quantized.dequantize(Quantized(x, scale, _zero(zero, x.type)), "f32")


def _of_pairs(operation: Callable[[Term, Term], Term]) -> Callable[..., Array]:
    def translate(
        a: Array,
        a_scale: Array,
        a_zero: Array | None,
        b: Array,
        b_scale: Array,
        b_zero: Array | None,
        scale: Array,
        zero: Array | None = None,
    ) -> Array:
        result = elementwise(operation, _real(a, a_scale, a_zero), _real(b, b_scale, b_zero))
        return _requantized(result, scale, _zero(zero, a.type))

    return translate


# ONNX Runtime's tools write the following beside QLinearConv.
operator("com.microsoft.QLinearAdd")(_of_pairs(Term.__add__))
operator("com.microsoft.QLinearMul")(_of_pairs(Term.__mul__))


@operator("com.microsoft.QLinearGlobalAveragePool")
def quantized_mean(
    x: Array, x_scale: Array, x_zero: Array, scale: Array, zero: Array, *, channels_last: int = 0
) -> Array:
    axes = range(1, x.ndim - 1) if channels_last else range(2, x.ndim)
    return _requantized(networks.mean_over(_real(x, x_scale, x_zero), axes), scale, zero)


@operator("com.microsoft.QGemm")
def quantized_gemm(
    a: Array,
    a_scale: Array,
    a_zero: Array,
    b: Array,
    b_scale: Array,
    b_zero: Array,
    bias: Array | None = None,
    scale: Array | None = None,
    zero: Array | None = None,
    *,
    alpha: float = 1,
    transA: int = 0,
    transB: int = 0,
) -> Array:
    sums = quantized.integer_matmul(
        views.transpose(a) if transA else a, a_zero, views.transpose(b) if transB else b, b_zero
    )
    sums = elementwise(Term.__add__, sums, bias) if bias else sums
    result = elementwise(lambda own, first, second: cast(own, "f32") * (first * second * alpha), sums, a_scale, b_scale)
    return _requantized(result, scale, _zero(zero, a.type)) if scale else result
