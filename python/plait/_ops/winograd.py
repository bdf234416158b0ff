"""Winograd's convolution F(4, 3), which gets four outputs of a window of three from six products in place of twelve."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from plait._ops.arrays import Array, compute, stored, table
from plait._ops.indices import divide, quotient
from plait._ops.reductions import total
from plait._ops.terms import Term, cast, index
from plait._ops.views import replaced

TILE, TAPS = 4, 3
_POINTS = TILE + TAPS - 1
# Where the polynomials are evaluated, besides infinity. The usual 0, ±1 and ±2 give twice the error.
_PLACES = np.array([0, 0.625, -0.625, 1.5, -1.5])
_FEWEST_CHANNELS = 32
# Each dimension halves the products and doubles the weights, which must then come from memory.
_MOST_PAIRS = {2: 128**2, 1: 256 * 512}


def _evaluation(terms: int) -> np.ndarray[tuple[int, int], np.dtype[np.float64]]:
    return np.vstack([np.vander(_PLACES, terms, increasing=True), np.eye(terms)[-1]])


_OF_WEIGHTS, _OF_OUTPUTS = _evaluation(TAPS), _evaluation(TILE).T
_OF_INPUTS = np.linalg.inv(_evaluation(_POINTS)).T


def dimensions_to_transform(outputs: int, inputs: int) -> int:
    """The size of the image has no say, so that code for one size and code for all give the same bits."""
    counts = (count for count, most in _MOST_PAIRS.items() if outputs * inputs <= most)
    return max(counts, default=0) if min(outputs, inputs) >= _FEWEST_CHANNELS else 0


def _stage(shape: Sequence[Term], element: Callable[..., Term], name: str) -> Array:
    return stored(compute(shape, element, name, order=range(len(shape)), is_factored=False))


def _transformed(x: Array, axis: int, tiles: Term, matrix: Array) -> Array:
    """It gains a first dimension for the points, and `axis` comes to count tiles."""

    def element(point: Term, *at: Term) -> Term:
        def term(step: Term) -> Term:
            return matrix[point, step] * x.at(replaced(at, axis, TILE * at[axis] + step))

        return total([index(_POINTS)], term, x.type, "sum")

    return _stage([index(_POINTS), *replaced(x.shape, axis, tiles)], element, "input")


def _restored(y: Array, axis: int, count: Term, matrix: Array) -> Array:
    def element(*at: Term) -> Term:
        tile, place = divide(at[axis], TILE)
        return total([index(_POINTS)], lambda p: matrix[place, p] * y.at([p, *replaced(at, axis, tile)]), y.type, "sum")

    return _stage(replaced(y.shape[1:], axis, count), element, "convolution")


def convolution(x: Array, weights: Array, counts: Sequence[Term], dimensions: int) -> Array:
    """Of two-dimensional images, padded to whole tiles in their first `dimensions`. All have their channels last."""
    rounded = _OF_INPUTS.astype(np.float32), _OF_OUTPUTS.astype(np.float32)
    (of_inputs, of_outputs), of_weights = (table(own, "winograd") for own in rounded), table(_OF_WEIGHTS, "winograd")
    points, taps = [index(_POINTS)] * dimensions, [index(TAPS)] * (2 - dimensions)
    extents = [quotient(count + TILE - 1, TILE) if axis < dimensions else count for axis, count in enumerate(counts)]
    for axis in range(dimensions):
        x = _transformed(x, x.ndim - 3 + axis, extents[axis], of_inputs)

    def weight(*at: Term) -> Term:
        def term(*steps: Term) -> Term:
            factors = (of_weights[pair] for pair in zip(at[dimensions - 1 :: -1], steps, strict=True))
            return math.prod(factors, start=cast(weights.at([at[-1], *steps, *at[dimensions:-1]]), "f64"))

        return cast(total([index(TAPS)] * dimensions, term, "f64", "sum"), "f32")

    kept = _stage([*points, *taps, weights.shape[-1], weights.shape[0]], weight, "weights")

    def product(*at: Term) -> Term:
        def term(*steps: Term) -> Term:
            column = at[-2] + steps[0] if taps else at[-2]
            return x.at([*at[:-2], column, steps[-1]]) * kept.at([*at[:dimensions], *steps, at[-1]])

        return total([*taps, x.shape[-1]], term, "f32", "sum")

    y = _stage([*x.shape[:-3], *extents, weights.shape[0]], product, "product")
    for axis in reversed(range(dimensions)):
        y = _restored(y, y.ndim - 4 + axis, counts[axis], of_outputs)
    return y
