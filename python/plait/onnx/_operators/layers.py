"""Softmax, normalisations and recurrent layers."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from plait._ops import joining, networks, recurrent, reductions, views
from plait._ops.arrays import Array, compute, elementwise
from plait._ops.networks import converted, pointwise
from plait._ops.recurrent import Activation, Cell, gates
from plait._ops.terms import Term, call, constant, equal, product, select, working_type
from plait.onnx._operators.registry import OPERATORS, Context, choice, operator, type_numbered


def _along_rows(function: Callable[[Array, int], Array], x: Array, *, axis: int | None = None, node: Context) -> Array:
    """Before opset 13, a row is all the dimensions from the axis on."""
    axis = views.axis_of(axis if axis is not None else 1 if node.opset < 13 else -1, x.ndim)
    if node.opset >= 13:
        return function(x, axis)
    return views.reshape(function(views.reshape(x, [*x.shape[:axis], product(x.shape[axis:])]), axis), x.shape)


def _softmax(x: Array, axis: int) -> Array:
    """The standard's definition rounds halves after each step."""
    if x.type == working_type(x.type):
        return networks.softmax(x, axis)
    peak = reductions.kept(reductions.reduce("max", x, [axis]), [axis])
    powers = elementwise(lambda own, most: call("exp", own - most), x, peak)
    return elementwise(
        lambda own, total: own / total, powers, reductions.kept(reductions.reduce("sum", powers, [axis]), [axis])
    )


def _hardmax(x: Array, axis: int) -> Array:
    firsts = reductions.position_of("argmax", x, axis)
    return converted(compute(x.shape, lambda *at: equal(firsts.at(views.replaced(at, axis)), at[axis])), x.type)


for _name, _function in {"Softmax": _softmax, "LogSoftmax": networks.log_softmax, "Hardmax": _hardmax}.items():
    OPERATORS[_name] = functools.partial(_along_rows, _function)


@operator("LayerNormalization")
def layer_norm(
    x: Array, scale: Array, bias: Array | None = None, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> tuple[Array, ...]:
    result, *statistics = networks.normalised(x, range(views.axis_of(axis, x.ndim), x.ndim), epsilon, scale, bias)
    return result, *(converted(own, type_numbered(stash_type)) for own in statistics)


@operator("InstanceNormalization")
def instance_norm(x: Array, scale: Array, bias: Array, *, epsilon: float = 1e-5) -> Array:
    spread = (networks.along_channels(own, x.ndim) for own in (scale, bias))
    return networks.normalised(x, range(2, x.ndim), epsilon, *spread)[0]


@operator("BatchNormalization")
def batch_norm(
    x: Array,
    scale: Array,
    bias: Array,
    mean: Array,
    variance: Array,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    training_mode: int = 0,
) -> tuple[Array, ...]:
    if not training_mode:
        return (networks.batch_normalised(x, mean, variance, epsilon, scale, bias),)
    axes = [0, *range(2, x.ndim)]
    own = [views.squeeze(moment, axes) for moment in networks.moments(x, axes)]
    running = map(
        functools.partial(pointwise, lambda old, new: old * momentum + new * (1 - momentum)), (mean, variance), own
    )
    return networks.batch_normalised(x, own[0], own[1], epsilon, scale, bias), *running


@operator("LpNormalization")
def unit_length(x: Array, *, axis: int = -1, p: int = 2) -> Array:
    axes = [views.axis_of(axis, x.ndim)]
    terms = pointwise(
        functools.partial(call, "abs" if choice("p", p, 1, 2) == 1 else "square"), x, type=working_type(x.type)
    )
    totals = reductions.kept(reductions.reduce("sum", terms, axes), axes)
    return pointwise(
        lambda a, total: select(equal(total, 0), total, a / (total if p == 1 else call("sqrt", total))), x, totals
    )


@operator("LRN")
def local_response_norm(x: Array, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1) -> Array:
    wide = converted(x, working_type(x.type))

    def squares(*at: Term) -> Term:
        def term(step: Term) -> Term:
            channel = at[1] + step - (size - 1) // 2
            return select(
                (channel >= 0) & (channel < x.shape[1]), call("square", wide.at(views.replaced(at, 1, channel))), 0
            )

        return reductions.total([constant(size, "i64")], term, wide.type, "sum")

    return pointwise(
        lambda a, total: a / call("pow", total * (alpha / size) + bias, beta), x, compute(x.shape, squares)
    )


_ACTIVATIONS: dict[str, Activation] = {
    "Sigmoid": recurrent.sigmoid,
    "Tanh": recurrent.tanh,
    "Relu": lambda x: call("max", x, 0),
}


def _recurrent(
    make_cell: Callable[[int, Sequence[Activation], Array | None], Cell],
    usual: list[str],
    given: Sequence[Any],
    options: dict[str, Any],
    adds_both_biases: bool = True,
) -> tuple[Array, ...]:
    """`given` has X, W, B, sequence_lens and the first states."""
    x, weights, biases, lengths, *firsts = given
    direction = choice("direction", options["direction"], "forward", "reverse", "bidirectional")
    ways = [False, True] if direction == "bidirectional" else [direction == "reverse"]
    functions = [
        _ACTIVATIONS[choice("activation", own, *_ACTIVATIONS)] for own in options["activations"] or usual * len(ways)
    ]
    if options["layout"]:
        x, *firsts = (own and views.transpose(own, [1, 0, 2]) for own in (x, *firsts))
    zeros = compute([x.shape[1], options["hidden_size"]], lambda *at: constant(0, x.type))
    outputs, lasts = [], []
    for way, is_reversed in enumerate(ways):
        own, other = gates(views.pick(biases, 0, way), 2) if biases else (None, None)
        inputs = recurrent.linear(x, views.pick(weights, 0, way), own, other if adds_both_biases else None)
        cell = make_cell(way, functions[way * len(usual) :][: len(usual)], other)
        starts = [views.pick(first, 0, way) if first else zeros for first in firsts]
        steps, states = recurrent.run_cell(cell, inputs, starts, is_reversed, lengths)
        outputs.append(steps)
        lasts.append(states)
    steps = joining.stack(outputs, 1, x.type)
    ends = [joining.stack(states, options["layout"], x.type) for states in zip(*lasts, strict=True)]
    return views.transpose(steps, [2, 0, 1, 3]) if options["layout"] else steps, *ends


def _options(r: Array, direction: str, activations: list[str] | None, layout: int) -> dict[str, Any]:
    return {"hidden_size": r.shape[2], "direction": direction, "activations": activations, "layout": layout}


@operator("RNN")
def rnn(
    x: Array,
    w: Array,
    r: Array,
    b: Array | None = None,
    lengths: Array | None = None,
    hidden: Array | None = None,
    *,
    hidden_size: int = 0,
    direction: str = "forward",
    activations: list[str] | None = None,
    layout: int = 0,
) -> tuple[Array, ...]:
    return _recurrent(
        lambda way, functions, bias: recurrent.plain_cell(views.pick(r, 0, way), functions[0]),
        ["Tanh"],
        [x, w, b, lengths, hidden],
        _options(r, direction, activations, layout),
    )


@operator("GRU")
def gru(
    x: Array,
    w: Array,
    r: Array,
    b: Array | None = None,
    lengths: Array | None = None,
    hidden: Array | None = None,
    *,
    hidden_size: int = 0,
    direction: str = "forward",
    activations: list[str] | None = None,
    layout: int = 0,
    linear_before_reset: int = 0,
) -> tuple[Array, ...]:
    return _recurrent(
        lambda way, own, bias: recurrent.gru_cell(views.pick(r, 0, way), bias, "zr", own, bool(linear_before_reset)),
        ["Sigmoid", "Tanh"],
        [x, w, b, lengths, hidden],
        _options(r, direction, activations, layout),
        adds_both_biases=False,
    )


@operator("LSTM")
def lstm(
    x: Array,
    w: Array,
    r: Array,
    b: Array | None = None,
    lengths: Array | None = None,
    hidden: Array | None = None,
    memory: Array | None = None,
    p: Array | None = None,
    *,
    hidden_size: int = 0,
    direction: str = "forward",
    activations: list[str] | None = None,
    layout: int = 0,
    input_forget: int = 0,
) -> tuple[Array, ...]:
    choice("input_forget", input_forget, 0)

    def make_cell(way: int, functions: Sequence[Activation], bias: Array | None) -> Cell:
        peepholes = [gates(views.pick(p, 0, way), 3)[number] for number in (0, 2, 1)] if p else None
        return recurrent.lstm_cell(views.pick(r, 0, way), "iofc", functions, peepholes)

    given = [x, w, b, lengths, hidden, memory]
    return _recurrent(make_cell, ["Sigmoid", "Tanh", "Tanh"], given, _options(r, direction, activations, layout))
