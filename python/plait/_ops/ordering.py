"""Sorting, searching and counting in bins. A NaN sorts after every number."""

from __future__ import annotations

from plait._ops.arrays import ONE, ZERO, Array, Value, allocate, compute, copied, elementwise, store
from plait._ops.builder import Variable, builder, hint_of, leave, loop, repeating, snapshot, when
from plait._ops.indexing import every_index
from plait._ops.indices import least, proves
from plait._ops.terms import Term, Type, call, cast, constant, equal, is_float, reduction, select
from plait._ops.views import move_axes, pick

# Up to this many, comparing a value with each edge is quicker than a binary search.
_MOST_EDGES_COUNTED = 24


def precedes(a: Term, b: Term) -> Term:
    return call("precedes", a, b, type="bool") if is_float(a.type) else ~a & b if a.type == "bool" else a < b


def _merge(sources: list[Array], targets: list[Array], width: Term) -> None:
    """Joins neighbouring runs of `width` keys. The first source holds the keys, and the others go along."""
    keys, count = sources[0], sources[0].shape[0]
    for run in loop(0, call("//", count + 2 * width - 1, 2 * width), "run"):
        start = snapshot(2 * width * run, "start")
        middle, end = (
            snapshot(least(start + each, count), name) for each, name in ((width, "middle"), (2 * width, "end"))
        )
        left, right = Variable("left", start), Variable("right", middle)
        for place in loop(start, end, "place"):
            a, b = left.value, right.value
            is_right = snapshot((a >= middle) | ((b < end) & precedes(keys[b], keys[a])), "is_right")
            for source, target in zip(sources, targets, strict=True):
                target[place] = source[select(is_right, b, a)]
            left.value, right.value = a + cast(~is_right, "i64"), b + cast(is_right, "i64")


def sort(array: Array, axis: int, gives_positions: bool = False) -> Array:
    """A stable merge sort along one axis."""
    rows = move_axes(array, [axis], [-1])
    count = rows.shape[-1]
    result = allocate(array.shape, "i64" if gives_positions else array.type, "order" if gives_positions else "sorted")
    with every_index(rows.shape[:-1]) as at:
        row, target = rows, move_axes(result, [axis], [-1])
        for own in at:
            row, target = pick(row, 0, own), pick(target, 0, own)
        here = [copied(row), *([compute([count], lambda own: own, "positions")] if gives_positions else [])]
        there = [allocate([count], each.type, "merged") for each in here]
        width = Variable("width", ONE)
        with repeating():
            leave(width.value >= count)
            _merge(here, there, width.value)
            _merge(there, here, 2 * width.value)
            width.value *= 4
        store(target, here[-1])
    return result


def search(edges: Array, values: Array, is_right: bool, type: Type) -> Array:
    """How many of the sorted `edges` precede each value, or with `is_right` do not follow it."""
    count = edges.shape[0]

    def is_beyond(value: Term, place: Term) -> Term:
        edge = cast(edges[place], type)
        return ~precedes(value, edge) if is_right else precedes(edge, value)

    if count.is_static and proves(_MOST_EDGES_COUNTED - count):
        result = elementwise(
            lambda x: reduction("sum", [count], lambda k: cast(is_beyond(cast(x, type), k), "i64")),
            values,
            name="place",
        )
    else:
        # Every value takes the same number of steps, so that neighbours can share lanes.
        result, bits = allocate(values.shape, "i64", "place", None), hint_of(count).bit_length()
        is_known = count.is_static and proves(2**bits - 1 - count)
        steps = bits if is_known else snapshot(64 - call("clz", count), "steps")
        with every_index(values.shape) as at:
            sought, passed = snapshot(cast(values.at(at), type), "sought"), Variable("passed", ZERO)
            for step in loop(0, steps, "bit", is_reversed=True):
                further = snapshot(call("min", passed.value + call("<<", ONE, step), count), "further")
                passed.value = select(is_beyond(sought, further - 1), further, passed.value)
            result[tuple(at)] = passed.value
    result.buffer.bounds = ZERO, count
    return result


def even_bins(values: Array, edges: Array) -> Array:
    """The bin of each value, between edges that are evenly spaced; any bin for a value outside them."""
    count = edges.shape[0] - 1
    first, last = snapshot(edges[0], "first"), snapshot(edges[count], "last")

    def clamped(position: Term) -> Term:
        return call("min", call("max", position, 0), count - 1)

    def guess(x: Term) -> Term:
        return clamped(
            cast(cast((cast(x, edges.type) - first) / (last - first) * cast(count, edges.type), "i32"), "i64")
        )

    # Rounding may have put the guess one bin off.
    def settled(x: Term, own: Term) -> Term:
        x, own = cast(x, edges.type), clamped(own)
        return clamped(own - cast(x < edges[own], "i64") + cast(x >= edges[own + 1], "i64"))

    return elementwise(settled, values, elementwise(guess, values, name="guess"), name="bin")


def count_in_bins(bins: Array, keep: Value, weights: Value, count: Term, type: Type) -> Array:
    """The sum, in order, of the weights in each bin."""
    result = allocate([count], type, "counts")
    builder().before_write(result.buffer)
    with every_index(bins.shape) as at:
        test, weight = (each.at(at) if isinstance(each, Array) else each for each in (keep, weights))
        with when(test):
            place = cast(bins.at(at), "i64")
            result[place] = result[place] + cast(weight, type)
    return result


def starts_of_runs(ordered: Array) -> Array:
    """Where a sorted vector has a value that it has not had before. NaNs count as equal."""

    def is_new(at: Term) -> Term:
        return select(equal(at, 0), constant(True, "bool"), precedes(ordered[at - 1], ordered[at]))

    return compute(ordered.shape, is_new, "is_new")
