"""How a model's arrays are stored. Nobody sees their strides or writes to them, so each has the shape that suits it.

A dimension that a reshape has joined stays apart, and the order of dimensions follows the operands. Reshapes and
transposes then cost nothing, and no index is divided.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from plait._ops import terms
from plait._ops.builder import builder
from plait._ops.indices import divide, flat_index, proves, rebuilt, substitute, unflattened
from plait._ops.terms import COMPARISONS, FALSE, TRUE, Buffer, Symbol, Term, counters_for, new_counter, split

_MOST_SPLITS = 12
_LONGEST_RECOMPUTED = 48
_CHEAP = {
    *COMPARISONS,
    *["const", "symbol", "load", "linear", "product", "select", "cast", "and", "or", "not", "neg", "+", "-", "*"],
    *["min", "max", "abs", "wrap", "&", "|"],
}


@dataclass
class Factored:
    """For each axis, the extents of its factors and their counters; and a term of those counters."""

    extents: list[list[Term]]
    counters: list[list[Term]]
    value: Term

    @staticmethod
    def plainly(shape: Sequence[Term], element: Callable[..., Term]) -> Factored:
        counters = counters_for(shape)
        return Factored([[extent] for extent in shape], [[own] for own in counters], element(*counters))

    def point(self, at: Sequence[Term]) -> dict[Symbol, Term]:
        """The value of each counter at an index of the axes."""
        return {
            counter.value: own
            for position, counters, extents in zip(at, self.counters, self.extents, strict=True)
            for counter, own in zip(counters, unflattened(position, extents), strict=True)
        }


def _split_once(found: Factored) -> bool:
    places = {
        counter.value: (counter, extents, number)
        for counters, extents in zip(found.counters, found.extents, strict=True)
        for number, counter in enumerate(counters)
        if counter != 0
    }
    for part in found.value.walk():
        if part.op not in ("//", "%") or part.has_data or not part.args[1].is_static:
            continue
        for own in sorted(part.symbols & places.keys(), key=lambda own: own.serial):
            counter, extents, number = places[own]
            step = split(part.args[0], counter)[0]
            if step == 0 or not step.is_static or (step.is_constant and step.value < 0):
                continue
            inner, rest = divide(part.args[1], step)
            outer, left = divide(extents[number], inner)
            if rest == 0 and left == 0 and inner != 1 and outer != 1:
                extents[number : number + 1] = outer, inner
                return True
    return False


def factored(shape: Sequence[Term], element: Callable[..., Term]) -> Factored:
    """Splits each axis by what `element` would divide its index by."""
    extents, splits = [[extent] for extent in shape], 0
    while True:
        counters = [counters_for(own) for own in extents]
        found = Factored(extents, counters, element(*map(flat_index, counters, extents)))
        splits += 1
        if splits > _MOST_SPLITS or not _split_once(found):
            return found


def reduction(
    kind: str, extents: Sequence[Term], term: Callable[..., Term], keep: Callable[..., Term] | None = None
) -> Term:
    """As terms.reduction, with a range for each factor if layouts are free."""
    if keep or not builder().has_free_layouts:
        return terms.reduction(kind, extents, term, keep)
    found = factored(extents, term)
    return terms.reduced(kind, [counter for own in found.counters for counter in own], found.value)


def without_sure_tests(value: Term) -> Term:
    """Of counters that stay in their ranges."""
    if value.op in ("<", "<=") and value.args[0].type == "i64" and not value.has_data:
        gap = value.args[1] - value.args[0] - (value.op == "<")
        return TRUE if proves(gap, False) else FALSE if proves(-1 - gap, False) else value
    if value.op not in ("select", "and", "or", "not", "cast"):
        return value
    return rebuilt(value, tuple(map(without_sure_tests, value.args)))


def _widest_read(value: Term, counters: Sequence[Term]) -> Term | None:
    """One that moves with every counter; a stage's before an argument's, whose order nobody chose."""
    reads = [part for part in value.walk() if part.op == "load" and all(map(part.mentions, counters))]
    return min(reads, key=lambda read: read.value.role == "argument", default=None)


def in_storage_order(value: Term, counters: Sequence[Term]) -> list[Term]:
    read = _widest_read(value, counters)
    if read is None:
        return list(counters)
    return sorted(counters, key=lambda own: next(n for n, index in enumerate(read.args) if index.mentions(own)))


def joined(value: Term, counters: Sequence[Term]) -> tuple[Term, list[Term], list[Term]]:
    """Joins neighbouring counters that only ever make up one index, so that the result has its operand's shape.

    Returns the value, its counters, and each of those as a term of the old ones.
    """
    new, meanings = list(counters), list(counters)
    for number in reversed(range(1, len(counters))):
        outer, inner = new[number - 1 : number + 1]
        extent = inner.value.hi
        if not any(part.op == "linear" and part.mentions(outer) and part.mentions(inner) for part in value.walk()):
            continue
        both = new_counter(0, outer.value.hi * extent)
        simpler = substitute(value, {inner.value: both - outer * extent})
        if extent.is_constant and not simpler.mentions(outer):
            value, new[number - 1 : number + 1] = simpler, [both]
            meanings[number - 1 : number + 1] = [meanings[number - 1] * extent + meanings[number]]
    return value, new, meanings


def _never_changes(buffer: Buffer) -> bool:
    return buffer.is_frozen or buffer.is_fixed or buffer.role in ("argument", "table")


def is_better_recomputed(value: Term, counters: Sequence[Term]) -> bool:
    """Whether it is cheap, and larger than all that it reads, as an attention mask is."""
    parts = list(value.walk())
    return (
        len(parts) <= _LONGEST_RECOMPUTED
        and all(part.op in _CHEAP or not part.has_data for part in parts)
        and all(map(_never_changes, value.buffers))
        and _widest_read(value, counters) is None
    )
