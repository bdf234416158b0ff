"""Operators on single elements, and Python's on symbolic numbers."""

from __future__ import annotations

import functools
import math
import operator as python
from collections.abc import Callable
from typing import Any

from plait._ops import networks
from plait._ops.arrays import Array, as_array, elementwise
from plait._ops.indices import greatest, least, quotient, remainder
from plait._ops.known import sizes_in
from plait._ops.networks import clamp
from plait._ops.terms import (
    Term,
    Type,
    bits_of,
    call,
    cast,
    compare,
    constant,
    equal,
    index,
    is_float,
    select,
    working_type,
)
from plait.torch._operators.registry import OPERATORS, operand, operator, require

Rule = Callable[..., Term]


def apply(rule: Rule, type: Type, *values: Any) -> Array:
    """`rule` gets the elements in the working type of `type`."""
    inner = working_type(type)
    return elementwise(
        lambda *own: rule(*(cast(each, inner) for each in own)), *(operand(each, inner) for each in values)
    )


def _element(names: str, rule: Rule) -> None:
    operator(names)(lambda *values, type: apply(rule, type, *values))


def _test(names: str, rule: Rule) -> None:
    operator(names)(
        lambda *values, common: apply(lambda *own: rule(*(cast(each, common) for each in own)), common, *values)
    )


def _of_floats(name: str, otherwise: Rule) -> Rule:
    return lambda *own: call(name, *own) if is_float(own[0].type) else otherwise(*own)


def _or_logic(rule: Rule, logic: Rule) -> Rule:
    return lambda *own: (logic if own[0].type == "bool" else rule)(*own)


def _differ(a: Term, b: Term) -> Term:
    return compare("!=", a, b)


_OF_THE_SAME_NAME = """
    abs acos acosh asin asinh atan atan2 atanh cos cosh erf erfc exp exp2 expm1 hypot log log10 log1p log2 logaddexp
    logaddexp2 rsqrt sigmoid sin sinh sqrt tan tanh
"""
for _name in _OF_THE_SAME_NAME.split():
    _element(_name, functools.partial(call, _name))
for _name in "ceil", "floor", "round.default", "trunc":
    _element(_name, _of_floats(_name.partition(".")[0], lambda x: x))
_element("neg", python.neg)
_element("reciprocal", lambda x: 1 / x)
_element("mul", _or_logic(python.mul, python.and_))
_element("div.Tensor div.Scalar true_divide", python.truediv)
_element("floor_divide", _of_floats("floor_divide", functools.partial(call, "//")))
_element("remainder", _of_floats("modulo", functools.partial(call, "%")))
_element("fmod", _of_floats("fmod", functools.partial(call, "truncated_remainder")))
_element("pow", networks.power)
_element("copysign", functools.partial(call, "copysign"))
_element("maximum", _or_logic(functools.partial(call, "max"), python.or_))
_element("minimum", _or_logic(functools.partial(call, "min"), python.and_))
_element("fmax", _of_floats("fmax", functools.partial(call, "max")))
_element("fmin", _of_floats("fmin", functools.partial(call, "min")))
_element("sign", _or_logic(lambda x: cast(x > 0, x.type) - cast(x < 0, x.type), lambda x: x))
_element("relu", lambda x: call("max", x, 0))
_element("silu", lambda x: x * call("sigmoid", x))
_element("bitwise_and logical_and", python.and_)
_element("bitwise_or logical_or", python.or_)
_element("bitwise_xor logical_xor", _or_logic(functools.partial(call, "^"), _differ))
_element("bitwise_not logical_not", python.invert)
_element("bitwise_left_shift __lshift__", lambda a, b: call("shift_left", a, b, bits_of(a.type)))
_element("bitwise_right_shift __rshift__", lambda a, b: call("shift_right", a, b, bits_of(a.type)))
for _name in "lt", "le", "gt", "ge":
    _test(
        _name,
        _or_logic(getattr(python, _name), lambda a, b, name=_name: getattr(python, name)(cast(a, "u8"), cast(b, "u8"))),
    )
_test("eq", equal)
_test("ne", _differ)
for _name in "isnan", "isinf":
    _test(_name, lambda x, name=_name: call(name, x, type="bool") if is_float(x.type) else constant(False, "bool"))


@operator("add")
def add(a: Any, b: Any, alpha: Any = 1, *, type: Type) -> Array:
    if type == "bool":
        return apply(lambda x, y, factor: x | y & factor, type, a, b, alpha)
    return apply(lambda x, y, factor: x + (y if factor == 1 else y * factor), type, a, b, alpha)


@operator("sub")
def subtract(a: Any, b: Any, alpha: Any = 1, *, type: Type) -> Array:
    return apply(lambda x, y, factor: x - (y if factor == 1 else y * factor), type, a, b, alpha)


@operator("div.Tensor_mode div.Scalar_mode")
def divide(a: Any, b: Any, *, rounding_mode: str | None, type: Type) -> Any:
    if rounding_mode == "trunc":
        return apply(networks.truncated_quotient, type, a, b)
    return OPERATORS["floor_divide" if rounding_mode else "true_divide"](a, b, type=type)


@operator("clamp")
def clamped(x: Array, min: Any = None, max: Any = None, *, type: Type) -> Array:
    for name, bound in ("max", min), ("min", max):
        x = x if bound is None else apply(functools.partial(call, name), type, x, bound)
    return x


@operator("hardtanh")
def hard_tanh(x: Array, min_val: Any = -1, max_val: Any = 1, *, type: Type) -> Array:
    return apply(clamp, type, x, min_val, max_val)


@operator("leaky_relu")
def leaky_relu(x: Array, negative_slope: Any = 0.01, *, type: Type) -> Array:
    return apply(lambda own, slope: select(own > 0, own, own * slope), type, x, negative_slope)


@operator("elu")
def elu(x: Array, alpha: float = 1, scale: float = 1, input_scale: float = 1, *, type: Type) -> Array:
    return apply(lambda own: networks.elu(own, alpha, input_scale) * scale, type, x)


@operator("gelu")
def gelu(x: Array, *, approximate: str = "none", type: Type) -> Array:
    return apply(lambda own: networks.gelu(own, approximate == "tanh"), type, x)


@operator("where.self")
def where(condition: Array, a: Any, b: Any, *, type: Type) -> Array:
    return elementwise(
        lambda test, x, y: select(cast(test, "bool"), cast(x, type), cast(y, type)),
        condition,
        operand(a, type),
        operand(b, type),
    )


@operator("_to_copy clone alias detach lift_fresh_copy convert_element_type")
def same(x: Array, *ignored: Any) -> Array:
    return x


def _symbolic(name: str, of_integers: Rule | None, of_floats: Rule | None) -> None:
    @operator(f"python.{name}")
    def translate(*values: Any) -> Any:
        if of_integers and all(isinstance(own, int | Term) for own in values):
            return of_integers(*map(index, values))
        require(of_floats, "this arithmetic on sizes")
        assert of_floats
        return apply(of_floats, "f64", *values)


for _name in "add", "sub", "mul", "neg":
    _symbolic(_name, getattr(python, _name), getattr(python, _name))
for _name in "lt", "le", "gt", "ge":
    _symbolic(_name, getattr(python, _name), None)
_symbolic("eq", equal, None)
_symbolic("ne", _differ, None)
_symbolic("floordiv", quotient, None)
_symbolic("mod", remainder, None)
_symbolic("sym_min", least, functools.partial(call, "min"))
_symbolic("sym_max", greatest, functools.partial(call, "max"))
_symbolic("truediv", None, python.truediv)
_symbolic("sym_float", None, lambda x: x)
_symbolic("sym_sqrt", None, functools.partial(call, "sqrt"))
OPERATORS["python.sym_sum"] = lambda values: sum(map(index, values), index(0))


@operator("python.pow")
def symbolic_power(base: Any, exponent: Any) -> Any:
    if isinstance(base, Term) and isinstance(exponent, int) and exponent >= 0:
        return math.prod([base] * exponent, start=index(1))
    return apply(networks.power, "f64", base, exponent)


def _rounded(name: str, value: Any) -> Term:
    return (
        value if isinstance(value, Term) else sizes_in(apply(functools.partial(call, name), "f64", as_array(value)))[0]
    )


for _name in "floor", "ceil", "trunc":
    OPERATORS[f"python.{_name}"] = functools.partial(_rounded, _name)
OPERATORS["python.sym_int"] = OPERATORS["python.trunc"]
