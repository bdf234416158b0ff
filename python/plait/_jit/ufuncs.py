"""NumPy's universal functions. NumPy itself says which types each works in."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from plait._jit.values import (
    array_of,
    converted,
    is_known,
    is_python,
    is_scalar,
    kind_of,
    operand_of,
    result_of,
    scalar,
    term_of,
    type_named,
    type_of,
)
from plait._ops import arrays, indices
from plait._ops.arrays import Array, Value
from plait._ops.builder import ensure, fail, snapshot
from plait._ops.reductions import reduce
from plait._ops.statements import Unsupported
from plait._ops.terms import (
    DTYPES,
    TYPES,
    Term,
    Type,
    arithmetic,
    bits_of,
    call,
    cast,
    compare,
    constant,
    is_complex,
    is_float,
    is_integer,
    limits_of,
    part_type,
    select,
)

Rule = Callable[..., Term]
# Past this, repeated products are further from the exact power than pow is.
_LARGEST_MULTIPLIED_POWER = 4


def _named(name: str, type: Type = "") -> Rule:
    return lambda *operands: call(name, *operands, type=type)


def _by_kind(**rules: Rule) -> Rule:
    """Each keyword lists the first letters of types: b, i, u, f and c."""

    def rule(*operands: Term) -> Term:
        for kinds, own in rules.items():
            if operands[0].type[0] in kinds:
                return own(*operands)
        raise Unsupported(
            f"this is not supported for {DTYPES[operands[0].type]}", "apply it to the real and imaginary parts"
        )

    return rule


def _same(x: Term) -> Term:
    return x


def _real(name: str) -> Rule:
    return _by_kind(f=_named(name))


def _analytic(name: str) -> Rule:
    return _by_kind(f=_named(name), c=_named(f"complex_{name}"))


def _logarithm(name: str, base: float) -> Rule:
    return _by_kind(
        f=_named(name), c=lambda z: call("complex_log", z) * constant(1 / math.log(base), part_type(z.type))
    )


def _test(name: str, otherwise: bool) -> Rule:
    return _by_kind(fc=_named(name, "bool"), biu=lambda x: constant(otherwise, "bool"))


def _comparison(op: str, is_swapped: bool = False) -> Rule:
    def rule(a: Term, b: Term) -> Term:
        a, b = (b, a) if is_swapped else (a, b)
        if a.type != b.type:
            # One is an i64 and the other a u64.
            is_negative, answer = (a < 0, op != "==") if a.type == "i64" else (b < 0, op == "!=")
            return select(is_negative, constant(answer, "bool"), compare(op, cast(a, "u64"), cast(b, "u64")))
        if is_complex(a.type) and op in ("<", "<="):
            raise Unsupported("complex numbers have no order", "compare their abs, or their real parts")
        return compare(op, cast(a, "u8"), cast(b, "u8")) if a.type == "bool" and "<" in op else compare(op, a, b)

    return rule


def _extreme(name: str) -> Rule:
    def of_integers(a: Term, b: Term) -> Term:
        if a.type != "i64":
            return call(name, a, b)
        return (indices.least if name == "min" else indices.greatest)(a, b, may_guard=False)

    return _by_kind(b=Term.__and__ if name == "min" else Term.__or__, iu=of_integers, f=_named(name))


def _division(part: int) -> Rule:
    def of_integers(a: Term, b: Term) -> Term:
        return indices.divide(a, b)[part] if a.type == "i64" else call(("//", "%")[part], a, b)

    return _by_kind(iu=of_integers, f=_named(("floor_divide", "modulo")[part]))


def _shift(op: str, function: str) -> Rule:
    def rule(x: Term, count: Term) -> Term:
        width = bits_of(x.type)
        if count.is_constant and 0 <= count.value < min(width, 40) and x.type == "i64" and not x.has_data:
            return x * 2**count.value if op == "<<" else indices.quotient(x, 2**count.value)
        own = count if count.is_constant else cast(count, "i64")
        is_inside = (
            0 <= own.value < width
            if own.is_constant
            else indices.proves(own, False) and indices.proves(width - 1 - own)
        )
        return call(op, x, count) if is_inside else call(function, x, count, width)

    return rule


def _multiplied(x: Term, count: int) -> Term:
    if count < 2 or (x.type == "i64" and not x.has_data and count < _LARGEST_MULTIPLIED_POWER):
        return functools.reduce(Term.__mul__, [x] * count) if count else constant(1, x.type)
    if count % 2 == 0:
        return call("square", x if count == 2 else _multiplied(x, count // 2))
    return call("cube", x) if count == 3 else x * _multiplied(x, count - 1)


def _power(x: Term, y: Term) -> Term:
    known = y.value.real if y.is_constant and y.value.imag == 0 else math.nan
    limit = _LARGEST_MULTIPLIED_POWER if is_float(x.type) else 16
    if known in range(limit + 1):
        return _multiplied(x, int(known))
    if is_integer(x.type):
        return call("whole_power", x, y)
    if -known in range(limit + 1 if is_complex(x.type) else 2):
        return 1 / _multiplied(x, int(-known))
    return call("sqrt", x) if known == 0.5 else call("complex_power" if is_complex(x.type) else "pow", x, y)


def _rounding(name: str) -> Rule:
    def of_complex(z: Term) -> Term:
        real, imag = (call(name, call(part, z, type=part_type(z.type))) for part in ("real", "imag"))
        return call("complex", real, imag, type=z.type)

    return _by_kind(f=_named(name), biu=_same, c=of_complex)


def _absolute(x: Term) -> Term:
    return call("abs", x, type=part_type(x.type))


def _logical(rule: Rule) -> Rule:
    return lambda *operands: rule(*(cast(each, "bool") for each in operands))


def _bitwise_and(a: Term, b: Term) -> Term:
    is_mask = (
        a.type == "i64" and not a.has_data and b.is_constant and 0 < b.value < 2**24 and b.value & (b.value + 1) == 0
    )
    return indices.remainder(a, b + 1) if is_mask else a & b


def _differs(a: Term, b: Term) -> Term:
    return compare("!=", a, b)


RULES: dict[np.ufunc, Rule] = {
    np.add: _by_kind(b=Term.__or__, iufc=Term.__add__),
    np.subtract: Term.__sub__,
    np.multiply: _by_kind(b=Term.__and__, iufc=Term.__mul__),
    np.divide: functools.partial(arithmetic, "/"),
    np.floor_divide: _division(0),
    np.remainder: _division(1),
    np.fmod: _by_kind(f=_named("fmod"), i=_named("truncated_remainder"), u=_named("%")),
    np.power: _power,
    np.float_power: _power,
    np.negative: _by_kind(ifc=Term.__neg__, u=lambda x: 0 - x),
    np.positive: _same,
    np.absolute: _by_kind(ifc=_absolute, bu=_same),
    np.fabs: _absolute,
    np.sign: _by_kind(fi=_named("sign"), u=lambda x: call("min", x, 1), c=_named("complex_sign")),
    np.signbit: _named("signbit", "bool"),
    np.copysign: _named("copysign"),
    np.heaviside: _named("heaviside"),
    np.conjugate: _by_kind(c=_named("conj"), biuf=_same),
    np.reciprocal: _by_kind(fc=lambda x: 1 / x, iu=lambda x: select(compare("==", _absolute(x), 1), x, 0)),
    np.square: lambda x: _multiplied(x, 2),
    np.sqrt: _named("sqrt"),
    np.exp: _named("exp"),
    np.log: _analytic("log"),
    np.log2: _logarithm("log2", 2),
    np.log10: _logarithm("log10", 10),
    **{getattr(np, name): _analytic(name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{
        getattr(np, name): _real(name)
        for name in ("exp2", "expm1", "log1p", "cbrt", "hypot", "logaddexp", "logaddexp2")
    },
    **{getattr(np, f"arc{name}"): _real(f"a{name}") for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
    **dict.fromkeys((np.radians, np.deg2rad), lambda x: x * (math.pi / 180)),
    **dict.fromkeys((np.degrees, np.rad2deg), lambda x: x * (180 / math.pi)),
    np.floor: _rounding("floor"),
    np.ceil: _rounding("ceil"),
    np.trunc: _rounding("trunc"),
    np.rint: _rounding("round"),
    np.isnan: _test("isnan", False),
    np.isinf: _test("isinf", False),
    np.isfinite: _test("isfinite", True),
    np.maximum: _extreme("max"),
    np.minimum: _extreme("min"),
    np.fmax: _by_kind(f=_named("fmax"), biu=_extreme("max")),
    np.fmin: _by_kind(f=_named("fmin"), biu=_extreme("min")),
    np.less: _comparison("<"),
    np.less_equal: _comparison("<="),
    np.greater: _comparison("<", is_swapped=True),
    np.greater_equal: _comparison("<=", is_swapped=True),
    np.equal: _comparison("=="),
    np.not_equal: _comparison("!="),
    np.logical_and: _logical(Term.__and__),
    np.logical_or: _logical(Term.__or__),
    np.logical_xor: _logical(_differs),
    np.logical_not: _logical(Term.__invert__),
    np.bitwise_and: _bitwise_and,
    np.bitwise_or: Term.__or__,
    np.bitwise_xor: _by_kind(b=_differs, iu=_named("^")),
    np.invert: Term.__invert__,
    np.left_shift: _shift("<<", "shift_left"),
    np.right_shift: _shift(">>", "shift_right"),
    np.bitwise_count: lambda x: cast(call("popcount", _absolute(x)), "u8"),
    np.gcd: _named("gcd"),
    np.lcm: _named("lcm"),
}
_COMPARISONS = (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal)
# Those of scipy.special, by name, so that it need not be installed.
SPECIAL = {"erf": _real("erf"), "erfc": _real("erfc"), "expit": _real("sigmoid")}


def rule_of(ufunc: np.ufunc) -> Rule:
    rule = RULES.get(ufunc) or SPECIAL.get(ufunc.__name__)
    if rule is None:
        raise Unsupported(
            f"the ufunc {ufunc.__name__} is not supported", "write it with those that docs/jit-reference.md lists"
        )
    return rule


def loop_types(
    ufunc: np.ufunc, operands: list[Any], out: Type = "", dtype: Any = None, casting: str = "same_kind"
) -> list[Type]:
    """Of the operands, and last of the result."""
    kinds = [kind_of(each) for each in operands]
    if ufunc in _COMPARISONS and int in kinds and all(is_integer(type_of(each)) for each in operands):
        # NumPy compares a Python int by its value, whatever the other's type.
        lo, hi = limits_of(type_of(next((each for each in operands if not is_python(each)), 0)))
        fits = all(not is_python(each) or (is_known(each) and lo <= each <= hi) for each in operands)
        kinds = kinds if fits and kinds != [int, int] else [DTYPES[type_of(each)] for each in operands]
    options: dict[str, Any] = {} if dtype is None else {"signature": (*[None] * ufunc.nin, DTYPES[type_named(dtype)])}
    try:
        found = ufunc.resolve_dtypes((*kinds, DTYPES[out] if out else None), casting=casting, **options)  # type: ignore[arg-type]
    except TypeError as error:
        raise fail(TypeError, str(error)) from None
    return [TYPES.get(each) or type_named(each) for each in found]


def _prepared(ufunc: np.ufunc, operands: list[Any], types: list[Type]) -> tuple[Rule, list[Value]]:
    """The rule on elements as they are stored, and the operands."""
    rule = rule_of(ufunc)
    values = [operand_of(each, type) for each, type in zip(operands, types, strict=False)]
    if ufunc is np.power and types[1][0] == "i" and type_of(operands[1])[0] == "i":
        exponent = values[1]
        lowest = exponent if isinstance(exponent, Term) else snapshot(reduce("min", exponent, range(exponent.ndim))[()])
        ensure(lowest >= 0, ValueError, "Integers to negative integer powers are not allowed.")

    def operation(*elements: Term) -> Term:
        own = [converted(element, type) for element, type in zip(elements, types, strict=False)]
        return rule(*own)

    return operation, values


def operation_of(ufunc: np.ufunc, operands: list[Any], out: Type = "") -> tuple[Rule, list[Value]]:
    return _prepared(ufunc, operands, loop_types(ufunc, operands, out, casting="unsafe"))


def apply(
    ufunc: np.ufunc, /, *given: Any, out: Any = None, where: Any = True, dtype: Any = None, casting: str = "same_kind"
) -> Any:
    operands = [each if is_scalar(each) else array_of(each) for each in given[: ufunc.nin]]
    (out,) = given[ufunc.nin :] or (out if isinstance(out, tuple) else (out,))
    rule_of(ufunc)
    if isinstance(out, Array) and any(isinstance(each, Array) and each.ndim > out.ndim for each in operands):
        raise fail(ValueError, "non-broadcastable output operand: it has fewer dimensions than an input")
    if len(operands) < ufunc.nin or not isinstance(out, Array | None):
        raise fail(TypeError, f"{ufunc.__name__} takes {ufunc.nin} operands, and an array for its result")
    types = loop_types(ufunc, operands, out.type if out else "", dtype, casting)
    if out is None and is_known(operands):
        return folded(ufunc, *operands, dtype=dtype)
    operation, values = _prepared(ufunc, operands, types)
    if out is None and all(isinstance(each, Term) for each in values):
        return scalar(operation(*values))
    if out is None:
        return result_of(arrays.elementwise(operation, *values))
    if where is True:
        arrays.assign(out, lambda *own: converted(operation(*own), out.type), *values)
    else:
        mask = term_of(where, "bool") if is_scalar(where) else array_of(where, "bool")
        arrays.assign(
            out, lambda test, old, *own: select(test, converted(operation(*own), out.type), old), mask, out, *values
        )
    return out


def folded(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """The result of a call whose arguments are all known."""
    try:
        with np.errstate(all="ignore"):
            return function(*arguments, **keywords)
    except (ArithmeticError, LookupError, ValueError, TypeError) as error:
        raise fail(type(error), str(error)) from None
