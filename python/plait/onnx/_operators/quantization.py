"""Operators on quantised numbers."""

from __future__ import annotations

from typing import Any

from plait._ops import networks, quantized, views
from plait._ops.arrays import Array, as_array, compute, stored
from plait._ops.builder import fail
from plait._ops.indices import divide, quotient
from plait._ops.known import scalar_in
from plait._ops.products import matmul
from plait._ops.quantized import Quantized
from plait._ops.reductions import reduce
from plait._ops.statements import Unsupported
from plait._ops.terms import Term, Type, call, cast, constant, equal, is_float, select
from plait.onnx._operators.images import Integers, windows_over
from plait.onnx._operators.registry import choice, operator, type_numbered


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
    """`accuracy_level` only allows a loss of accuracy."""
    choice("bits", bits, 2, 4, 8)
    if groups:
        raise Unsupported("the input g_idx is not supported", "quantise the model without reordering")
    blocks = -(-K // block_size)
    if b.size != N * blocks * block_size * bits // 8 or scales.size != N * blocks:
        raise fail(ValueError, "its weights or its scales do not have the size that its attributes give")
    packed, steps, middles = (
        views.reshape(b, [N, blocks, -1]),
        views.reshape(scales, [N, -1]),
        zeros and views.reshape(zeros, [N, -1]),
    )

    def weight(k: Term, n: Term) -> Term:
        block, place = divide(k, block_size)
        if middles is None:
            zero = constant(2 ** (bits - 1), "f32")
        else:
            zero = cast(
                middles[n, block] if is_float(middles.type) else quantized.field_of(middles, [n, block], bits), "f32"
            )
        return (cast(quantized.field_of(packed, [n, block, place], bits), "f32") - zero) * cast(steps[n, block], "f32")

    return networks.scaled_sum(matmul(a, compute([K, N], weight, "weights"), "f32"), 1, bias, 1, a.type)
