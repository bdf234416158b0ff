"""The sizes of one kernel: which are the same, and which the model has turned out to fix."""

from __future__ import annotations

from collections.abc import Hashable

from plait._ops.builder import builder
from plait._ops.facts import solved
from plait._ops.indices import substitute
from plait._ops.terms import Symbol, Term, index, linear_parts, symbol


class Sizes:
    def __init__(self, avoids_ones: bool, are_fixed: bool) -> None:
        """A size of 1 broadcasts with any other, so what is learned from it would hold for few calls."""
        self.avoids_ones, self.are_fixed = avoids_ones, are_fixed
        self._symbols: dict[tuple[Hashable, int], Symbol] = {}
        self._replacements: dict[Symbol, Term] = {}

    def term_for(self, tag: Hashable, value: int) -> Term:
        """`tag` is as in Graph.dimensions."""
        if isinstance(tag, int) or value <= 0 or self.are_fixed:
            return index(value)
        if (tag, value) not in self._symbols:
            name = tag if isinstance(tag, str) else "size"
            self._symbols[tag, value] = Symbol(name, "size", max(value, 2) if self.avoids_ones else value)
        own = self._symbols[tag, value]
        if own not in self._replacements:
            builder().facts.proves(symbol(own) - 1)
        return self._replacements.get(own, symbol(own))

    def learn(self) -> bool:
        """From the equalities that the attempt has rested on. Returns whether another attempt would differ."""
        count = len(self._replacements)
        for equality in list(builder().facts.equalities):
            gap = substitute(equality, self._replacements)
            atoms = linear_parts(gap)[0]
            if found := solved(gap):
                self._replace(*found)
            elif len(atoms) == 1 or any(part.op in ("product", "*") for part in gap.walk()):
                for own in gap.symbols:
                    self._replace(own, index(own.hint))
        return len(self._replacements) > count

    def _replace(self, own: Symbol, term: Term) -> None:
        self._replacements = {old: substitute(value, {own: term}) for old, value in self._replacements.items()}
        self._replacements[own] = term
