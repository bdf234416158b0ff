"""What a function takes from outside: its arguments, and the globals and closures that it reads.

Each is found by a path, which is a Python expression in the function's parameters and in FUNCTION. A translation holds
for the calls in which every check on those paths does.
"""

from __future__ import annotations

import enum
import functools
import sys
from dataclasses import dataclass, field
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from plait._jit.values import NUMBERS, Scalar, type_named, type_of
from plait._ops import views
from plait._ops.arrays import ZERO, Array, whole
from plait._ops.facts import solved
from plait._ops.indices import substitute
from plait._ops.statements import Unsupported
from plait._ops.terms import Buffer, Symbol, Term, index, symbol
from plait._ops.text import plain_name

FUNCTION = "plait_function"
# A larger integer is a seed or a mask, and not the size of anything.
LARGEST_SIZE = 2**40
_LONGEST_SEQUENCE = 4096
LIBRARIES = ("numpy", "math", "cmath", "builtins", "operator", "_operator", "itertools", "functools", "scipy", "numba")
_PLAIN = (str, bytes, range, np.dtype, type(None), type(...))


def is_of_library(value: Any) -> bool:
    if isinstance(value, np.ufunc | BuiltinFunctionType):
        return True
    owner = value if isinstance(value, type | FunctionType) else type(value)
    module = value.__name__ if isinstance(value, ModuleType) else str(owner.__module__)
    return module.split(".")[0] in LIBRARIES


@dataclass(eq=False)
class Outside:
    """A function, a module or another object of the user's, whose parts are looked at as they are used."""

    path: str
    value: Any
    is_argument: bool

    @property
    def python_class(self) -> type:
        return type(self.value)


@dataclass
class Parameter:
    """`passed` is the expression that gives the kernel's argument."""

    path: str
    passed: str
    own: Buffer | Term
    layout: object = None


@dataclass
class Sizes:
    """What earlier attempts at one translation have found out about its inputs."""

    symbols: dict[str, Symbol] = field(default_factory=dict)  # by the expression that gives each
    replacements: dict[Symbol, Term] = field(default_factory=dict)
    constants: set[str] = field(default_factory=set)  # paths of scalar arguments whose values are needed
    groups: list[dict[str, Any]] = field(default_factory=list)  # arrays, by path, that share memory and are written

    def term(self, expression: str, name: str, hint: int) -> Term:
        own = self.symbols.setdefault(expression, Symbol(name, "size", hint))
        return self.replacements.get(own, symbol(own))

    def equate(self, gap: Term) -> bool:
        """Takes one size out, if `gap == 0` gives it. Returns whether it did."""
        found = solved(substitute(gap, self.replacements))
        if found:
            self.replacements = {own: substitute(term, dict([found])) for own, term in self.replacements.items()}
            self.replacements.update([found])
        return found is not None


def layout_of(array: np.ndarray[Any, Any]) -> tuple[tuple[int, ...], frozenset[int]]:
    """The order of its axes in memory, and the places in that order whose strides leave gaps."""
    order = tuple(range(array.ndim))
    if array.flags.c_contiguous:
        return order, frozenset()
    dense = [axis for axis in order if array.strides[axis] == array.itemsize and array.shape[axis] > 1]
    if dense and dense[-1] != order[-1]:
        order = (*sorted(set(order) - {dense[-1]}, key=lambda axis: -abs(array.strides[axis])), dense[-1])
    gaps, expected = set(), array.itemsize
    for place, axis in reversed(list(enumerate(order))):
        if array.shape[axis] > 1:
            gaps |= {place} if array.strides[axis] != expected else set()
            expected = array.strides[axis] * array.shape[axis]
    return order, frozenset(gaps)


def geometry(*arrays: np.ndarray[Any, Any]) -> object:
    """How they lie in memory beside each other; None if they are all the same view."""
    starts = [each.__array_interface__["data"][0] for each in arrays]
    own = [(start - starts[0], each.shape, each.strides) for start, each in zip(starts, arrays, strict=True)]
    return None if len(set(own)) == 1 else own


def span(*arrays: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    """One vector over all of the memory of arrays that overlap."""
    lowest = min(arrays, key=byte_bounds)
    length = (max(byte_bounds(each)[1] for each in arrays) - byte_bounds(lowest)[0]) // lowest.itemsize
    upwards = lowest[tuple(slice(None, None, -1 if stride < 0 else 1) for stride in lowest.strides)]
    return np.lib.stride_tricks.as_strided(upwards, (length,), (lowest.itemsize,))


def overlapping(arrays: dict[str, Any], written: set[str]) -> list[dict[str, Any]]:
    """The groups of arrays whose address ranges meet, and of which one is written."""
    groups: list[dict[str, Any]] = []
    end = 0
    for path in sorted((path for path in arrays if arrays[path].size), key=lambda path: byte_bounds(arrays[path])):
        first, last = byte_bounds(arrays[path])
        if first >= end:
            groups.append({})
        groups[-1][path], end = arrays[path], max(end, last)
    ordered = ({path: arrays[path] for path in arrays if path in group} for group in groups)
    return [group for group in ordered if len(group) > 1 and written & group.keys()]


class Inputs:
    def __init__(self, sizes: Sizes, volatile: set[object]) -> None:
        self.sizes = sizes
        self.volatile = volatile  # captured numbers that have been seen to change
        self.checks: list[str] = []
        self.namespace: dict[str, Any] = {}
        self.parameters: list[Parameter] = []
        self.constants: dict[str, Any] = {}  # captured numbers, by path
        self.arrays: dict[str, Any] = {}
        self.admitted: dict[str, Any] = {}
        self.scalar_paths: dict[Symbol, str] = {}

    def held(self, value: object) -> str:
        """A name for it in checks."""
        name = next((name for name, own in self.namespace.items() if own is value), f"plait_{len(self.namespace)}")
        self.namespace[name] = value
        return name

    def admit(self, path: str, value: Any, name: str, is_argument: bool) -> Any:
        if path not in self.admitted:
            self.admitted[path] = self._admit(path, value, name, is_argument)
        return self.admitted[path]

    def _check_class(self, path: str, value: object) -> None:
        self.checks.append(f"plait_type({path}) is {self.held(type(value))}")

    def _admit(self, path: str, value: Any, name: str, is_argument: bool) -> Any:
        if isinstance(value, np.ndarray):
            return self._array(path, value, name)
        if isinstance(value, NUMBERS) and not isinstance(value, enum.Enum):
            return self._number(path, value, name, is_argument)
        if isinstance(value, tuple | list | dict | slice):
            return self._container(path, value, name, is_argument)
        if isinstance(value, _PLAIN):
            self._check_class(path, value)
            self.checks.append(f"{path} == {self.held(value)}")
            return value
        # What stands in front of a function: Plait's decorator, Numba's, or a cache.
        if (
            hasattr(value, "__wrapped__")
            and not isinstance(value, FunctionType | MethodType)
            and not is_of_library(value.__wrapped__)
        ):
            self._check_class(path, value)
            return self.admit(f"{path}.__wrapped__", value.__wrapped__, name, is_argument)
        if isinstance(value, FunctionType) and not is_of_library(value):
            self.checks.append(f"{path}.__code__ is {self.held(value.__code__)}")
        elif isinstance(value, MethodType | functools.partial) or not (
            is_of_library(value) or isinstance(value, type | enum.Enum)
        ):
            self._refuse_foreign_array(value, name)
            self._check_class(path, value)
        else:
            self.checks.append(f"{path} is {self.held(value)}")
            return value
        return Outside(path, value, is_argument)

    @staticmethod
    def _refuse_foreign_array(value: object, name: str) -> None:
        if hasattr(type(value), "__array__"):
            raise Unsupported(
                f"{name} is a {type(value).__name__}, and not a NumPy array", f"pass numpy.asarray({name})"
            )

    def _container(self, path: str, value: Any, name: str, is_argument: bool) -> Any:
        from plait._jit.lists import List

        self._check_class(path, value)
        if isinstance(value, slice):
            return slice(
                *(
                    self.admit(f"{path}.{end}", getattr(value, end), end, is_argument)
                    for end in ("start", "stop", "step")
                )
            )
        if len(value) > _LONGEST_SEQUENCE:
            raise Unsupported(f"{name} has more than {_LONGEST_SEQUENCE} items", "make it a NumPy array")
        if isinstance(value, dict):
            self.checks.append(f"[*{path}] == {self.held(list(value))}")
            return FrozenDict(
                {key: self.admit(f"{path}[{self.held(key)}]", own, str(key), is_argument) for key, own in value.items()}
            )
        self.checks.append(f"plait_len({path}) == {len(value)}")
        names = getattr(value, "_fields", None) or [f"{name}_{number}" for number in range(len(value))]
        items = [self.admit(f"{path}[{number}]", own, names[number], is_argument) for number, own in enumerate(value)]
        return List(items, None) if isinstance(value, list) else tuple.__new__(type(value), items)

    def _number(self, path: str, value: Any, name: str, is_argument: bool) -> Any:
        self._check_class(path, value)
        type, is_python = type_of(value), not isinstance(value, np.generic)
        is_huge = is_python and isinstance(value, int) and not -(2**63) <= value < 2**63
        is_variable = (is_argument or path in self.volatile) and path not in self.sizes.constants
        if not is_variable or type == "bool" or is_huge:
            # The two zeros are equal, and a NaN is not itself.
            is_plain = value == value and (value != 0 or isinstance(value, int))
            same = f"{path} == {self.held(value)}" if is_plain else f"plait_repr({path}) == {self.held(repr(value))}"
            self.checks.append(same)
            self.constants[path] = value
            return value
        if type == "i64" and 0 <= value <= LARGEST_SIZE:
            term = self.sizes.term(path, name, int(value))
            own = symbol(self.sizes.symbols[path])
        else:
            term = own = symbol(Symbol(name, "scalar"), type)
            self.scalar_paths[own.value] = path
            if type == "i64":
                self.checks.append(f"not 0 <= {path} <= {LARGEST_SIZE} and {-(2**63)} <= {path} < {2**63}")
        self.parameters.append(Parameter(path, path, own))
        if term.is_constant:
            return value
        return Scalar(term, is_python)

    def _array(self, path: str, value: Any, name: str) -> Array:
        if type(value) not in (np.ndarray, np.memmap):
            raise Unsupported(
                f"{name} is a {type(value).__name__}, whose operators differ from an array's",
                f"pass numpy.asarray({name})",
            )
        if not value.dtype.isnative:
            raise Unsupported(f"{name} has the other byte order", f"pass {name}.astype({name}.dtype.newbyteorder('='))")
        element = type_named(value.dtype)
        self._check_class(path, value)
        self.checks.append(f"{path}.ndim == {value.ndim} and {path}.dtype == {self.held(value.dtype)}")
        self.arrays[path] = value
        group = next((group for group in self.sizes.groups if path in group), {path: value})
        first = next(iter(group))
        if len({each.dtype for each in group.values()}) > 1:
            raise Unsupported(f"{name} shares memory with an array of another type, and one is written", "pass a copy")
        if len(group) > 1:
            self.checks.append(f"{self.held(geometry)}({', '.join(group)}) == {self.held(geometry(*group.values()))}")
        if geometry(*group.values()) is not None if len(group) > 1 else False:
            return self._part_of_span(group, value, name)
        if path != first:
            same: Array = self.admit(first, group[first], name, True)
            return same
        order, gaps = layout = layout_of(value)
        stem = plain_name(name)
        stem = stem.upper() if len(stem) < 3 else stem + "_"
        shape = [
            self.sizes.term(f"{path}.shape[{axis}]", f"{stem}{axis}", value.shape[axis]) for axis in range(value.ndim)
        ]
        buffer = Buffer(name, element, tuple(shape[axis] for axis in order), "argument", True, gaps=gaps)
        is_usual = order == tuple(range(value.ndim))
        self.parameters.append(Parameter(path, path if is_usual else f"{path}.transpose({order})", buffer, layout))
        return (
            whole(buffer)
            if is_usual
            else views.transpose(whole(buffer), [order.index(axis) for axis in range(value.ndim)])
        )

    def _part_of_span(self, group: dict[str, Any], value: Any, name: str) -> Array:
        """Arrays that overlap are views of one argument, so that each sees what another writes."""
        passed, memory = f"{self.held(span)}({', '.join(group)})", span(*group.values())
        if passed not in self.admitted:
            self.admitted[passed] = Buffer(
                f"{name}_memory", type_named(value.dtype), (index(memory.size),), "argument", True
            )
            self.parameters.append(Parameter("", passed, self.admitted[passed]))
        start, steps = value.__array_interface__["data"][0] - byte_bounds(memory)[0], value.strides
        if any(each % value.itemsize for each in (start, *steps)):
            raise Unsupported(f"{name} overlaps another array by a part of an element", "pass a copy")

        def place(at: Any) -> list[Term]:
            offsets = (own * (step // value.itemsize) for own, step in zip(at, steps, strict=True))
            return [sum(offsets, ZERO) + start // value.itemsize]

        return Array(self.admitted[passed], tuple(map(index, value.shape)), place, is_writable=value.flags.writeable)

    def global_named(self, function: Outside, name: str) -> Any:
        own: FunctionType = function.value
        if name in own.__code__.co_freevars and own.__closure__:
            number = own.__code__.co_freevars.index(name)
            path, cell = f"{function.path}.__closure__[{number}].cell_contents", own.__closure__[number]
            try:
                return self.admit(path, cell.cell_contents, name, False)
            except ValueError:
                raise KeyError(name) from None
        if name in own.__globals__:
            # Functions of one module find one array there.
            home = self.admitted.setdefault(f"globals {id(own.__globals__)}", function.path)
            if (
                home != function.path
                and (same := f"{function.path}.__globals__ is {home}.__globals__") not in self.checks
            ):
                self.checks.append(same)
            return self.admit(f"{home}.__globals__[{name!r}]", own.__globals__[name], name, False)
        return vars(sys.modules["builtins"])[name]


class FrozenDict(dict[Any, Any]):
    """One of the caller's, which the function may not change."""

    python_class = dict
