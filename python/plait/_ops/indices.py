"""Operations on indices that the facts can simplify, and substitution, which simplifies again."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from plait._ops.facts import current_facts
from plait._ops.terms import (
    COMPARISONS,
    Index,
    Symbol,
    Term,
    arithmetic,
    cast,
    compare,
    factors_of,
    index,
    linear,
    linear_parts,
    new_counter,
    product,
    select,
)


def proves(claim: Term, may_guard: bool = True) -> bool:
    """Whether `claim` is not negative."""
    return current_facts.get().proves(claim, may_guard)


def _multiple(a: Term, b: Term) -> tuple[Term, Term]:
    """A quotient and a rest, which has the terms of `a` that `b` does not plainly divide."""
    divisors, offset = linear_parts(b)
    atoms, constant = linear_parts(a)
    if len(divisors) + (offset != 0) != 1:
        # A sum divides a product of itself, in which its newest atom shows the other factor.
        guess, _ = _multiple(a, linear(dict([divisors.popitem()]), 0)) if divisors else (index(0), a)
        return guess, a - guess * b
    wanted, number = next(((factors_of(atom), factor) for atom, factor in divisors.items()), ((), offset))
    whole = index(0 if wanted or constant % number else constant // number)
    for atom, factor in atoms.items():
        left = list(factors_of(atom))
        if factor % number == 0 and all(left.count(part) >= wanted.count(part) for part in wanted):
            for part in wanted:
                left.remove(part)
            whole += product(left) * (factor // number)
    return whole, a - whole * b


def _inner_quotient(a: Term) -> Term | None:
    """The one atom of `a`, if that is a quotient by a positive constant."""
    atoms = linear_parts(a)[0]
    atom, factor = next(iter(atoms.items()), (a, 0))
    is_quotient = atom.op == "//" and atom.args[1].is_constant and atom.args[1].value > 0
    return atom if len(atoms) == 1 and factor == 1 and is_quotient else None


def divide(a: Term, b: Index) -> tuple[Term, Term]:
    """The quotient, rounded down, and the remainder. Both are 0 if `b` is."""
    b = index(b)
    if b == 0 or (a.is_constant and b.is_constant):
        quotient, rest = divmod(a.value, b.value) if b.value else (0, 0)
        return index(quotient), index(rest)
    if b == 1:
        return a, index(0)
    # Data may have wrapped.
    if not a.has_data and not b.has_data:
        whole, part = _multiple(a, b)
        if part == 0 and proves(b - 1, not a.is_static):
            return whole, part
        if not a.is_static:
            passed = linear_parts(part)[1] // b.value if b.is_constant else -1
            for quotient, rest in (whole, part), (whole + passed, part - b * passed):
                if proves(rest, False) and proves(b - 1 - rest, False):
                    return quotient, rest
        elif (inner := _inner_quotient(a)) is not None and b.is_constant and b.value > 0:
            # A chain of strides divides a length once.
            twice = Term("//", (inner.args[0] + (a - inner) * inner.args[1], inner.args[1] * b), "i64")
            return twice, Term("%", (a, b), "i64")
    return Term("//", (a, b), "i64"), Term("%", (a, b), "i64")


def quotient(a: Term, b: Index) -> Term:
    return divide(a, b)[0]


def remainder(a: Term, b: Index) -> Term:
    return divide(a, b)[1]


def _extreme(op: str, a: Term, b: Term, may_guard: bool) -> Term:
    gap = b - a if op == "min" else a - b
    for guards in (False, True)[: 1 + may_guard]:
        if proves(gap, guards):
            return a
        if proves(-gap, guards):
            return b
    return Term(op, (a, b), "i64")


def least(a: Index, b: Index, may_guard: bool = True) -> Term:
    return _extreme("min", index(a), index(b), may_guard)


def greatest(a: Index, b: Index, may_guard: bool = True) -> Term:
    return _extreme("max", index(a), index(b), may_guard)


def count_of_steps(lo: Term, hi: Term, step: Term) -> Term:
    """The length of range(lo, hi, step) for a positive step; zero or less if that is empty."""
    return quotient(hi - lo + step - 1, step)


def flat_index(indices: Sequence[Term], shape: Sequence[Term]) -> Term:
    flat = index(0)
    for own, extent in zip(indices, shape, strict=True):
        flat = flat * extent + own
    return flat


def unflattened(flat: Term, shape: Sequence[Term]) -> list[Term]:
    indices = []
    for extent in reversed(shape[1:]):
        flat, own = divide(flat, extent)
        indices.append(own)
    return [flat, *reversed(indices)] if shape else []


def rebuilt(term: Term, args: tuple[Term, ...]) -> Term:
    """The same operation on other operands."""
    op = term.op
    if all(new is old for new, old in zip(args, term.args, strict=True)):
        return term
    if op == "linear":
        total = index(term.value[-1])
        for arg, factor in zip(args, term.value, strict=False):
            total += arg if factor == 1 else arg * factor
        return total
    if op == "product":
        return product(args)
    if op == "select":
        return select(*args)
    if op == "cast":
        return cast(args[0], term.type)
    if op in COMPARISONS:
        return compare(op, *args)
    if op in ("and", "or"):
        return args[0] & args[1] if op == "and" else args[0] | args[1]
    if term.type == "i64" and op in ("//", "%"):
        return divide(*args)[op == "%"]
    return arithmetic(op, *args) if op == "*" else Term(op, args, term.type, term.value)


def substitute(term: Term, values: Mapping[Symbol, Term]) -> Term:
    if term.symbols.isdisjoint(values):
        return term
    if term.op == "symbol":
        return values[term.value]
    if term.op == "reduce":
        values = dict(values)
        for counter, lo, hi in ranges_of(term):
            values[counter.value] = new_counter(substitute(lo, values), substitute(hi, values), counter.value.name)
    return rebuilt(term, tuple(substitute(arg, values) for arg in term.args))


def rewrite_loads(term: Term, rule: Callable[[Term], Term]) -> Term:
    """Passes each load through `rule`, from the leaves up."""
    if not term.buffers:
        return term
    result = rebuilt(term, tuple(rewrite_loads(arg, rule) for arg in term.args))
    return rule(result) if term.op == "load" else result


def ranges_of(reduce: Term) -> list[tuple[Term, Term, Term]]:
    return list(zip(reduce.args[2::3], reduce.args[3::3], reduce.args[4::3], strict=True))
