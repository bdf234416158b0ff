"""The statements of a kernel that is being built, and the ways in which it can fail."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from plait._ops.terms import Buffer, Term


@dataclass(frozen=True)
class Failure:
    """The exception that a failed check stands for. `place` is the front end's."""

    exception: type[BaseException]
    message: str
    place: object = field(repr=False)


class Failed(Exception):
    """The program is sure to fail if it comes to this point."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class OutOfRoom(Exception):
    """An array whose size depends on data has outgrown its room. The message is the serial of that size."""


class WrongGuess(Exception):
    """The kernel must be built again, without the guess that was made at the failure's place."""


class Unsupported(Exception):
    """A valid program that cannot be built."""

    def __init__(self, message: str, hint: str) -> None:
        self.message, self.hint = message, hint
        self.place: object = None  # the front end's, if it has gone on since
        self.last_resort: Callable[[], object] | None = None  # it lets the next attempt build slower code


class NeedsConstant(Unsupported):
    """The front end may yet build it, if it can make `term` a constant, or with `sizes_suffice` a term of sizes."""

    def __init__(self, term: Term, what: str, hint: str, sizes_suffice: bool = False) -> None:
        super().__init__(f"{what} depends on data", hint)
        self.term, self.what, self.sizes_suffice = term, what, sizes_suffice


@dataclass
class Range:
    counter: Term
    lo: Term
    hi: Term
    is_reversed: bool = False

    @staticmethod
    def of(counter: Term) -> Range:
        return Range(counter, counter.value.lo, counter.value.hi)


@dataclass
class Declare:
    buffer: Buffer
    fill: Term | None = None


@dataclass
class Define:
    """A stage. `capacity` is the shape of the var that could hold it, if its extents have bounds."""

    buffer: Buffer
    ranges: list[Range]
    value: Term
    capacity: tuple[Term, ...] | None


@dataclass
class Store:
    """One assignment to many elements. It reads no element that another of its iterations writes."""

    ranges: list[Range]
    target: Term
    value: Term
    may_repeat: bool = False  # several iterations may write one element, and the last wins


@dataclass
class Assert:
    condition: Term
    failure: Failure


@dataclass
class For:
    range: Range
    body: list[Statement] = field(default_factory=list)


@dataclass
class While:
    condition: Term
    body: list[Statement] = field(default_factory=list)


@dataclass
class If:
    condition: Term
    body: list[Statement] = field(default_factory=list)
    otherwise: list[Statement] = field(default_factory=list)


@dataclass
class Break:
    pass


Statement = Declare | Define | Store | Assert | For | While | If | Break


def blocks_of(statement: Statement) -> list[list[Statement]]:
    if isinstance(statement, If):
        return [statement.body, statement.otherwise]
    return [statement.body] if isinstance(statement, For | While) else []


def walk(block: list[Statement]) -> Iterator[Statement]:
    for statement in block:
        yield statement
        for inner in blocks_of(statement):
            yield from walk(inner)


def ranges_in(statement: Statement) -> list[Range]:
    if isinstance(statement, For):
        return [statement.range]
    return statement.ranges if isinstance(statement, Define | Store) else []


def terms_of(statement: Statement) -> list[Term]:
    """Those that it reads itself."""
    ends = [end for each in ranges_in(statement) for end in (each.lo, each.hi)]
    match statement:
        case Define():
            return [*ends, statement.value]
        case Store():
            return [*ends, *statement.target.args, statement.value]
        case Declare() if statement.fill is not None:
            return [statement.fill]
        case Assert() | While() | If():
            return [statement.condition]
    return ends


def written_by(statement: Statement) -> Buffer | None:
    if isinstance(statement, Store):
        buffer: Buffer = statement.target.value
        return buffer
    return statement.buffer if isinstance(statement, Declare | Define) else None
