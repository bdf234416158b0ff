"""Small arrays whose elements are known when a kernel is built, such as shapes, and the arithmetic on them."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from plait._ops.arrays import ZERO, Array, compute, table, whole
from plait._ops.builder import are_equal, decide
from plait._ops.facts import evaluate, is_given
from plait._ops.indices import flat_index, greatest, least, quotient, ranges_of, rebuilt, substitute
from plait._ops.terms import DTYPES, TRUE, Term, Type, cast, constant, equal, index, is_float, is_integer, select

MOST_KNOWN = 32
_FOLDED: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "//": np.floor_divide,
    "%": np.remainder,
    "neg": np.negative,
    "not": np.logical_not,
    "abs": np.abs,
    "min": np.minimum,
    "max": np.maximum,
    "sqrt": np.sqrt,
    "floor": np.floor,
    "ceil": np.ceil,
    "trunc": np.trunc,
    "truncated_remainder": np.fmod,
    "wrap": lambda position, extent: position + extent * (position < 0),
}


class NeedsValues(Exception):
    """An operator needs the elements of an array, which only a run can give."""

    def __init__(self, array: Array) -> None:
        self.array = array


def listed(elements: Sequence[Term], shape: Sequence[int], type: Type) -> Array:
    """An array of these terms, in row-major order."""
    if len(set(elements)) > 1 and all(element.is_constant for element in elements):
        return table(np.array([element.value for element in elements], DTYPES[type]).reshape(shape))
    extents = list(map(index, shape))

    def element(*at: Term) -> Term:
        position, value = flat_index(at, extents), elements[-1] if elements else constant(0, type)
        for number in reversed(range(len(elements) - 1)):
            value = select(equal(position, number), elements[number], value)
        return value

    result = compute(extents, element, "sizes")
    result.buffer.is_recomputed = True
    return result


def _ratio(term: Term) -> tuple[Term, int] | None:
    """A float that is a term of sizes over a power of two. Sizes are too small for that to have been rounded."""
    if term.op == "cast":
        return (term.args[0], 1) if term.args[0].type == "i64" else _ratio(term.args[0])
    if term.op in ("floor", "ceil", "trunc") and (inner := _ratio(term.args[0])):
        return quotient(inner[0] + (inner[1] - 1) * (term.op == "ceil"), inner[1]), 1
    if term.op in ("*", "/") and term.args[1].is_constant and (inner := _ratio(term.args[0])):
        number = term.args[1].value
        factor = Fraction(number) ** (1 if term.op == "*" else -1) if 0 < number < math.inf else Fraction(1, 3)
        if factor.denominator.bit_count() == 1 and max(factor.numerator, factor.denominator) <= 256:
            return inner[0] * factor.numerator, inner[1] * factor.denominator
    return None


def _unrolled(term: Term) -> Term:
    combine = {"sum": operator.add, "tree_sum": operator.add, "prod": operator.mul, "min": least, "max": greatest}
    ranges = ranges_of(term)
    if term.type != "i64" or term.value not in combine or term.args[1] != TRUE or len(ranges) != 1:
        return term
    ((counter, lo, hi),) = ranges
    if not (lo.is_constant and hi.is_constant and (term.value in ("min", "max")) <= hi.value - lo.value <= MOST_KNOWN):
        return term
    steps = [folded(substitute(term.args[0], {counter.value: index(own)})) for own in range(lo.value, hi.value)]
    return functools.reduce(combine[term.value], steps or [index(term.value == "prod")])


def folded(term: Term) -> Term:
    """With constants worked out, and what the sizes of the call in view decide."""
    if not term.args:
        return term
    if term.op == "reduce":
        return _unrolled(term)
    if term.op == "select" and (test := folded(term.args[0])).is_static:
        return folded(term.args[1 if decide(test) else 2])
    term = rebuilt(term, tuple(map(folded, term.args)))
    op, args = term.op, term.args
    if op == "load" and term.value.table is not None:
        return whole(term.value).at(args)
    if op == "checked" and all(arg.is_constant for arg in args) and 0 <= args[0].value < args[1].value:
        return args[0]
    if op in _FOLDED and all(arg.is_constant for arg in args):
        with np.errstate(all="ignore"):
            return constant(_FOLDED[op](*(DTYPES[arg.type].type(arg.value) for arg in args)), term.type)
    if op == "cast" and is_integer(term.type) and is_float(args[0].type):
        if args[0].is_constant and abs(args[0].value) < 2**31:
            return constant(args[0].value, term.type)
        if ratio := _ratio(args[0]):
            return cast(quotient(*ratio), term.type)
    # A size fits any type that a model keeps sizes in.
    if op == "cast" and term.type == "i64" and args[0].op == "cast" and args[0].type == "i32":
        return args[0].args[0] if args[0].args[0].is_static and args[0].args[0].type == "i64" else term
    return term


def _elements(array: Array) -> list[Term] | None:
    if not all(extent.is_constant for extent in array.shape) or (
        array.size.value > MOST_KNOWN and array.buffer.table is None
    ):
        return None
    points = itertools.product(*(range(extent.value) for extent in array.shape))
    buffer, elements = array.buffer, []
    if buffer.table is None and (buffer.body is None or any(read.table is None for read in buffer.body.buffers)):
        return None if array.size != 0 else []
    for point in points:
        element = array.at(point)
        if element.op == "load" and buffer.body is not None and element.value is buffer:
            element = substitute(
                buffer.body, {c.value: own for c, own in zip(buffer.counters, element.args, strict=True)}
            )
        elements.append(folded(element))
    return None if buffer.version or any(element.buffers for element in elements) else elements


def worked_out(array: Array) -> Array:
    """The same values. If they are few and need no data, no statement computes them."""
    is_done = array.buffer.table is not None
    elements = None if is_done else _elements(array)
    return array if elements is None else listed(elements, [extent.value for extent in array.shape], array.type)


def is_known(array: Array) -> bool:
    return _elements(array) is not None


def _with_sizes_fixed(term: Term) -> Term:
    """The kernel then serves only calls with the sizes that this one has."""
    for own in term.symbols:
        are_equal(Term("symbol", (), "i64", own), own.hint)
    return folded(substitute(term, {own: index(own.hint) for own in term.symbols}))


def sizes_in(array: Array) -> list[Term]:
    """Its elements, as integers that sizes decide."""
    elements = _elements(array)
    sizes = [folded(cast(element, "i64")) for element in elements or ()]
    sizes = [size if size.is_static else _with_sizes_fixed(size) for size in sizes]
    if elements is None or not all(size.is_static for size in sizes):
        raise NeedsValues(array)
    return sizes


def number_of(size: Term) -> int:
    """For what must be a constant."""
    assert is_given(size)
    are_equal(size, evaluate(size))
    return evaluate(size)


def numbers_in(array: Array) -> list[Any]:
    """Its elements as Python's numbers."""
    elements = _elements(array)
    if elements is not None and array.type == "bool" and all(element.is_static for element in elements):
        return [decide(element) for element in elements]
    numbers = [element if element.is_constant else _with_sizes_fixed(element) for element in elements or ()]
    if elements is None or not all(number.is_constant for number in numbers):
        raise NeedsValues(array)
    return [number.value for number in numbers]


def scalar_in(array: Array) -> Term:
    """The one element of an array, which may be data."""
    return array.at([ZERO] * array.ndim)
