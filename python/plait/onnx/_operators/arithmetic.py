"""Operators on single elements, reductions and products."""

from __future__ import annotations

import functools
import math
import operator as python
from collections.abc import Callable
from typing import Any

from plait._ops import networks, quantized, reductions, views
from plait._ops.arrays import Array, compute, elementwise
from plait._ops.known import numbers_in
from plait._ops.networks import converted, pointwise
from plait._ops.products import contract, labels_of_einsum, matmul
from plait._ops.statements import Unsupported
from plait._ops.terms import Term, bits_of, call, cast, compare, equal, is_float, select, working_type
from plait.onnx._operators.registry import OPERATORS, axes_in, choice, integers, operator, type_numbered


def _element(name: str, operation: Callable[..., Term], type: str = "") -> None:
    OPERATORS[name] = lambda *values: pointwise(operation, *values, type=type)


_OF_THE_SAME_NAME = """
    Abs Acos Acosh Asin Asinh Atan Atanh Cos Cosh Erf Exp Expm1 Log1p Sigmoid Sign Sin Sinh Sqrt Tan Tanh
"""
for _name in _OF_THE_SAME_NAME.split():
    _element(_name, functools.partial(call, _name.lower()))
for _name in "Ceil", "Floor", "Round":
    _element(_name, functools.partial(call, _name.lower()))
for _name, _op in {"Equal": "==", "Less": "<", "LessOrEqual": "<=", "Xor": "!="}.items():
    _element(_name, functools.partial(compare, _op), "bool")
_element("Greater", python.gt, "bool")
_element("GreaterOrEqual", python.ge, "bool")
_element("IsNaN", lambda x: call("isnan", x, type="bool"), "bool")
_element("Add", python.add)
_element("Sub", python.sub)
_element("Mul", python.mul)
_element("Neg", python.neg)
_element("Div", lambda a, b: a / b if is_float(a.type) else networks.truncated_quotient(a, b))
_element("Reciprocal", lambda x: 1 / x)
for _prefix in "", "Bitwise":
    _element(f"{_prefix}And", python.and_)
    _element(f"{_prefix}Or", python.or_)
    _element(f"{_prefix}Not", python.invert)
_element("BitwiseXor", functools.partial(call, "^"))
OPERATORS["Log"] = networks.logarithm
_element("Relu", lambda x: call("max", x, 0))
_element("Softplus", networks.softplus)
_element("PRelu", lambda x, slope: select(x < 0, x * slope, x))


@operator("Pow")
def power(x: Array, y: Array) -> Array:
    type = "f64" if is_float(y.type) and not is_float(x.type) else working_type(x.type)
    return pointwise(lambda a, b: networks.power(cast(a, type), cast(b, type)), x, y)


@operator("Mod")
def modulo(x: Array, y: Array, *, fmod: int = 0) -> Array:
    names = ("modulo", "fmod") if is_float(x.type) else ("%", "truncated_remainder")
    return pointwise(functools.partial(call, names[choice("fmod", fmod, 0, 1)]), x, y)


@operator("BitShift")
def shift(x: Array, y: Array, *, direction: str) -> Array:
    name = f"shift_{choice('direction', direction, 'LEFT', 'RIGHT').lower()}"
    return elementwise(lambda a, b: call(name, a, b, bits_of(a.type)), x, y)


@operator("IsInf")
def is_infinite(x: Array, *, detect_negative: int = 1, detect_positive: int = 1) -> Array:
    return pointwise(
        lambda a: equal(a, math.inf) & bool(detect_positive) | equal(a, -math.inf) & bool(detect_negative),
        x,
        type="bool",
    )


def _variadic(name: str, operation: Callable[[Term, Term], Term]) -> None:
    _element(name, lambda *values: functools.reduce(operation, values))


_variadic("Sum", python.add)
_variadic("Max", functools.partial(call, "max"))
_variadic("Min", functools.partial(call, "min"))
_element("Mean", lambda *values: functools.reduce(python.add, values) / len(values))


@operator("Clip")
def clip(x: Array, lo: Array | None = None, hi: Array | None = None) -> Array:
    for name, bound in ("max", lo), ("min", hi):
        x = x if bound is None else pointwise(functools.partial(call, name), x, bound)
    return x


@operator("LeakyRelu")
def leaky_relu(x: Array, *, alpha: float = 0.01) -> Array:
    return pointwise(lambda a: select(a < 0, a * alpha, a), x)


@operator("Elu")
def elu(x: Array, *, alpha: float = 1) -> Array:
    return pointwise(lambda a: networks.elu(a, alpha), x)


@operator("HardSigmoid")
def hard_sigmoid(x: Array, *, alpha: float = 0.2, beta: float = 0.5) -> Array:
    return pointwise(lambda a: networks.clamp(a * alpha + beta, 0, 1), x)


@operator("Gelu")
def gelu(x: Array, *, approximate: str = "none") -> Array:
    return pointwise(lambda a: networks.gelu(a, choice("approximate", approximate, "none", "tanh") == "tanh"), x)


@operator("Where")
def where(condition: Array, a: Array, b: Array) -> Array:
    return elementwise(select, condition, a, b)


# The other attributes are for types that are not supported.
@operator("Cast")
def cast_to(x: Array, *, to: int, saturate: int = 1, round_mode: str = "up") -> Array:
    return converted(x, type_numbered(to))


@operator("CastLike")
def cast_like(x: Array, model: Array, *, saturate: int = 1, round_mode: str = "up") -> Array:
    return converted(x, model.type)


@operator("BitCast")
def bit_cast(x: Array, *, to: int) -> Array:
    type = type_numbered(to)
    if "bool" in (type, x.type):
        return converted(x, type)
    return elementwise(lambda a: call("bitcast", a, type=type), x)


def _reduction(name: str, reduce: Callable[[Array, list[int]], Array]) -> None:
    """`reduce` keeps the axes."""

    @operator(f"Reduce{name}")
    def translate(
        x: Array, given: Array | None = None, *, axes: Any = None, keepdims: int = 1, noop_with_empty_axes: int = 0
    ) -> Array:
        chosen = axes_in(None, integers(given, axes) or ([] if noop_with_empty_axes else None), x.ndim)
        result = converted(reduce(x, chosen), x.type)
        result = result if keepdims else views.squeeze(result, chosen)
        if name == "Sum" and chosen:
            result.terms = x, chosen
        return result


def _plainly(kind: str, x: Array, axes: list[int]) -> Array:
    kind = {"max": "any", "min": "all"}[kind] if x.type == "bool" else kind
    return reductions.kept(reductions.reduce(kind, x, axes, working_type(x.type)), axes) if axes else x


def _sum_of(term: str, outer: str = "") -> Callable[[Array, list[int]], Array]:
    def reduce(x: Array, axes: list[int]) -> Array:
        total = _plainly(
            "sum", pointwise(functools.partial(call, term), x, type=working_type(x.type)) if term else x, axes
        )
        return elementwise(lambda a: call(outer, a if is_float(a.type) else cast(a, "f64")), total) if outer else total

    return reduce


def _as_floats(reduce: Callable[[Array, list[int]], Array]) -> Callable[[Array, list[int]], Array]:
    return lambda x, axes: reduce(x if is_float(x.type) else converted(x, "f64"), axes)


for _name in "Sum", "Prod", "Max", "Min":
    _reduction(_name, functools.partial(_plainly, _name.lower()))
_reduction("L1", _sum_of("abs"))
_reduction("L2", _sum_of("square", "sqrt"))
_reduction("SumSquare", _sum_of("square"))
_reduction("LogSum", _sum_of("", "log"))
_reduction("Mean", _as_floats(networks.mean_over))
_reduction("LogSumExp", _as_floats(networks.log_sum_exp))


def _position(kind: str, x: Array, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Array:
    axis = views.axis_of(axis, x.ndim)
    result = reductions.position_of(kind, views.flip(x, [axis]) if select_last_index else x, axis)
    if select_last_index:
        result = elementwise(lambda own: x.shape[axis] - 1 - own, result)
    return views.expand(result, [axis]) if keepdims else result


OPERATORS.update(ArgMax=functools.partial(_position, "argmax"), ArgMin=functools.partial(_position, "argmin"))


def _running(operation: Any, identity: int, x: Array, given: Array, *, exclusive: int = 0, reverse: int = 0) -> Array:
    axis = views.axis_of(numbers_in(given)[0], x.ndim)
    result = running = reductions.scan(operation, views.flip(x, [axis] * reverse), axis, x.type)
    if exclusive:

        def element(*at: Term) -> Term:
            return select(at[axis] > 0, running.at(views.replaced(at, axis, at[axis] - 1)), identity)

        result = compute(x.shape, element)
    return views.flip(result, [axis] * reverse)


OPERATORS.update(CumSum=functools.partial(_running, python.add, 0), CumProd=functools.partial(_running, python.mul, 1))


def _product(a: Array, b: Array, turns_a: bool = False, turns_b: bool = False) -> Array:
    """In the working type. Operands that were bytes a moment ago are multiplied as such."""
    first, second = map(quantized.bytes_behind, (a, b))
    if (
        first
        and second
        and not turns_a
        and (sums := quantized.scaled_matmul(first, second.turned() if turns_b else second))
    ):
        return sums
    a = views.move_axes(a, [-1], [-2]) if turns_a and a.ndim > 1 else a
    return matmul(a, views.transpose(b) if turns_b else b, working_type(a.type))


@operator("MatMul")
def matrix_product(a: Array, b: Array) -> Array:
    return networks.converted(_product(a, b), a.type)


@operator("Gemm")
def gemm(
    a: Array, b: Array, c: Array | None = None, *, alpha: float = 1, beta: float = 1, transA: int = 0, transB: int = 0
) -> Array:
    if not is_float(a.type) and (alpha % 1 or beta % 1):
        raise Unsupported("integers cannot be scaled by a fraction", "convert them to floats")
    return networks.scaled_sum(_product(a, b, bool(transA), bool(transB)), alpha, c, beta, a.type)


@operator("Einsum")
def einsum(*operands: Array, equation: str) -> Array:
    labels, result = labels_of_einsum(equation, [each.ndim for each in operands])
    return contract(list(zip(operands, labels, strict=True)), result, operands[0].type)
