"""Reductions and products."""

from __future__ import annotations

import functools
import operator as python
from collections.abc import Callable
from typing import Any

from plait._ops import networks, reductions, views
from plait._ops.arrays import Array, elementwise
from plait._ops.networks import converted
from plait._ops.products import matmul
from plait._ops.terms import Term, Type, call, cast, constant, working_type
from plait.torch._operators.registry import OPERATORS, axes_in, axis_in, operator, require


def _reduction(names: str, reduce: Callable[[Array, list[int]], Array]) -> None:
    """`reduce` keeps the axes."""

    @operator(names)
    def translate(x: Array, dim: Any = None, keepdim: bool = False, *, type: Type) -> Array:
        axes = axes_in(x, dim)
        result = reduce(converted(x, type), axes)
        return result if keepdim else views.squeeze(result, axes)


def _plainly(kind: str, x: Array, axes: list[int]) -> Array:
    kind = {"max": "any", "min": "all"}.get(kind, kind) if x.type == "bool" else kind
    return reductions.kept(reductions.reduce(kind, x, axes, working_type(x.type)), axes)


for _kind, _names in {"sum": "sum", "prod": "prod", "max": "amax max.default", "min": "amin min.default"}.items():
    _reduction(_names, functools.partial(_plainly, _kind))
_reduction("mean", networks.mean_over)
_reduction("logsumexp", networks.log_sum_exp)


@operator("any")
def any_of(x: Array, dim: Any = None, keepdim: bool = False) -> Array:
    axes = [] if dim == [] else axes_in(x, dim)
    result = _plainly("any", converted(x, "bool"), axes)
    return result if keepdim else views.squeeze(result, axes)


@operator("var_mean.correction")
def moments(x: Array, dim: Any = None, *, correction: float | None = None, keepdim: bool = False) -> tuple[Array, ...]:
    axes = axes_in(x, dim)
    mean, variance = networks.moments(x, axes)
    count = cast(reductions.count_of(x, axes), variance.type)
    if correction != 0:
        variance = elementwise(lambda own: own * count / call("max", count - (correction or 1), 0), variance)
    return tuple(own if keepdim else views.squeeze(own, axes) for own in (variance, mean))


OPERATORS["var.correction"] = lambda *given, **options: moments(*given, **options)[0]


@operator("linalg_vector_norm")
def norm(x: Array, ord: float = 2, dim: Any = None, keepdim: bool = False, *, type: Type) -> Array:
    axes, inner = axes_in(x, dim), working_type(type)
    sizes = elementwise(lambda own: call("abs", cast(own, inner)), x)
    if abs(ord) == float("inf"):
        result = _plainly("max" if ord > 0 else "min", sizes, axes)
    elif ord == 0:
        result = _plainly("sum", converted(converted(x, "bool"), inner), axes)
    else:
        sums = _plainly("sum", elementwise(lambda own: networks.power(own, constant(ord, inner)), sizes), axes)
        result = elementwise(lambda own: networks.power(own, constant(1 / ord, inner)), sums)
    return result if keepdim else views.squeeze(result, axes)


def _position(kind: str, x: Array, dim: int | None = None, keepdim: bool = False) -> Array:
    axes = axes_in(x, dim)
    result = reductions.position_of(kind, x, None if dim is None or not x.ndim else axes[0])
    return views.expand(result, axes) if keepdim else result


def _extreme(kind: str, x: Array, dim: int, keepdim: bool = False) -> tuple[Array, Array]:
    values = _plainly(kind, x, axes_in(x, dim))
    return values if keepdim else views.squeeze(values, axes_in(x, dim)), _position(f"arg{kind}", x, dim, keepdim)


for _kind in "min", "max":
    OPERATORS[f"arg{_kind}"] = functools.partial(_position, f"arg{_kind}")
    OPERATORS[f"{_kind}.dim"] = functools.partial(_extreme, _kind)


def _running(operation: Callable[[Term, Term], Term], x: Array, dim: int, *, type: Type) -> Array:
    require(type != "bool", "a running sum of bools")
    return reductions.scan(operation, converted(x, type), axis_in(x, dim), working_type(type)) if x.ndim else x


OPERATORS.update(cumsum=functools.partial(_running, python.add), cumprod=functools.partial(_running, python.mul))


@operator("mm.default bmm.default mv dot")
def matrix_product(a: Array, b: Array) -> Array:
    return matmul(a, b, a.type)


@operator("addmm.default baddbmm.default addmv")
def added_product(bias: Array, a: Array, b: Array, *, beta: float = 1, alpha: float = 1) -> Array:
    return networks.scaled_sum(matmul(a, b, working_type(a.type)), alpha, bias, beta, a.type)
