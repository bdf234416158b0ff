"""Recurrent layers. Their sequences have time first, then the batch, and the gates of a step lie side by side."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

from plait._ops.arrays import Array, allocate, compute, copied, elementwise, store
from plait._ops.builder import loop
from plait._ops.indices import quotient
from plait._ops.products import matmul
from plait._ops.terms import Term, call, cast, select
from plait._ops.views import pick, strided, transpose

Activation = Callable[[Term], Term]
# From a step's share of the input and the states, to the new states. The first is the output.
Cell = Callable[[Array, Sequence[Array]], Sequence[Array]]


def sigmoid(x: Term) -> Term:
    return call("sigmoid", x)


def tanh(x: Term) -> Term:
    return call("tanh", x)


def linear(x: Array, weights: Array, *biases: Array | None) -> Array:
    result = matmul(x, transpose(weights), x.type)
    for bias in filter(None, biases):
        result = elementwise(operator.add, result, bias)
    return result


def gates(array: Array, count: int, axis: int = -1) -> list[Array]:
    width = quotient(array.shape[axis], count)
    return [strided(array, axis % array.ndim, width * number, width) for number in range(count)]


def plain_cell(weights: Array, activation: Activation) -> Cell:
    return lambda x, states: [elementwise(lambda a, b: activation(a + b), x, linear(states[0], weights))]


def lstm_cell(
    weights: Array, order: str, activations: Sequence[Activation], peepholes: Sequence[Array] | None = None
) -> Cell:
    """`order` spells that of the input, forget, candidate and output gates, as "ifco"; peepholes are for i, f and o."""
    gate, candidate, output = activations

    def step(x: Array, states: Sequence[Array]) -> Sequence[Array]:
        own = dict(zip(order, gates(elementwise(operator.add, x, linear(states[0], weights)), 4), strict=True))

        def peeping(name: str, memory: Array) -> Array:
            if peepholes is None:
                return own[name]
            return elementwise(lambda a, p, c: a + p * c, own[name], peepholes["ifo".index(name)], memory)

        parts = peeping("f", states[1]), states[1], peeping("i", states[1]), own["c"]
        memory = elementwise(lambda f, old, i, c: gate(f) * old + gate(i) * candidate(c), *parts, name="memory")
        return elementwise(lambda o, c: gate(o) * output(c), peeping("o", memory), memory, name="hidden"), memory

    return step


def gru_cell(
    weights: Array, bias: Array | None, order: str, activations: Sequence[Activation], resets_last: bool
) -> Cell:
    """`order` spells that of the reset and update gates, as "rz"; the candidate is last. `bias` goes with `weights`."""
    gate, candidate = activations

    def step(x: Array, states: Sequence[Array]) -> Sequence[Array]:
        (hidden,), given = states, gates(x, 3)
        recurring = gates(linear(hidden, weights, bias), 3)
        own = {name: elementwise(lambda a, b: gate(a + b), given[n], recurring[n]) for n, name in enumerate(order)}
        if resets_last:
            last = elementwise(operator.mul, own["r"], recurring[2])
        else:
            last = linear(
                elementwise(operator.mul, own["r"], hidden), gates(weights, 3, 0)[2], bias and gates(bias, 3)[2]
            )
        parts = own["z"], given[2], last, hidden
        return [elementwise(lambda z, a, b, old: (1 - z) * candidate(a + b) + z * old, *parts, name="hidden")]

    return step


def run_cell(
    cell: Cell, inputs: Array, firsts: Sequence[Array], is_reversed: bool, lengths: Array | None = None
) -> tuple[Array, list[Array]]:
    """The output of each step, and the last states. Past its length a sequence gives zeros, and keeps its states."""
    states = [copied(first) for first in firsts]
    outputs = allocate([inputs.shape[0], *firsts[0].shape], inputs.type, "outputs", None)
    for time in loop(0, inputs.shape[0], "time", is_reversed):
        news = [copied(new) for new in cell(pick(inputs, 0, time), states)]

        def unless_ended(new: Array, old: Array | None, time: Term = time) -> Array:
            if lengths is None:
                return new
            return compute(
                new.shape, lambda b, n: select(time < cast(lengths[b], "i64"), new[b, n], old[b, n] if old else 0)
            )

        store(pick(outputs, 0, time), unless_ended(news[0], None))
        for state, new in zip(states, news, strict=True):
            store(state, unless_ended(new, state))
    return outputs, states
