"""Last changes to a model's statements, which need all of them in view."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from plait._ops.indices import proves, rewrite_loads
from plait._ops.statements import Assert, Define, If, Statement, Store, walk, written_by
from plait._ops.terms import Buffer, Term, call, load


def arrange(body: list[Statement]) -> None:
    _bound_tangled_reads(body)
    _follow_operands(body)
    _move_lanes(body)


def _divides_by_size(term: Term) -> bool:
    return any(part.op in ("//", "%") and not part.is_static and not part.args[1].is_constant for part in term.walk())


def _bound_tangled_reads(body: list[Statement]) -> None:
    """A reshape across uneven rows divides a counter by a size. Its indices are in range, but no proof would find that
    out, nor which points of a let they need."""
    tangled: set[Buffer] = set()

    def bounded(read: Term) -> Term:
        buffer = read.value
        if not all(proves(end - 1, False) for end in buffer.shape):
            return read
        places = list(read.args)
        for axis, (own, end) in enumerate(zip(read.args, buffer.shape, strict=True)):
            is_flat = buffer in tangled and any(
                part.op in ("product", "*") and not part.is_static for part in own.walk()
            )
            if not own.has_data and (is_flat or _divides_by_size(own)):
                places[axis] = call("min", call("max", own, 0), end - 1)
                buffer.role = "var" if buffer.role == "stage" else buffer.role
        return load(buffer, places)

    for statement in walk(body):
        if isinstance(statement, Define) and _divides_by_size(statement.value):
            tangled.add(statement.buffer)
        if isinstance(statement, Define | Store):
            statement.value = rewrite_loads(statement.value, bounded)


def _follow_operands(body: list[Statement]) -> None:
    """Puts each stage that only combines elements right after the last stage that it reads. The compiler cuts a long
    kernel between statements, and fuses only what it has left together."""
    ordered: list[Statement] = []
    for statement in body:
        place = len(ordered)
        if isinstance(statement, Define) and statement.buffer.role == "stage":
            read = statement.value.buffers
            is_free = all(own.is_frozen or own.role in ("argument", "table") for own in read)
            if (
                is_free
                and any(own.is_frozen for own in read)
                and all(part.op != "reduce" for part in statement.value.walk())
            ):
                while written_by(ordered[place - 1]) not in read:
                    place -= 1
        ordered.insert(place, statement)
    body[:] = ordered


def _lane_dimensions(stages: dict[Buffer, Define]) -> dict[Buffer, int]:
    """A stage's wish spreads to those that it reads, and that read it, along the same rows."""
    neighbours: dict[Buffer, list[tuple[Define, Term]]] = {buffer: [] for buffer in stages}
    for stage in stages.values():
        for read in stage.value.walk():
            if read.op == "load" and read.value in stages:
                neighbours[stage.buffer].append((stage, read))
                neighbours[read.value].append((stage, read))

    def spread(buffer: Buffer, dimension: int) -> Iterator[tuple[Buffer, int]]:
        for stage, read in neighbours[buffer]:
            own = stage.buffer.counters
            if own and read.args and read.args[-1] == own[-1]:
                if stage.buffer is buffer and own[dimension] in read.args:
                    yield read.value, read.args.index(own[dimension])
                elif stage.buffer is not buffer and read.args[dimension] in own:
                    yield stage.buffer, own.index(read.args[dimension])

    pending = [(own, own.counters.index(own.lane_counter)) for own in stages if own.lane_counter in own.counters]
    found: dict[Buffer, int] = {}
    while pending:
        buffer, dimension = pending.pop()
        if buffer not in found:
            found[buffer] = dimension
            pending += spread(buffer, dimension)
    return found


def _move_lanes(body: list[Statement]) -> None:
    stages = {own.buffer: own for own in body if isinstance(own, Define) and own.buffer.is_frozen}
    dimensions = _lane_dimensions(stages)

    def moved(items: tuple[Any, ...], buffer: Buffer) -> tuple[Any, ...]:
        dimension = dimensions[buffer]
        return *items[:dimension], *items[dimension + 1 :], items[dimension]

    def rewritten(term: Term) -> Term:
        if term.buffers.isdisjoint(dimensions):
            return term
        return rewrite_loads(
            term, lambda read: load(read.value, moved(read.args, read.value)) if read.value in dimensions else read
        )

    for buffer in dimensions:
        stage = stages[buffer]
        stage.ranges, stage.capacity = (
            list(moved(tuple(stage.ranges), buffer)),
            stage.capacity and moved(stage.capacity, buffer),
        )
        buffer.shape, buffer.counters = moved(buffer.shape, buffer), moved(buffer.counters, buffer)
    for statement in walk(body) if dimensions else ():
        if isinstance(statement, Store):
            statement.target = rewritten(statement.target)
        if isinstance(statement, Define | Store):
            statement.value = rewritten(statement.value)
        elif isinstance(statement, Assert | If):
            statement.condition = rewritten(statement.condition)
