"""An operator is a function. It takes a node's inputs by position and its attributes by keyword, and a node with an
attribute that it does not name is refused. With the keyword `node`, it also gets a Context."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from plait._ops.arrays import Array
from plait._ops.known import numbers_in
from plait._ops.statements import Unsupported
from plait._ops.terms import Type
from plait._ops.views import axes_of

Function = TypeVar("Function", bound=Callable[..., Any])
OPERATORS: dict[str, Callable[..., Any]] = {}
# By their numbers in TensorProto.
ELEMENT_TYPES = {
    **{1: "f32", 2: "u8", 3: "i8", 4: "u16", 5: "i16", 6: "i32", 7: "i64"},
    **{9: "bool", 10: "f16", 11: "f64", 12: "u32", 13: "u64", 16: "bf16"},
}


@dataclass
class Context:
    opset: int
    outputs: int


def operator(*names: str) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        OPERATORS.update(dict.fromkeys(names, function))
        return function

    return register


def type_numbered(number: int) -> Type:
    if number not in ELEMENT_TYPES:
        from onnx import TensorProto

        name = TensorProto.DataType.Name(number) if number in TensorProto.DataType.values() else number
        raise Unsupported(f"the element type {name} is not supported", "convert the model to float32")
    return ELEMENT_TYPES[number]


def choice(name: str, value: Any, *known: Any) -> Any:
    if value not in known:
        raise Unsupported(f"{name}={value!r} is not supported", f"it may be {' or '.join(map(repr, known))}")
    return value


def integers(given: Array | None, attribute: list[int] | None = None) -> list[int] | None:
    """For what is an input in later opsets, and an attribute in earlier ones."""
    return attribute if given is None else numbers_in(given)


def axes_in(given: Array | None, attribute: list[int] | None, rank: int) -> list[int]:
    """All of them by default."""
    axes = integers(given, attribute)
    return list(range(rank)) if axes is None else axes_of(axes, rank)
