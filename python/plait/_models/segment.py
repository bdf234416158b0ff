"""A run of nodes as one kernel, with what a call must be like for that kernel to serve it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from plait._ops.facts import evaluate
from plait._ops.terms import DTYPES, Symbol, Term, Type
from plait._ops.text import Text

Sizes = dict[Symbol, int]
# Pairs of a term and the number that it must be.
Claims = Iterator[tuple[Term, int]]


@dataclass
class ArrayInput:
    """With `elements`, the kernel knows what it holds, and is not passed it."""

    type: Type
    shape: tuple[Term, ...]
    order: list[int] | None = None
    elements: list[Any] | None = None


@dataclass
class ArrayOutput:
    """The kernel's output `number`, reshaped. If data decides its extents, the outputs `ends` hold them."""

    number: int
    shape: tuple[Term, ...]
    order: list[int] | None = None
    ends: int | None = None


def _claims(pattern: Any, value: Any) -> Claims:
    never = Term("const", (), "i64", 0), 1
    if isinstance(pattern, ArrayInput):
        if not isinstance(value, np.ndarray) or (value.dtype, value.ndim) != (DTYPES[pattern.type], len(pattern.shape)):
            yield never
            return
        yield from zip(pattern.shape, value.shape, strict=True)
        if pattern.elements is not None:
            yield from _claims(pattern.elements, value.ravel().tolist())
    elif isinstance(pattern, list):
        if not isinstance(value, list) or len(value) != len(pattern):
            yield never
            return
        for pair in zip(pattern, value, strict=True):
            yield from _claims(*pair)
    elif isinstance(pattern, Term):
        yield (pattern, int(value)) if isinstance(value, int | float) and value % 1 == 0 else never
    elif repr(pattern) != repr(value):
        yield never


def signature_of(pattern: Any, value: Any) -> Any:
    """All that `_claims` would look at."""
    if isinstance(value, np.ndarray):
        is_known = isinstance(pattern, ArrayInput) and pattern.elements is not None
        return value.dtype, value.shape, is_known and value.tobytes()
    if isinstance(value, list):
        return tuple(signature_of(None, item) for item in value)
    return repr(value)


def passed(pattern: Any, value: Any) -> Iterator[Any]:
    """The kernel's arguments for one input."""
    if isinstance(pattern, list):
        for pair in zip(pattern, value, strict=True):
            yield from passed(*pair)
    elif isinstance(pattern, ArrayInput) and pattern.elements is None:
        yield value.transpose(pattern.order) if pattern.order else value if value.ndim else value.reshape(1)


@dataclass
class Segment:
    end: int  # the position of the node after it
    text: Text | None = None  # none if it computes no array
    inputs: dict[str, Any] = field(default_factory=dict)  # patterns: ArrayInput, Term, list, or any other value
    outputs: dict[str, Any] = field(default_factory=dict)  # likewise, with ArrayOutput
    weights: dict[str, str] = field(default_factory=dict)  # by the kernel's names for them
    sizes: list[Symbol] = field(default_factory=list)  # those that are arguments, which come first
    results: list[tuple[Type, tuple[Term, ...]]] = field(default_factory=list)  # of the kernel
    guards: list[Term] = field(default_factory=list)
    layers: dict[str, str] = field(default_factory=dict)  # by the names of stages

    @property
    def knows_elements(self) -> bool:
        return any(isinstance(own, ArrayInput) and own.elements is not None for own in self.inputs.values())

    def sizes_for(self, values: Mapping[str, Any]) -> Sizes | None:
        """None unless it serves these values."""
        claims = [claim for name, pattern in self.inputs.items() for claim in _claims(pattern, values[name])]
        sizes = {term.value: number for term, number in claims if term.op == "symbol"}
        try:
            serves = all(evaluate(term, sizes) == number for term, number in claims)
            return sizes if serves and all(evaluate(guard, sizes) for guard in self.guards) else None
        except KeyError:
            return None  # A value of another kind has shown no sizes.
