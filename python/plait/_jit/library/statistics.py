"""Reductions, running totals and differences."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from plait._jit import operators, ufuncs
from plait._jit.library import selection, shapes
from plait._jit.library.creation import type_or
from plait._jit.library.registry import FUNCTIONS, METHODS, implements
from plait._jit.library.shapes import along, axis_in, numbers_of
from plait._jit.operators import operate
from plait._jit.values import (
    array_of,
    common_type,
    is_scalar,
    known_int,
    operand_of,
    python_int,
    scalar,
    term_of,
    type_of,
)
from plait._ops import arrays, indexing, ordering, products, reductions, views
from plait._ops.arrays import ZERO, Array, Value, elementwise
from plait._ops.builder import decide, ensure, loop, snapshot
from plait._ops.indices import greatest, least
from plait._ops.statements import Unsupported
from plait._ops.terms import (
    DTYPES,
    Term,
    Type,
    call,
    cast,
    constant,
    equal,
    is_complex,
    is_float,
    part_type,
    select,
)

_KINDS: dict[np.ufunc, str] = {
    np.add: "sum",
    np.multiply: "prod",
    np.minimum: "min",
    np.maximum: "max",
    np.logical_or: "any",
    np.logical_and: "all",
}


def axes_in(array: Array, axis: Any) -> list[int]:
    return list(range(array.ndim)) if axis is None else sorted(views.axes_of(numbers_of(axis), array.ndim))


def finished(result: Array, axes: list[int], keepdims: Any, out: Any = None) -> Any:
    return operators.stored_in(out, reductions.kept(result, axes) if keepdims else result)


def _mask(where: Any) -> Value | None:
    return None if where is True else term_of(where, "bool") if is_scalar(where) else array_of(where, "bool")


def _total_type(ufunc: np.ufunc, array: Array, dtype: Any, out: Any) -> Type:
    if dtype is not None or out is not None:
        return type_or(dtype, common_type(array, *([] if out is None else [out])))
    if _KINDS.get(ufunc) in ("sum", "prod") and array.type[0] in "biu":
        return "u64" if array.type[0] == "u" else "i64"
    return ufuncs.loop_types(ufunc, [array, array])[-1]


def reduce(
    ufunc: np.ufunc,
    /,
    array: Any,
    axis: Any = 0,
    dtype: Any = None,
    out: Any = None,
    keepdims: Any = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    own = array_of(array)
    axes, type, rule = (
        axes_in(own, axis if own.ndim else None),
        _total_type(ufunc, own, dtype, out),
        ufuncs.rule_of(ufunc),
    )
    kind = _KINDS.get(ufunc)
    if kind in ("min", "max"):
        rule(constant(0, type), constant(0, type))
        kind = {"min": "all", "max": "any"}[kind] if type == "bool" else kind
    if initial is None and (ufunc.identity is None or kind is None):
        message = f"zero-size array to reduction operation {ufunc.__name__} which has no identity"
        ensure(reductions.count_of(own, axes) > 0, ValueError, message)
    if kind is not None:
        result = reductions.reduce(kind, own, axes, type, _mask(where))
    elif where is True:
        result = functools.reduce(lambda part, place: reductions.fold(rule, part, place, type), reversed(axes), own)
    else:
        raise Unsupported(
            f"{ufunc.__name__}.reduce is not supported with where", "put its identity in with numpy.where"
        )
    return finished(
        result if initial is None else elementwise(rule, term_of(initial, type), result), axes, keepdims, out
    )


def _typed_reduction(ufunc: np.ufunc) -> Callable[..., Any]:
    return lambda a, axis=None, dtype=None, out=None, keepdims=False, initial=None, where=True: reduce(
        ufunc, a, axis, dtype, out, keepdims, initial, where
    )


def _plain_reduction(ufunc: np.ufunc) -> Callable[..., Any]:
    return lambda a, axis=None, out=None, keepdims=False, initial=None, where=True: reduce(
        ufunc, a, axis, None, out, keepdims, initial, where
    )


total = implements(np.sum, method="sum")(_typed_reduction(np.add))
product = implements(np.prod, method="prod")(_typed_reduction(np.multiply))
smallest = implements(np.min, np.amin, method="min")(_plain_reduction(np.minimum))
largest = implements(np.max, np.amax, method="max")(_plain_reduction(np.maximum))
implements(np.any, method="any")(_plain_reduction(np.logical_or))
implements(np.all, method="all")(_plain_reduction(np.logical_and))
FUNCTIONS[np.ptp] = lambda a, axis=None, out=None, keepdims=False: ufuncs.apply(
    np.subtract, largest(a, axis, None, keepdims), smallest(a, axis, None, keepdims), out=out
)
FUNCTIONS[np.count_nonzero] = lambda a, axis=None, *, keepdims=False: total(
    array_of(a, "bool"), axis, keepdims=keepdims
)
FUNCTIONS[np.trace] = METHODS["trace"] = lambda a, offset=0, axis1=0, axis2=1, dtype=None: total(
    shapes.diagonal(a, offset, axis1, axis2), -1, dtype
)


def mean_type(array: Array, dtype: Any = None) -> Type:
    return type_or(dtype, array.type if array.type[0] in "fc" else "f64")


@implements(np.mean, method="mean")
def mean(
    a: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: Any = False, *, where: Any = True
) -> Any:
    own = array_of(a)
    axes, type = axes_in(own, axis), mean_type(own, dtype)
    result = reductions.mean(own, axes, type if type[0] in "fc" else "f64", _mask(where))
    return finished(array_of(result, type), axes, keepdims, out)


@implements(np.var, method="var")
def variance(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: Any = 0,
    keepdims: Any = False,
    *,
    where: Any = True,
) -> Any:
    own = array_of(a)
    axes = axes_in(own, axis)
    return finished(
        reductions.variance(own, axes, mean_type(own, dtype), term_of(ddof), _mask(where)), axes, keepdims, out
    )


@implements(np.std, method="std")
def deviation(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: Any = 0,
    keepdims: Any = False,
    *,
    where: Any = True,
) -> Any:
    return ufuncs.apply(np.sqrt, variance(a, axis, dtype, None, ddof, keepdims, where=where), out=out)


def _position(kind: str) -> Callable[..., Any]:
    def position(a: Any, axis: Any = None, out: Any = None, *, keepdims: Any = False) -> Any:
        own = array_of(a)
        ufuncs.RULES[np.less](constant(0, own.type), constant(0, own.type))
        return finished(
            reductions.position_of(kind, own, None if axis is None else axis_in(own, axis)),
            axes_in(own, axis),
            keepdims,
            out,
        )

    return position


argmin = implements(np.argmin, method="argmin")(_position("argmin"))
argmax = implements(np.argmax, method="argmax")(_position("argmax"))


def _is_number(a: Any) -> Any:
    return ufuncs.apply(np.logical_not, ufuncs.apply(np.isnan, a))


def _nans_as(a: Any, value: float) -> Any:
    return selection.where(_is_number(a), a, value) if type_of(a)[0] in "fc" else a


def without_nans(kind: str, a: Any, axis: Any = None, out: Any = None, keepdims: Any = False) -> Any:
    """The least or the greatest number; NaN only if there is none."""
    if not is_float(type_of(a)):
        return (smallest if kind == "min" else largest)(a, axis, out, keepdims)
    best = (
        smallest(_nans_as(a, np.inf), axis, None, keepdims)
        if kind == "min"
        else largest(_nans_as(a, -np.inf), axis, None, keepdims)
    )
    return operators.stored_in(
        out, selection.where(reduce(np.logical_or, _is_number(a), axis, keepdims=keepdims), best, np.nan)
    )


FUNCTIONS[np.nanmin], FUNCTIONS[np.nanmax] = (functools.partial(without_nans, kind) for kind in ("min", "max"))
FUNCTIONS[np.nansum] = lambda a, axis=None, dtype=None, out=None, keepdims=False: total(
    _nans_as(a, 0), axis, dtype, out, keepdims
)
FUNCTIONS[np.nanprod] = lambda a, axis=None, dtype=None, out=None, keepdims=False: product(
    _nans_as(a, 1), axis, dtype, out, keepdims
)
FUNCTIONS[np.nanmean] = lambda a, axis=None, dtype=None, out=None, keepdims=False: mean(
    a, axis, dtype, out, keepdims, where=_is_number(a)
)
FUNCTIONS[np.nanvar] = lambda a, axis=None, dtype=None, out=None, ddof=0, keepdims=False: variance(
    a, axis, dtype, out, ddof, keepdims, where=_is_number(a)
)
FUNCTIONS[np.nanstd] = lambda a, axis=None, dtype=None, out=None, ddof=0, keepdims=False: deviation(
    a, axis, dtype, out, ddof, keepdims, where=_is_number(a)
)
FUNCTIONS[np.nanargmin] = lambda a, axis=None: argmin(_nans_as(a, np.inf), axis)
FUNCTIONS[np.nanargmax] = lambda a, axis=None: argmax(_nans_as(a, -np.inf), axis)


def accumulate(ufunc: np.ufunc, /, array: Any, axis: Any = 0, dtype: Any = None, out: Any = None) -> Any:
    own, place = along(array, axis)
    return operators.stored_in(
        out, reductions.scan(ufuncs.rule_of(ufunc), own, place, _total_type(ufunc, own, dtype, out))
    )


cumsum = implements(np.cumsum, method="cumsum")(
    lambda a, axis=None, dtype=None, out=None: accumulate(np.add, a, axis, dtype, out)
)
implements(np.cumprod, method="cumprod")(
    lambda a, axis=None, dtype=None, out=None: accumulate(np.multiply, a, axis, dtype, out)
)


def outer(ufunc: np.ufunc, a: Any, b: Any, /, out: Any = None) -> Any:
    left, right = array_of(a), array_of(b)
    return ufuncs.apply(ufunc, views.expand(left, range(left.ndim, left.ndim + right.ndim)), right, out=out)


def at(ufunc: np.ufunc, a: Array, indices: Any, /, *others: Any) -> None:
    operation, values = ufuncs.operation_of(ufunc, [a, *others], a.type)
    indexing.update_at(a, operators.subscripts_of(indices), operation, *values[1:])


def reduceat(ufunc: np.ufunc, /, array: Any, indices: Any, axis: Any = 0, dtype: Any = None) -> Array:
    own, place = along(array, axis)
    starts, rows = array_of(indices, "i64"), views.move_axes(own, [place], [0])
    type, count = _total_type(ufunc, own, dtype, None), array_of(indices).shape[0]
    result = arrays.allocate([count, *rows.shape[1:]], type, "segments")
    for number in loop(0, count, "segment"):
        start = snapshot(
            indexing.checked(snapshot(starts[number]), rows.shape[0], IndexError, "index out-of-bounds in reduceat"),
            "start",
        )
        end = snapshot(select(number + 1 < count, starts[least(number + 1, count - 1)], rows.shape[0]), "end")
        part = views.strided(rows, 0, start, greatest(least(end, rows.shape[0]) - start, 1))
        arrays.store(views.pick(result, 0, number), operand_of(reduce(ufunc, part, 0, DTYPES[type])))
    return views.move_axes(result, [0], [place])


UFUNC_METHODS: dict[str, Callable[..., Any]] = {
    "reduce": reduce,
    "accumulate": accumulate,
    "outer": outer,
    "at": at,
    "reduceat": reduceat,
}


def ufunc_method(function: Any) -> Callable[..., Any] | None:
    owner = getattr(function, "__self__", None)
    own = UFUNC_METHODS.get(function.__name__) if isinstance(owner, np.ufunc) else None
    return own and functools.partial(own, owner)


def _part(array: Array, axis: int, start: Any, stop: Any) -> Any:
    return operators.get_item(array, (*[slice(None)] * axis, slice(start, stop)))


@implements(np.diff)
def diff(a: Any, n: Any = 1, axis: Any = -1, prepend: Any = None, append: Any = None) -> Any:
    own, place = along(a, axis)
    if prepend is not None or append is not None:
        edge = tuple(views.replaced(own.shape, place, ZERO + 1))
        parts = (array_of(each) for each in (prepend, own, append) if each is not None)
        own = shapes.concatenate([each if each.ndim else arrays.broadcast(each, edge) for each in parts], place)
    for _ in range(known_int(n, "the order of a difference")):
        own = ufuncs.apply(
            np.not_equal if own.type == "bool" else np.subtract, _part(own, place, 1, None), _part(own, place, None, -1)
        )
    return own


@implements(np.gradient)
def gradient(f: Any, *spacings: Any, axis: Any = None) -> Any:
    own = array_of(f, mean_type(array_of(f)))
    axes = list(range(own.ndim)) if axis is None else views.axes_of(numbers_of(axis), own.ndim)
    if not all(map(is_scalar, spacings)):
        raise Unsupported("gradient is supported only for even spacings", "pass the distance between two points")

    def slope(place: int, spacing: Any) -> Array:
        last, step = own.shape[place] - 1, term_of(spacing, part_type(own.type))
        ensure(last >= 1, ValueError, "Shape of array too small to calculate a numerical gradient")

        def element(*at: Term) -> Term:
            lo, hi = greatest(at[place] - 1, 0, False), least(at[place] + 1, last, False)
            rise = own.at(views.replaced(at, place, hi)) - own.at(views.replaced(at, place, lo))
            return rise / select((at[place] > 0) & (at[place] < last), 2 * step, step)

        return arrays.compute(own.shape, element, "slope")

    slopes = tuple(map(slope, axes, spacings if len(spacings) > 1 else [*spacings, 1.0][:1] * len(axes)))
    return slopes if len(slopes) > 1 else slopes[0]


@implements(np.trapezoid)
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: Any = -1) -> Any:
    own, place = along(y, axis)
    if x is not None:
        dx = diff(x, axis=0 if array_of(x).ndim == 1 else place)
        dx = views.expand(dx, range(1, own.ndim - place)) if dx.ndim == 1 else dx
    heights = operate(ast.Add, _part(own, place, 1, None), _part(own, place, None, -1))
    return total(operate(ast.Div, operate(ast.Mult, dx, heights), 2.0), place)


@implements(np.average)
def average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: Any = False) -> Any:
    if weights is None:
        return mean(a, axis, keepdims=keepdims)
    own, given = array_of(a), array_of(weights)
    type = common_type(own, given, *([] if own.type[0] in "fc" else [np.float64(0)]))
    given = array_of(given, type)
    if given.ndim == 1 < own.ndim and axis is not None:
        given = views.expand(given, [other for other in range(own.ndim) if other != axis_in(own, axis)])
    return operate(
        ast.Div, total(operate(ast.Mult, own, given), axis, keepdims=keepdims), total(given, axis, keepdims=keepdims)
    )


@implements(np.quantile)
def quantile(a: Any, q: Any, axis: Any = None, *, keepdims: Any = False, is_median: bool = False) -> Any:
    own = array_of(a)
    axes = axes_in(own, axis)
    moved = views.move_axes(own, axes, range(-len(axes), 0))
    rows = ordering.sort(
        views.reshape(moved, [*moved.shape[: -len(axes)], reductions.count_of(own, axes)]), own.ndim - len(axes)
    )
    type, last = common_type(scalar(constant(0, mean_type(own))), q), rows.shape[-1] - 1
    fractions = array_of(q, "f64")
    is_inside = reductions.reduce(
        "all", elementwise(lambda own: (own >= 0) & (own <= 1), fractions), range(fractions.ndim)
    )
    ensure(snapshot(is_inside[()]), ValueError, "Quantiles must be in the range [0, 1]")
    if decide(last < 0):
        rows, last = arrays.compute([*rows.shape[:-1], 1], lambda *at: constant(np.nan, type)), ZERO

    def element(*at: Term) -> Term:
        row, exact = at[fractions.ndim :], fractions.at(at[: fractions.ndim]) * cast(last, "f64")
        below = call("max", cast(exact, "i64"), 0)
        lo, hi, highest = (cast(rows.at([*row, call("min", place, last)]), type) for place in (below, below + 1, last))
        weight = cast(exact - cast(below, "f64"), type)
        between = (
            (lo + hi) / 2 if is_median else select(weight < 0.5, lo + (hi - lo) * weight, hi - (hi - lo) * (1 - weight))
        )
        return select(call("isnan", highest, type="bool"), highest, select(equal(weight, 0), lo, between))

    result = arrays.compute([*fractions.shape, *rows.shape[:-1]], element, "quantile")
    return finished(result, [place + fractions.ndim for place in axes], keepdims)


FUNCTIONS[np.percentile] = lambda a, q, axis=None, *, keepdims=False: quantile(
    a, operate(ast.Div, q if is_scalar(q) else array_of(q), 100), axis, keepdims=keepdims
)
FUNCTIONS[np.median] = lambda a, axis=None, *, keepdims=False: quantile(a, 0.5, axis, keepdims=keepdims, is_median=True)


@implements(np.cov)
def covariance(
    m: Any, y: Any = None, rowvar: bool = True, bias: bool = False, ddof: Any = None, *, dtype: Any = None
) -> Array:
    given = [array_of(each) for each in (m, y) if each is not None]
    type = type_or(dtype, common_type(*given, np.float64(0)))
    rows = [shapes.with_rank(each, 2) if rowvar or each.ndim == 1 else views.transpose(each) for each in given]
    data = array_of(rows[0] if y is None else shapes.concatenate(rows), type)
    centred = operate(ast.Sub, data, mean(data, 1, keepdims=True))
    other = ufuncs.apply(np.conjugate, centred) if is_complex(type) else centred
    freedom = operate(ast.Sub, python_int(data.shape[1]), int(not bias) if ddof is None else ddof)
    scale = ufuncs.apply(np.divide, 1, ufuncs.apply(np.maximum, freedom, 0))
    return views.squeeze(
        array_of(operate(ast.Mult, products.matmul(centred, views.transpose(other), type), scale), type)
    )


@implements(np.corrcoef)
def correlation(x: Any, y: Any = None, rowvar: bool = True, *, dtype: Any = None) -> Any:
    own = covariance(x, y, rowvar, dtype=dtype)
    if own.ndim == 0:
        return operate(ast.Div, own, own)
    spread = ufuncs.apply(np.sqrt, shapes.real(views.diagonal(own)))
    result = operate(ast.Div, operate(ast.Div, own, views.expand(spread, [1])), spread)
    return result if is_complex(own.type) else selection.clip(result, -1, 1)
