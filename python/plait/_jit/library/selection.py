"""Choosing, rounding, sorting and searching."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

import numpy as np

from plait._jit import operators, ufuncs
from plait._jit.library import creation, shapes
from plait._jit.library.registry import FUNCTIONS, METHODS, implements
from plait._jit.library.shapes import along
from plait._jit.lists import unpacked
from plait._jit.values import (
    array_of,
    common_type,
    converted,
    index_of,
    is_python,
    is_scalar,
    known_int,
    operand_of,
    result_of,
    scalar,
    term_of,
    type_of,
)
from plait._ops import arrays, indexing, ordering, views
from plait._ops.arrays import ZERO, Array, elementwise
from plait._ops.builder import decide, ensure, snapshot
from plait._ops.indices import remainder
from plait._ops.reductions import reduce, scan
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
    is_integer,
    limits_of,
    part_type,
    select,
)


def pointwise(operation: Callable[..., Term], type: Type, *values: Any) -> Any:
    """`operation` on the values' elements, as `type`."""
    own = [operand_of(each, type) for each in values]
    if not any(isinstance(each, Array) for each in own):
        return scalar(operation(*own))
    return result_of(elementwise(lambda *elements: operation(*(converted(each, type) for each in elements)), *own))


@implements(np.nonzero, method="nonzero")
def nonzero(a: Any) -> tuple[Array, ...]:
    own = array_of(a, "bool")
    ensure(constant(own.ndim > 0, "bool"), ValueError, "calling nonzero on 0d arrays is not allowed")
    return tuple(indexing.nonzero(own))


FUNCTIONS[np.flatnonzero] = lambda a: nonzero(views.ravel(array_of(a)))[0]
FUNCTIONS[np.argwhere] = lambda a: shapes.column_stack(nonzero(a))
FUNCTIONS[np.extract] = lambda condition, arr: operators.get_item(array_of(arr), array_of(condition, "bool"))


@implements(np.where)
def where(condition: Any, x: Any = None, y: Any = None, /) -> Any:
    if x is None and y is None:
        return nonzero(condition)
    type = common_type(x, y)
    # Unlike a ufunc, it lets a Python int wrap.
    values = (cast(term_of(each), type) if is_scalar(each) else array_of(each) for each in (x, y))
    own = elementwise(
        lambda test, a, b: select(cast(test, "bool"), cast(a, type), cast(b, type)), operand_of(condition), *values
    )
    return own


@implements(np.select)
def choose(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    choices = unpacked(choicelist)
    result = scalar(term_of(default, common_type(*choices, default))) if is_scalar(default) else default
    for condition, choice in reversed(list(zip(unpacked(condlist), choices, strict=True))):
        result = where(condition, choice, result)
    return result


@implements(np.clip, method="clip")
def clip(a: Any, a_min: Any = None, a_max: Any = None, out: Any = None, *, min: Any = None, max: Any = None) -> Any:
    own = scalar(term_of(a)) if is_scalar(a) else array_of(a)
    steps = [
        (ufunc, end)
        for ufunc, ends in ((np.maximum, (a_min, min)), (np.minimum, (a_max, max)))
        for end in ends
        if end is not None
    ]
    type = common_type(own, *(end for _, end in steps))
    for ufunc, end in steps:
        if is_python(end) and is_integer(type):
            # A limit that the type cannot hold has no effect.
            lo, hi = limits_of(type)
            end = (
                FUNCTIONS[max_ if ufunc is np.maximum else min_](
                    end, lo if ufunc is np.maximum else min_(hi, 2**63 - 1)
                )
                if type != "i64"
                else end
            )
        own = ufuncs.apply(ufunc, own, end, dtype=DTYPES[type])
    return own if out is None else operators.stored_in(out, array_of(own))


min_, max_ = min, max


@implements(np.round, np.around, method="round")
def around(a: Any, decimals: Any = 0, out: Any = None) -> Any:
    digits, type = known_int(decimals, "the number of decimals"), type_of(a)
    inner = type if is_float(type) or is_complex(type) else "f64"
    scale, nearest = constant(10.0 ** abs(digits), part_type(inner)), ufuncs.RULES[np.rint]

    def rounded(x: Term) -> Term:
        if digits >= 0 and inner != type:
            return x
        own = cast(x, inner)
        return cast(
            nearest(own)
            if digits == 0
            else nearest(own * scale) / scale
            if digits > 0
            else nearest(own / scale) * scale,
            type,
        )

    result = pointwise(rounded, type, a)
    return result if out is None else operators.stored_in(out, array_of(result))


@implements(np.modf)
def modf(x: Any, /) -> tuple[Any, Any]:
    type = ufuncs.loop_types(np.sqrt, [x])[-1]
    fraction = pointwise(lambda own: call("fraction", own), type, x)
    return fraction, pointwise(lambda own: call("trunc", own), type, x)


FUNCTIONS[np.fix] = lambda x: ufuncs.apply(np.trunc, x)
implements(method="conj conjugate")(
    lambda a: operators.python_arithmetic(np.conjugate, a) if is_python(a) else ufuncs.apply(np.conjugate, a)
)


@implements(np.angle)
def angle(z: Any, deg: bool = False) -> Any:
    result = ufuncs.apply(np.arctan2, shapes.imag(z), shapes.real(z))
    return ufuncs.apply(np.degrees, result) if deg else result


@implements(np.sinc)
def sinc(x: Any) -> Any:
    return pointwise(
        lambda own: select(equal(own, 0), constant(1, own.type), call("sin", own * np.pi) / (own * np.pi)),
        common_type(x, 1.0),
        x,
    )


@implements(np.nan_to_num)
def nan_to_num(x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    type = type_of(x)
    if is_complex(type):
        raise Unsupported("nan_to_num is not supported for complex numbers", "apply it to the real and imaginary parts")
    result = x
    if is_float(type):
        largest = float(np.finfo(DTYPES[type]).max)

        def finite(own: Term, for_nan: Term, above: Term, below: Term) -> Term:
            return select(
                call("isnan", own, type="bool"),
                for_nan,
                select(own > largest, above, select(own < -largest, below, own)),
            )

        result = pointwise(
            finite, type, x, nan, largest if posinf is None else posinf, -largest if neginf is None else neginf
        )
    return result if copy or not isinstance(x, Array) else operators.stored_in(x, result)


@implements(np.isclose)
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    type = common_type(a, b, 1.0)
    relative, absolute = (term_of(each, part_type(type)) for each in (rtol, atol))

    def are_close(x: Term, y: Term) -> Term:
        gap, size = (call("abs", each, type=part_type(type)) for each in (x - y, y))
        near = ((gap <= absolute + relative * size) & call("isfinite", y, type="bool")) | equal(x, y)
        return near | (call("isnan", x, type="bool") & call("isnan", y, type="bool")) if equal_nan else near

    return pointwise(are_close, type, a, b)


def _everywhere(test: Any) -> Any:
    own = array_of(test)
    return scalar(arrays.as_scalar(reduce("all", own, range(own.ndim))), is_python=True)


FUNCTIONS[np.allclose] = lambda a, b, rtol=1e-5, atol=1e-8, equal_nan=False: _everywhere(
    isclose(a, b, rtol, atol, equal_nan)
)


@implements(np.array_equal)
def array_equal(a1: Any, a2: Any) -> Any:
    same = term_of(operators.compare(ast.Eq, *(FUNCTIONS[np.shape](each) for each in (a1, a2))))
    return decide(same) is not False and _everywhere(ufuncs.apply(np.equal, a1, a2))


@implements(np.isin)
def isin(element: Any, test_elements: Any, assume_unique: bool = False, invert: bool = False) -> Any:
    own = array_of(element)
    matches = ufuncs.apply(np.equal, views.expand(own, [-1]), views.ravel(array_of(test_elements)))
    found = result_of(reduce("any", matches, [own.ndim]))
    return ufuncs.apply(np.logical_not, found) if invert else found


@implements(np.take, method="take")
def take(a: Any, indices: Any, axis: Any = None, out: Any = None, mode: str = "raise") -> Any:
    own, place = along(a, axis)
    extent, positions = own.shape[place], array_of(indices, "i64")
    if mode != "raise":
        positions = elementwise(
            lambda at: remainder(at, extent) if mode == "wrap" else call("clamp", at, 0, extent - 1), positions
        )
    return operators.stored_in(
        out, arrays.copied(array_of(operators.get_item(own, (*[slice(None)] * place, positions))))
    )


@implements(np.take_along_axis)
def take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Array:
    own, place = along(arr, axis)
    return arrays.copied(indexing.along(own, array_of(indices), place))


@implements(np.put_along_axis)
def put_along_axis(arr: Array, indices: Any, values: Any, axis: Any) -> None:
    own, place = along(arr, axis)
    arrays.store(indexing.along(own, array_of(indices), place), operand_of(values, own.type))


@implements(np.putmask)
def putmask(a: Array, /, mask: Any, values: Any) -> None:
    creation.copyto(a, values, "unsafe", mask)


@implements(np.delete)
def delete(arr: Any, obj: Any, axis: Any = None) -> Any:
    own, place = along(arr, axis)
    extent = own.shape[place]
    if is_scalar(obj):
        gone = snapshot(indexing.position_in(index_of(obj), extent, place))
        return arrays.compute(
            views.replaced(own.shape, place, extent - 1),
            lambda *at: own.at(views.replaced(at, place, at[place] + cast(at[place] >= gone, "i64"))),
        )
    kept = arrays.compute([extent], lambda at: constant(True, "bool"), "kept")
    operators.set_item(kept, obj, False)
    return operators.get_item(own, (*[slice(None)] * place, kept))


@implements(np.insert)
def insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Any:
    own, place = along(arr, axis)
    if not is_scalar(obj):
        raise Unsupported("insert is supported only at one position", "use concatenate")
    position, extent = index_of(obj), own.shape[place]
    ensure((position <= extent) & (position >= -extent), IndexError, f"the index is out of bounds for axis {place}")
    new = creation.array(values, DTYPES[own.type], ndmin=own.ndim)
    new = arrays.broadcast(views.move_axes(new, [0], [place]), tuple(views.replaced(own.shape, place, new.shape[0])))
    before, after = shapes.array_split(own, [obj], place)
    return shapes.concatenate([before, new, after], place)


def _ordered(a: Any, axis: Any, gives_positions: bool) -> Array:
    own, place = along(a, axis)
    if is_complex(own.type):
        raise Unsupported("complex numbers have no order", "sort by their abs, or by their real parts")
    return ordering.sort(own, place, gives_positions)


FUNCTIONS[np.sort] = lambda a, axis=-1, kind=None, *, stable=None: _ordered(a, axis, False)
FUNCTIONS[np.argsort] = METHODS["argsort"] = lambda a, axis=-1, kind=None, *, stable=None: _ordered(a, axis, True)
METHODS["sort"] = lambda a, axis=-1, kind=None, *, stable=None: arrays.store(a, _ordered(a, axis, False))
# A sorted array is partitioned at every place.
FUNCTIONS[np.partition] = lambda a, kth, axis=-1: _ordered(a, axis, False)
FUNCTIONS[np.argpartition] = METHODS["argpartition"] = lambda a, kth, axis=-1: _ordered(a, axis, True)


@implements(np.searchsorted, method="searchsorted")
def searchsorted(a: Any, v: Any, side: str = "left") -> Any:
    return result_of(ordering.search(array_of(a), array_of(v), side == "right", common_type(array_of(a), array_of(v))))


@implements(np.digitize)
def digitize(x: Any, bins: Any, right: bool = False) -> Any:
    edges = array_of(bins)
    count = edges.shape[0]
    ensure(count > 0, ValueError, "bins must have non-zero length")
    is_falling = snapshot(edges[0] > edges[count - 1], "is_falling")
    rising = arrays.compute([count], lambda at: select(is_falling, edges[count - 1 - at], edges[at]), "edges")
    return pointwise(
        lambda at: select(is_falling, count - at, at), "i64", searchsorted(rising, x, "left" if right else "right")
    )


@implements(np.interp)
def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    knots, values, points = array_of(xp, "f64"), array_of(fp, common_type(fp, np.float64(0))), array_of(x, "f64")
    count = knots.shape[0]
    arrays.ensure_same_extent(count, values.shape[0], "fp and xp are not of the same length.")
    ensure(count > 0, ValueError, "array of sample points is empty")
    before, after = (
        snapshot(values[end]) if given is None else term_of(given, values.type)
        for given, end in ((left, ZERO), (right, count - 1))
    )

    last = count - 1
    slopes = arrays.compute(
        [count], lambda at: select(at < last, (values[at + 1] - values[at]) / (knots[at + 1] - knots[at]), 0), "slopes"
    )
    places = elementwise(
        lambda place: call("min", call("max", place - 1, 0), last),
        ordering.search(knots, points, True, "f64"),
        name="knot",
    )

    def between(own: Term, at: Term) -> Term:
        line = select(equal(own, knots[at]), values[at], slopes[at] * (own - knots[at]) + values[at])
        return select(own < knots[0], before, select(own > knots[last], after, line))

    return result_of(elementwise(between, points, places, name="interpolated"))


@implements(np.unique)
def unique(ar: Any, return_index: bool = False, return_inverse: bool = False, return_counts: bool = False) -> Any:
    own = views.ravel(array_of(ar))
    order = _ordered(own, 0, True) if return_index or return_inverse else None
    ordered = operators.get_item(own, order) if order else _ordered(own, 0, False)
    is_new = ordering.starts_of_runs(ordered)
    (starts,) = indexing.nonzero(is_new)
    results = [
        operators.get_item(ordered, starts),
        *([operators.get_item(order, starts)] if order and return_index else []),
    ]
    if return_inverse:
        inverse = arrays.allocate(own.shape, "i64", "inverse")
        operators.set_item(inverse, order, elementwise(lambda seen: seen - 1, scan(Term.__add__, is_new, 0, "i64")))
        results.append(views.reshape(inverse, array_of(ar).shape))
    if return_counts:
        last = starts.shape[0] - 1
        results.append(
            arrays.compute(
                starts.shape, lambda at: select(at < last, starts[at + 1], own.shape[0]) - starts[at], "counts"
            )
        )
    return tuple(results) if len(results) > 1 else results[0]
