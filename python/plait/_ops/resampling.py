"""Resizing along axes, and sampling images at given points."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass

from plait._ops.arrays import Array, compute, stored
from plait._ops.indices import quotient
from plait._ops.networks import clamp, converted
from plait._ops.reductions import total
from plait._ops.terms import TRUE, Term, call, cast, constant, equal, index, is_float, select, working_type
from plait._ops.views import replaced

# From a place in the result to one in the source, both as floats.
Mapping = Callable[[Term], Term]


def _clamped_index(place: Term, extent: Term) -> Term:
    return call("min", call("max", cast(place, "i64"), 0), extent - 1)


def nearest(x: Array, axis: int, count: Term, mapping: Mapping, type: str = "f32") -> Array:
    """`mapping` gives whole numbers."""
    picks = compute([count], lambda at: _clamped_index(mapping(cast(at, type)), x.shape[axis]), "nearest")
    return compute(replaced(x.shape, axis, count), lambda *at: x.at(replaced(at, axis, picks[at[axis]])), "resized")


def enlarged(x: Array, axis: int, factor: int) -> Array:
    """Each element is there `factor` times. The copies are no dimension, which a convolution could not read."""
    shape = replaced(x.shape, axis, x.shape[axis] * factor)
    return compute(
        shape, lambda *at: x.at(replaced(at, axis, quotient(at[axis], factor))), "resized", is_factored=False
    )


@dataclass
class Filter:
    """Linear, or cubic with this coefficient. A `stretch` above 1 blurs, for a result that is so much smaller."""

    cubic: float | None = None
    stretch: float = 1
    drops_outside: bool = False  # or else the edge is repeated

    @property
    def radius(self) -> int:
        return math.ceil((1 if self.cubic is None else 2) * self.stretch)

    def weight(self, offset: Term) -> Term:
        d, a = call("abs", offset if self.stretch == 1 else offset / self.stretch), self.cubic
        if a is None:
            return call("max", 1 - d, 0)
        return select(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, select(d < 2, ((d - 5) * d + 8) * d * a - 4 * a, 0))


def interpolated(x: Array, axis: int, count: Term, mapping: Mapping, filter: Filter) -> Array:
    """In the working type of floats."""
    type = working_type(x.type) if is_float(x.type) else "f32"
    extent, taps = x.shape[axis], index(2 * filter.radius)
    centres = compute([count], lambda at: mapping(cast(at, type)), "centre")

    def place(at: Term, tap: Term) -> Term:
        return call("floor", centres[at]) + cast(tap - (filter.radius - 1), type)

    def weight(at: Term, tap: Term) -> Term:
        own = place(at, tap)
        is_used = (own >= 0) & (own < cast(extent, type)) if filter.drops_outside else TRUE
        return select(is_used, filter.weight(own - centres[at]), 0)

    picks = stored(compute([count, taps], lambda at, tap: _clamped_index(place(at, tap), extent), "tap"))
    raw = weights = stored(compute([count, taps], weight, "weight"))
    if filter.drops_outside or filter.stretch != 1:
        sums = compute([count], lambda at: total([taps], lambda tap: raw[at, tap], type, "sum"), "total")
        weights = stored(compute([count, taps], lambda at, tap: raw[at, tap] / sums[at], "weight"))

    def element(*at: Term) -> Term:
        def term(tap: Term) -> Term:
            return weights[at[axis], tap] * cast(x.at(replaced(at, axis, picks[at[axis], tap])), type)

        return total([taps], term, type, "sum")

    return compute(replaced(x.shape, axis, count), element, "resized")


def _reflected(place: Term, lo: float, hi: Term) -> Term:
    span = hi - lo
    rest = call("fmod", call("abs", place - lo), span * 2)
    return select(equal(span, 0), constant(0, place.type), call("min", rest, span * 2 - rest) + lo)


def sampled(x: Array, grid: Array, mode: str, padding: str, aligns_corners: bool) -> Array:
    """`grid` has points between -1 and 1, last coordinate first. `mode` is nearest, linear or cubic, and `padding` is
    zeros, border or reflection."""
    type, rank = working_type(x.type), x.ndim - 2
    filter = Filter(-0.75 if mode == "cubic" else None)
    offsets = [0] if mode == "nearest" else range(1 - filter.radius, filter.radius + 1)

    def padded(place: Term, extent: Term) -> Term:
        last, margin = cast(extent - 1, type), 0 if aligns_corners else 0.5
        place = _reflected(place, -margin, last + margin) if padding == "reflection" else place
        return place if padding == "zeros" else clamp(place, 0, last)

    def taps_along(axis: int) -> list[tuple[Array, Array]]:
        extent, shape = x.shape[2 + axis], grid.shape[:-1]

        def centre(*at: Term) -> Term:
            own = cast(grid.at([*at, index(rank - 1 - axis)]), type) + 1
            place = own / 2 * cast(extent - 1, type) if aligns_corners else (own * cast(extent, type) - 1) / 2
            return place if mode == "cubic" else padded(place, extent)

        centres = compute(shape, centre, "centre")

        def tap(offset: int) -> tuple[Array, Array]:
            def place(*at: Term) -> Term:
                return call("round" if mode == "nearest" else "floor", centres.at(at)) + offset

            def weight(*at: Term) -> Term:
                own = place(*at)
                is_inside = (own >= 0) & (own < cast(extent, type)) if padding == "zeros" else TRUE
                return select(
                    is_inside, constant(1, type) if mode == "nearest" else filter.weight(own - centres.at(at)), 0
                )

            picks = compute(shape, lambda *at: _clamped_index(padded(place(*at), extent), extent), "tap")
            return picks, compute(shape, weight, "weight")

        return list(map(tap, offsets))

    corners = list(itertools.product(*map(taps_along, range(rank))))

    def element(sample: Term, channel: Term, *at: Term) -> Term:
        def term(corner: tuple[tuple[Array, Array], ...]) -> Term:
            value = cast(x.at([sample, channel, *(picks.at([sample, *at]) for picks, _ in corner)]), type)
            return functools.reduce(operator.mul, (weights.at([sample, *at]) for _, weights in corner)) * value

        return functools.reduce(operator.add, map(term, corners))

    return converted(compute([*x.shape[:2], *grid.shape[1:-1]], element, "sampled"), x.type)
