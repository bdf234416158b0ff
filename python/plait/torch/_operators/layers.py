"""The layers of neural networks."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from plait._ops import networks, resampling, views, windows
from plait._ops.arrays import Array, as_array, compute, elementwise
from plait._ops.known import folded, scalar_in
from plait._ops.networks import converted
from plait._ops.resampling import Filter
from plait._ops.terms import Term, Type, call, cast, constant, index, is_float, select, working_type
from plait._ops.windows import Window
from plait.torch._operators.registry import OPERATORS, axis_in, numbers, operand, operator, require


@operator("_softmax")
def softmax(x: Array, dim: int, half_to_float: bool) -> Array:
    return networks.softmax(x, axis_in(x, dim))


@operator("_safe_softmax")
def safe_softmax(x: Array, dim: int, dtype: Any = None, *, type: Type) -> Array:
    return networks.softmax(converted(x, type), axis_in(x, dim), is_safe=True)


@operator("_log_softmax")
def log_softmax(x: Array, dim: int, half_to_float: bool) -> Array:
    return networks.log_softmax(x, axis_in(x, dim))


@operator("_scaled_dot_product_flash_attention_for_cpu")
def attention(
    query: Array,
    key: Array,
    value: Array,
    dropout_p: float = 0,
    is_causal: bool = False,
    *,
    attn_mask: Array | None = None,
    scale: Any = None,
) -> tuple[Array, Array]:
    require(dropout_p == 0, "dropout")
    type = working_type(query.type)
    factor = call("rsqrt", cast(query.shape[-1], type)) if scale is None else scalar_in(as_array(operand(scale, type)))
    result, logs = networks.attention(query, key, value, attn_mask, is_causal, folded(factor))
    return result, views.squeeze(logs, [-1])


@operator("native_layer_norm")
def layer_norm(
    x: Array, shape: Sequence[Any], weight: Array | None, bias: Array | None, eps: float
) -> tuple[Array, ...]:
    return networks.normalised(x, range(x.ndim - len(shape), x.ndim), eps, weight, bias)


@operator("native_group_norm")
def group_norm(
    x: Array, weight: Array | None, bias: Array | None, batch: Any, channels: Any, pixels: Any, group: int, eps: float
) -> tuple[Array, ...]:
    result, *statistics = networks.group_normalised(x, group, eps, weight, bias)
    return result, *(views.reshape(own, [batch, group]) for own in statistics)


@operator("_native_batch_norm_legit_no_training")
def batch_norm(
    x: Array, weight: Array | None, bias: Array | None, mean: Array, variance: Array, momentum: float, eps: float
) -> tuple[Array, ...]:
    nothing = compute([0], lambda at: constant(0, x.type))
    return networks.batch_normalised(x, mean, variance, eps, weight, bias), nothing, nothing


def _windows(lengths: Sequence[Any], stride: Any, padding: Any, dilation: Any = 1) -> list[Window]:
    parts = (numbers(own, len(lengths)) for own in (stride, dilation, padding))
    return [
        Window(index(length), step, gap, index(pad), index(pad))
        for length, step, gap, pad in zip(lengths, *parts, strict=True)
    ]


@operator("convolution")
def convolution(
    x: Array,
    weight: Array,
    bias: Array | None,
    stride: Any,
    padding: Any,
    dilation: Any,
    transposed: bool,
    output_padding: Any,
    groups: Any,
) -> Array:
    found = _windows(weight.shape[2:], stride, padding, dilation)
    if not transposed:
        return windows.convolution(x, weight, bias, found, numbers(groups)[0])
    for window, extra in zip(found, numbers(output_padding, len(found)), strict=True):
        window.after -= extra
    return windows.transposed_convolution(x, weight, bias, found, numbers(groups)[0])


def _batched(x: Array, rank: int, function: Any) -> tuple[Array, ...]:
    """Pooling also takes one image."""
    if x.ndim == rank + 2:
        return tuple(function(x))
    return tuple(views.pick(own, 0, 0) for own in function(views.expand(x, [0])))


def _max_pool(
    rank: int,
    x: Array,
    kernel_size: Any,
    stride: Any = (),
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
) -> tuple[Array, ...]:
    def pool(images: Array) -> tuple[Array, Array]:
        found = _windows(numbers(kernel_size, rank), stride or kernel_size, padding, dilation)
        result, find_positions = windows.max_pool(images, found, ceil_mode)
        return result, find_positions()

    return _batched(x, rank, pool)


def _average_pool(
    rank: int,
    x: Array,
    kernel_size: Any,
    stride: Any = (),
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> tuple[Array, ...]:
    require(is_float(x.type), "the mean of integers")
    found = _windows(numbers(kernel_size, rank), stride or kernel_size, padding)
    if divisor_override:
        return _batched(
            x,
            rank,
            lambda own: [elementwise(lambda total: total / divisor_override, windows.sum_pool(own, found, ceil_mode))],
        )
    return _batched(x, rank, lambda own: [windows.average_pool(own, found, ceil_mode, count_include_pad)])


for _rank in 2, 3:
    OPERATORS[f"max_pool{_rank}d_with_indices"] = functools.partial(_max_pool, _rank)
    OPERATORS[f"avg_pool{_rank}d"] = functools.partial(_average_pool, _rank)
    OPERATORS[f"_adaptive_avg_pool{_rank}d"] = lambda x, size: windows.adaptive_average_pool(x, list(map(index, size)))


@operator("im2col")
def patches(x: Array, kernel_size: Any, dilation: Any, padding: Any, stride: Any) -> tuple[Array, ...]:
    return _batched(
        x, 2, lambda own: [windows.patches(own, _windows(numbers(kernel_size, 2), stride, padding, dilation))]
    )


@operator("grid_sampler_2d grid_sampler_3d")
def grid_sample(x: Array, grid: Array, interpolation_mode: int, padding_mode: int, align_corners: bool) -> Array:
    mode, padding = ["linear", "nearest", "cubic"][interpolation_mode], ["zeros", "border", "reflection"][padding_mode]
    return resampling.sampled(x, grid, mode, padding, align_corners)


def _interpolate(cubic: float | None, x: Array, size: Sequence[Any], align_corners: bool, *scales: Any) -> Array:
    require(is_float(x.type), "interpolating integers")
    for axis, count, scale in zip(range(2, x.ndim), map(index, size), [*scales, *[None] * 3], strict=False):

        def source(at: Term, extent: Term = x.shape[axis], count: Term = count, scale: Any = scale) -> Term:
            old, new = cast(extent, at.type), cast(count, at.type)
            if align_corners:
                return select(count > 1, (old - 1) / (new - 1) * at, 0)
            return (at + 0.5) * (1 / scale if scale else old / new) - 0.5

        if count != x.shape[axis]:
            x = resampling.interpolated(x, axis, count, source, Filter(cubic))
    return x


for _name in "linear1d", "bilinear2d", "trilinear3d":
    OPERATORS[f"upsample_{_name}.default"] = functools.partial(_interpolate, None)
OPERATORS["upsample_bicubic2d.default"] = functools.partial(_interpolate, -0.75)
