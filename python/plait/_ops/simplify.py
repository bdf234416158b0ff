"""Makes the statements readable: what nothing uses goes, and nameless stages move into their readers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterable, Iterator

from plait._ops.builder import builder
from plait._ops.indices import ranges_of, rebuilt, substitute
from plait._ops.statements import (
    Assert,
    Break,
    Declare,
    Define,
    For,
    If,
    Statement,
    Store,
    While,
    blocks_of,
    ranges_in,
    terms_of,
    walk,
    written_by,
)
from plait._ops.terms import TRUE, Buffer, Symbol, Term, call, constant, load, select, symbol

# Past this depth an expression is easier to read in parts, and nears the limits of both languages.
_TALLEST = 40


def simplify(body: list[Statement]) -> None:
    _keep_checks(body)
    _drop_unused(body)
    _store_what_data_indexes(body, only_named=True)
    _Inliner(body).block(body, frozenset())
    _store_what_data_indexes(body, only_named=False)
    _drop_unused(body)
    body[:0] = _spares_of(body)
    _join_tests(body)


def _drop_unused(body: list[Statement]) -> None:
    needs: dict[Buffer | None, set[Buffer]] = {None: set()}

    def note(block: list[Statement], around: set[Buffer]) -> None:
        for statement in block:
            read = around.union(*(term.buffers for term in terms_of(statement)))
            for inner in blocks_of(statement):
                note(inner, read)
            buffer = written_by(statement)
            if buffer or isinstance(statement, Assert | Break):
                is_seen = buffer is None or buffer.role in ("argument", "output")
                needs.setdefault(None if is_seen else buffer, set()).update(read)

    note(body, set())
    used: set[Buffer] = set()
    pending = set(needs[None])
    while pending:
        used |= pending
        pending = set().union(*(needs.get(buffer, ()) for buffer in pending)) - used

    def is_kept(statement: Statement) -> bool:
        for inner in blocks_of(statement):
            inner[:] = filter(is_kept, inner)
        if isinstance(statement, For | If):
            return any(blocks_of(statement))
        buffer = written_by(statement)
        return buffer is None or buffer in used or buffer.role in ("argument", "output")

    body[:] = filter(is_kept, body)


def _loads_in(body: list[Statement]) -> Iterable[Term]:
    terms = (term for statement in walk(body) for term in terms_of(statement))
    return (part for term in terms for part in term.walk() if part.op == "load")


def _store_what_data_indexes(body: list[Statement], only_named: bool) -> None:
    """A let has no extents, so the compiler could not tell which of its points such a read needs."""
    indexed = {read.value for read in _loads_in(body) if any(index.has_data for index in read.args)}
    for statement in walk(body):
        if isinstance(statement, Define) and statement.capacity is not None and statement.buffer.role == "stage":
            buffer = statement.buffer
            if (buffer in indexed or any(end.has_data for end in buffer.shape)) and (buffer.is_named or not only_named):
                buffer.role = "var"


def _spares_of(block: list[Statement]) -> list[Statement]:
    """Takes out the declarations of stored stages that have room to spare, as Builder.spare does."""
    spares: list[Statement] = []
    for number, stage in enumerate(block):
        spares += [each for inner in blocks_of(stage) for each in _spares_of(inner)]
        if (
            isinstance(stage, Define)
            and stage.buffer.role == "var"
            and stage.capacity not in (None, stage.buffer.shape)
        ):
            buffer = stage.buffer
            buffer.shape = stage.capacity or ()
            spares.append(Declare(buffer, constant(0, buffer.type)))
            block[number] = Store(stage.ranges, load(buffer, [each.counter for each in stage.ranges]), stage.value)
    return spares


def _checks_in(term: Term) -> Iterator[Term]:
    """Those that no test in it guards."""
    if term.op == "checked" and term.value is not None:
        yield term
    for arg in term.args[:1] if term.op in ("select", "and", "or") else () if term.op == "reduce" else term.args:
        yield from _checks_in(arg)


def _sure_reads(term: Term) -> Iterator[Term]:
    if term.op == "load":
        yield term
    is_lazy = term.op in ("select", "and", "or")
    skips = term.op == "reduce" and (term.args[1] != TRUE or term.value in ("any", "all"))
    for arg in term.args[:1] if is_lazy else term.args[1:2] if skips else term.args:
        yield from _sure_reads(arg)


def _clamped(term: Term, checks: Container[Term]) -> Term:
    inner = rebuilt(term, tuple(_clamped(arg, checks) for arg in term.args)) if term.has_data else term
    if term in checks and inner.op == "checked" and inner.args[1].is_constant and inner.args[1].value > 0:
        return call("min", call("max", inner.args[0], 0), inner.args[1] - 1)
    return inner


def _keep_checks(block: list[Statement]) -> None:
    """The checks of a let count only where it is read, but NumPy makes all of them.

    Once an assert has made them, the let has no need to, and the compiler need not work out where it is read.
    """
    own: set[Buffer] = set()
    for number, statement in reversed(list(enumerate(block))):
        for inner in blocks_of(statement):
            _keep_checks(inner)
        is_stage = isinstance(statement, Define) and statement.buffer.role == "stage"
        if isinstance(statement, Define) and is_stage and (statement.buffer not in own or builder().has_free_layouts):
            checks = {} if statement.buffer.is_lazy else dict.fromkeys(_checks_in(statement.value))
            if checks:
                statement.value = _clamped(statement.value, checks)
            for check in checks:
                holds = (check.args[0] >= 0) & (check.args[0] < check.args[1])
                used = [each for each in statement.ranges if holds.mentions(each.counter)]
                ends = [end for each in used for end in (each.counter, each.lo, each.hi)]
                holds = Term("reduce", (holds, TRUE, *ends), "bool", "all") if ends else holds
                for each in statement.ranges:
                    holds = holds if each in used else (each.hi <= each.lo) | holds
                block.insert(number, Assert(holds, check.value))
            continue
        for read in (read for term in terms_of(statement) for read in _sure_reads(term)):
            if len(set(read.args)) == len(read.args) and all(map(_runs_over, read.args, read.value.shape)):
                own.add(read.value)


def _runs_over(index: Term, extent: Term) -> bool:
    """Extents that data decides have been checked to be equal, where they meet."""
    counters = [own for own in index.symbols if own.kind == "counter"]
    if len(counters) != 1 or counters[0].lo is None or counters[0].hi is None:
        return False
    lo, length = counters[0].lo, counters[0].hi - counters[0].lo
    return index + lo == symbol(counters[0]) and (length == extent or length.has_data and extent.has_data)


def _reduces(term: Term) -> bool:
    return any(part.op == "reduce" for part in term.walk())


class _Inliner:
    def __init__(self, body: list[Statement]) -> None:
        self.uses = Counter(read.value for read in _loads_in(body))
        self.versions: Counter[Buffer] = Counter()
        # Each stage with the versions that it has read, and the loops around it.
        self.stages: dict[Buffer, tuple[Define, dict[Buffer, int], frozenset[object]]] = {}
        self.store: Store | None = None
        self.is_in_range = False

    def block(self, block: list[Statement], loops: frozenset[object]) -> None:
        for statement in block:
            self.statement(statement, loops)

    def statement(self, statement: Statement, loops: frozenset[object]) -> None:
        inner = loops | {each.counter.value for each in ranges_in(statement)}
        for each in ranges_in(statement):
            each.lo, each.hi = self.end(each.lo, loops), self.end(each.hi, loops)
        match statement:
            case Define():
                statement.value = self.term(statement.value, inner)
                read = {buffer: self.versions[buffer] for buffer in statement.value.buffers}
                self.stages[statement.buffer] = statement, read, loops
            case Declare() if statement.fill is not None:
                statement.fill = self.term(statement.fill, loops)
            case Store():
                self.store = statement
                target = statement.target
                statement.target = rebuilt(target, tuple(self.term(index, inner) for index in target.args))
                statement.value = self.term(statement.value, inner)
                self.store = None
                self.versions[target.value] += 1
            case Assert() | If():
                # Each statement under a test makes it again, so a reduction stays outside.
                statement.condition = self.term(statement.condition, loops, isinstance(statement, If))
            case For() | While():
                # What a loop writes has changed before its second iteration.
                self.versions.update(each.target.value for each in walk(statement.body) if isinstance(each, Store))
                inner |= {id(statement)} if isinstance(statement, While) else set()
        for block in blocks_of(statement):
            self.block(block, inner)

    def end(self, term: Term, loops: frozenset[object]) -> Term:
        outer, self.is_in_range = self.is_in_range, True
        result = self.term(term, loops, is_reduced=True)
        self.is_in_range = outer
        return result

    def term(self, term: Term, loops: frozenset[object], is_reduced: bool = False) -> Term:
        if not term.buffers:
            return term
        if term.op == "reduce":
            inner = loops | {counter.value for counter, _, _ in ranges_of(term)}
            parts = [self.term(arg, inner, True) for arg in term.args[:2]]
            return rebuilt(term, (*parts, *(self.end(arg, loops) for arg in term.args[2:])))
        result = rebuilt(term, tuple(self.term(arg, loops, is_reduced) for arg in term.args))
        return self.read(result, loops, is_reduced) if term.op == "load" else result

    def read(self, read: Term, loops: frozenset[object], is_reduced: bool) -> Term:
        buffer: Buffer = read.value
        if buffer.role != "stage" or buffer.is_named:
            return read
        stage, versions, around = self.stages[buffer]
        if any(self.versions[other] != version for other, version in versions.items()):
            return read
        value = stage.value
        is_free = not value.buffers and value.height < 3 or (value.op == "load" and value.height < 5)
        # The compiler knows that two ends are equal only if one let gives both.
        if not is_free or _reduces(value) or (self.is_in_range and buffer.is_fixed and value.buffers):
            is_light = value.op in ("+", "-", "*", "linear") and value.height <= 2 and bool(stage.ranges)
            is_repeated = not is_light and not loops - around <= read.symbols
            if self.uses[buffer] > 1 or is_repeated or value.height > _TALLEST or (is_reduced and _reduces(value)):
                return read
        point: dict[Symbol, Term] = {each.counter.value: own for each, own in zip(stage.ranges, read.args, strict=True)}
        result = substitute(value, point)
        return read if self.store and _crosses(self.store, result) else result


def _crosses(store: Store, value: Term) -> bool:
    """Whether one iteration of `store` might read, in `value`, what another writes."""
    target = store.target
    if not store.ranges or target.value not in value.buffers:
        return False
    counters = {each.counter.value for each in store.ranges}

    def is_apart(read: Term) -> bool:
        pairs = zip(read.args, target.args, strict=True)
        gaps = [other - own for other, own in pairs if own.symbols.isdisjoint(counters)]
        return any(gap.is_constant and gap.value != 0 for gap in gaps)

    reads = (part for part in value.walk() if part.op == "load" and part.value is target.value)
    return store.may_repeat or not all(read == target or is_apart(read) for read in reads)


def _join_tests(block: list[Statement]) -> None:
    for number, statement in enumerate(block):
        for inner in blocks_of(statement):
            _join_tests(inner)
        match statement:
            case While(body=[If(body=[Break()], otherwise=[]) as test, *rest]) if statement.condition == TRUE:
                statement.condition, statement.body = ~test.condition, rest
            case If(body=[Assert() as check], otherwise=[]):
                block[number] = Assert(~statement.condition | check.condition, check.failure)
            case If(body=[]):
                block[number] = If(~statement.condition, statement.otherwise)
            case If(body=[Store(ranges=[]) as first], otherwise=[Store(ranges=[]) as second]):
                if first.target == second.target and not first.target.args:
                    block[number] = Store([], first.target, select(statement.condition, first.value, second.value))
