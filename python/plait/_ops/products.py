"""Sums of products: matrix products, Einstein sums and correlations."""

from __future__ import annotations

import itertools
import math
import operator
from collections import Counter
from collections.abc import Container, Hashable, Sequence

from plait._ops.arrays import (
    ONE,
    ZERO,
    Array,
    broadcast_shape,
    compute,
    copied,
    elementwise,
    ensure_same_extent,
    identity_of,
    resized,
    shape_text,
    stored,
    within,
)
from plait._ops.builder import are_equal, builder, fail, hint_of, suits
from plait._ops.indices import greatest, least, substitute
from plait._ops.layouts import factored
from plait._ops.reductions import in_blocks, reduce, total, widened
from plait._ops.terms import Term, Type, cast, counters_for, is_integer, product, working_type
from plait._ops.views import transpose

Labels = Sequence[Hashable]
_BLOCK, _LONGEST_IN_ORDER = 256, 2048
_SHORTEST_RUN = 32


def _extents(operands: Sequence[tuple[Array, Labels]]) -> dict[Hashable, Term]:
    extents: dict[Hashable, Term] = {}
    for array, labels in operands:
        for label, extent in zip(labels, array.shape, strict=True):
            (extents[label],) = broadcast_shape([(extents.get(label, ONE),), (extent,)])
    return extents


def _over(array: Array, labels: Labels, extents: dict[Hashable, Term]) -> tuple[Array, Labels]:
    """A view with one dimension for each label that it varies with."""
    varies = [
        extent != 1 and (extent == extents[label] or not are_equal(extent, 1))
        for label, extent in zip(labels, array.shape, strict=True)
    ]
    own = list(dict.fromkeys(itertools.compress(labels, varies)))

    def place(at: Sequence[Term]) -> list[Term]:
        return [
            within(at[own.index(label)], extent) if used else ZERO
            for label, used, extent in zip(labels, varies, array.shape, strict=True)
        ]

    return array.view([extents[label] for label in own], place), own


def _term(operands: Sequence[tuple[Array, Labels]], point: dict[Hashable, Term], type: Type, inner: Type) -> Term:
    first, *others = (cast(cast(array.at([point[each] for each in labels]), type), inner) for array, labels in operands)
    for other in others:
        first = first & other if type == "bool" else first * other
    return first


def _summed(operands: Sequence[tuple[Array, Labels]], result: Labels) -> list[Hashable]:
    return [label for label in dict.fromkeys(itertools.chain(*(own for _, own in operands))) if label not in result]


def _without_scale(array: Array, labels: Labels, summed: Labels) -> tuple[Array, Array] | None:
    """The two factors of a softmax, if the sum runs along its rows. The result can then be scaled instead."""
    buffer = array.buffer
    if not (buffer.is_softmax and buffer.body is not None and all(own.op == "load" for own in buffer.body.args)):
        return None

    def factor(read: Term) -> Array:
        def place(at: Sequence[Term]) -> Sequence[Term]:
            return substitute(
                read, {own.value: index for own, index in zip(buffer.counters, array.place(at), strict=True)}
            ).args

        return Array(read.value, array.shape, place)

    if buffer.body.op != "*":
        return None
    elements, scales = map(factor, buffer.body.args)
    counters = counters_for(array.shape)
    varies = any(
        label in summed and scales.at(counters).mentions(own) for label, own in zip(labels, counters, strict=True)
    )
    return None if varies else (elements, scales)


def _with_long_rows(array: Array, labels: Labels, shared: Container[Hashable]) -> Array:
    """A copy, if a reshape has made its rows of many short runs, which would each end in a partial tile."""
    found = factored(array.shape, lambda *at: array.at(at))
    runs = (
        parts[-1] for label, parts in zip(labels, found.extents, strict=True) if label not in shared and len(parts) > 1
    )
    if array.buffer.is_weight or not any(run.is_constant and run.value < _SHORTEST_RUN for run in runs):
        return array
    if not all(extent.is_constant for parts in found.extents for extent in parts[1:]):
        return array
    if array.buffer.role == "stage":
        array.buffer.role = "var"
    order = sorted(range(array.ndim), key=lambda axis: axis == array.dense_axis())
    known, key = builder().scopes[-1].known, ("rows", identity_of(array))
    if key not in known:
        known[key] = compute(array.shape, lambda *at: array.at(at), "rows", order=order, is_factored=False)
        # The extents of a let would have to be found through all its divisions.
        known[key].buffer.role = "var"
    rows: Array = known[key]
    return rows


def _contract_in_order(
    operands: Sequence[tuple[Array, Labels]], result: Labels, extents: dict[Hashable, Term], type: Type
) -> Array:
    summed, inner = _summed(operands, result), working_type(type)
    (first, labels), *others = operands
    if factors := _without_scale(first, labels, summed):
        sums = _contract_in_order([(factors[0], labels), *others], result, extents, type)
        scales = factors[1].view(
            sums.shape, lambda at: [ZERO if own in summed else at[result.index(own)] for own in labels]
        )
        return elementwise(operator.mul, sums, scales)
    shared = set(labels).intersection(*(own for _, own in others))
    operands = [(stored(_with_long_rows(stored(array), own, shared)), own) for array, own in operands]

    def element(*at: Term) -> Term:
        def term(*own: Term) -> Term:
            return _term(operands, dict(zip([*result, *summed], at + own, strict=True)), type, inner)

        return cast(total([extents[label] for label in summed], term, inner, "sum"), type)

    return stored(compute([extents[label] for label in result], element, "product", order=range(len(result))))


def _contract_pair(
    operands: Sequence[tuple[Array, Labels]], result: Labels, extents: dict[Hashable, Term], type: Type
) -> Array:
    if builder().has_free_layouts:
        return _contract_in_order(operands, result, extents, type)
    summed = _summed(operands, result)
    dense = {None if (axis := array.dense_axis()) is None else labels[axis] for array, labels in operands if labels}
    is_matrix_product = len(operands) == 2 and all(
        set(own) - set(other) - set(summed) for (_, own), (_, other) in (operands, operands[::-1])
    )
    # As in a BLAS, only a dot product of neighbours has partial sums.
    is_tree = len(dense) == 1 and dense <= set(summed) and not is_matrix_product and not is_integer(type)
    summed.sort(key=lambda label: label in dense)
    inner = widened(type) if not is_tree and not result else working_type(type)

    # A BLAS adds in blocks too. That costs a large product its speed, so only deep and narrow ones follow it.
    sizes = [product(extents[label] for label in own if label in result) for _, own in operands]
    is_blocked = (
        inner == "f32"
        and not is_tree
        and len(summed) == 1
        and not suits(extents[summed[0]] <= _LONGEST_IN_ORDER)
        and all(suits(size <= _BLOCK) for size in sizes)
    )

    def element(*at: Term) -> Term:
        def term(*own: Term) -> Term:
            return _term(operands, dict(zip([*result, *summed], at + own, strict=True)), type, inner)

        if is_blocked:
            count, block = in_blocks(extents[summed[0]], _BLOCK, term, "sum")
            return cast(total([count], block, inner, "sum"), type)
        return cast(total([extents[label] for label in summed], term, inner, "tree_sum" if is_tree else "sum"), type)

    return compute([extents[label] for label in result], element, "product")


def _labels(text: str, rank: int) -> list[Hashable]:
    """The dimensions that an ellipsis stands for are numbered from the last."""
    before, dots, after = text.partition("...")
    spare = rank - len(before) - len(after)
    if spare < 0 or (spare > 0 and not dots) or not (before + after + "a").isalpha():
        raise fail(ValueError, f"the subscripts {text!r} do not suit an operand with {rank} dimensions")
    return [*before, *range(-spare, 0), *after]


def labels_of_einsum(subscripts: str, ranks: Sequence[int]) -> tuple[list[Labels], Labels]:
    """Those of each operand, and of the result."""
    given, arrow, wanted = subscripts.replace(" ", "").partition("->")
    if len(ranks) != given.count(",") + 1:
        raise fail(ValueError, "the number of operands is not that of the subscripts")
    operands: list[Labels] = list(map(_labels, given.split(","), ranks))
    counts = Counter(itertools.chain(*operands))
    if not arrow:
        wanted = "..." + "".join(sorted(label for label in counts if isinstance(label, str) and counts[label] == 1))
    result = _labels(wanted, len(wanted.replace("...", "")) + sum(isinstance(label, int) for label in counts))
    if len(set(result)) < len(result) or not set(result) <= set(counts):
        raise fail(ValueError, "each subscript of the output must stand there once, and in an input")
    return operands, result


def contract(operands: Sequence[tuple[Array, Labels]], result: Labels, type: Type) -> Array:
    """An Einstein sum. Of more than two operands, the cheapest pair is taken first."""
    extents = _extents(operands)
    left = [_over(array, labels, extents) for array, labels in operands]
    if len(left) == 1 and set(result) <= set(left[0][1]):
        array, labels = left[0]
        kept = [label for label in labels if label in result]
        if kept == list(labels) and type == array.type:
            return transpose(array, [kept.index(label) for label in result])
        sums = reduce("sum", array, [axis for axis, label in enumerate(labels) if label not in result], type)
        return copied(transpose(sums, [kept.index(label) for label in result]))
    while len(left) > 2:

        def work(pair: tuple[int, ...]) -> int:
            return math.prod(hint_of(extents[label]) for label in {each for own in pair for each in left[own][1]})

        chosen = min(itertools.combinations(range(len(left)), 2), key=work)
        pair = [left.pop(own) for own in reversed(chosen)][::-1]
        needed = {*result, *(label for _, labels in left for label in labels)}
        labels = [label for label in dict.fromkeys([*pair[0][1], *pair[1][1]]) if label in needed]
        left.insert(0, (_contract_pair(pair, labels, extents, type), labels))
    return _contract_pair(left, result, extents, type)


def tensor_product(a: Array, b: Array, axes_a: Sequence[int], axes_b: Sequence[int], type: Type) -> Array:
    """Sums over pairs of axes. The others of `a` come before the others of `b`."""
    for own, other in zip(axes_a, axes_b, strict=True):
        ensure_same_extent(
            a.shape[own], b.shape[other], f"shapes {shape_text(a.shape)} and {shape_text(b.shape)} not aligned"
        )
    labels_a = list(range(a.ndim))
    labels_b = [axes_a[axes_b.index(axis)] if axis in axes_b else a.ndim + axis for axis in range(b.ndim)]
    shape = [a.shape[label] if label < a.ndim else extent for label, extent in zip(labels_b, b.shape, strict=True)]
    b = resized(b, shape)
    return contract(
        [(a, labels_a), (b, labels_b)], [label for label in labels_a + labels_b if label not in axes_a], type
    )


def matmul(a: Array, b: Array, type: Type) -> Array:
    if a.ndim == 0 or b.ndim == 0:
        raise fail(ValueError, "matmul: an operand has no dimensions")
    if b.ndim <= 2 or a.ndim == 1:
        return tensor_product(a, b, [a.ndim - 1], [max(b.ndim - 2, 0)], type)
    ensure_same_extent(
        a.shape[-1], b.shape[-2], f"matmul: shapes {shape_text(a.shape)} and {shape_text(b.shape)} not aligned"
    )
    batch = range(max(a.ndim, b.ndim) - 2)
    labels_a, labels_b = ([*batch[len(batch) + 2 - own.ndim :], *letters] for own, letters in ((a, "ik"), (b, "kj")))
    return contract([(a, labels_a), (b, labels_b)], [*batch, "i", "j"], type)


def convolve(signal: Array, taps: Array, first: Term, count: Term, type: Type) -> Array:
    """`count` elements of the full convolution of two vectors, from `first` on."""

    def element(at: Term) -> Term:
        last = at + first
        lo, hi = greatest(last - signal.shape[0] + 1, 0), least(last + 1, taps.shape[0])

        def term(own: Term) -> Term:
            a, b = cast(signal[last - lo - own], type), cast(taps[lo + own], type)
            return a & b if type == "bool" else a * b

        return total([hi - lo], term, type, "sum")

    return compute([count], element, "convolution")
