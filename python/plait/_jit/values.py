"""What a Python expression stands for during translation.

A value is an Array, a Scalar, or an ordinary Python object: a number that is known, a tuple of values, a dtype.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from plait._ops import arrays, joining, terms
from plait._ops.arrays import Array, Value
from plait._ops.builder import constant_of, ensure, fail
from plait._ops.indices import proves
from plait._ops.statements import Unsupported
from plait._ops.terms import DTYPES, TYPES, Term, Type, call, cast, constant, is_complex, is_float, is_integer

_PYTHON_TYPES: dict[type, Type] = {bool: "bool", int: "i64", float: "f64", complex: "c128"}
_PYTHON_CLASSES = {name: own for own, name in _PYTHON_TYPES.items()}
_LARGEST_TABLE = 2**16
NUMBERS = (bool, int, float, complex, np.number, np.bool_)


@dataclass(frozen=True, eq=False)
class Scalar:
    """A number that only the running kernel knows. Its term reads nothing that can change."""

    term: Term
    is_python: bool  # an int, float, complex or bool, which gives way to NumPy's types


class Listlike:
    """A list or a range whose items are the rows of an array."""

    def as_array(self) -> Array:
        raise NotImplementedError


def scalar(term: Term, is_python: bool = False) -> Any:
    if not term.is_constant:
        return Scalar(term, is_python)
    return term.value if is_python else DTYPES[term.type].type(term.value)


def python_int(term: Term) -> Any:
    return scalar(term, is_python=True)


def result_of(value: Value) -> Any:
    """NumPy's functions return a scalar in place of an array with no dimensions."""
    if isinstance(value, Term):
        return scalar(value)
    return value if value.ndim else scalar(arrays.as_scalar(value))


def is_scalar(value: object) -> bool:
    return isinstance(value, (Scalar, *NUMBERS))


def is_python(value: object) -> bool:
    return value.is_python if isinstance(value, Scalar) else type(value) in _PYTHON_TYPES


def is_known(value: object) -> bool:
    """Whether it is an ordinary Python object through and through."""
    if isinstance(value, tuple | list):
        return all(map(is_known, value))
    if isinstance(value, slice | dict):
        return is_known([*value.values()] if isinstance(value, dict) else [value.start, value.stop, value.step])
    return not type(value).__module__.startswith("plait.")


def class_of(value: object) -> type:
    if isinstance(value, Scalar):
        return _PYTHON_CLASSES[value.term.type] if value.is_python else DTYPES[value.term.type].type
    return np.ndarray if isinstance(value, Array) else getattr(value, "python_class", type(value))


def described(value: object) -> str:
    if isinstance(value, Array):
        return f"an array of {DTYPES[value.type]} with shape {arrays.shape_text(value.shape)}"
    return "None" if value is None else f"a value of type {class_of(value).__name__}"


def type_named(dtype: Any) -> Type:
    if not is_known(dtype):
        raise fail(TypeError, f"cannot interpret {described(dtype)} as a data type")
    own = np.dtype(dtype)
    if own not in TYPES:
        raise Unsupported(
            f"arrays of {own} are not supported", "convert it to bool, an integer, a float or a complex type"
        )
    return TYPES[own]


def type_of(value: Any) -> Type:
    """The type that numpy.asarray would give it."""
    if isinstance(value, Array):
        return value.type
    if isinstance(value, Scalar):
        return value.term.type
    if isinstance(value, tuple | list):
        return TYPES[np.result_type(*{DTYPES[type_of(each)] for each in value})] if value else "f64"
    if isinstance(value, Listlike):
        return value.as_array().type
    if not isinstance(value, NUMBERS):
        raise Unsupported(f"{described(value)} is not a number or an array", "compute it outside the function")
    return "u64" if type(value) is int and value >= 2**63 else _PYTHON_TYPES.get(type(value)) or type_named(type(value))


def kind_of(value: Any) -> Any:
    """What stands for it in type promotion: a dtype, or the class of a Python number."""
    return class_of(value) if is_python(value) and class_of(value) is not bool else DTYPES[type_of(value)]


def common_type(*values: Any) -> Type:
    kinds = map(kind_of, values)
    return TYPES[np.result_type(*(kind() if isinstance(kind, type) else kind for kind in kinds))]


def converted(term: Term, type: Type) -> Term:
    """A float that a narrow integer cannot hold wraps, as it does in NumPy on x86."""
    if is_integer(type) and (is_float(term.type) or is_complex(term.type)) and type not in ("i32", "i64", "u64"):
        term = cast(term, "i64" if type == "u32" else "i32")
    return cast(term, type)


def term_of(value: Any, type: Type = "") -> Term:
    """A scalar, or an array with one element. A Python int must fit `type`."""
    type = type or type_of(value)
    if isinstance(value, Array):
        ensure(terms.equal(value.size, 1), ValueError, "only an array with one element can stand for a scalar")
        return converted(arrays.as_scalar(value), type)
    own = type_of(value)
    if not is_scalar(value):
        raise fail(TypeError, f"{described(value)} is not a number")
    if is_python(value) and is_complex(own) and not is_complex(type) and type != "bool":
        raise fail(TypeError, "a complex number cannot be converted to a real one")
    if is_python(value) and is_integer(own) and is_integer(type):
        _ensure_fits(value, type)
    if isinstance(value, Scalar):
        return converted(value.term, type)
    return constant(value, type) if own == "i64" and is_python(value) else converted(constant(value, own), type)


def _ensure_fits(value: int | Scalar, type: Type) -> None:
    lo, hi = terms.limits_of(type)
    if isinstance(value, int):
        if type == "i64" and not lo <= value <= hi:
            raise Unsupported(f"{value} does not fit the 64 bits of an int", "compute with numpy.uint64, which wraps")
        if not lo <= value <= hi:
            raise fail(OverflowError, f"Python integer {value} out of bounds for {DTYPES[type]}")
    elif type != "i64":
        term, may_guard = value.term, not value.term.is_static
        if not (proves(term - lo, may_guard) and (type == "u64" or proves(hi - term, may_guard))):
            fits = (term >= lo) & (term <= min(hi, 2**63 - 1))
            ensure(fits, OverflowError, f"Python integer out of bounds for {DTYPES[type]}", may_guard=False)


def operand_of(value: Any, type: Type = "") -> Value:
    """An array as it is, or a scalar as a `type`."""
    return term_of(value, type) if is_scalar(value) else array_of(value)


def array_of(value: Any, type: Type = "") -> Array:
    """As numpy.asarray."""
    if isinstance(value, Listlike):
        value = value.as_array()
    if isinstance(value, range):
        value = list(value)
    if isinstance(value, Array):
        if type in ("", value.type):
            return value
        return arrays.elementwise(lambda element: converted(element, type), value, name=value.buffer.name)
    type = type or type_of(value)
    if not isinstance(value, tuple | list):
        return arrays.as_array(term_of(value, type))
    if is_known(value):
        try:
            return arrays.table(np.array(value, DTYPES[type]))
        except (ValueError, OverflowError, TypeError) as error:
            raise fail(error.__class__, str(error)) from None
    return joining.stack([array_of(each, type) for each in value], 0, type)


def taken_in(value: Any) -> Any:
    """What a library has computed from constants, as a value."""
    if isinstance(value, np.ndarray):
        type_named(value.dtype)
        if value.size > _LARGEST_TABLE:
            raise Unsupported(
                f"this constant has more than {_LARGEST_TABLE} elements", "compute it outside the function"
            )
        return arrays.table(value)
    return tuple.__new__(type(value), map(taken_in, value)) if isinstance(value, tuple) else value


def is_whole_number(value: object) -> bool:
    is_single = is_scalar(value) or (isinstance(value, Array) and value.ndim == 0)
    return is_single and (is_integer(type_of(value)) or class_of(value) is bool)


def index_of(value: Any) -> Term:
    """As operator.index."""
    if type(value) is int and abs(value) < 2**63:
        return terms.index(value)
    if not is_whole_number(value):
        raise fail(TypeError, f"'{class_of(value).__name__}' object cannot be interpreted as an integer")
    term = term_of(value, "" if type_of(value) == "u64" else "i64")
    return (
        cast(call("min", term, 2**63 - 1), "i64") if term.type == "u64" and not term.is_constant else cast(term, "i64")
    )


def known_int(value: Any, what: str) -> int:
    return constant_of(index_of(value), what, "give it as a constant")


def items_of(value: Any) -> Sequence[Any]:
    """A tuple or a list, or else one item."""
    return value if isinstance(value, tuple | list) else [value]


def extents_of(shape: Any) -> list[Term]:
    extents = [index_of(each) for each in items_of(shape)]
    for extent in extents:
        ensure(extent >= 0, ValueError, "negative dimensions are not allowed")
    return extents


def truth_of(value: Any) -> Term:
    if isinstance(value, Array):
        ensure(
            terms.equal(value.size, 1), ValueError, "the truth value of an array that has not one element is ambiguous"
        )
    if isinstance(value, Array | Scalar):
        return cast(term_of(value), "bool")
    return value.as_array().shape[0] > 0 if isinstance(value, Listlike) else constant(bool(value), "bool")
