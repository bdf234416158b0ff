"""Sums of products, and their like."""

from __future__ import annotations

import ast
import functools
from typing import Any

import numpy as np

from plait._jit import ufuncs
from plait._jit.library import creation, shapes, statistics
from plait._jit.library.creation import type_or
from plait._jit.library.registry import FUNCTIONS, implements
from plait._jit.library.shapes import numbers_of
from plait._jit.lists import unpacked
from plait._jit.operators import matmul, operate, stored_in
from plait._jit.values import array_of, common_type, is_scalar, known_int, result_of
from plait._ops import linalg, products, views
from plait._ops.arrays import ZERO, Array, elementwise
from plait._ops.builder import are_equal, decide, ensure
from plait._ops.indices import greatest, least, quotient
from plait._ops.statements import Unsupported
from plait._ops.terms import DTYPES, constant, is_complex

FUNCTIONS[np.matmul] = FUNCTIONS[np.linalg.matmul] = matmul


@implements(np.dot, method="dot")
def dot(a: Any, b: Any, out: Any = None) -> Any:
    left, right = array_of(a), array_of(b)
    if left.ndim == 0 or right.ndim == 0:
        return ufuncs.apply(np.multiply, left, right, out=out)
    return stored_in(
        out, products.tensor_product(left, right, [left.ndim - 1], [max(right.ndim - 2, 0)], common_type(left, right))
    )


@implements(np.tensordot)
def tensordot(a: Any, b: Any, axes: Any = 2) -> Array:
    left, right = array_of(a), array_of(b)
    if is_scalar(axes):
        count = known_int(axes, "the number of axes")
        axes = list(range(-count, 0)), list(range(count))
    own, other = (views.axes_of(numbers_of(each), array.ndim) for each, array in zip(axes, (left, right), strict=True))
    return products.tensor_product(left, right, own, other, common_type(left, right))


def conjugated(a: Any) -> Array:
    own = array_of(a)
    return elementwise(linalg.conjugate, own) if is_complex(own.type) else own


FUNCTIONS[np.inner] = lambda a, b, /: (
    result_of(tensordot(a, b, (-1, -1))) if array_of(a).ndim * array_of(b).ndim else dot(a, b)
)

FUNCTIONS[np.outer] = lambda a, b, out=None: statistics.outer(
    np.multiply, views.ravel(array_of(a)), views.ravel(array_of(b)), out
)
FUNCTIONS[np.linalg.multi_dot] = lambda arrays: functools.reduce(dot, unpacked(arrays))


@implements(np.vdot)
def vdot(a: Any, b: Any, /) -> Any:
    left, right = conjugated(a), array_of(b)
    if left.ndim == right.ndim and all(map(are_equal, left.shape, right.shape)):
        return result_of(tensordot(left, right, left.ndim))
    return dot(views.ravel(left), views.ravel(right))


@implements(np.einsum)
def einsum(subscripts: Any, /, *operands: Any, out: Any = None, dtype: Any = None, optimize: Any = False) -> Any:
    if not isinstance(subscripts, str):
        raise Unsupported(
            "einsum is supported only with its subscripts in one string", 'write it as einsum("ij,jk->ik", a, b)'
        )
    own = [array_of(each) for each in operands]
    labels, result = products.labels_of_einsum(subscripts, [each.ndim for each in own])
    labelled = list(zip(own, labels, strict=True))
    return stored_in(out, products.contract(labelled, result, type_or(dtype, common_type(*own))))


FUNCTIONS[np.vecdot] = lambda a, b, /, *, axis=-1: einsum(
    "...i,...i", *(views.move_axes(each, [axis], [-1]) for each in (conjugated(a), array_of(b)))
)


@implements(np.kron)
def kron(a: Any, b: Any) -> Array:
    rank = max(array_of(a).ndim, array_of(b).ndim)
    left, right = (views.expand(array_of(each), range(rank - array_of(each).ndim)) for each in (a, b))
    blocks = operate(ast.Mult, views.expand(left, range(1, 2 * rank, 2)), views.expand(right, range(0, 2 * rank, 2)))
    return views.reshape(array_of(blocks), [own * other for own, other in zip(left.shape, right.shape, strict=True)])


@implements(np.cross, np.linalg.cross)
def cross(a: Any, b: Any, *, axis: Any = -1) -> Any:
    place = numbers_of(axis)
    x, y = (unpacked(views.move_axes(array_of(each), place, [0])) for each in (a, b))
    ensure(constant(len(x) == len(y) in (2, 3), "bool"), ValueError, "incompatible dimensions for cross product")
    parts = [
        operate(ast.Sub, operate(ast.Mult, x[i], y[j]), operate(ast.Mult, x[j], y[i]))
        for i, j in [(0, 1), (2, 0), (1, 2)][: 2 * len(x) - 3]
    ]
    return shapes.stack(parts[::-1], place[0]) if len(x) == 3 else parts[0]


@implements(np.convolve)
def convolve(a: Any, v: Any, mode: str = "full", *, is_correlation: bool = False) -> Array:
    signal, taps = shapes.with_rank(a, 1), shapes.with_rank(v, 1)
    is_swapped = decide(taps.shape[0] > signal.shape[0])
    signal, taps = (taps, signal) if is_swapped else (signal, taps)
    (n,), (m,) = signal.shape, taps.shape
    ensure((n > 0) & (m > 0), ValueError, "the arrays of a convolution cannot be empty")
    longer, shorter = greatest(n, m), least(n, m)
    middle = quotient(shorter - (0 if is_swapped and is_correlation else 1), 2)
    spans = {"full": (ZERO, n + m - 1), "same": (middle, longer), "valid": (shorter - 1, longer - shorter + 1)}
    ensure(constant(mode in spans, "bool"), ValueError, "mode must be one of 'valid', 'same', or 'full'")
    return products.convolve(signal, taps, *spans[mode], common_type(signal, taps))


FUNCTIONS[np.correlate] = lambda a, v, mode="valid": convolve(a, shapes.flip(conjugated(v)), mode, is_correlation=True)


@implements(np.polyval)
def polyval(p: Any, x: Any) -> Any:
    coefficients = array_of(p)
    result: Any = creation.full_like(x, 0, DTYPES[common_type(array_of(x), coefficients)])
    for coefficient in unpacked(coefficients):
        result = operate(ast.Add, operate(ast.Mult, result, x if is_scalar(x) else array_of(x)), coefficient)
    return result
