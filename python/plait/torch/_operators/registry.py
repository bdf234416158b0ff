"""An operator is a function with ATen's parameters, less those that say where and how a result is stored.

With the keyword `type` it gets that of its first result, and with `common` the one to which its operands are promoted.
Its results are converted to the types that PyTorch expects. A symbolic integer is a term, and such a float an array.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from plait._ops.arrays import Array, Value
from plait._ops.known import number_of
from plait._ops.statements import Unsupported
from plait._ops.terms import Term, Type, cast, constant, index
from plait._ops.views import axes_of, axis_of

Function = TypeVar("Function", bound=Callable[..., Any])
# By name, or by name and overload, as in "max.dim".
OPERATORS: dict[str, Callable[..., Any]] = {}


def operator(names: str) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        OPERATORS.update(dict.fromkeys(names.split(), function))
        return function

    return register


def require(condition: object, what: str) -> None:
    if not condition:
        raise Unsupported(f"{what} is not supported", "")


def operand(value: Any, type: Type) -> Value:
    """An array is left as it is."""
    return (
        value if isinstance(value, Array) else cast(value, type) if isinstance(value, Term) else constant(value, type)
    )


def numbers(values: Any, count: int = 1) -> list[int]:
    """One stands for `count` equal ones."""
    given = [number_of(index(own)) for own in (values if isinstance(values, Sequence) else [values])]
    return given * count if len(given) == 1 else given


def axis_in(array: Array, dim: int) -> int:
    require(array.ndim, "a dimension of a scalar")
    return axis_of(dim, array.ndim)


def axes_in(array: Array, dims: Any) -> list[int]:
    """None, like an empty list, stands for all."""
    given = [] if dims is None or not array.ndim else numbers(dims)
    return sorted(axes_of(given, array.ndim)) if given else list(range(array.ndim))
