"""New arrays."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from plait._jit import operators, ufuncs
from plait._jit.library.registry import FUNCTIONS, implements
from plait._jit.values import (
    Scalar,
    array_of,
    common_type,
    converted,
    extents_of,
    index_of,
    is_known,
    is_python,
    is_scalar,
    result_of,
    scalar,
    term_of,
    type_named,
    type_of,
)
from plait._ops import arrays, views
from plait._ops.arrays import Array, compute, elementwise
from plait._ops.builder import ensure, fail, snapshot
from plait._ops.indexing import nonzero
from plait._ops.indices import count_of_steps, greatest, proves
from plait._ops.statements import Unsupported
from plait._ops.terms import DTYPES, Term, Type, call, cast, constant, equal, is_complex, is_float, is_integer, select


def type_or(dtype: Any, usual: Type) -> Type:
    return usual if dtype is None else type_named(dtype)


def ensure_row_major(order: Any) -> None:
    if order not in (None, "C", "K", "A"):
        raise Unsupported(f"order={order!r} is not supported here", "transpose before and after")


@implements(np.full)
def full(shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C") -> Array:
    type, extents = type_or(dtype, type_of(fill_value)), tuple(extents_of(shape))
    if is_scalar(fill_value):
        value = term_of(fill_value, type)
        return compute(extents, lambda *at: value, "filled")
    return arrays.copied(arrays.broadcast(array_of(fill_value, type), extents))


@implements(np.full_like)
def full_like(
    a: Any, fill_value: Any, dtype: Any = None, order: Any = "K", subok: Any = True, shape: Any = None
) -> Array:
    own = [scalar(extent, True) for extent in array_of(a).shape] if shape is None else shape
    return full(own, fill_value, DTYPES[type_or(dtype, type_of(a))])


def _filled(value: int) -> Callable[..., Array]:
    return lambda shape, dtype=None, order="C": full(shape, value, float if dtype is None else dtype)


def _filled_like(value: int) -> Callable[..., Array]:
    return lambda a, dtype=None, order="K", subok=True, shape=None: full_like(a, value, dtype, shape=shape)


implements(np.zeros, np.empty, np.ndarray)(_filled(0))
implements(np.ones)(_filled(1))
implements(np.zeros_like, np.empty_like)(_filled_like(0))
implements(np.ones_like)(_filled_like(1))


@implements(np.array)
def array(object: Any, dtype: Any = None, *, copy: Any = True, order: Any = "K", ndmin: int = 0) -> Array:
    result = array_of(object, type_or(dtype, ""))
    if copy and not isinstance(object, tuple | list) and (result is object or not isinstance(object, Array)):
        result = elementwise(lambda element: element, result, name=f"{result.buffer.name}_copy")
        result.buffer.dense_axis = -1 if order == "C" else result.buffer.dense_axis
    return views.expand(result, range(ndmin - result.ndim)) if ndmin > result.ndim else result


@implements(np.asarray, np.asanyarray)
def asarray(a: Any, dtype: Any = None, order: Any = None, *, copy: Any = None) -> Array:
    return array(a, dtype, copy=copy)


@implements(np.ascontiguousarray)
def contiguous(a: Any, dtype: Any = None) -> Array:
    own = array(a, dtype, copy=False, ndmin=1)
    return own if views.is_row_major(own) else arrays.copied(own)


FUNCTIONS[np.asfortranarray] = lambda a, dtype=None: views.transpose(contiguous(views.transpose(array_of(a)), dtype))
FUNCTIONS[np.copy] = lambda a, order="K": array(a, order=order)
implements(method="copy")(lambda a, order="C": array(a, order=order) if isinstance(a, Array) else a)


@implements(np.astype, method="astype")
def astype(a: Any, dtype: Any, order: Any = "K", casting: Any = "unsafe", *, copy: Any = True) -> Any:
    return array(a, dtype, copy=copy) if isinstance(a, Array) else scalar(converted(term_of(a), type_named(dtype)))


def _scalar_type(type: Type) -> Callable[..., Any]:
    def convert(value: Any = 0, /) -> Any:
        if is_known(value) and not isinstance(value, tuple | list):
            return ufuncs.folded(DTYPES[type].type, value)
        return scalar(term_of(value, type)) if is_scalar(value) else result_of(array_of(value, type))

    return convert


FUNCTIONS.update({dtype.type: _scalar_type(type) for type, dtype in DTYPES.items()})


@implements(method="view")
def reinterpret(a: Any, dtype: Any = None) -> Any:
    own, type = array_of(a), type_or(dtype, type_of(a))
    if type == own.type:
        return own.view(own.shape, lambda at: at)
    is_real = {type[0], own.buffer.type[0]} <= set("iuf")
    if DTYPES[type].itemsize != DTYPES[own.type].itemsize or not is_real:
        raise Unsupported(
            "view is supported only between integers and floats of one width", "use astype, or shifts and masks"
        )
    result = views.with_part(own, "" if type == own.buffer.type else type)
    return result if isinstance(a, Array) else result_of(result)


@implements(method="fill")
def fill(a: Array, value: Any) -> None:
    arrays.store(a, term_of(value, a.type))


@implements(np.copyto)
def copyto(dst: Any, src: Any, casting: str = "same_kind", where: Any = True) -> None:
    if not is_python(src) and not np.can_cast(DTYPES[type_of(src)], DTYPES[dst.type], casting):  # type: ignore[arg-type]
        raise fail(TypeError, f"cannot cast array data from {DTYPES[type_of(src)]} to {DTYPES[dst.type]}")
    value = term_of(src, dst.type) if is_scalar(src) else array_of(src, dst.type)
    arrays.assign(dst, select, term_of(where, "bool") if is_scalar(where) else array_of(where, "bool"), value, dst)


@implements(method="item")
def item(a: Any) -> Any:
    return scalar(
        cast(own := term_of(a), {"f": "f64", "c": "c128", "b": "bool"}.get(own.type[0], "i64")), is_python=True
    )


@implements(np.arange)
def arange(start: Any, stop: Any = None, step: Any = None, dtype: Any = None) -> Array:
    given = [0, start] if stop is None else [start, stop]
    given.append(1 if step is None else step)
    is_whole = not any(is_float(type_of(each)) for each in given)
    type = type_or(dtype, "i64" if is_whole else "f64")
    ensure(~equal(term_of(given[2]), 0), ZeroDivisionError, "division by zero")
    if is_whole:
        lo, hi, stride = map(index_of, given)
        count = (
            count_of_steps(lo, hi, stride)
            if proves(stride)
            else count_of_steps(hi, lo, -stride)
            if proves(-stride)
            else None
        )
        if count is not None:
            result = compute([greatest(count, 0)], lambda at: cast(lo + at * stride, type), "steps")
            result.buffer.bounds = None if type != "i64" else (lo, hi - 1) if proves(stride) else (hi + 1, lo)
            return result
    floats = [scalar(term_of(each, "f64"), True) for each in given]
    span = operators.operate(ast.Div, operators.operate(ast.Sub, floats[1], floats[0]), floats[2])
    length = (
        snapshot(term_of(ufuncs.apply(np.ceil, span), "i64"))
        if isinstance(span, Scalar)
        else constant(np.ceil(span), "i64")
    )
    # NumPy takes the step from the first two elements, once they are rounded.
    first, second = (
        converted(term_of(each), type) for each in (floats[0], operators.operate(ast.Add, floats[0], floats[2]))
    )
    return compute([greatest(length, 0)], lambda at: first + cast(at, type) * (second - first), "steps")


@implements(np.linspace)
def linspace(
    start: Any, stop: Any, num: Any = 50, endpoint: bool = True, retstep: bool = False, dtype: Any = None
) -> Any:
    (count,), type = extents_of(num), common_type(start, stop, 1.0)
    first, last = (
        term_of(each, type) if is_scalar(each) else views.expand(array_of(each, type), [0]) for each in (start, stop)
    )
    rank = max(len(arrays.shape_of(first)), len(arrays.shape_of(last)), 1)
    places = views.expand(compute([count], lambda at: at), range(1, rank))
    intervals = cast(greatest(count - 1, 1, may_guard=False) if endpoint else count, type)

    def element(at: Term, lo: Term, hi: Term) -> Term:
        value = cast(at, type) * ((hi - lo) / intervals) + lo
        return select(equal(at, count - 1) & (count > 1), hi, value) if endpoint else value

    result = elementwise(element, places, first, last, name="points")
    if dtype is not None:
        result = array_of(
            ufuncs.apply(np.floor, result) if is_integer(type_named(dtype)) else result, type_named(dtype)
        )
    return (
        (result, operators.operate(ast.Div, operators.operate(ast.Sub, stop, start), scalar(intervals)))
        if retstep
        else result
    )


@implements(np.logspace)
def logspace(start: Any, stop: Any, num: Any = 50, endpoint: bool = True, base: Any = 10.0, dtype: Any = None) -> Array:
    return array_of(ufuncs.apply(np.power, base, linspace(start, stop, num, endpoint)), type_or(dtype, ""))


def _matrix(rows: Any, columns: Any, test: Callable[[Term, Term], Term], dtype: Any, name: str) -> Array:
    type = type_or(dtype, "f64")
    return compute(extents_of([rows, rows if columns is None else columns]), lambda i, j: cast(test(i, j), type), name)


@implements(np.eye)
def eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = None) -> Array:
    offset = index_of(k)
    return _matrix(N, M, lambda i, j: equal(i + offset, j), dtype, "eye")


@implements(np.tri)
def tri(N: Any, M: Any = None, k: Any = 0, dtype: Any = None) -> Array:
    offset = index_of(k)
    return _matrix(N, M, lambda i, j: j <= i + offset, dtype, "triangle")


FUNCTIONS[np.identity] = lambda n, dtype=None: eye(n, dtype=dtype)


def _triangle(is_upper: bool) -> Callable[..., Array]:
    def triangle(m: Any, k: Any = 0) -> Array:
        own, offset = array_of(m), index_of(k)
        own = arrays.broadcast(own, own.shape * 2) if own.ndim == 1 else own

        def element(*at: Term) -> Term:
            return select(at[-1] >= at[-2] + offset if is_upper else at[-1] <= at[-2] + offset, own.at(at), 0)

        return compute(own.shape, element, "triangle")

    return triangle


FUNCTIONS[np.triu], FUNCTIONS[np.tril] = _triangle(True), _triangle(False)


@implements(np.diag)
def diag(v: Any, k: Any = 0) -> Array:
    own, offset = array_of(v), index_of(k)
    if own.ndim == 2:
        result = views.diagonal(own, offset)
        result.is_writable = False
        return result
    ensure(constant(own.ndim == 1, "bool"), ValueError, "Input must be 1- or 2-d.")
    side = own.shape[0] + greatest(offset, -offset)
    return compute(
        [side, side], lambda i, j: select(equal(j - i, offset), own[i - greatest(-offset, 0)], 0), "diagonal"
    )


@implements(np.fill_diagonal)
def fill_diagonal(a: Array, val: Any) -> None:
    ensure(constant(a.ndim == 2, "bool"), ValueError, "array must be 2-d")
    operators.set_item(views.diagonal(a), ..., val)


@implements(np.vander)
def vander(x: Any, N: Any = None, increasing: bool = False) -> Any:
    own = array_of(x, common_type(x, np.int64(0)))
    count = own.shape[0] if N is None else extents_of(N)[0]
    return ufuncs.apply(
        np.power, views.expand(own, [1]), compute([count], lambda at: at if increasing else count - 1 - at)
    )


def spread_out(vectors: list[Array], is_sparse: bool) -> list[Array]:
    """Vector n varies along axis n."""
    own = [
        views.expand(vector, [other for other in range(len(vectors)) if other != axis])
        for axis, vector in enumerate(vectors)
    ]
    shape = tuple(vector.shape[0] for vector in vectors)
    return [arrays.copied(each if is_sparse else arrays.broadcast(each, shape)) for each in own]


@implements(np.meshgrid)
def meshgrid(*xi: Any, copy: Any = True, sparse: bool = False, indexing: str = "xy") -> tuple[Array, ...]:
    order = [1, 0, *range(2, len(xi))] if indexing == "xy" and len(xi) > 1 else range(len(xi))
    grids = spread_out([views.ravel(array_of(xi[axis])) for axis in order], sparse)
    return tuple(grids[axis] for axis in order)


def _stacked(grids: list[Array]) -> Array:

    def element(which: Term, *at: Term) -> Term:
        return functools.reduce(
            lambda rest, own: select(equal(which, own), grids[own].at(at), rest),
            reversed(range(len(grids) - 1)),
            grids[-1].at(at),
        )

    result = compute([len(grids), *grids[0].shape], element, "grid")
    result.rows = grids
    return result


@implements(np.indices)
def index_grids(dimensions: Any, dtype: Any = int, sparse: bool = False) -> Any:
    grids = spread_out([arange(extent, dtype=dtype) for extent in dimensions], sparse)
    return tuple(grids) if sparse else _stacked(grids)


def grid(key: Any, is_sparse: bool = False) -> Any:
    """numpy.mgrid[key], or numpy.ogrid[key]."""

    def vector(part: slice) -> Any:
        if part.step is not None and is_complex(type_of(part.step)):
            count = int(abs(part.step)) if is_known(part.step) else _imaginary_count(part.step)
            return linspace(part.start or 0, part.stop, count)
        return arange(0 if part.start is None else part.start, part.stop, part.step)

    if isinstance(key, slice):
        return vector(key)
    vectors = [vector(part) for part in key]
    grids = spread_out([array_of(each, common_type(*vectors)) for each in vectors], is_sparse)
    return tuple(grids) if is_sparse else _stacked(grids)


def _imaginary_count(step: Any) -> Any:
    return scalar(cast(call("abs", term_of(step), type="f64"), "i64"), is_python=True)


@implements(np.fromfunction)
def fromfunction(function: Callable[..., Any], shape: Any, *, dtype: Any = float, **keywords: Any) -> Any:
    return function(*spread_out([arange(extent, dtype=dtype) for extent in shape], is_sparse=False), **keywords)


@implements(np.ix_)
def open_mesh(*vectors: Any) -> tuple[Array, ...]:
    own = [array_of(each) for each in vectors]
    return tuple(spread_out([nonzero(each)[0] if each.type == "bool" else each for each in own], is_sparse=True))


FUNCTIONS[np.diag_indices] = lambda n, ndim=2: (arange(n),) * ndim
FUNCTIONS[np.diag_indices_from] = lambda arr: (arange(scalar(arr.shape[0], True)),) * arr.ndim
FUNCTIONS[np.tril_indices] = lambda n, k=0, m=None: tuple(nonzero(tri(n, m, k, bool)))
FUNCTIONS[np.triu_indices] = lambda n, k=0, m=None: tuple(
    nonzero(_matrix(n, m, lambda i, j: j >= i + index_of(k), bool, "triangle"))
)
FUNCTIONS[np.tril_indices_from] = lambda arr, k=0: FUNCTIONS[np.tril_indices](
    scalar(arr.shape[0], True), k, scalar(arr.shape[1], True)
)
FUNCTIONS[np.triu_indices_from] = lambda arr, k=0: FUNCTIONS[np.triu_indices](
    scalar(arr.shape[0], True), k, scalar(arr.shape[1], True)
)
