"""Lists, ranges, and the other things that a loop can run over."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any

from plait._jit.learning import Mismatch
from plait._jit.values import Listlike, array_of, described, is_scalar, python_int, result_of, scalar, term_of
from plait._ops import arrays, views
from plait._ops.arrays import ONE, ZERO, Array
from plait._ops.builder import Variable, are_equal, bounded, builder, constant_of, decide, ensure, fail, snapshot
from plait._ops.facts import evaluate
from plait._ops.indexing import position_in
from plait._ops.indices import count_of_steps, greatest, proves
from plait._ops.statements import Break, For, NeedsConstant, Unsupported, walk
from plait._ops.terms import Term, Type, compare, constant, index, select, symbol

MOST_WRITTEN_OUT = 128
_MOST_SPARE_ROWS = 2**22


class List(list[Any]):
    """A list whose items are known one by one. `site` is where it was made, and None if it is the caller's."""

    python_class = list

    def __init__(self, items: Iterable[Any], site: Hashable) -> None:
        super().__init__(items)
        self.site, self.scope = site, builder().scopes[-1]


@dataclass
class Items(Listlike):
    """A sequence that is given by its length, which may be negative if it is empty, and a function.

    A loop over it is easiest to read if its counter starts at `origin`, and goes down if `is_reversed`.
    """

    count: Term
    item: Callable[[Term], Any]
    origin: Term = ZERO
    is_reversed: bool = False
    sources: tuple[Any, ...] = ()  # the arrays that it reads
    python_class: type = range
    step: Term | None = None  # of a range

    def as_array(self) -> Array:
        if self.step is None:
            raise Unsupported(
                f"a {self.python_class.__name__} cannot stand for an array", "loop over it, or index the arrays"
            )
        return arrays.compute([greatest(self.count, 0)], lambda at: term_of(self.item(at)), "steps")


def range_of(start: Term, stop: Term, step: Term) -> Items:
    ensure(compare("!=", step, 0), ValueError, "range() arg 3 must not be zero")
    up, down = count_of_steps(start, stop, step), count_of_steps(stop, start, -step)
    count = up if proves(step) else down if proves(-step) else snapshot(select(step > 0, up, down), "count")
    origin = start if step == 1 or step == -1 else ZERO
    return Items(count, lambda at: python_int(start + at * step), origin, step == -1, step=step)


def rows_of(array: Array, is_python: bool = False) -> Items:
    if array.ndim == 0:
        raise fail(TypeError, "iteration over a 0-d array")

    def row(at: Term) -> Any:
        part = views.pick(array, 0, at)
        return scalar(arrays.as_scalar(part), is_python) if part.ndim == 0 else part

    return Items(array.shape[0], row, sources=(array,), python_class=list)


def sequence_of(value: Any) -> Items | list[Any]:
    if isinstance(value, Items):
        return value
    if isinstance(value, range):
        return range_of(*(constant(each, "i64") for each in (value.start, value.stop, value.step)))
    if isinstance(value, Array) and value.rows and not value.buffer.is_named:
        return list(value.rows)
    if isinstance(value, Array | StoredList):
        return rows_of(array_of(value), isinstance(value, StoredList) and value.is_python)
    if isinstance(value, tuple | list | dict | str):
        return list(value)
    if is_scalar(value) or value is None:
        raise fail(TypeError, f"{described(value)} is not iterable")
    raise Unsupported(f"{described(value)} cannot be looped over", "loop over a range, an array, a tuple or a list")


def fixed_count(count: Term, what: str) -> int:
    """A count that sizes decide becomes a constant of the kernel."""
    if count.is_static:
        known = evaluate(count)
        if known > MOST_WRITTEN_OUT:
            raise Unsupported(f"{what} is {known}, and at most {MOST_WRITTEN_OUT} can be written out", "use an array")
        if known > 0:
            are_equal(count, known)
        else:
            decide(count <= 0)
        return max(known, 0)
    return constant_of(count, what, "use an array")


def unpacked(value: Any) -> list[Any]:
    """Its items, one by one."""
    own = sequence_of(value)
    if isinstance(own, list):
        return own
    return [own.item(constant(number, "i64")) for number in range(fixed_count(own.count, "the number of items"))]


class StoredList(Listlike):
    """A list that a loop fills. Its items are the rows of one array, so they all have one shape."""

    python_class = list

    def __init__(self, site: Hashable, type: Type, is_python: bool) -> None:
        own = builder()
        self.site, self.type, self.is_python = site, type, is_python
        self.depth = len(own.scopes)
        self.cursor = Variable("length", ZERO)

        self.rows: Array | None = None
        # The length once the loops that have appended are over, if sizes decide it, and those loops.
        self.length: Term | None = ZERO
        self.loops: list[For] = []

    def _declare(self, type: Type, shape: tuple[Term, ...]) -> Array:
        for extent in shape:
            if not extent.is_static:
                raise NeedsConstant(extent, "the shape of this list's items", "give them all one shape", True)
        room = builder().rooms.get(self.site)
        return arrays.whole(builder().spare("items", type, (symbol(room) if room else ZERO, *shape)))

    def as_array(self) -> Array:
        # One that is read before its first append is taken to hold numbers.
        self.rows = self.rows or self._declare(self.type, ())
        is_open = any(scope.owner is not None for scope in builder().scopes[self.depth :])
        may_break = any(isinstance(each, Break) for loop in self.loops for each in walk(loop.body))
        if self.length is not None and not is_open and not may_break:
            return views.strided(self.rows, 0, 0, self.length)
        count = self.cursor.value
        if not is_open or self.site in builder().rooms:
            count = bounded(count, self.rows.buffer.shape[0], "length")
        return views.strided(self.rows, 0, 0, count)

    def _most_appends(self) -> Term | None:
        own, most = builder(), ONE
        for scope in own.scopes[self.depth :]:
            trips = scope.owner.range.hi - scope.owner.range.lo if isinstance(scope.owner, For) else None
            if trips is None or not trips.is_static:
                self.length = None
            if scope in own.loops:
                bound = None if trips is None else own.facts.upper_bound(trips)
                if bound is None or not isinstance(scope.owner, For):
                    return None
                most *= greatest(bound, 0)
                self.loops.append(scope.owner)
        # One that only some iterations append to may stay far shorter.
        return None if self.length is None and evaluate(most) > _MOST_SPARE_ROWS else most

    def append(self, item: Array, count: Term = ONE) -> None:
        """Adds `count` copies of it."""
        most, end = self._most_appends(), self.cursor.value + count
        rows = self.rows = self.rows or self._declare(item.type, item.shape)
        if item.ndim != rows.ndim - 1 or not all(map(are_equal, item.shape, rows.shape[1:])):
            raise Mismatch("the items of a list that a loop fills must have one shape", "fill an array instead")
        if most is None or not count.is_static or self.site in builder().rooms:
            builder().room_for(end, self.site)
            self.length = None
        else:
            rows.shape = rows.buffer.shape = (rows.shape[0] + most * count, *rows.shape[1:])
            self.length = None if self.length is None else self.length + most * count
        arrays.assign(views.strided(rows, 0, end - count, count), lambda element: element, item, is_rebinding=True)
        self.cursor.value = end

    def pop(self) -> Any:
        self.length = None
        last = self.item(index(-1))
        self.cursor.value -= 1
        return arrays.copied(last) if isinstance(last, Array) else last

    def row(self, position: Term) -> Array:
        rows = self.as_array()
        return views.pick(rows, 0, position_in(position, rows.shape[0]))

    def item(self, position: Term) -> Any:
        row = self.row(position)
        return result_of(row) if row.ndim or not self.is_python else scalar(arrays.as_scalar(row), is_python=True)
