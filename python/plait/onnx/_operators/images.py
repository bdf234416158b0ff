"""Convolutions, pooling, resizing and sampling."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from plait._ops import networks, reductions, resampling, windows
from plait._ops.arrays import Array, compute
from plait._ops.builder import decide, fail
from plait._ops.indices import divide, flat_index, greatest, quotient, unflattened
from plait._ops.known import number_of, numbers_in, sizes_in
from plait._ops.networks import converted, pointwise
from plait._ops.quantized import bytes_behind, scaled_convolution
from plait._ops.resampling import Filter, Mapping
from plait._ops.statements import Unsupported
from plait._ops.terms import Term, call, cast, constant, index, is_float, product, select, working_type
from plait._ops.windows import Window
from plait.onnx._operators.registry import Context, axes_in, choice, operator

Integers = list[int] | None


def windows_over(
    x: Array, lengths: Sequence[Any], strides: Integers, dilations: Integers, pads: Integers, auto_pad: str
) -> list[Window]:
    rank = x.ndim - 2
    choice("auto_pad", auto_pad, "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
    widths = list(map(index, pads or [0] * 2 * rank))
    parts = map(index, lengths), strides or [1] * rank, dilations or [1] * rank, widths[:rank], widths[rank:]
    found = [Window(*own) for own in zip(*parts, strict=True)]
    if any(min(own.stride, own.dilation) < 1 for own in found):
        raise fail(ValueError, "a stride or a dilation is not positive")
    for window, extent in zip(found, x.shape[2:], strict=True):
        if auto_pad.startswith("SAME"):
            window.pad_to_cover(extent, auto_pad == "SAME_UPPER")
    return found


@operator("Conv")
def convolution(
    x: Array,
    w: Array,
    bias: Array | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Integers = None,
    group: int = 1,
    kernel_shape: Integers = None,
    pads: Integers = None,
    strides: Integers = None,
) -> Array:
    found, (first, second) = windows_over(x, w.shape[2:], strides, dilations, pads, auto_pad), map(bytes_behind, (x, w))
    if first and second and (sums := scaled_convolution(first, second, found, group)):
        return windows.with_bias(sums, bias, x.type)
    return windows.convolution(x, w, bias, found, group)


@operator("ConvTranspose")
def transposed_convolution(
    x: Array,
    w: Array,
    bias: Array | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Integers = None,
    group: int = 1,
    kernel_shape: Integers = None,
    output_padding: Integers = None,
    output_shape: Integers = None,
    pads: Integers = None,
    strides: Integers = None,
) -> Array:
    found = windows_over(x, w.shape[2:], strides, dilations, pads, auto_pad)
    for axis, (window, extent) in enumerate(zip(found, x.shape[2:], strict=True)):
        extra = output_padding[axis] if output_padding else 0
        if output_shape or auto_pad.startswith("SAME"):
            wanted = index(output_shape[axis - len(found)]) if output_shape else extent * window.stride
            both = (extent - 1) * window.stride + extra + window.reach - wanted
            window.before = greatest(quotient(both + (auto_pad != "SAME_UPPER"), 2), 0)
            window.after = both - window.before
        window.after -= extra
    return windows.transposed_convolution(x, w, bias, found, group)


@operator("MaxPool")
def max_pool(
    x: Array,
    *,
    kernel_shape: list[int],
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Integers = None,
    pads: Integers = None,
    storage_order: int = 0,
    strides: Integers = None,
    node: Context,
) -> tuple[Array, ...]:
    found = windows_over(x, kernel_shape, strides, dilations, pads, auto_pad)
    result, find_positions = windows.max_pool(x, found, bool(ceil_mode) and auto_pad == "NOTSET")
    if node.outputs == 1:
        return (result,)
    positions, pixels = find_positions(), x.shape[2:]

    def element(*at: Term) -> Term:
        own = positions.at(at)
        own = flat_index(unflattened(own, pixels)[::-1], pixels[::-1]) if storage_order else own
        return flat_index(at[:2], x.shape[:2]) * product(pixels) + own

    return result, compute(result.shape, element)


@operator("AveragePool")
def average_pool(
    x: Array,
    *,
    kernel_shape: list[int],
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    dilations: Integers = None,
    pads: Integers = None,
    strides: Integers = None,
) -> Array:
    if ceil_mode and count_include_pad and set(dilations or ()) - {1}:
        message = "ONNX's reference and ONNX Runtime count a dilated window past the padding differently"
        raise Unsupported(message, "pad the input instead of using ceil_mode")
    found = windows_over(x, kernel_shape, strides, dilations, pads, auto_pad)
    return windows.average_pool(x, found, bool(ceil_mode) and auto_pad == "NOTSET", bool(count_include_pad))


def _powers(x: Array, p: int) -> Array:
    return pointwise(lambda a: networks.power(call("abs", a), constant(p, a.type)), x, type=working_type(x.type))


def _roots(sums: Array, p: int, type: str) -> Array:
    return pointwise(lambda a: networks.power(a, constant(1 / p, a.type)), sums, type=type)


@operator("LpPool")
def norm_pool(
    x: Array,
    *,
    kernel_shape: list[int],
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Integers = None,
    p: int = 2,
    pads: Integers = None,
    strides: Integers = None,
) -> Array:
    found = windows_over(x, kernel_shape, strides, dilations, pads, auto_pad)
    return _roots(windows.sum_pool(_powers(x, p), found, bool(ceil_mode) and auto_pad == "NOTSET"), p, x.type)


def _over_pixels(kind: str, x: Array) -> Array:
    return reductions.kept(reductions.reduce(kind, x, range(2, x.ndim)), range(2, x.ndim))


operator("GlobalMaxPool")(functools.partial(_over_pixels, "max"))


@operator("GlobalAveragePool")
def global_average_pool(x: Array) -> Array:
    return converted(networks.mean_over(x, range(2, x.ndim)), x.type)


@operator("GlobalLpPool")
def global_norm_pool(x: Array, *, p: int = 2) -> Array:
    return _roots(_over_pixels("sum", _powers(x, p)), p, x.type)


def _mapping(mode: str, extent: Term, count: Term, scale: float | None) -> Mapping:
    """With no `scale`, it is count / extent."""

    def source(at: Term) -> Term:
        old, new = cast(extent, at.type), cast(count, at.type)
        factor = new / old if scale is None else constant(scale, at.type)
        exact = new if scale is None else old * factor
        centred = (at + 0.5) / factor - 0.5
        return {
            "half_pixel": centred,
            "half_pixel_symmetric": old / 2 * (1 - new / exact) + centred,
            "pytorch_half_pixel": select(count > 1, centred, 0),
            "align_corners": select(count > 1, at * (old - 1) / (new - 1), 0),
            "asymmetric": at / factor,
            "tf_half_pixel_for_nn": (at + 0.5) / factor,
        }[mode]

    choice(
        "coordinate_transformation_mode",
        mode,
        "half_pixel",
        "half_pixel_symmetric",
        "pytorch_half_pixel",
        "align_corners",
        "asymmetric",
        "tf_half_pixel_for_nn",
    )
    return source


_ROUNDINGS: dict[str, Mapping] = {
    "round_prefer_floor": lambda x: call("ceil", x - 0.5),
    "round_prefer_ceil": lambda x: call("floor", x + 0.5),
    "floor": functools.partial(call, "floor"),
    "ceil": functools.partial(call, "ceil"),
}


def _scaled(extent: Term, scale: float) -> Term:
    """A float that is a hair above a plain fraction, as a third is, gives that fraction's counts for usual sizes."""
    ratio = Fraction(scale).limit_denominator(1024)
    is_near = 0 <= Fraction(scale) - ratio <= ratio / 2**24
    if ratio == scale or (is_near and decide(extent * ratio.numerator < 2**22)):
        return quotient(extent * ratio.numerator, ratio.denominator)
    return index(math.floor(constant(number_of(extent) * scale, "f32").value))


def _counts_and_scales(
    extents: list[Term], scales: Array | None, sizes: Array | None, policy: str
) -> list[tuple[Term, Any]]:
    if sizes is None or sizes.size == 0:
        if scales is None or not all(0 < scale < math.inf for scale in numbers_in(scales)):
            raise fail(ValueError, "it needs sizes, or scales that are positive")
        return [(_scaled(extent, scale), scale) for extent, scale in zip(extents, numbers_in(scales), strict=True)]
    if choice("keep_aspect_ratio_policy", policy, "stretch", "not_larger", "not_smaller") == "stretch":
        return [(count, None) for count in sizes_in(sizes)]
    old = list(map(number_of, extents))
    scale = (min if policy == "not_larger" else max)(new / own for new, own in zip(numbers_in(sizes), old, strict=True))
    return [(index(math.floor(own * scale + 0.5)), scale) for own in old]


@operator("Resize")
def resize(
    x: Array,
    roi: Array | None = None,
    scales: Array | None = None,
    sizes: Array | None = None,
    *,
    antialias: int = 0,
    axes: Integers = None,
    coordinate_transformation_mode: str = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0,
    keep_aspect_ratio_policy: str = "stretch",
    mode: str = "nearest",
    nearest_mode: str = "round_prefer_floor",
) -> Array:
    if choice("mode", mode, "nearest", "linear", "cubic") != "nearest" and not is_float(x.type):
        raise Unsupported("integers are not interpolated", "convert them to floats")
    chosen, result = axes_in(None, axes, x.ndim), x
    wanted = _counts_and_scales([x.shape[axis] for axis in chosen], scales, sizes, keep_aspect_ratio_policy)
    rounding = _ROUNDINGS[choice("nearest_mode", nearest_mode, *_ROUNDINGS)]
    for axis, (count, scale) in zip(chosen, wanted, strict=True):
        extent = x.shape[axis]
        mapping = _mapping(coordinate_transformation_mode, extent, count, scale)
        if count == extent and scale in (None, 1):
            continue
        factor, rest = divide(count, extent)
        is_whole = rest == 0 and factor.is_constant and scale in (None, factor.value)
        if mode != "nearest":
            stretch = max(1 / (scale or number_of(count) / number_of(extent)), 1) if antialias else 1
            filter = Filter(cubic_coeff_a if mode == "cubic" else None, stretch, bool(exclude_outside))
            result = resampling.interpolated(result, axis, count, mapping, filter)
        elif is_whole and (coordinate_transformation_mode, nearest_mode) == ("asymmetric", "floor"):
            result = resampling.enlarged(result, axis, factor.value)
        else:
            result = resampling.nearest(result, axis, count, lambda at, mapping=mapping: rounding(mapping(at)))  # type: ignore[misc]
    return converted(result, x.type)


@operator("GridSample")
def grid_sample(
    x: Array, grid: Array, *, align_corners: int = 0, mode: str = "linear", padding_mode: str = "zeros"
) -> Array:
    choice("padding_mode", padding_mode, "zeros", "border", "reflection")
    mode = choice("mode", mode.removeprefix("bi"), "nearest", "linear", "cubic")
    return resampling.sampled(x, grid, mode, padding_mode, bool(align_corners))
