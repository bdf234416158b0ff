"""Counts in bins."""

from __future__ import annotations

import ast
from typing import Any

import numpy as np

from plait._jit.library import creation
from plait._jit.library.registry import implements
from plait._jit.library.statistics import diff, largest, mean_type, smallest, total
from plait._jit.lists import unpacked
from plait._jit.operators import operate
from plait._jit.values import (
    array_of,
    common_type,
    index_of,
    is_scalar,
    scalar,
    term_of,
)
from plait._ops import arrays, ordering, reductions, views
from plait._ops.arrays import Array, elementwise
from plait._ops.builder import builder, decide, ensure, fail, fixed, snapshot
from plait._ops.indices import greatest
from plait._ops.statements import Unsupported
from plait._ops.terms import (
    TRUE,
    Term,
    Type,
    call,
    cast,
    constant,
    equal,
    load,
    select,
)


@implements(np.bincount)
def bincount(x: Any, /, weights: Any = None, minlength: Any = 0) -> Array:
    own, least_length = array_of(x), index_of(minlength)
    if own.type[0] in "fc" or own.ndim != 1:
        raise fail(TypeError if own.ndim == 1 else ValueError, "bincount takes a vector of integers")
    if own.type[0] == "i":
        ensure(term_of(smallest(own, initial=0)) >= 0, ValueError, "'list' argument must have no negative elements")
    end = snapshot(term_of(largest(array_of(own, "i64"), initial=-1)) + 1, "end")
    fits = least_length != 0 and builder().guesses(end <= least_length)
    length = least_length if fits else snapshot(greatest(end, least_length), "length")
    terms = constant(1, "i64") if weights is None else arrays.broadcast(array_of(weights), own.shape)
    return ordering.count_in_bins(own, TRUE, terms, length, "i64" if weights is None else "f64")


def _binned(values: Array, bins: Any, limits: Any, type: Type) -> tuple[Array, Array, Array]:
    """The edges, each value's bin, and whether it has one."""
    if isinstance(bins, str):
        raise Unsupported("the number of bins cannot be estimated", "give it as a number")
    if is_scalar(bins):
        ensure(index_of(bins) >= 1, ValueError, "`bins` must be positive, when an integer")
        if limits is None:
            limits = (0, 1) if decide(equal(values.size, 0)) else (smallest(values), largest(values))
        lo, hi = (term_of(each, type) for each in unpacked(limits))
        is_sound = (lo <= hi) & call("isfinite", lo, type="bool") & call("isfinite", hi, type="bool")
        ensure(is_sound, ValueError, "the range of a histogram must be finite, and must not end before it starts")
        margin = select(equal(lo, hi), constant(0.5, type), 0)
        first, last = (scalar(load(fixed(end, name))) for end, name in ((lo - margin, "first"), (hi + margin, "last")))
        edges = creation.linspace(first, last, operate(ast.Add, bins, 1))
        edges.buffer.name = "edges"
        places = ordering.even_bins(values, edges)
    else:
        edges = array_of(bins)
        found = ordering.search(edges, values, True, common_type(edges, values))
        places = elementwise(lambda own: call("min", own - 1, edges.shape[0] - 2), found, name="bin")
    ends, wide = [snapshot(edges[place]) for place in (0, edges.shape[0] - 1)], common_type(edges, values)
    return (
        edges,
        places,
        elementwise(
            lambda x: (cast(x, wide) >= cast(ends[0], wide)) & (cast(x, wide) <= cast(ends[1], wide)),
            values,
            name="is_inside",
        ),
    )


@implements(np.histogram)
def histogram(a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None) -> tuple[Any, Array]:
    values = array_of(a)
    edges, places, is_inside = _binned(values, bins, range, mean_type(values))
    terms = constant(1, "i64") if weights is None else arrays.broadcast(array_of(weights), values.shape)
    counts: Any = array_of(
        ordering.count_in_bins(places, is_inside, terms, edges.shape[0] - 1, reductions.widened(terms.type)), terms.type
    )
    if density:
        counts = operate(ast.Div, operate(ast.Div, counts, diff(array_of(edges, "f64"))), total(counts))
    return counts, edges


@implements(np.histogram2d)
def histogram2d(
    x: Any, y: Any, bins: Any = 10, range: Any = None, *, weights: Any = None
) -> tuple[Array, Array, Array]:
    each = bins if isinstance(bins, tuple | list) and len(bins) == 2 else (bins, bins)
    limits = (None, None) if range is None else unpacked(range)
    (rows, i, has_row), (columns, j, has_column) = (
        _binned(array_of(own), count, ends, mean_type(array_of(own)))
        for own, count, ends in zip((x, y), each, limits, strict=True)
    )
    height, width = rows.shape[0] - 1, columns.shape[0] - 1
    places, is_inside = (
        elementwise(lambda a, b: a * width + b, i, j, name="bin"),
        elementwise(Term.__and__, has_row, has_column),
    )
    counts = ordering.count_in_bins(
        places, is_inside, constant(1, "f64") if weights is None else array_of(weights), height * width, "f64"
    )
    return views.reshape(counts, [height, width]), rows, columns
