"""Operators that make, reshape, cut and join arrays."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from plait._ops import joining, views
from plait._ops.arrays import ONE, ZERO, Array, broadcast, broadcast_shape, compute, table
from plait._ops.builder import ensure, fail
from plait._ops.indexing import Slice, range_of
from plait._ops.indices import count_of_steps, greatest, least, quotient
from plait._ops.known import NeedsValues, is_known, listed, numbers_in, scalar_in, sizes_in
from plait._ops.terms import Term, cast, constant, equal, index, is_float, product, select, working_type
from plait.onnx._operators.registry import Context, axes_in, choice, integers, operator, type_numbered

# Exporters write "to the end" as a huge number.
_BEYOND_ANY_END = 2**31 - 1


@operator("Identity")
def identity(x: Any) -> Any:
    return (x,)


@operator("Shape")
def shape_of(x: Array, *, start: int = 0, end: int | None = None) -> Array:
    extents = x.shape[start:end]
    return listed(extents, [len(extents)], "i64")


@operator("Size")
def size_of(x: Array) -> Array:
    return listed([x.size], [], "i64")


@operator("ConstantOfShape")
def filled(shape: Array, *, value: np.ndarray[Any, Any] | None = None) -> Array:
    fill = scalar_in(table(np.zeros(1, np.float32) if value is None else value))
    return compute(_extents_in(shape), lambda *at: fill)


def _extents_in(shape: Array) -> list[Term]:
    extents = sizes_in(shape)
    for extent in extents:
        ensure(extent >= 0, ValueError, "an extent is negative")
    return extents


@operator("EyeLike")
def eye(x: Array, *, dtype: int | None = None, k: int = 0) -> Array:
    return compute(x.shape, lambda i, j: cast(equal(i + k, j), type_numbered(dtype) if dtype else x.type))


@operator("Range")
def count(start: Array, limit: Array, delta: Array, *, stash_type: int = 1) -> Array:
    (step,), type = numbers_in(delta), working_type(start.type)
    ensure(index(step != 0) > 0, ValueError, "the step is zero")
    for end in start, limit:
        if not is_known(end):
            raise NeedsValues(end)
    first, last = scalar_in(start), scalar_in(limit)
    if step % 1 or not all(
        own.op in ("cast", "const") and not (own.is_constant and own.value % 1) or not is_float(own.type)
        for own in (first, last)
    ):
        length = index(max(int(np.ceil((numbers_in(limit)[0] - numbers_in(start)[0]) / step)), 0))
    else:
        low, high = [*sizes_in(start), *sizes_in(limit)][:: 1 if step > 0 else -1]
        length = greatest(count_of_steps(low, high, index(abs(int(step)))), 0)
    return compute([length], lambda at: cast(cast(first, type) + cast(at, type) * step, start.type), "range")


@operator("Reshape")
def reshape(x: Array, shape: Array, *, allowzero: int = 0) -> Array:
    extents = sizes_in(shape)
    return views.reshape(x, [x.shape[n] if own == 0 and not allowzero else own for n, own in enumerate(extents)])


@operator("Flatten")
def flatten(x: Array, *, axis: int = 1) -> Array:
    return views.reshape(x, [product(x.shape[:axis]), product(x.shape[axis:])])


@operator("Squeeze")
def squeeze(x: Array, given: Array | None = None, *, axes: list[int] | None = None) -> Array:
    return views.squeeze(x, integers(given, axes))


@operator("Unsqueeze")
def unsqueeze(x: Array, given: Array | None = None, *, axes: list[int] | None = None) -> Array:
    return views.expand(x, integers(given, axes) or [])


@operator("Transpose")
def transpose(x: Array, *, perm: list[int] | None = None) -> Array:
    return views.transpose(x, perm)


@operator("Expand")
def expand(x: Array, shape: Array) -> Array:
    return broadcast(x, broadcast_shape([x.shape, tuple(_extents_in(shape))]))


@operator("Tile")
def tile(x: Array, repeats: Array) -> Array:
    return joining.tile(x, sizes_in(repeats))


@operator("Concat")
def concatenate(*arrays: Array, axis: int) -> Array:
    return joining.concatenate(arrays, axis, arrays[0].type)


def pieces(x: Array, axis: int, lengths: list[Term]) -> list[Array]:
    starts = list(itertools.accumulate(lengths, initial=ZERO))
    ensure(equal(starts[-1], x.shape[axis]), ValueError, "the parts do not add up to the whole")
    for length in lengths:
        ensure(length >= 0, ValueError, "a part's length is negative")
    return [views.strided(x, axis, start, length) for start, length in zip(starts, lengths, strict=False)]


@operator("Split")
def split_up(
    x: Array, given: Array | None = None, *, axis: int = 0, split: Any = None, num_outputs: int = 0, node: Context
) -> tuple[Array, ...]:
    axis = views.axis_of(axis, x.ndim)
    extent, parts = x.shape[axis], num_outputs or node.outputs
    lengths = sizes_in(given) if given else list(map(index, split or ()))
    if not lengths:
        usual = quotient(extent + parts - 1, parts)
        lengths = [greatest(least(extent - usual * number, usual), 0) for number in range(parts)]
    return tuple(pieces(x, axis, lengths))


@operator("Slice")
def slice_of(x: Array, starts: Array, ends: Array, axes: Array | None = None, steps: Array | None = None) -> Array:
    firsts, lasts = sizes_in(starts), sizes_in(ends)
    chosen = axes_in(axes, list(range(len(firsts))), x.ndim)
    for axis, first, last, step in zip(
        chosen, firsts, lasts, sizes_in(steps) if steps else [ONE] * len(firsts), strict=True
    ):
        is_forward = not step.is_constant or step.value > 0
        is_open = last.is_constant and last.value * (1 if is_forward else -1) >= _BEYOND_ANY_END
        if not is_forward and first.is_constant and first.value < 0:
            first = greatest(first + x.shape[axis], 0)
        x = views.strided(x, axis, *range_of(Slice(first, None if is_open else last, step), x.shape[axis]))
    return x


@operator("Pad")
def pad(
    x: Array, pads: Array, fill: Array | None = None, axes: Array | None = None, *, mode: str = "constant"
) -> Array:
    choice("mode", mode, "constant", "edge", "reflect", "wrap")
    chosen, amounts = axes_in(axes, None, x.ndim), sizes_in(pads)
    if len(amounts) != 2 * len(chosen):
        raise fail(ValueError, "the pads are not two for each axis")
    widths = dict(zip(chosen, zip(amounts, amounts[len(chosen) :], strict=False), strict=True))
    value = scalar_in(fill) if fill and fill.size != 0 else constant(0, x.type)
    return joining.pad_or_crop(x, [widths.get(axis, (ZERO, ZERO)) for axis in range(x.ndim)], mode, value)


@operator("Trilu")
def triangle(x: Array, k: Array | None = None, *, upper: int = 1) -> Array:
    offset = scalar_in(k) if k else ZERO
    return compute(
        x.shape, lambda *at: select(at[-1] >= at[-2] + offset if upper else at[-1] <= at[-2] + offset, x.at(at), 0)
    )


@operator("DepthToSpace")
def depth_to_space(x: Array, *, blocksize: int, mode: str = "DCR") -> Array:
    return joining.depth_to_space(x, blocksize, choice("mode", mode, "DCR", "CRD") == "CRD")


@operator("SpaceToDepth")
def space_to_depth(x: Array, *, blocksize: int, mode: str = "DCR") -> Array:
    return joining.space_to_depth(x, blocksize, choice("mode", mode, "DCR", "CRD") == "CRD")


@operator("Dropout")
def dropout(
    x: Array, given: Array | None = None, is_training: Array | None = None, *, ratio: float = 0, seed: int = 0
) -> tuple[Array, Array]:
    if is_training and numbers_in(is_training)[0]:
        choice("the ratio in training", numbers_in(given)[0] if given else 0.5, 0)
    return x, compute(x.shape, lambda *at: constant(True, "bool"))
