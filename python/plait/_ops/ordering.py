"""Sorting, searching and counting in bins. A NaN sorts after every number."""

from __future__ import annotations

from plait._ops.arrays import ONE, ZERO, Array, Value, allocate, compute, copied, elementwise, store, writable
from plait._ops.builder import Variable, builder, hint_of, loop, snapshot, suits, when
from plait._ops.indexing import elements_along, every_index
from plait._ops.indices import proves
from plait._ops.terms import TRUE, Term, Type, bits_of, call, cast, constant, equal, index, is_float, reduction, select
from plait._ops.views import flip, move_axes, pick, strided

# Up to this many, comparing a value with each edge is quicker than a binary search.
_MOST_EDGES_COUNTED = 24
# The same for comparing each pair, beside a radix sort.
_MOST_RANKED = 192


def precedes(a: Term, b: Term) -> Term:
    return call("precedes", a, b, type="bool") if is_float(a.type) else ~a & b if a.type == "bool" else a < b


def _key(value: Term) -> Term:
    """An unsigned integer that sorts as the value does."""
    bits = max(bits_of(value.type), 16)
    type, top = f"u{bits}", 2 ** (bits - 1)
    if is_float(value.type):
        own = call("bitcast", value + 0, type=type)
        return select(call("isnan", value, type="bool"), constant(-1, type), select(own >= top, ~own, own | top))
    return call("^", cast(value, type), top) if value.type[0] == "i" else cast(value, type)


def _distribute(sources: list[Array], targets: list[Array], byte: Term) -> None:
    """Orders them by one byte of the first source's keys, and otherwise leaves their order."""
    keys = sources[0]
    digits = compute(keys.shape, lambda at: cast(call(">>", _key(keys[at]), 8 * byte), "u8"), "digit")
    places = count_in_bins(digits, TRUE, ONE, index(256), "i64")
    passed = Variable("passed", ZERO)
    for digit in loop(0, 256, "digit"):
        count = snapshot(places[digit], "count")
        places[digit] = passed.value
        passed.value += count
    for at in loop(0, keys.shape[0]):
        digit = snapshot(cast(digits[at], "i64"), "digit")
        place = snapshot(places[digit], "place")
        for source, target in zip(sources, targets, strict=True):
            target[place] = source[at]
        places[digit] = place + 1


def _radix_sort(row: Array, target: Array, gives_positions: bool) -> None:
    here = [copied(row), *([writable(row.shape, lambda own: own, "positions")] if gives_positions else [])]
    there = [allocate(row.shape, each.type, "distributed") for each in here]
    for half in loop(0, max(bits_of(row.type) // 16, 1), "half"):
        _distribute(here, there, 2 * half)
        _distribute(there, here, 2 * half + 1)
    store(target, here[-1])


def _rank_sort(row: Array, target: Array, gives_positions: bool) -> None:
    """Each element goes behind all that precede it. That takes more comparisons, but they have lanes."""
    keys = compute(row.shape, lambda at: _key(row[at]), "keys")

    def rank(own: Term) -> Term:
        return reduction(
            "sum",
            row.shape,
            lambda other: cast((keys[other] < keys[own]) | (equal(keys[other], keys[own]) & (other < own)), "i64"),
        )

    ranks = compute(row.shape, rank, "rank")
    ranks.buffer.is_named = True
    for at in loop(0, row.shape[0]):
        target[ranks[at]] = at if gives_positions else row[at]


def sort(array: Array, axis: int, gives_positions: bool = False) -> Array:
    """A stable sort along one axis."""
    rows = move_axes(array, [axis], [-1])
    result = allocate(array.shape, "i64" if gives_positions else array.type, "order" if gives_positions else "sorted")
    is_short = rows.shape[-1].is_static and suits(rows.shape[-1] <= _MOST_RANKED)
    with every_index(rows.shape[:-1]) as at:
        row, target = rows, move_axes(result, [axis], [-1])
        for own in at:
            row, target = pick(row, 0, own), pick(target, 0, own)
        (_rank_sort if is_short else _radix_sort)(row, target, gives_positions)
    result.buffer.bounds = (ZERO, rows.shape[-1] - 1) if gives_positions else None
    return result


def first_in_order(array: Array, axis: int, count: Term, is_falling: bool) -> tuple[Array, Array]:
    """So many of the least or the greatest values, and their positions. Equal values keep their order."""
    order = sort(flip(array, [axis] * is_falling), axis, gives_positions=True)
    if is_falling:
        order = elementwise(lambda own: array.shape[axis] - 1 - own, flip(order, [axis]))
    positions = strided(order, axis, 0, count)
    return copied(elements_along(array, positions, axis)), positions


def search(edges: Array, values: Array, is_right: bool, type: Type) -> Array:
    """How many of the sorted `edges` precede each value, or with `is_right` do not follow it."""
    count = edges.shape[0]

    def is_beyond(value: Term, place: Term) -> Term:
        edge = cast(edges[place], type)
        return ~precedes(value, edge) if is_right else precedes(edge, value)

    if count.is_static and suits(count <= _MOST_EDGES_COUNTED):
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
