"""Arrays, which are views of buffers, and the two things that every operator does: compute one, or assign to one."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from plait._ops.builder import are_equal, builder, ensure, fail, hint_of, snapshot
from plait._ops.indices import proves, substitute
from plait._ops.layouts import Factored, factored, in_storage_order, is_better_recomputed, joined, without_sure_tests
from plait._ops.statements import Range, Store
from plait._ops.terms import (
    Buffer,
    Index,
    Operand,
    Term,
    Type,
    call,
    cast,
    constant,
    counters_for,
    equal,
    index,
    like,
    load,
    new_counter,
    part_type,
    product,
    type_of,
)

Shape = tuple[Term, ...]
Indices = Sequence[Term]
ZERO, ONE = index(0), index(1)


@dataclass
class Selection:
    """Where the elements of `values[mask]` came from. Most readers can then test the mask, and need no packed copy."""

    mask: Array
    values: Array
    version: int
    loops: int  # the serial of the innermost loop around it


@dataclass(eq=False)
class Array:
    buffer: Buffer
    shape: Shape
    place: Callable[[Indices], Indices]  # from its indices to the buffer's
    part: str = ""  # "real" or "imag", of a complex buffer; or the type as which the buffer's bits are read
    is_writable: bool = True
    may_repeat: bool = False  # several of its elements may be one of the buffer's
    selection: Selection | None = None
    rows: Sequence[Array] = ()  # equal to its own, for whoever unpacks it before it has a name
    terms: tuple[Array, Sequence[int]] | None = None  # what it is the sum of, and along which axes

    @property
    def type(self) -> Type:
        return part_type(self.buffer.type) if self.part in ("real", "imag") else self.part or self.buffer.type

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Term:
        return product(self.shape)

    def at(self, indices: Sequence[Index]) -> Term:
        """An element, as it is when the statement that holds this term runs."""
        whole = _element(self.buffer, self.place([index(each) for each in indices]))
        return call("bitcast" if self.part == self.type else self.part, whole, type=self.type) if self.part else whole

    def __getitem__(self, indices: Index | tuple[Index, ...]) -> Term:
        return self.at(indices if isinstance(indices, tuple) else (indices,))

    def __setitem__(self, indices: Index | tuple[Index, ...], value: Operand) -> None:
        place = self[indices]
        builder().store(_store([], place, like(place, value)))

    def view(self, shape: Sequence[Index], place: Callable[[Indices], Indices]) -> Array:
        result, inner = copy.copy(self), self.place
        result.rows, result.terms = (), None
        result.shape, result.place, result.selection = tuple(map(index, shape)), lambda at: inner(place(at)), None
        return result

    def is_whole(self) -> bool:
        """Whether it is its buffer, element for element."""
        counters = counters_for(self.shape)
        same = [counter if extent != 1 else ZERO for counter, extent in zip(counters, self.buffer.shape, strict=False)]
        return self.shape == self.buffer.shape and not self.part and list(self.place(counters)) == same

    def dense_axis(self) -> int | None:
        """The axis along which NumPy would have its neighbours side by side in memory."""
        counters = counters_for(self.shape)
        return _dense_axis(self.at(counters), counters)

    def selected(self) -> Selection | None:
        own = self.selection
        return own if own and (own.version, own.loops) == (self.buffer.version, loop_serial()) else None


Value = Array | Term


def _element(buffer: Buffer, at: Indices) -> Term:
    if buffer.is_recomputed and buffer.body is not None:
        return substitute(buffer.body, {own.value: place for own, place in zip(buffer.counters, at, strict=True)})
    if buffer.table is not None and all(
        own.is_constant and 0 <= own.value < n.value for own, n in zip(at, buffer.shape, strict=True)
    ):
        return constant(buffer.table[tuple(own.value for own in at)], buffer.type)
    return load(buffer, at)


def loop_serial() -> int:
    return builder().facts.loop_serial


def whole(buffer: Buffer, shape: Sequence[Term] | None = None) -> Array:
    return Array(buffer, buffer.shape if shape is None else tuple(shape), lambda at: at)


def shape_of(value: Value) -> Shape:
    return value.shape if isinstance(value, Array) else ()


def as_array(value: Value) -> Array:
    return value if isinstance(value, Array) else compute((), lambda: value)


def as_scalar(array: Array) -> Term:
    return snapshot(array.at([0] * array.ndim))


def shape_text(shape: Sequence[Term]) -> str:
    return str(tuple(hint_of(extent) if extent.is_static else "n" for extent in shape)).replace("'", "")


def _dense_axis(term: Term, counters: Indices) -> int | None:
    votes = set()
    for read in term.walk():
        if read.op == "load" and read.args and (dense := read.args[read.value.dense_axis]).symbols:
            axes = [axis for axis, counter in enumerate(counters) if counter != 0 and read.mentions(counter)]
            if len(axes) > 1 or sum(counter != 0 for counter in counters) == 1:
                votes.add(max((axis for axis in axes if dense.mentions(counters[axis])), default=None))
    last = max((axis for axis, counter in enumerate(counters) if counter != 0), default=None)
    return votes.pop() if len(votes) == 1 else last if votes or term.op != "load" else None


def compute(
    shape: Sequence[Index],
    element: Callable[..., Term],
    name: str = "t",
    keeps_order: bool = False,
    order: Sequence[int] | None = None,
    is_factored: bool = True,
) -> Array:
    """A new array. `element` takes an index for each dimension, and adds no statement.

    Where layouts are free, the array cannot be written, and `order` may give that of its dimensions in memory.
    """
    if not builder().has_free_layouts:
        return writable(shape, element, name, keeps_order)
    extents = tuple(map(index, shape))
    found = factored(extents, element) if is_factored else Factored.plainly(extents, element)
    value = without_sure_tests(found.value)
    counters = [own for axis in order or range(len(extents)) for own in found.counters[axis] if value.mentions(own)]
    value, counters, places = joined(value, counters if order else in_storage_order(value, counters))
    buffer = builder().define(name, counters, value)
    buffer.is_frozen, buffer.is_recomputed = True, not order and is_better_recomputed(value, counters)

    def place(at: Indices) -> Indices:
        point = found.point(at)
        return [point[own.value] if own.op == "symbol" else substitute(own, point) for own in places]

    return Array(buffer, extents, place)


def stored(array: Array) -> Array:
    """The same values in a stage that stays one, as a product wants its operands and its result."""
    if array.buffer.is_recomputed:
        source = array
        array = compute(array.shape, lambda *at: source.at(at), array.buffer.name, order=range(array.ndim))
    array.buffer.is_named = True
    return array


def writable(shape: Sequence[Index], element: Callable[..., Term], name: str = "t", keeps_order: bool = False) -> Array:
    """As `compute`, in row-major order."""
    extents = tuple(map(index, shape))
    indices = counters_for(extents)
    axes = [axis for axis, own in enumerate(indices) if own != 0]
    counters, value = [indices[axis] for axis in axes], element(*indices)
    buffer = builder().define(name, counters, value)
    if keeps_order and len(counters) > 1 and (dense := _dense_axis(value, counters)) is not None:
        buffer.dense_axis = dense
    return Array(buffer, extents, lambda at: [at[axis] for axis in axes])


def allocate(shape: Sequence[Index], type: Type, name: str = "t", fill: Any = 0) -> Array:
    """A var. With None for `fill`, the caller writes each element before any is read."""
    extents = tuple(map(index, shape))
    own = builder()
    if all(extent.is_static for extent in extents):
        buffer, declaration = own.declare(name, type, extents, None if fill is None else constant(fill, type))
        own.emit(declaration)
        return whole(buffer)
    result = whole(own.spare(name, type, own.capacity(extents)), extents)
    if fill is not None:
        assign(result, lambda: constant(fill, type), is_rebinding=True)
    return result


def table(values: np.ndarray[Any, Any], name: str = "table") -> Array:
    """A new array that holds these numbers."""
    type, shape = type_of(values.dtype), tuple(map(index, values.shape))
    if values.size <= 1:
        return compute(shape, lambda *at: constant(values.item() if values.size else 0, type))
    bounds = (index(int(values.min())), index(int(values.max()))) if type == "i64" else None
    known, key = builder().scopes[0].known, ("table", type, values.shape, values.tobytes())
    result = whole(known.setdefault(key, Buffer(name, type, shape, "table", bounds=bounds, table=values)))
    return result if builder().has_free_layouts else copied(result)


def copied(array: Array, type: Type = "", keeps_order: bool = False) -> Array:
    name = f"{array.buffer.name}_copy"
    return writable(array.shape, lambda *at: cast(array.at(at), type or array.type), name, keeps_order)


def ensure_same_extent(a: Term, b: Term, message: str) -> None:
    if not are_equal(a, b):
        ensure(equal(a, b), ValueError, message)


def _is_one(extent: Term) -> bool:
    return are_equal(extent, 1)


def broadcast_shape(shapes: Sequence[Shape], exception: type[Exception] = ValueError) -> Shape:
    rank = max(map(len, shapes), default=0)
    result = [ONE] * rank
    for shape in shapes:
        for axis, extent in enumerate(shape, rank - len(shape)):
            known = result[axis]
            if known == 1 or extent == 1 or extent == known:
                result[axis] = extent if known == 1 else known
            elif are_equal(known, extent) or _is_one(extent):
                continue
            elif _is_one(known):
                result[axis] = extent
            else:
                message = f"operands could not be broadcast together with shapes {' '.join(map(shape_text, shapes))}"
                ensure(equal(known, extent), exception, message)
                result[axis] = extent if known.has_data else known
    return tuple(result)


def broadcast(array: Array, shape: Shape) -> Array:
    """Leading extents of 1 may be dropped, as an assignment drops them."""
    if array.shape == shape:
        return array
    shift = len(shape) - array.ndim

    def message() -> str:
        return f"could not broadcast input array from shape {shape_text(array.shape)} into shape {shape_text(shape)}"

    sources: list[int | None] = []
    for axis, extent in enumerate(array.shape, shift):
        if extent != 1 and axis >= 0 and are_equal(extent, shape[axis]):
            sources.append(axis)
        elif _is_one(extent):
            sources.append(None)
        else:
            ensure(equal(extent, shape[axis] if axis >= 0 else ONE), ValueError, message())
            sources.append(axis if axis >= 0 else None)

    def place(at: Indices) -> Indices:
        # An extent that only a check makes equal tells the compiler nothing about the index.
        own = (ZERO if axis is None else at[axis] for axis in sources)
        return [within(each, extent) for each, extent in zip(own, array.shape, strict=True)]

    result = array.view(shape, place)
    result.is_writable = False
    return result


def within(position: Term, extent: Term) -> Term:
    """An index that is known to be below `extent`, in a form that the compiler will accept."""
    if position == 0 or proves(extent - 1 - position, False) or (extent - _end_of(position)).is_static:
        return position
    return position if _end_of(position).has_data else Term("checked", (position, extent), "i64", None)


def resized(array: Array, shape: Sequence[Term]) -> Array:
    """Under extents that have been checked to be no larger than its own."""
    return array.view(shape, lambda at: list(map(within, at, array.shape)))


def _end_of(position: Term) -> Term:
    end: Term = position.value.hi if position.op == "symbol" and position.value.kind == "counter" else position
    return end


def elements(values: Sequence[Value], shape: Shape) -> Callable[[Indices], list[Term]]:
    """The element of each value at one index of `shape`."""
    views = [broadcast(value, shape) if isinstance(value, Array) else value for value in values]
    return lambda at: [view.at(at) if isinstance(view, Array) else view for view in views]


def identity_of(array: Array) -> object:
    """Equal for two arrays only if they hold the same values."""

    def of_term(term: Term, counters: Indices, versions: dict[Buffer, int]) -> object:
        if term.op == "load":
            return of_buffer(term.value, versions[term.value]), *(of_term(arg, counters, versions) for arg in term.args)
        if not term.args:
            return counters.index(term) if term in counters else term
        value = None if term.op == "checked" else term.value
        return term.op, term.type, value, *(of_term(arg, counters, versions) for arg in term.args)

    def of_buffer(buffer: Buffer, version: int) -> object:
        if version or buffer.body is None or buffer.is_named:
            return buffer, version
        return buffer.shape, of_term(buffer.body, buffer.counters, buffer.read_versions)

    counters = counters_for(array.shape)
    element = array.at(counters)
    return array.shape, of_term(element, counters, {buffer: buffer.version for buffer in element.buffers})


def common_selection(values: Sequence[Value]) -> tuple[Array, list[Value]] | None:
    """The mask, if one has selected all of the arrays among `values`, and the values before it did."""
    selections = [value.selected() for value in values if isinstance(value, Array)]
    if not selections or not all(selections):
        return None
    masks = [selection.mask for selection in selections if selection]
    if any(mask is not masks[0] and identity_of(mask) != identity_of(masks[0]) for mask in masks[1:]):
        return None
    origins = (selection.values for selection in selections if selection)
    return masks[0], [next(origins) if isinstance(value, Array) else value for value in values]


def elementwise(operation: Callable[..., Term], *values: Value, name: str = "t") -> Array:
    """`operation` on the elements of the values, broadcast together."""
    common = common_selection(values)
    if common:
        first = next(value for value in values if isinstance(value, Array))
        values = tuple(
            value.view(first.shape, lambda at: at) if isinstance(value, Array) else value for value in values
        )
    shape = broadcast_shape([shape_of(value) for value in values])
    operands = elements(values, shape)
    result = compute(shape, lambda *at: operation(*operands(at)), name, keeps_order=True)
    if common:
        result.selection = Selection(common[0], elementwise(operation, *common[1], name=name), 0, loop_serial())
    return result


def _store(ranges: list[Range], place: Term, value: Term, may_repeat: bool = False) -> Store:
    if place.op == "bitcast":
        place, value = place.args[0], call("bitcast", value, type=place.args[0].type)
    elif place.op != "load":
        whole = place.args[0]
        real, imag = (value if part == place.op else call(part, whole, type=place.type) for part in ("real", "imag"))
        place, value = whole, call("complex", real, imag, type=whole.type)
    return Store(ranges, place, value, may_repeat)


def _store_counters(target: Array) -> tuple[list[Term], list[Term]]:
    """Counters that run over the buffer's own indices where they can, and the index of `target` that each gives."""
    indices = counters_for(target.shape)
    places, counters = target.place(indices), []
    for axis, own in enumerate(indices):
        if own != 0:
            offsets = (place - own for place in places if place.mentions(own))
            offset = next(offsets, ZERO)
            is_shifted = not offset.has_data and not any(other != 0 and offset.mentions(other) for other in indices)
            if offset != 0 and is_shifted:
                own = new_counter(offset, offset + target.shape[axis])
                indices[axis] = own - offset
            counters.append(own)
    return counters, indices


def assign(target: Array, operation: Callable[..., Term], *values: Value, is_rebinding: bool = False) -> None:
    """Stores `operation` of the values in `target`. All of them are read before anything is written."""
    if not target.is_writable:
        raise fail(ValueError, "assignment destination is read-only")
    if not is_rebinding:
        builder().before_write(target.buffer)
    counters, indices = _store_counters(target)
    place = target.at(indices)
    operands = elements(values, target.shape)(indices)
    for number, value in enumerate(values):
        is_elsewhere = bool(counters) and (operands[number] != place or target.may_repeat)
        if isinstance(value, Array) and value.buffer is target.buffer and is_elsewhere:
            operands[number] = broadcast(copied(value), target.shape).at(indices)
    result = cast(operation(*operands), target.type)
    if result != place:
        builder().store(_store(list(map(Range.of, counters)), place, result, target.may_repeat))


def store(target: Array, value: Value) -> None:
    assign(target, lambda element: element, value)
