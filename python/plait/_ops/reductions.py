"""Reductions along axes, and running ones."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from plait._ops.arrays import ONE, Array, Indices, Value, broadcast, common_selection, compute, copied, elementwise
from plait._ops.builder import builder, ensure, looping, suits
from plait._ops.indexing import every_index
from plait._ops.indices import least, quotient
from plait._ops.layouts import reduction
from plait._ops.terms import (
    TRUE,
    Term,
    Type,
    bits_of,
    call,
    cast,
    is_complex,
    is_float,
    is_integer,
    part_type,
    product,
    select,
    working_type,
)
from plait._ops.views import expand, pick, ravel, replaced, strided

# Each of the 64 partial sums of a tree_sum then takes 8 terms.
_LONGEST_TREE = 512
Operation = Callable[[Term, Term], Term]


def widened(type: Type) -> Type:
    return "f64" if is_float(type) else "c128" if is_complex(type) else type


def total(
    extents: Sequence[Term], term: Callable[..., Term], type: Type, kind: str, keep: Callable[..., Term] | None = None
) -> Term:
    """A sum or a product in a type that the language takes for one, and then in `type`."""
    if type == "bool":
        return reduction("all" if kind == "prod" else "any", extents, term, keep)
    inner = "i32" if is_integer(type) and bits_of(type) < 32 else working_type(type)
    return cast(reduction(kind, extents, lambda *at: cast(term(*at), inner), keep), type)


def in_blocks(
    extent: Term, length: int, term: Callable[[Term], Term], inner: str
) -> tuple[Term, Callable[[Term], Term]]:
    """The number of blocks of `length` terms, and the sum of each."""

    def block(number: Term) -> Term:
        return reduction(
            inner, [least(extent - number * length, length, False)], lambda own: term(number * length + own)
        )

    return quotient(extent + length - 1, length), block


def _pairwise(extents: Sequence[Term], term: Callable[..., Term]) -> Term:
    """No partial sum takes more terms in a row than one of NumPy's does."""
    if all(suits(extent <= _LONGEST_TREE) for extent in extents):
        return reduction("tree_sum", extents, term)
    count, part = extents[0], lambda first: _pairwise(extents[1:], functools.partial(term, first))
    while not suits(count <= _LONGEST_TREE):
        count, part = in_blocks(count, _LONGEST_TREE, part, "tree_sum")
    return reduction("tree_sum", [count], part)


def _sum(
    extents: Sequence[Term], term: Callable[..., Term], type: Type, dense: int | None, keep: Callable[..., Term] | None
) -> Term:
    """NumPy adds in pairs along the dense axis, and in order along the others."""
    if builder().has_free_layouts and is_float(type):
        return (
            cast(total(extents, term, "f64", "sum", keep), type)
            if dense is None
            else total(extents, term, type, "tree_sum", keep)
        )
    if dense is None or not (is_float(type) or is_complex(type)):
        return total(extents, term, type, "sum", keep)
    order = sorted(range(len(extents)), key=lambda axis: axis == dense)

    def reordered(own: Callable[..., Term]) -> Callable[..., Term]:
        return lambda *at: own(*(at[order.index(axis)] for axis in range(len(order))))

    wide = reordered(lambda *at: cast(term(*at), widened(type)))
    extents, test = [extents[axis] for axis in order], reordered(keep or (lambda *at: TRUE))
    # A tree_sum's runs of terms are longer than NumPy's. Narrow floats make up for that with more bits.
    if type != widened(type):
        return cast(reduction("tree_sum", extents, wide, test), type)
    return _pairwise(extents, lambda *at: select(test(*at), wide(*at), 0))


def _unpacked(array: Array, axes: Sequence[int], where: Value | None) -> tuple[Array, Sequence[int], Array | None]:
    """A selection is reduced where it came from, under its mask."""
    if where is None and axes and (common := common_selection([array])):
        mask, (values,) = common
        assert isinstance(values, Array)
        return values, range(mask.ndim), mask
    return array, axes, None if where is None else broadcast(elementwise(lambda test: test, where), array.shape)


def reduce(kind: str, array: Array, axes: Sequence[int], type: Type = "", where: Value | None = None) -> Array:
    """`kind` is sum, prod, min, max, any or all. The terms are converted to `type`, and the axes are dropped."""
    type = type or array.type
    array, axes, mask = _unpacked(array, sorted(axes), where)
    extents, dense = [array.shape[axis] for axis in axes], array.dense_axis()

    def element(*at: Term) -> Term:
        def point(own: Indices) -> list[Term]:
            inner, outer = iter(own), iter(at)
            return [next(inner if axis in axes else outer) for axis in range(array.ndim)]

        def term(*own: Term) -> Term:
            return cast(array.at(point(own)), type)

        keep = (lambda *own: mask.at(point(own))) if mask else None
        if kind == "sum":
            return _sum(extents, term, type, axes.index(dense) if dense in axes else None, keep)
        return total(extents, term, type, kind, keep) if kind == "prod" else reduction(kind, extents, term, keep)

    return compute([extent for axis, extent in enumerate(array.shape) if axis not in axes], element, kind)


def count_of(array: Array, axes: Sequence[int]) -> Term:
    return product(array.shape[axis] for axis in axes)


def kept(reduced: Array, axes: Sequence[int]) -> Array:
    return expand(reduced, sorted(axes))


def _counts(array: Array, axes: Sequence[int], where: Value | None) -> Value:
    if where is None:
        return count_of(array, axes)
    return reduce("sum", broadcast(elementwise(lambda test: test, where), array.shape), axes, "i64")


def mean(array: Array, axes: Sequence[int], type: Type, where: Value | None = None) -> Array:
    inner = working_type(type)
    sums = reduce("sum", array, axes, inner, where)
    return elementwise(
        lambda a, n: cast(a / cast(n, part_type(inner)), type), sums, _counts(array, axes, where), name="mean"
    )


def variance(array: Array, axes: Sequence[int], type: Type, correction: Term, where: Value | None = None) -> Array:
    """`type` is that of the mean."""
    real, centre = part_type(type), mean(array, axes, type, where)

    def squared(x: Term, middle: Term) -> Term:
        return call("norm" if is_complex(type) else "square", cast(x, type) - middle, type=real)

    def divided(own: Term, count: Term) -> Term:
        return own / cast(call("max", cast(count, "f64") - cast(correction, "f64"), 0), real)

    squares = elementwise(squared, array, kept(centre, axes) if centre.ndim else centre[()], name="deviation")
    return elementwise(divided, reduce("sum", squares, axes, real, where), _counts(array, axes, where), name="variance")


def position_of(kind: str, array: Array, axis: int | None) -> Array:
    """`kind` is argmin or argmax. The first of equal values wins, and the two zeros are equal."""
    if axis is None:
        array, axis = ravel(array), 0
    ensure(array.shape[axis] > 0, ValueError, f"attempt to get {kind} of an empty sequence")

    def element(*at: Term) -> Term:
        def term(own: Term) -> Term:
            value = array.at([*at[:axis], own, *at[axis:]])
            return value + 0 if is_float(value.type) else cast(value, "u8") if value.type == "bool" else value

        return reduction(kind, [array.shape[axis]], term)

    result = compute(replaced(array.shape, axis), element, kind)
    result.buffer.bounds = ONE - 1, array.shape[axis] - 1
    return result


def scan(operation: Operation, array: Array, axis: int, type: Type) -> Array:
    """Each element is `operation` of the one before it in the result, and its own."""
    result = copied(array, type)
    result.buffer.name = "running"
    with (
        every_index(array.shape[:axis]) as outer,
        looping(1, array.shape[axis]) as own,
        every_index(array.shape[axis + 1 :]) as inner,
    ):
        result[(*outer, own, *inner)] = operation(result[(*outer, own - 1, *inner)], result[(*outer, own, *inner)])
    return result


def fold(operation: Operation, array: Array, axis: int, type: Type) -> Array:
    """A reduction by any operation, which starts from the first element of an axis that is not empty."""
    result = copied(pick(array, axis, 0), type)
    rest = strided(array, axis, 1, array.shape[axis] - 1)
    with every_index(rest.shape) as at:
        place = tuple(replaced(at, axis))
        result[place] = operation(result[place], cast(rest.at(at), type))
    return result
