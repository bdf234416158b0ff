"""Products with weights of a few bits, which have a scale for each group of their inputs."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from plait._ops.arrays import Array, compute, stored
from plait._ops.indices import divide, proves
from plait._ops.reductions import total
from plait._ops.terms import Term, call, cast, equal, index, is_float, select


@dataclass
class Weights:
    """Each has an output's row first, and then its groups. A byte holds its first field in its lowest bits."""

    packed: Array
    bits: int
    scales: Array
    zeros: Array | None  # floats, or fields; by default the middle of a field's range


def _field(byte: Term, place: Term, bits: int) -> Term:
    own = cast(byte, "i32")
    if bits == 8:
        return own
    return call("&", own if place == 0 else call(">>", own, cast(place * bits, "i32")), 2**bits - 1)


def _stage(shape: Sequence[Term], element: Callable[..., Term], name: str) -> Array:
    return stored(compute(shape, element, name, order=range(len(shape)), is_factored=False))


def _as_bytes(groups: Array) -> tuple[Array, Array]:
    """With the step of each group, which has the last two dimensions."""

    def step(*at: Term) -> Term:
        peak = total(groups.shape[-2:], lambda *own: call("abs", groups.at([*at, *own])), "f32", "max")
        return peak / 127

    steps = _stage(groups.shape[:-2], step, "step")
    factors = _stage(steps.shape, lambda *at: select(equal(steps.at(at), 0), steps.at(at), 1 / steps.at(at)), "factor")
    return _stage(
        groups.shape, lambda *at: cast(call("round", groups.at(at) * factors.at(at[:-2])), "i8"), "bytes"
    ), steps


def matmul(x: Array, weights: Weights, in_bytes: bool) -> Array:
    """In f32. With `in_bytes`, each group of `x` is first rounded to bytes, and the products are those of integers."""
    (*rows, width), (outputs, count, length), bits = x.shape, weights.packed.shape, weights.bits
    fields = index(8 // bits)

    def element(*at: Term) -> Term:
        column = (at[-3] * length + at[-1]) * fields + at[-2]
        own = cast(x.at([*at[:-3], column]), "f32")
        return own if proves(width - 1 - column, False) else select(column < width, own, 0)

    # The inputs that meet one field of neighbouring bytes lie side by side.
    groups, steps = _stage([*rows, count, fields, length], element, "groups"), None
    if in_bytes:
        groups, steps = _as_bytes(groups)
    type = "i32" if in_bytes else "f32"
    # Floats take the usual zero point off at once, since a difference of sums would round more.
    middle = 0 if in_bytes or weights.zeros else 2 ** (bits - 1)

    def dot(*at: Term) -> Term:
        *row, group, output = at

        def term(byte: Term, place: Term) -> Term:
            weight = _field(weights.packed[output, group, byte], place, bits)
            return cast(weight - middle if middle else weight, type) * cast(groups.at([*row, group, place, byte]), type)

        def of_byte(byte: Term) -> Term:
            return functools.reduce(operator.add, (term(byte, index(place)) for place in range(fields.value)))

        return total([length], of_byte, type, "sum") if in_bytes else total([length, fields], term, type, "sum")

    def sum_of_group(*at: Term) -> Term:
        return total([fields, length], lambda *own: cast(groups.at([*at, *own]), type), type, "sum")

    def offset(group: Term, output: Term) -> Term:
        assert weights.zeros
        byte, place = divide(group, fields)
        is_packed = not is_float(weights.zeros.type)
        zero = _field(weights.zeros[output, byte], place, bits) if is_packed else weights.zeros[output, group]
        return cast(zero, "f32") * cast(weights.scales[output, group], "f32")

    sums = _stage([*rows, count], sum_of_group, "sum")
    offsets = weights.zeros and _stage([count, outputs], offset, "offset")
    dots = _stage([*rows, count, outputs], dot, "dots")

    def result(*at: Term) -> Term:
        def term(group: Term) -> Term:
            own, whole = dots.at([*at[:-1], group, at[-1]]), sums.at([*at[:-1], group])
            scale, step = cast(weights.scales[at[-1], group], "f32"), steps.at([*at[:-1], group]) if steps else None
            if offsets:
                value = cast(own, "f32") * scale - offsets[group, at[-1]] * cast(whole, "f32")
                return value if step is None else value * step
            return own * scale if step is None else cast(own - whole * 2 ** (bits - 1), "f32") * (scale * step)

        return total([count], term, "f32", "sum")

    return _stage([*rows, outputs], result, "product")
