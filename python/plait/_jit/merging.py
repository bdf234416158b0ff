"""Where paths of control meet, a name that has a value on each becomes a variable of the kernel.

A variable holds a copy of an array, where Python would hold a reference. So that nobody can tell, the two are noted as
twins, and neither may be changed in place while the other can still be read.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from plait._jit.learning import Learned, LoopPlan, Mismatch
from plait._jit.lists import Items, List, StoredList
from plait._jit.values import common_type, described, is_known, is_python, is_scalar, scalar, term_of, type_of
from plait._ops import arrays
from plait._ops.arrays import Array
from plait._ops.builder import Scope, are_equal, bounded, builder, snapshot
from plait._ops.indices import proves
from plait._ops.statements import Declare, Statement, Store
from plait._ops.terms import (
    Buffer,
    Term,
    Type,
    cast,
    constant,
    is_complex,
    is_float,
    is_integer,
    limits_of,
    load,
    next_serial,
    symbol,
)

Names = dict[Any, Any]  # values by name, and by Slot the value that it is known to hold
Pair = tuple[Buffer, Buffer, str, LoopPlan | None]
_UNSET = object()


def buffers_in(value: Any) -> Iterator[Buffer]:
    if isinstance(value, Array):
        yield value.buffer
    elif isinstance(value, StoredList):
        yield from buffers_in(value.rows)
    elif isinstance(value, tuple | list | dict | Items):
        for part in value.values() if isinstance(value, dict) else value.sources if isinstance(value, Items) else value:
            yield from buffers_in(part)


def joined_type(known: tuple[Type, bool], values: Iterable[Any]) -> tuple[Type, bool]:
    """A type for a variable that has had the type `known`, and must hold these scalars too."""
    type, was_python = known
    for value in values:
        model = scalar(Term("load", (), type, _MODEL), was_python)
        joined = common_type(model, value)
        if is_python(value) and not _fits(value, joined):
            joined = common_type(scalar(Term("load", (), joined, _MODEL)), scalar(term_of(value)))
        type, was_python = joined, was_python and is_python(value)
    return type, was_python


_MODEL = Buffer("", "", (), "var")


def _fits(value: Any, type: Type) -> bool:
    if is_integer(type) and type_of(value) != "bool":
        return limits_of(type)[0] <= value <= limits_of(type)[1] if is_known(value) else type in ("i64", "u64")
    if (is_float(type) or is_complex(type)) and is_known(value):
        return bool(abs(constant(value, type).value) != float("inf") or abs(value) == float("inf"))
    return True


class Aliases:
    """`reachable` gives the buffers that the program can still read."""

    def __init__(self, learned: Learned, reachable: Callable[[], Iterable[Buffer]]) -> None:
        self.learned, self.reachable = learned, reachable
        # With each twin, the name that they share, and the loop whose first iteration made them twins.
        self.twins: defaultdict[Buffer, dict[Buffer, tuple[str, LoopPlan | None]]] = defaultdict(dict)
        self.writes: list[Buffer] = []

    def pair(self, a: Buffer, b: Buffer, name: str, plan: LoopPlan | None) -> None:
        if a is not b:
            self.twins[a][b] = self.twins[b][a] = name, plan

    def before_write(self, buffer: Buffer) -> None:
        self.writes.append(buffer)
        self.check(buffer)

    def check(self, written: Buffer) -> None:
        if not self.twins.get(written):
            return
        live = set(self.reachable())
        for other, (name, plan) in self.twins[written].items():
            if other in live or other.role == "argument":
                if plan is not None and plan.peeled < 2:
                    plan.peeled += 1
                    raise self.learned.again()
                name = "another name" if name.startswith(".") else name
                message = (
                    f"an array is changed in place while {name} may refer to it too, which depends on the path taken"
                )
                raise Mismatch(message, f"give {name} a copy of the array")


@dataclass
class Anchor:
    """The place before a statement, where its variables are declared."""

    scope: Scope
    statement: Statement | None = None  # None while that has not been added
    serial: int = field(default_factory=next_serial)

    def declare(self, name: str, type: Type, shape: tuple[Term, ...], is_filled: bool) -> tuple[Buffer, Declare]:
        buffer, declaration = builder().declare(name.lstrip("."), type, shape, constant(0, type) if is_filled else None)
        buffer.is_named = not name.startswith(".")
        block = self.scope.block
        place = next((number for number in reversed(range(len(block))) if block[number] is self.statement), len(block))
        block.insert(place, declaration)
        return buffer, declaration


@dataclass(eq=False)
class Slot:
    """Storage for one name. The first value decides whether it is for a scalar, an array, several, or one object."""

    name: str
    key: Hashable
    anchor: Anchor
    learned: Learned
    first: Any = _UNSET
    buffer: Buffer | None = None
    parts: list[Slot] = field(default_factory=list)
    lengths: dict[int, Slot] = field(default_factory=dict)  # for the axes whose extents change
    scalars: list[Any] = field(default_factory=list)
    storage: Array | None = None
    is_adopted: bool = False

    def _part(self, label: object) -> Slot:
        name = self.name if isinstance(label, int) else f"{self.name}_length"
        return Slot(name, (self.key, label), self.anchor, self.learned)

    def _mismatch(self, value: Any) -> Mismatch:
        name = "the result" if self.name.startswith(".") else self.name
        message = f"{name} is {described(self.first)} on one path and {described(value)} on another"
        return Mismatch(message, "give it the same type and shape on every path, or use two names")

    def takes_as_it_is(self, value: Any) -> bool:
        return (
            self.buffer is not None
            and is_scalar(value)
            and (self.buffer.type, self.learned.types[self.key][1]) == (type_of(value), is_python(value))
        )

    def changes(self, value: Any) -> bool:
        """Whether a scalar would come out of it with another type."""
        own = (type_of(value), is_python(value)) if is_scalar(value) else None
        return own is not None and self.learned.types.get(self.key, own) != own

    def adopt(self, value: Array) -> bool:
        """Uses the storage of an array that nothing else refers to."""
        if self.key in self.learned.new_storage or self.learned.varying.get(self.key):
            return False
        fits = value.buffer.role in ("stage", "var") and all(extent.is_static for extent in value.shape)
        self.is_adopted = fits and value.is_writable and value.is_whole()
        if self.is_adopted:
            self.first = self.storage = value
            value.selection = None
        return self.is_adopted

    def arrays_for(self, value: Any) -> Iterator[tuple[Slot, Array]]:
        """Stores the scalars in `value`, and gives the arrays, which must all be read before any is stored."""
        if self.first is _UNSET:
            self.first = value
            self.parts = [self._part(number) for number in range(len(value))] if isinstance(value, tuple | list) else []
        if is_scalar(value) and is_scalar(self.first):
            self._store_scalar(value)
        elif isinstance(value, Array) and isinstance(self.first, Array):
            yield self, value
        elif isinstance(value, tuple | list) and type(value) is type(self.first) and len(value) == len(self.parts):
            for part, own in zip(self.parts, value, strict=True):
                yield from part.arrays_for(own)
        elif value is not self.first and not (
            is_known(value) and type(value) is type(self.first) and value == self.first
        ):
            if self.is_adopted:
                self.learned.new_storage.add(self.key)
                raise self.learned.again()
            raise self._mismatch(value)

    def _store_scalar(self, value: Any) -> None:
        self.scalars.append(value)
        known = self.learned.types.setdefault(self.key, (type_of(value), is_python(value)))
        if (joined := joined_type(known, self.scalars[::-1])) != known:
            self.learned.types[self.key] = joined
            self.learned.has_grown |= self.buffer is not None
        if self.buffer is None:
            self.buffer, declaration = self.anchor.declare(self.name, joined[0], (), is_filled=True)
            if self.anchor.statement is None and builder().scopes[-1] is self.anchor.scope:
                declaration.fill = term_of(value, self.buffer.type)
                return
        own = (
            term_of(value, self.buffer.type)
            if joined[0] == self.buffer.type
            else cast(term_of(value), self.buffer.type)
        )
        builder().store(Store([], load(self.buffer), own))

    def _allocate(self, value: Array, varying: set[int]) -> Array:
        own = builder()
        varying |= {axis for axis, extent in enumerate(value.shape) if extent.rank > self.anchor.serial}
        keys = ((self.key, axis) for axis in range(value.ndim))
        shape = [
            symbol(own.rooms[key]) if key in own.rooms else extent
            for key, extent in zip(keys, value.shape, strict=True)
        ]
        if varying or not all(extent.is_static for extent in shape):
            buffer = own.spare(self.name.lstrip("."), value.type, own.capacity(shape))
        else:
            buffer, _ = self.anchor.declare(
                self.name, value.type, tuple(shape), is_filled=self.anchor.statement is not None
            )
        return arrays.whole(
            buffer, [buffer.shape[axis] if axis in varying else extent for axis, extent in enumerate(shape)]
        )

    def store_array(self, value: Array) -> None:
        varying = self.learned.varying[self.key]
        storage = self.storage = self.storage or self._allocate(value, varying)
        pairs = enumerate(zip(value.shape, storage.shape, strict=False))
        changed = [axis for axis, pair in pairs if axis not in varying and not are_equal(*pair)]
        is_alike = (value.ndim, value.type) == (storage.ndim, storage.type)
        if self.is_adopted and (changed or not is_alike):
            self.learned.new_storage.add(self.key)
            raise self.learned.again()
        if is_alike and any(value.shape[axis].has_data or storage.shape[axis].has_data for axis in changed):
            varying.update(changed)
            raise self.learned.again()
        if changed or not is_alike:
            error = self._mismatch(value)
            error.last_resort = (lambda: varying.update(changed)) if is_alike else None
            raise error
        for axis in sorted(varying):
            if not proves(storage.shape[axis] - value.shape[axis]):
                builder().room_for(value.shape[axis], (self.key, axis))
            if axis not in self.lengths:
                self.lengths[axis] = self._part(f"length {axis}")
            self.lengths[axis]._store_scalar(scalar(value.shape[axis], is_python=True))
        target = arrays.resized(storage, value.shape)
        arrays.assign(target, lambda element: element, value, is_rebinding=True)

    def value(self) -> Any:
        if self.buffer is not None:
            return scalar(
                snapshot(load(self.buffer)),
                self.learned.types[self.key][1] and self.learned.types[self.key][0] == self.buffer.type,
            )
        if self.storage is not None:
            shape = list(self.storage.shape)
            for axis, length in self.lengths.items():
                shape[axis] = bounded(term_of(length.value()), shape[axis], length.name)
            return self.storage.view(shape, lambda at: at)
        if isinstance(self.first, tuple | list):
            items = [part.value() for part in self.parts]
            return (
                List(items, getattr(self.first, "site", None))
                if isinstance(self.first, list)
                else tuple.__new__(type(self.first), items)
            )
        return self.first

    def buffers(self) -> Iterator[Buffer]:
        if own := self.buffer or (self.storage and self.storage.buffer):
            yield own
        for part in (*self.parts, *self.lengths.values()):
            yield from part.buffers()


class Merge:
    """The variables of one `if` or loop."""

    def __init__(self, slots: dict[str, Slot], aliases: Aliases) -> None:
        self.slots, self.aliases = slots, aliases

    def arrive(
        self, names: Names, live: set[str], entering: LoopPlan | None = None, later: list[Pair] | None = None
    ) -> None:
        """Stores the present values. `entering` is the loop that is about to start, if one is.

        With `later`, the twins that this makes are added to that, because the code that comes next never follows it.
        """
        changed = [
            (slot, names[name])
            for name, slot in self.slots.items()
            if name in names and name in live and names.get(slot, _UNSET) is not names[name]
        ]
        moves = [pair for slot, value in changed for pair in slot.arrays_for(value)]
        overwritten = {slot.storage.buffer for slot, _ in moves if slot.storage}
        copies = [arrays.copied(value) if value.buffer in overwritten else value for _, value in moves]
        for (slot, _), own in zip(moves, copies, strict=True):
            slot.store_array(own)
        own_buffers = {buffer for slot in self.slots.values() for buffer in slot.buffers()}
        first_holders: dict[Buffer, Buffer] = {}
        for slot, value in moves:
            assert slot.storage is not None
            held, source = slot.storage.buffer, value.buffer
            inherited = [twin for twin in self.aliases.twins[source] if twin not in own_buffers]
            for twin in first_holders.setdefault(source, held), *inherited, *([source] * (source not in overwritten)):
                pair = held, twin, slot.name, entering
                self.aliases.pair(*pair) if later is None else later.append(pair)

    def resume(self, names: Names) -> None:
        """Gives each name the value of its variable."""
        for name, slot in self.slots.items():
            if slot.first is _UNSET:
                names.pop(name, None)
            else:
                names[name] = names[slot] = slot.value()
