"""Fourier transforms of short frames, as products with a table. A model's frames have some hundreds of samples."""

from __future__ import annotations

import math

from plait._ops.arrays import Array, compute, stored
from plait._ops.indices import divide, remainder
from plait._ops.networks import converted
from plait._ops.reductions import total
from plait._ops.terms import Term, call, cast, constant, equal, select, working_type


def fourier(frames: Array, length: Term, count: Term) -> Array:
    """The first `count` frequencies. The last dimension holds a number's parts, and the one before it a frame.

    A frame with fewer than `length` samples goes on with zeros, and one with one part is real.
    """
    type, (samples, parts) = working_type(frames.type), frames.shape[-2:]

    def factor(sample: Term, given: Term, place: Term) -> Term:
        frequency, wanted = divide(place, 2)
        # Whole quarters of a turn are taken out first, so that they give exact zeros.
        phase = remainder(4 * sample * frequency + (wanted - given) * length, 4 * length)
        angle = cast(phase, "f64") * (math.pi / 2) / cast(length, "f64")
        cosine = select(equal(remainder(phase, 2 * length), length), constant(0, "f64"), call("cos", angle))
        return cast(cosine, type)

    basis = stored(compute([samples, parts, 2 * count], factor, "basis", order=range(3), is_factored=False))
    source = stored(frames)

    def element(*at: Term) -> Term:
        def term(sample: Term, part: Term) -> Term:
            return cast(source.at([*at[:-1], sample, part]), type) * basis[sample, part, at[-1]]

        return total([samples, parts], term, type, "sum")

    shape = [*frames.shape[:-2], 2 * count]
    flat = stored(compute(shape, element, "spectrum", order=range(len(shape))))
    return converted(flat.view([*shape[:-1], count, 2], lambda at: [*at[:-2], 2 * at[-2] + at[-1]]), frames.type)
