"""What is known about sizes and counters.

A kernel is built with one call in view. A question that only the sizes decide is answered from that call, and the
answer becomes a guard: a condition that every other call of the kernel must meet.
"""

from __future__ import annotations

import contextlib
import functools
import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import Any

from plait._ops.terms import (
    COMPARISONS,
    Buffer,
    Symbol,
    Term,
    factors_of,
    index,
    limits_of,
    linear,
    linear_parts,
    split,
)

# Each step of a proof may try several bounds, so the steps are counted.
_MOST_STEPS = 200
_OF_SIZES: dict[str, Callable[..., Any]] = COMPARISONS | {
    "product": lambda *factors: math.prod(factors),
    "*": operator.mul,
    "//": lambda a, b: a // b if b else 0,
    "%": lambda a, b: a % b if b else 0,
    "min": min,
    "max": max,
    "wrap": lambda position, extent: position + extent if position < 0 else position,
    "and": operator.and_,
    "or": operator.or_,
    "not": operator.not_,
    "select": lambda condition, a, b: a if condition else b,
}

current_facts: ContextVar[Facts] = ContextVar("facts")


def evaluate(term: Term, sizes: Mapping[Symbol, int] | None = None) -> int:
    """The value of a term that sizes decide; by default, in the call that is in view."""
    if term.op == "const":
        return int(term.value)
    if term.op == "symbol":
        return int(term.value.hint if sizes is None else sizes[term.value])
    values = [evaluate(arg, sizes) for arg in term.args]
    if term.op == "linear":
        return int(sum(map(operator.mul, values, term.value)) + term.value[-1])
    return int(_OF_SIZES[term.op](*values))


def is_given(term: Term) -> bool:
    return term.is_static and not any(own.is_open for own in term.symbols)


def _newest_atom(term: Term) -> Term:
    atoms = (factor for whole in linear_parts(term)[0] for factor in factors_of(whole))
    return max(atoms, key=lambda atom: (atom.rank, atom.height))


def _is_plain(claim: Term, known: Sequence[Term]) -> bool:
    """Whether it only grows with the sizes, and holds at the least that they can be."""
    atoms, total = linear_parts(claim)
    for atom, factor in atoms.items():
        if factor < 0 or any(part.op != "symbol" for part in factors_of(atom)):
            return False
        gaps = ([part - fact for fact in known if fact.symbols == part.symbols] for part in factors_of(atom))
        total += factor * math.prod(max([0, *(gap.value for gap in own if gap.is_constant)]) for own in gaps)
    return total >= 0


@functools.lru_cache(1024)
def _follows(claim: Term, known: tuple[Term, ...]) -> bool:
    return _is_plain(claim, known) or any(_is_plain(claim - fact, known) for fact in known)


class Facts:
    """Every fact and guard is a term that is not negative."""

    def __init__(self) -> None:
        self.guards: list[Term] = []
        self.conditions: list[Term] = []  # guards of any other form
        self.preferences: list[
            Term
        ] = []  # conditions under which this is the best kernel, though it is right for others
        self.equalities: list[Term] = []  # those that are zero
        self.sizes_used: set[Symbol] = set()
        self.loop_serial = 0  # of the innermost loop
        self._proved: set[Term] = set()  # everywhere
        self._assumed: list[Term] = []
        self._steps = 0

    def proves(self, claim: Term, may_guard: bool = True) -> bool:
        """Whether `claim` is not negative here."""
        if claim.is_constant:
            return bool(claim.value >= 0)
        if claim in self._proved:
            return True
        self._steps = 0
        guards = self._guards_for(claim, may_guard)
        if guards is not None and claim.is_static and not any(fact.is_static for fact in self._assumed):
            self._proved.add(claim)
        for guard in guards or ():
            self._add_guard(guard)
        self.sizes_used |= claim.symbols if guards is not None else set()
        return guards is not None

    def are_equal(self, a: Term, b: Term) -> bool:
        gap = a - b
        if gap.is_constant:
            return bool(gap.value == 0)
        if not is_given(gap):
            return self.proves(gap) and self.proves(-gap)
        if evaluate(gap) != 0:
            return False
        self.equalities.append(gap)
        return self.proves(gap) and self.proves(-gap)

    def decide(self, condition: Term) -> bool | None:
        """The value of a condition on sizes, or of one that the facts settle."""
        if condition.is_constant:
            return bool(condition.value)
        if not is_given(condition):
            for answer, test in (True, condition), (False, ~condition):
                claims = [] if test.has_data else _claims_of(test, True)
                if claims and all(self.proves(claim, False) for claim in claims):
                    return answer
            return None
        answer = bool(evaluate(condition))
        holds = condition if answer else ~condition
        if holds.op == "==" and holds.args[0].type == "i64":
            self.are_equal(*holds.args)
        elif claims := _claims_of(holds, True):
            for claim in claims:
                self.proves(claim)
        elif holds.op == "!=" and any(self.proves(gap - 1, False) for gap in _gaps_of(holds)):
            pass
        elif holds not in self.conditions:
            self.conditions.append(holds)
            self.sizes_used |= holds.symbols
        return answer

    def assume(self, condition: Term) -> None:
        """Until the end of the innermost `assuming`."""
        # The compiler lets no test on data guard an index of counters.
        self._assumed += [
            claim
            for claim in _claims_of(condition, False)
            if not claim.is_constant and (not claim.has_data or _newest_atom(claim).has_data)
        ]

    @contextlib.contextmanager
    def assuming(self, condition: Term) -> Iterator[None]:
        count = len(self._assumed)
        self.assume(condition)
        try:
            yield
        finally:
            del self._assumed[count:]

    def bounds_of(self, buffer: Buffer) -> tuple[Term, Term] | None:
        """A loop may yet write an array that is older than itself."""
        return buffer.bounds if buffer.is_fixed or buffer.role == "table" or buffer.serial > self.loop_serial else None

    def upper_bound(self, term: Term) -> Term | None:
        """A term of sizes that is at least `term` wherever that is reached."""
        self._steps = 0
        return self._upper_bound(term)

    def _upper_bound(self, term: Term) -> Term | None:
        if term.is_static:
            return term
        found = []
        for guards, scale, weaker in self._weakenings(-term, True):
            bounds = [bound for each in weaker if (bound := self._upper_bound(-each)) is not None]
            if len(bounds) == len(weaker):
                largest = bounds[0] if len(set(bounds)) == 1 else Term("max", tuple(bounds), "i64")
                found.append((guards, largest if scale == 1 else Term("//", (largest + scale, index(scale)), "i64")))
        guards, best = min(found, key=lambda pair: evaluate(pair[1]), default=([], None))
        for guard in guards:
            self._add_guard(guard)
        return best

    def _add_guard(self, guard: Term) -> None:
        if not self._knows(guard, self.guards):
            self.guards = [old for old in self.guards if not _is_plain(old - guard, [])] + [guard]
            self.sizes_used |= guard.symbols

    def _knows(self, claim: Term, known: list[Term]) -> bool:
        return _follows(claim, tuple(fact for fact in known if fact.symbols & claim.symbols and fact.is_static))

    def _guards_for(self, claim: Term, may_guard: bool) -> list[Term] | None:
        if claim.is_constant:
            return [] if claim.value >= 0 else None
        is_of_sizes = claim.is_static
        if is_of_sizes and self._knows(claim, self.guards + self._assumed):
            self.sizes_used |= claim.symbols
            return []
        best = [claim] if may_guard and is_given(claim) and evaluate(claim) >= 0 else None
        for guards, _, weaker in self._weakenings(claim, may_guard and not is_of_sizes):
            more = [self._guards_for(each, may_guard and not is_of_sizes) for each in weaker]
            if any(each is None for each in more):
                continue
            guards = guards + [guard for each in more for guard in each or ()]
            if not guards:
                return []
            best = best or guards
        return best

    def _weakenings(self, claim: Term, may_guard: bool) -> Iterator[tuple[list[Term], int, list[Term]]]:
        """Ways to take the newest atom out: guards, a scale, and terms whose least is at most scale * claim."""
        self._steps += 1
        atom = _newest_atom(claim)
        factor, rest = split(claim, atom)
        if self._steps > _MOST_STEPS or atom in linear_parts(factor)[0]:
            return
        for sign in 1, -1:
            guards = self._guards_for(factor * sign, may_guard)
            if guards is None:
                continue
            if atom.op == ("min" if sign > 0 else "max") or atom.op == "select":
                yield guards, 1, [factor * part + rest for part in atom.args[-2:]]
            for fact, needs in self._facts_on(atom):
                step, other = split(fact, atom)
                more = [self._guards_for(each, may_guard) for each in needs]
                if any(each is None for each in more):
                    continue
                needed = guards + [guard for each in more for guard in each or ()]
                if step == sign:
                    yield needed, 1, [rest - factor * other * sign]
                elif step.is_constant and factor.is_constant and step.value * sign > 0:
                    scale = abs(step.value)
                    yield needed, scale, [rest * scale - other * abs(factor.value) + (scale - 1)]
                elif step == factor:
                    yield needed, 1, [rest - other]
            return

    def _facts_on(self, atom: Term) -> Iterator[tuple[Term, tuple[Term, ...]]]:
        """Each with the claims that it rests on."""
        args = atom.args
        if atom.op == "symbol" and atom.value.kind == "counter":
            yield from ((atom - atom.value.lo, ()), (atom.value.hi - 1 - atom, ()))
        elif atom.op == "load" and (bounds := self.bounds_of(atom.value)):
            yield from ((atom - bounds[0], ()), (bounds[1] - atom, ()))
        elif atom.op in ("min", "max"):
            yield from ((part - atom if atom.op == "min" else atom - part, ()) for part in args)
        elif atom.op == "//":
            rest, is_positive = args[0] - atom * args[1], args[1] - 1
            yield from ((rest, (is_positive,)), (is_positive - rest, (is_positive,)), (atom, args))
        elif atom.op == "%":
            yield from ((atom, (args[1],)), (args[1] - 1 - atom, (args[1] - 1,)))
        elif atom.op == "checked":
            yield from ((atom, ()), (args[1] - 1 - atom, ()))
        elif atom.op == "&":
            yield from (fact for part in args for fact in ((atom, (part,)), (part - atom, (part,))))
        elif atom.op == "abs":
            yield atom, ()
        elif atom.op == "cast" and (args[0].type == "bool" or args[0].type in ("u8", "u16", "u32")):
            yield from ((atom, ()), (limits_of(args[0].type)[1] - atom, ()))
        for fact in self._assumed + (self.guards if atom.is_static and atom.op != "symbol" else []):
            if not (fact.is_static and atom.op == "symbol") and _newest_atom(fact) == atom:
                yield fact, ()


def _gaps_of(comparison: Term) -> list[Term]:
    a, b = comparison.args
    return [a - b, b - a] if a.type == "i64" else []


def _claims_of(condition: Term, is_whole: bool) -> list[Term]:
    """Terms that are not negative where `condition` holds. With `is_whole`, none unless they say all that it says."""
    if condition.op == "not" and condition.args[0].op == "or":
        condition = ~condition.args[0].args[0] & ~condition.args[0].args[1]
    if condition.op == "and":
        left, right = (_claims_of(part, is_whole) for part in condition.args)
        return left + right if (left and right) or not is_whole else []
    if condition.op not in COMPARISONS or condition.args[0].type != "i64":
        return []
    gap = condition.args[1] - condition.args[0]
    if condition.op == "!=":
        signs = [sign for sign in (1, -1) if not gap.is_static and current_facts.get().proves(gap * sign, False)]
        return [gap * sign - 1 for sign in signs]
    return {"<": [gap - 1], "<=": [gap], "==": [gap, -gap]}[condition.op]


def solved(gap: Term) -> tuple[Symbol, Term] | None:
    """The newest size that `gap == 0` gives in terms of the others."""
    atoms, offset = linear_parts(gap)
    for atom in sorted((atom for atom in atoms if atom.op == "symbol"), key=lambda atom: -atom.value.serial):
        rest = linear({other: factor for other, factor in atoms.items() if other != atom}, offset)
        if atom.value not in rest.symbols and abs(atoms[atom]) == 1:
            return atom.value, rest * -atoms[atom]
    return None
