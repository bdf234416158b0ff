"""Subscripts, with NumPy's meaning: negative indices, clipped slices, arrays of indices, and masks."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from types import EllipsisType
from typing import Any

from plait._ops.arrays import (
    ONE,
    ZERO,
    Array,
    Indices,
    Selection,
    Value,
    assign,
    broadcast,
    broadcast_shape,
    common_selection,
    compute,
    copied,
    identity_of,
    loop_serial,
    resized,
    shape_of,
    store,
    whole,
)
from plait._ops.builder import Variable, are_equal, bounded, builder, ensure, failure, looping, snapshot
from plait._ops.facts import evaluate
from plait._ops.indices import count_of_steps, greatest, least, proves
from plait._ops.statements import NeedsConstant
from plait._ops.terms import Term, call, cast, compare, equal, index, reduction, select
from plait._ops.views import expand, pick, replaced, strided


@dataclass
class Slice:
    start: Term | None = None
    stop: Term | None = None
    step: Term | None = None


Subscript = Term | Slice | Array | EllipsisType | None


def _wrapped(position: Term, extent: Term) -> Term:
    if proves(position):
        return position
    return position + extent if proves(-1 - position) else call("wrap", position, extent)


def checked(position: Term, extent: Term, exception: type[BaseException], message: str) -> Term:
    """`position`, which fails where it is used unless it lies in 0..extent."""
    if proves(position) and proves(extent - 1 - position):
        return position
    return Term("checked", (position, extent), "i64", failure(exception, message))


def position_in(position: Term, extent: Term, axis: int = 0) -> Term:
    """An index that may count from the end."""
    if position.type == "u64":
        position = call("min", position, 2**63 - 1)
    position = cast(position, "i64")
    if position.is_static and extent.is_static:
        message = f"index {evaluate(position)} is out of bounds for axis {axis} with size {evaluate(extent)}"
        for holds in position < extent, -extent <= position:
            ensure(holds, IndexError, message)
    wrapped = _wrapped(position, extent)
    if wrapped.op == "wrap" and not position.has_data and proves(position + extent) and proves(extent - 1 - position):
        return wrapped
    return checked(wrapped, extent, IndexError, f"an index is out of bounds for axis {axis}")


def range_of(part: Slice, extent: Term) -> tuple[Term, Term, Term]:
    """The first index, the count and the step."""
    step = ONE if part.step is None else part.step
    ensure(compare("!=", step, 0), ValueError, "slice step cannot be zero")
    is_forward = proves(step) or (False if proves(-step) else None)
    if is_forward is None:
        raise NeedsConstant(step, "the direction of this slice", "write its step as abs(step), or as -abs(step)", True)
    lowest, highest = (ZERO, extent) if is_forward else (index(-1), extent - 1)

    def end(given: Term | None, usual: Term) -> Term:
        if given is None:
            return usual
        inside = _wrapped(given, extent)
        clipped = least(greatest(inside, lowest), highest)
        return snapshot(clipped, "end") if clipped.has_data and clipped != inside else clipped

    if is_forward:
        start = end(part.start, lowest)
        return start, greatest(count_of_steps(start, end(part.stop, highest), step), 0), step
    start = end(part.start, highest)
    return start, greatest(count_of_steps(end(part.stop, lowest), start, -step), 0), step


@contextlib.contextmanager
def every_index(shape: Sequence[Term]) -> Iterator[list[Term]]:
    """Loops over the indices in row-major order."""
    with contextlib.ExitStack() as loops:
        yield [ZERO if extent == 1 else loops.enter_context(looping(0, extent)) for extent in shape]


def _once_for(mask: Array, what: str, make: Callable[[], Any]) -> Any:
    known, key = builder().scopes[-1].known, (what, identity_of(mask))
    if key not in known:
        known[key] = make()
    return known[key]


def _count_of(mask: Array) -> Term:
    return bounded(reduction("sum", mask.shape, lambda *at: cast(mask.at(at), "i64")), mask.size, "count")


def _pack(mask: Array, sources: Sequence[Callable[[Indices], Term]], name: str) -> list[Array]:
    """The value of each source where the mask holds, in order."""
    count = _once_for(mask, "count", lambda: _count_of(mask))
    capacity = builder().capacity([mask.size])
    results = [whole(builder().spare(name, source([ZERO] * mask.ndim).type, capacity)) for source in sources]
    cursor = Variable("cursor", ZERO)
    with every_index(mask.shape) as at:
        # A store that the next one overwrites costs less than a branch that is hard to predict.
        for result, source in zip(results, sources, strict=True):
            result[cursor.value] = source(at)
        cursor.value += cast(mask.at(at), "i64")
    return [strided(result, 0, 0, count) for result in results]


def nonzero(mask: Array) -> list[Array]:
    results = _pack(copied(mask), [operator.itemgetter(axis) for axis in range(mask.ndim)], "position")
    for result, extent in zip(results, mask.shape, strict=True):
        result.buffer.bounds = ZERO, extent - 1
    return results


def _shared_positions(mask: Array) -> list[Array]:
    positions: list[Array] = _once_for(copied(mask), "positions", lambda: nonzero(mask))
    return positions


def _select(array: Array, given: Array) -> Array:
    mask, name = copied(given), f"{array.buffer.name}_selected"
    values = copied(resized(array, mask.shape))
    if mask.size.has_data:
        # Such masks mostly select from several arrays, which can then share the one pass that has no lanes.
        positions = _shared_positions(given)
        result = compute(positions[0].shape, lambda at: array.at([each[at] for each in positions]), name)
    else:
        (result,) = _pack(mask, [values.at], name)
    result.selection = Selection(mask, values, result.buffer.version, loop_serial())
    return result


def _is_mask(subscript: Subscript) -> bool:
    return isinstance(subscript, Array) and subscript.type == "bool"


@dataclass
class _Subscripted:
    """What is left once slices and integers are applied: the arrays of indices, by the first axis that each takes."""

    view: Array
    arrays: dict[int, Array]
    are_adjacent: bool

    def only_mask(self) -> tuple[int, Array] | None:
        (axis, mask), *others = self.arrays.items()
        return (axis, mask) if _is_mask(mask) and not others and self.are_adjacent else None

    def gathered(self) -> Array:
        view = self.view
        positions: dict[int, Array] = {}
        for axis, given in self.arrays.items():
            given = copied(given) if given.buffer is view.buffer else given
            positions.update(enumerate(_shared_positions(given) if _is_mask(given) else [given], axis))
        shape = broadcast_shape([each.shape for each in positions.values()], IndexError)
        positions = {axis: broadcast(each, shape) for axis, each in positions.items()}
        others = [axis for axis in range(view.ndim) if axis not in positions]
        first = min(positions) if self.are_adjacent else 0
        here = builder().place

        def place(at: Indices) -> Indices:
            own, rest = at[first : first + len(shape)], iter([*at[:first], *at[first + len(shape) :]])
            builder().place, later = here, builder().place
            indices = [
                position_in(positions[axis].at(own), extent, axis) if axis in positions else next(rest)
                for axis, extent in enumerate(view.shape)
            ]
            builder().place = later
            return indices

        extents = [view.shape[axis] for axis in others]
        result = view.view([*extents[:first], *shape, *extents[first:]], place)
        result.may_repeat = True
        return result


def _subscripted(array: Array, subscripts: Sequence[Subscript]) -> _Subscripted:
    taken = sum(
        each.ndim if isinstance(each, Array) and _is_mask(each) else each not in (None, ...) for each in subscripts
    )
    ensure(index(sum(each is ... for each in subscripts)) <= 1, IndexError, "an index can only have a single ellipsis")
    message = f"too many indices for array: array is {array.ndim}-dimensional, but {taken} were indexed"
    ensure(index(taken) <= array.ndim, IndexError, message)
    view, axis, given_axis = array, 0, 0
    arrays: dict[int, Array] = {}
    for subscript in subscripts:
        before = view.ndim - axis
        if subscript is None:
            view, axis = expand(view, [axis]), axis + 1
        elif subscript is ...:
            axis += array.ndim - taken
        elif isinstance(subscript, Slice):
            view, axis = strided(view, axis, *range_of(subscript, view.shape[axis])), axis + 1
        elif isinstance(subscript, Term):
            view = pick(view, axis, position_in(subscript, view.shape[axis], given_axis))
        else:
            for own, extent in zip(subscript.shape if _is_mask(subscript) else (), view.shape[axis:], strict=False):
                if not are_equal(own, extent):
                    ensure(equal(own, extent), IndexError, "boolean index did not match indexed array")
            arrays[axis] = subscript
            axis += subscript.ndim if _is_mask(subscript) else 1
        given_axis += before - (view.ndim - axis)
    advanced = [number for number, each in enumerate(subscripts) if isinstance(each, Array | Term)]
    return _Subscripted(view, arrays, not advanced or advanced[-1] - advanced[0] < len(advanced))


def get(array: Array, subscripts: Sequence[Subscript]) -> Array:
    """A view, unless there are arrays among the subscripts."""
    found = _subscripted(array, subscripts)
    if not found.arrays:
        return found.view
    if (only := found.only_mask()) and only[1].ndim == found.view.ndim:
        return _select(found.view, only[1])
    gathered = found.gathered()
    return compute(gathered.shape, lambda *at: gathered.at(at), f"{array.buffer.name}_taken")


def put(array: Array, subscripts: Sequence[Subscript], value: Value) -> None:
    found = _subscripted(array, subscripts)
    view = found.view
    if not found.arrays:
        return store(view, value)
    if only := found.only_mask():
        axis, mask = only
        after = view.ndim - axis - mask.ndim
        common = common_selection([value]) if mask.ndim == view.ndim else None
        if common and identity_of(common[0]) == identity_of(copied(mask)):
            value = common[1][0]
        elif len(shape_of(value)) > after:
            return store(found.gathered(), value)
        spread = expand(mask, range(mask.ndim, mask.ndim + after))
        return assign(view, lambda test, new, old: select(test, cast(new, old.type), old), spread, value, view)
    return store(found.gathered(), value)


def update_at(array: Array, subscripts: Sequence[Subscript], operation: Callable[..., Term], *values: Value) -> None:
    """Applies `operation` to each element as many times as the subscripts name it."""
    found = _subscripted(array, subscripts)
    update_each(found.gathered() if found.arrays else found.view, operation, *values)


def update_each(target: Array, operation: Callable[..., Term], *values: Value) -> None:
    """One element of the view after the other."""
    builder().before_write(target.buffer)
    operands = [broadcast(copied(each), target.shape) if isinstance(each, Array) else each for each in values]
    with every_index(target.shape) as at:
        terms = [each.at(at) if isinstance(each, Array) else each for each in operands]
        target[tuple(at)] = cast(operation(target.at(at), *terms), target.type)


def along(array: Array, positions: Array, axis: int) -> Array:
    """The elements that `positions` picks along one axis, as a view."""
    ensure(equal(index(array.ndim), positions.ndim), ValueError, "`indices` and `arr` must have the same dimensions")
    shape = broadcast_shape([tuple(replaced(array.shape, axis, ONE)), positions.shape])
    source = broadcast(array, tuple(replaced(shape, axis, array.shape[axis])))
    picks = broadcast(copied(positions), shape)
    result = source.view(shape, lambda at: replaced(at, axis, position_in(picks.at(at), array.shape[axis], axis)))
    result.is_writable, result.may_repeat = array.is_writable, True
    return result


def elements_along(array: Array, positions: Array, axis: int) -> Array:
    """As `along`, but it has the shape of `positions`, which may be smaller than the array and is not broadcast."""
    for own, extent in zip(replaced(positions.shape, axis), replaced(array.shape, axis), strict=True):
        ensure(own <= extent, ValueError, "the indices are larger than the array")
    here = builder().place

    def place(at: Indices) -> Indices:
        builder().place, later = here, builder().place
        position = position_in(positions.at(at), array.shape[axis], axis)
        builder().place = later
        return replaced(at, axis, position)

    result = array.view(positions.shape, place)
    result.may_repeat = True
    return result
