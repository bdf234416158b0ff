"""Attributes and subscripts of everything but the user's own objects."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from plait._jit import operators, ufuncs
from plait._jit.library import METHODS, creation, shapes
from plait._jit.values import (
    Listlike,
    Scalar,
    array_of,
    class_of,
    described,
    is_known,
    is_python,
    python_int,
    taken_in,
    type_of,
)
from plait._ops import views
from plait._ops.arrays import Array
from plait._ops.builder import fail
from plait._ops.indices import unflattened
from plait._ops.statements import Unsupported
from plait._ops.terms import DTYPES

PROPERTIES: dict[str, Callable[[Any], Any]] = {
    "shape": lambda a: tuple(map(python_int, array_of(a).shape)),
    "size": lambda a: python_int(array_of(a).size),
    "ndim": lambda a: array_of(a).ndim,
    "dtype": lambda a: DTYPES[type_of(a)],
    "itemsize": lambda a: DTYPES[type_of(a)].itemsize,
    "nbytes": lambda a: python_int(array_of(a).size * DTYPES[type_of(a)].itemsize),
    "T": shapes.transpose,
    "mT": lambda a: shapes.swapaxes(a, -2, -1),
    "real": shapes.real,
    "imag": shapes.imag,
    "flat": lambda a: Flat(array_of(a)),
}


@dataclass
class Method:
    """A function that takes values, and needs no translation."""

    name: str
    implementation: Callable[..., Any]

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.implementation(*arguments, **keywords)


@dataclass
class Flat(Listlike):
    array: Array
    python_class = np.flatiter

    def as_array(self) -> Array:
        array = self.array
        return array.view([array.size], lambda at: unflattened(at[0], array.shape))

    def set_item(self, key: Any, value: Any) -> None:
        operators.set_item(self.as_array(), key, views.ravel(value) if isinstance(value, Array) else value)


def attribute(owner: Any, name: str) -> Any:
    if isinstance(owner, Array | Scalar):
        if not hasattr(class_of(owner), name):
            raise fail(AttributeError, f"{described(owner)} has no attribute {name!r}")
        if name in PROPERTIES:
            return PROPERTIES[name](owner)
        if name in METHODS:
            return Method(f"the method {name}", functools.partial(METHODS[name], owner))
        raise Unsupported(f"the attribute {name} is not supported", "docs/jit-reference.md lists those that are")
    if isinstance(owner, dict) and name in ("get", "keys", "values", "items"):
        return Method(name, lambda *key: owner.get(*key) if name == "get" else tuple(getattr(owner, name)()))
    if isinstance(owner, list) and name == "copy":
        return Method(name, lambda: list(owner))
    if isinstance(owner, list | dict | Listlike) or not (is_known(owner) or name in getattr(owner, "_fields", ())):
        raise Unsupported(f"the attribute {name} of {described(owner)} is not supported", "use an array")
    if not hasattr(owner, name):
        raise fail(AttributeError, f"{described(owner)} has no attribute {name!r}")
    return taken_in(getattr(owner, name))


def item_of_object(owner: Any, key: Any) -> Any:
    if owner is np.mgrid or owner is np.ogrid:
        return creation.grid(key, is_sparse=owner is np.ogrid)
    if owner is np.r_ or owner is np.c_:
        parts = [
            creation.grid(each) if isinstance(each, slice) else each
            for each in (key if isinstance(key, tuple) else (key,))
        ]
        return shapes.row_of(parts) if owner is np.r_ else shapes.column_stack(parts)
    if owner is np.s_:
        return key
    if isinstance(owner, Scalar) and not is_python(owner):
        return operators.get_item(array_of(owner), key)
    if not isinstance(owner, tuple | list | dict) and not is_known(owner):
        raise Unsupported(f"{described(owner)} cannot be indexed", "pass the arrays that it holds")
    return ufuncs.folded(operator.getitem, owner, key)
