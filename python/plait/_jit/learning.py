"""A translation starts from the simplest guesses. Each attempt corrects those that were wrong, until one needs none."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field

from plait._jit.inputs import Sizes
from plait._ops.statements import Unsupported
from plait._ops.terms import Buffer, Symbol, Term, Type


class Again(Exception):
    """This attempt has learnt something that keeps it from going on."""


class Mismatch(Unsupported):
    """A name's values do not fit one variable. They may, once the loop around has had some iterations written out."""


@dataclass
class LoopPlan:
    peeled: int = 0  # iterations that are written out before the loop
    is_unrolled: bool = False
    may_leave_early: bool = False  # data can end it in an iteration that is written out
    carried: set[str] = field(default_factory=set)  # names, other than scalars, that each iteration binds anew
    rotating: set[str] = field(default_factory=set)  # names that trade arrays, and have their own after `period`
    period: int = 1
    cause: Unsupported | None = None  # why it is unrolled


@dataclass
class Learned:
    sizes: Sizes = field(default_factory=Sizes)
    loops: defaultdict[Hashable, LoopPlan] = field(default_factory=lambda: defaultdict(LoopPlan))
    types: dict[Hashable, tuple[Type, bool]] = field(
        default_factory=dict
    )  # of variables, and whether they are Python's
    varying: defaultdict[Hashable, set[int]] = field(default_factory=lambda: defaultdict(set))  # axes of variables
    new_storage: set[Hashable] = field(default_factory=set)  # variables that cannot use their first array's
    stored_lists: set[Hashable] = field(default_factory=set)
    rooms: dict[object, Symbol] = field(default_factory=dict)
    has_grown: bool = False

    def again(self) -> Again:
        self.has_grown = True
        return Again()


def roots_of(term: Term) -> set[Symbol | Buffer]:
    """What its value comes from: sizes, counters, scalar arguments, and storage that can change."""
    roots: set[Symbol | Buffer] = set()
    seen: set[Buffer] = set()
    pending = [term]
    while pending:
        own = pending.pop()
        roots |= own.symbols
        for buffer in own.buffers - seen:
            seen.add(buffer)
            if buffer.body is not None and buffer.role == "stage":
                pending.append(buffer.body)
            elif buffer.role != "table":
                roots.add(buffer)
    return roots
