"""Collects a kernel's statements. Operators add to the builder that is current."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Container, Hashable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from plait._ops.facts import Facts, current_facts, evaluate
from plait._ops.indices import greatest, proves
from plait._ops.statements import (
    Assert,
    Break,
    Declare,
    Define,
    Failed,
    Failure,
    For,
    If,
    NeedsConstant,
    OutOfRoom,
    Range,
    Statement,
    Store,
    While,
    WrongGuess,
)
from plait._ops.terms import (
    TRUE,
    Buffer,
    Index,
    Operand,
    Symbol,
    Term,
    Type,
    constant,
    index,
    like,
    load,
    new_counter,
    next_serial,
    symbol,
)

_current: ContextVar[Builder] = ContextVar("builder")
builder = _current.get
_FIRST_ROOM = 64
# What only the type of some data bounds is too large to allocate.
_LARGEST_BOUND = 2**31


@dataclass(eq=False)
class Scope:
    block: list[Statement]
    owner: Statement | None = None
    serial: int = field(default_factory=next_serial)  # what is older was made outside it
    known: dict[Hashable, Any] = field(default_factory=dict)  # what need not be made again in it


class Builder:
    def __init__(
        self, rooms: dict[object, Symbol], wrong_guesses: Container[object], has_free_layouts: bool = False
    ) -> None:
        """`rooms` has a size for each place at which earlier attempts found an extent with no bound."""
        self.rooms, self.wrong_guesses = rooms, wrong_guesses
        # As in a model. Its sums then have an order that no size changes, so that a row's bits ignore its batch.
        self.has_free_layouts = has_free_layouts
        self.facts = Facts()
        self.body: list[Statement] = []
        self.spares: list[Statement] = []  # they come before the body
        self.scopes = [Scope(self.body)]
        self.place: object = None  # where the front end is in its own source
        self.before_write: Callable[[Buffer], None] = lambda buffer: None
        self._unbounded: dict[Buffer, NeedsConstant] = {}

    @contextlib.contextmanager
    def active(self) -> Iterator[Builder]:
        own, facts = _current.set(self), current_facts.set(self.facts)
        try:
            yield self
        finally:
            _current.reset(own)
            current_facts.reset(facts)

    @property
    def loops(self) -> list[Scope]:
        return [scope for scope in self.scopes if isinstance(scope.owner, For | While)]

    def emit(self, statement: Statement) -> None:
        self.scopes[-1].block.append(statement)

    @contextlib.contextmanager
    def inside(self, owner: Statement, block: list[Statement], condition: Term = TRUE) -> Iterator[None]:
        outer = self.facts.loop_serial
        self.scopes.append(Scope(block, owner))
        self.facts.loop_serial = self.scopes[-1].serial if isinstance(owner, For | While) else outer
        try:
            with self.facts.assuming(condition):
                yield
        finally:
            self.scopes.pop()
            self.facts.loop_serial = outer

    def room_for(self, extent: Term, key: object) -> Term:
        """A size that the caller raises, and calls again, if the kernel finds `extent` to be larger."""
        if key not in self.rooms:
            error = NeedsConstant(extent, "the size of this array", "pass the size as an argument", sizes_suffice=True)
            error.last_resort = lambda: self.rooms.setdefault(key, Symbol("room", "size", _FIRST_ROOM, is_open=True))
            error.place = self.place
            raise error
        room = symbol(self.rooms[key])
        self.emit(Assert(extent <= room, failure(OutOfRoom, str(room.value.serial))))
        self.facts.assume(extent <= room)
        return room

    def guesses(self, condition: Term) -> bool:
        """Whether what follows may rest on a condition that nearly always holds. The kernel gives up if it does not."""
        if self.place in self.wrong_guesses:
            return False
        self.emit(Assert(condition, failure(WrongGuess, "")))
        return True

    def capacity(self, shape: Sequence[Term]) -> tuple[Term, ...]:
        """Extents of sizes that hold an array of this shape."""

        def bound_of(axis: int, extent: Term) -> Term:
            bound = self.facts.upper_bound(extent)
            if bound is None or (bound is not extent and evaluate(bound) >= _LARGEST_BOUND):
                return self.room_for(extent, (self.place, axis))
            return bound if bound is extent else greatest(bound, 0)

        return tuple(itertools.starmap(bound_of, enumerate(shape)))

    def define(self, name: str, counters: Sequence[Term], value: Term) -> Buffer:
        shape = tuple(counter.value.hi for counter in counters)
        buffer = Buffer(name, value.type, shape, "stage", counters=tuple(counters), body=value)
        buffer.read_versions = {read: read.version for read in value.buffers}
        if value.op == "load":
            buffer.bounds = self.facts.bounds_of(value.value)
        try:
            capacity = self.capacity(shape)
        except NeedsConstant as error:
            capacity, self._unbounded[buffer] = None, error
        self.emit(Define(buffer, list(map(Range.of, counters)), value, capacity))
        return buffer

    def declare(self, name: str, type: Type, shape: Sequence[Term], fill: Term | None) -> tuple[Buffer, Declare]:
        buffer = Buffer(name, type, self.capacity(shape), "var")
        return buffer, Declare(buffer, fill)

    def spare(self, name: str, type: Type, capacity: tuple[Term, ...]) -> Buffer:
        """A var that is only used in part. The language wants all of it written, which is done once for the call."""
        buffer = Buffer(name, type, capacity, "var")
        self.spares.append(Declare(buffer, constant(0, type)))
        return buffer

    def store(self, statement: Store) -> None:
        buffer: Buffer = statement.target.value
        assert not buffer.is_frozen
        if buffer in self._unbounded:
            raise self._unbounded[buffer]
        if buffer.role == "stage":
            buffer.role = "var"
        buffer.version, buffer.bounds = buffer.version + 1, None
        self.emit(statement)


def decide(condition: Term) -> bool | None:
    return builder().facts.decide(condition)


def suits(condition: Term) -> bool:
    """For a choice between two ways that are both right: whether sizes meet `condition`, or True if data decides."""
    if not condition.is_static or any(own.is_open for own in condition.symbols):
        return True
    facts, holds = builder().facts, bool(evaluate(condition))
    facts.preferences += [] if condition.is_constant else [condition if holds else ~condition]
    return holds


def are_equal(a: Term, b: Index) -> bool:
    return builder().facts.are_equal(a, index(b))


def failure(exception: type[BaseException], message: str) -> Failure:
    return Failure(exception, message, builder().place)


def fail(exception: type[BaseException], message: str) -> Failed:
    return Failed(failure(exception, message))


def ensure(condition: Term, exception: type[BaseException], message: str, may_guard: bool = True) -> None:
    """The program fails here unless `condition` holds."""
    own = builder()
    known = decide(condition) if may_guard or condition.is_constant else None
    if known is False:
        raise fail(exception, message)
    if known or any(("checked", condition) in scope.known for scope in own.scopes):
        return
    own.scopes[-1].known["checked", condition] = True
    # A check inside a loop would keep that loop from being reordered.
    depth = len(own.scopes) - 1
    while isinstance(loop := own.scopes[depth].owner, For) and condition.rank < loop.range.counter.rank:
        trips = loop.range.hi - loop.range.lo
        may_have_left = any(isinstance(each, If) for each in own.scopes[depth].block)
        if may_have_left or trips.has_data or not proves(trips - 1):
            break
        depth -= 1
    block, check = own.scopes[depth].block, Assert(condition, failure(exception, message))
    if depth == len(own.scopes) - 1:
        block.append(check)
    elif not any(isinstance(each, Assert) and each.condition == condition for each in block):
        block.insert(len(block) - 1, check)


def constant_of(term: Index, what: str, hint: str) -> int:
    """The number that `term` is, for what the language needs as a constant."""
    term = index(term)
    if not term.is_constant:
        raise NeedsConstant(term, what, hint)
    return int(term.value)


def hint_of(extent: Term) -> int:
    """Its size in the call that is in view. It may guide a choice that is right either way."""
    bound = extent if extent.is_static else builder().facts.upper_bound(extent)
    return 2**20 if bound is None else evaluate(bound)


def snapshot(term: Term, name: str = "") -> Term:
    """`term` as it is at this point of the program. The result reads nothing that can change."""
    if not term.buffers or (term.op == "load" and term.value.is_fixed):
        return term
    key = term, sum(buffer.version for buffer in term.buffers)
    known: dict[Hashable, Term] = builder().scopes[-1].known
    if key not in known:
        known[key] = load(fixed(term, name or (term.value.name if term.op == "load" else "t")))
    return known[key]


def bounded(count: Term, most: Term, name: str) -> Term:
    """A count that is known to lie in 0..=most. The text says so too, which spares the compiler its checks."""
    limit = builder().facts.upper_bound(most)
    result = snapshot(count if limit is None or count.is_constant else Term("min", (count, limit), "i64"), name)
    if result.op == "load":
        result.value.bounds = index(0), most
    return result


def fixed(term: Term, name: str) -> Buffer:
    buffer = builder().define(name, (), term)
    buffer.is_fixed = True
    if term.type == "i64" and all(read.is_fixed for read in term.buffers):
        buffer.bounds = term, term
    return buffer


def loop(lo: Index, hi: Index, name: str = "", is_reversed: bool = False) -> Iterator[Term]:
    """`for k in loop(0, n):` runs its body once, and the kernel repeats what that adds."""
    with looping(lo, hi, name, is_reversed) as counter:
        yield counter


@contextlib.contextmanager
def looping(lo: Index, hi: Index, name: str = "", is_reversed: bool = False) -> Iterator[Term]:
    lo, hi = index(lo), index(hi)
    statement = For(Range(new_counter(lo, hi, name), lo, hi, is_reversed))
    builder().emit(statement)
    with builder().inside(statement, statement.body, lo < hi):
        yield statement.range.counter


@contextlib.contextmanager
def repeating() -> Iterator[None]:
    """A loop that only `leave` ends."""
    statement = While(TRUE)
    builder().emit(statement)
    with builder().inside(statement, statement.body):
        yield


@contextlib.contextmanager
def when(condition: Term) -> Iterator[None]:
    statement = If(condition)
    builder().emit(statement)
    with builder().inside(statement, statement.body, condition):
        yield
    if condition == TRUE:
        builder().scopes[-1].block[-1:] = statement.body


def leave(condition: Term = TRUE) -> None:
    builder().emit(Break() if condition == TRUE else If(condition, [Break()]))


class Variable:
    """A scalar that changes."""

    def __init__(self, name: str, first: Term) -> None:
        self.buffer, declaration = builder().declare(name, first.type, (), first)
        builder().emit(declaration)

    @property
    def value(self) -> Term:
        return snapshot(load(self.buffer))

    @value.setter
    def value(self, value: Operand) -> None:
        builder().store(Store([], load(self.buffer), like(load(self.buffer), value)))
