"""Python's own functions, and those of math, cmath and operator."""

from __future__ import annotations

import ast
import cmath
import functools
import itertools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from plait._jit import operators, ufuncs
from plait._jit.library import selection, statistics
from plait._jit.library.registry import FUNCTIONS, METHODS, implements
from plait._jit.lists import Items, StoredList, range_of, sequence_of, unpacked
from plait._jit.merging import joined_type
from plait._jit.values import (
    Listlike,
    array_of,
    class_of,
    common_type,
    described,
    index_of,
    is_known,
    is_python,
    is_scalar,
    python_int,
    scalar,
    term_of,
    truth_of,
    type_of,
)
from plait._ops import reductions
from plait._ops.arrays import Array, as_scalar
from plait._ops.builder import ensure, fail
from plait._ops.indices import greatest, least, unflattened
from plait._ops.statements import Unsupported
from plait._ops.terms import DTYPES, Term, Type, call, cast, constant, is_complex, is_float, product
from plait._ops.views import strided


def _python(value: Any) -> Any:
    return scalar(term_of(value), is_python=True)


@implements(len)
def length(value: Any, /) -> Any:
    if is_scalar(value) or value is None:
        raise fail(TypeError, f"{described(value)} has no len()")
    own = sequence_of(value)
    return len(own) if isinstance(own, list) else python_int(own.count if own.step is None else greatest(own.count, 0))


@implements(range)
def steps(first: Any, second: Any = None, step: Any = 1, /) -> Items:
    return range_of(*map(index_of, (0, first, step) if second is None else (first, second, step)))


@implements(reversed)
def backwards(sequence: Any, /) -> Any:
    own = sequence_of(sequence)
    if isinstance(own, list):
        return tuple(own[::-1])
    if own.step is not None:
        first = term_of(own.item(constant(0, "i64")))
        return range_of(first + (own.count - 1) * own.step, first - own.step, -own.step)
    return Items(own.count, lambda at: own.item(own.count - 1 - at), own.count - 1, True, own.sources, reversed)


@implements(zip)
def zipped(*sequences: Any, strict: bool = False) -> Any:
    parts = [sequence_of(each) for each in sequences]
    if not parts or any(isinstance(part, list) for part in parts):
        count = min((len(part) for part in parts if isinstance(part, list)), default=0)
        parts = [
            part if isinstance(part, list) else Items(part.count if strict else least(part.count, count), part.item)
            for part in parts
        ]
        return ufuncs.folded(lambda: tuple(zip(*map(unpacked, parts), strict=strict)))
    own = [part for part in parts if isinstance(part, Items)]
    for part in own[1:] if strict else ():
        ensure(
            truth_of(operators.compare(ast.Eq, length(part), length(own[0]))),
            ValueError,
            "zip() arguments differ in length",
        )
    return Items(
        functools.reduce(least, (part.count for part in own)),
        lambda at: tuple(part.item(at) for part in own),
        sources=tuple(own),
        python_class=zip,
    )


@implements(enumerate)
def numbered(iterable: Any, start: Any = 0) -> Any:
    own, first = sequence_of(iterable), index_of(start)
    if isinstance(own, list):
        return tuple((python_int(first + number), item) for number, item in enumerate(own))
    return Items(own.count, lambda at: (python_int(first + at), own.item(at)), sources=(own,), python_class=enumerate)


@implements(itertools.product)
def combinations(*sequences: Any, repeat: int = 1) -> Any:
    parts = [sequence_of(each) for each in sequences] * repeat
    own = [part for part in parts if isinstance(part, Items)]
    if len(own) < len(parts):
        return tuple(itertools.product(*map(unpacked, parts)))
    counts = [greatest(part.count, 0) for part in own]

    def item(at: Term) -> tuple[Any, ...]:
        return tuple(part.item(each) for part, each in zip(own, unflattened(at, counts), strict=True))

    return Items(product(counts), item, sources=tuple(own), python_class=itertools.product)


@implements(np.ndindex)
def every_index(*shape: Any) -> Any:
    return combinations(*map(steps, shape[0] if len(shape) == 1 and isinstance(shape[0], tuple) else shape))


@implements(map)
def mapped(function: Callable[..., Any], /, *sequences: Any) -> Any:
    own = FUNCTIONS.get(function) or (
        functools.partial(ufuncs.apply, function) if isinstance(function, np.ufunc) else function
    )
    return tuple(own(*items) for items in unpacked(zipped(*sequences)))


FUNCTIONS[tuple] = lambda iterable=(), /: tuple(unpacked(iterable))
FUNCTIONS[slice] = slice
FUNCTIONS[dict] = lambda pairs=(), /, **items: dict(pairs, **items)
FUNCTIONS[type] = lambda value, /: class_of(value)
FUNCTIONS[isinstance] = lambda value, classes, /: issubclass(class_of(value), classes)
FUNCTIONS[bool] = lambda value=False, /: scalar(truth_of(value), is_python=True)
FUNCTIONS[operator.index] = lambda value, /: python_int(index_of(value))
FUNCTIONS[math.modf] = lambda x, /: tuple(map(_python, selection.modf(scalar(term_of(x, "f64")))))
METHODS["bit_length"] = lambda n: python_int(64 - call("clz", call("abs", index_of(n))))
METHODS["bit_count"] = lambda n: python_int(call("popcount", call("abs", index_of(n))))
FUNCTIONS[divmod] = FUNCTIONS[np.divmod] = lambda a, b, /: tuple(
    operators.operate(op, a, b) for op in (ast.FloorDiv, ast.Mod)
)
FUNCTIONS.update({own: functools.partial(operators.operate, op) for op, (own, _) in operators.OPERATORS.items()})


def _conversion(own: type, type: Type) -> Callable[..., Any]:
    def convert(value: Any = 0, /) -> Any:
        if is_known(value):
            return ufuncs.folded(own, value)
        return scalar(cast(term_of(value), type), is_python=True)

    return convert


to_int = implements(int)(_conversion(int, "i64"))
to_float = implements(float)(_conversion(float, "f64"))


@implements(complex)
def to_complex(real: Any = 0, imag: Any = 0) -> Any:
    if is_known([real, imag]):
        return ufuncs.folded(complex, real, *([] if isinstance(real, str) else [imag]))
    if is_complex(type_of(real)) or is_complex(type_of(imag)):
        return _python(scalar(term_of(real, "c128") + term_of(imag, "c128") * 1j))
    return scalar(call("complex", term_of(real, "f64"), term_of(imag, "f64"), type="c128"), is_python=True)


@implements(pow)
def power(base: Any, exp: Any, mod: Any = None) -> Any:
    if mod is None:
        return operators.operate(ast.Pow, base, exp)
    if is_known([base, exp, mod]):
        return ufuncs.folded(pow, base, exp, mod)
    exponent, modulus = index_of(exp), index_of(mod)
    is_supported = (exponent >= 0) & (modulus > 0) & (modulus <= math.isqrt(2**63 - 1))
    ensure(
        is_supported, ValueError, "pow is compiled for exponents from 0, and moduli whose squares fit in 63 bits", False
    )
    return python_int(call("modular_power", index_of(base), exponent, modulus))


@implements(abs)
def absolute(value: Any, /) -> Any:
    return operators.python_arithmetic(np.absolute, value) if is_python(value) else ufuncs.apply(np.absolute, value)


@implements(round)
def rounded(number: Any, ndigits: Any = None) -> Any:
    if is_known([number, ndigits]):
        return ufuncs.folded(round, number, ndigits)
    result = selection.around(number, ndigits or 0)
    return to_int(result) if ndigits is None else _python(result) if is_python(number) else result


def _extreme(name: str, function: str, ufunc: np.ufunc) -> Callable[..., Any]:
    def better(a: Any, b: Any) -> Any:
        if not (is_scalar(a) and is_scalar(b)):
            raise Unsupported(f"{name} is supported for numbers only", f"use numpy.{ufunc.__name__} for arrays")
        type, is_pythons = joined_type((type_of(a), is_python(a)), [b, a])
        x, y = term_of(a, type), term_of(b, type)
        return scalar(call(function, x, y) if is_float(type) else ufuncs.RULES[ufunc](x, y), is_pythons)

    def extreme(*values: Any) -> Any:
        if is_known(values):
            return ufuncs.folded(min if name == "min" else max, *values)
        if len(values) > 1 or not isinstance(values[0], Array | Listlike):
            items = values if len(values) > 1 else unpacked(values[0])
            return functools.reduce(better, items)
        array = array_of(values[0])
        ensure(array.shape[0] > 0, ValueError, f"{name}() arg is an empty sequence")
        # Python keeps a NaN only if it comes first.
        first, rest = scalar(as_scalar(strided(array, 0, 0, 1))), statistics.without_nans(name, array)
        result = better(first, rest)
        return _python(result) if isinstance(values[0], Items) or getattr(values[0], "is_python", False) else result

    return extreme


FUNCTIONS[min] = _extreme("min", "smaller", np.minimum)
FUNCTIONS[max] = _extreme("max", "larger", np.maximum)


@implements(sum)
def total(iterable: Any, /, start: Any = 0) -> Any:
    if not isinstance(iterable, Array | Listlike):
        return functools.reduce(functools.partial(operators.operate, ast.Add), unpacked(iterable), start)
    array = array_of(iterable)
    own = statistics.total(array, 0, None if array.type == "bool" else DTYPES[common_type(array, start)])
    is_pythons = isinstance(iterable, Items) or (isinstance(iterable, StoredList) and iterable.is_python)
    return operators.operate(ast.Add, start, _python(own) if is_pythons else own)


def _quantifier(kind: str) -> Callable[..., Any]:
    def holds(iterable: Any, /) -> Any:
        if isinstance(iterable, Array | Listlike):
            return scalar(as_scalar(reductions.reduce(kind, array_of(iterable), [0], "bool")), is_python=True)
        combine = Term.__and__ if kind == "all" else Term.__or__
        return scalar(
            functools.reduce(combine, map(truth_of, unpacked(iterable)), constant(kind == "all", "bool")), True
        )

    return holds


FUNCTIONS[all], FUNCTIONS[any] = _quantifier("all"), _quantifier("any")


def _of_floats(rule: Callable[..., Term], type: Type = "f64", result: Type = "") -> Callable[..., Any]:
    def function(*values: Any) -> Any:
        if result and not is_float(type_of(values[0])):
            return to_int(values[0])
        term = rule(*(term_of(value, type) for value in values))
        return scalar(cast(term, result or term.type), is_python=True)

    return function


_SAME = """
    sqrt exp exp2 expm1 log2 log10 log1p sin cos tan sinh cosh tanh cbrt fabs fmod copysign radians degrees isnan
    isinf isfinite
"""
_INVERSES = "sin cos tan tan2 sinh cosh tanh"
FUNCTIONS.update({getattr(math, name): _of_floats(ufuncs.RULES[getattr(np, name)]) for name in _SAME.split()})
FUNCTIONS.update(
    {getattr(math, f"a{name}"): _of_floats(ufuncs.RULES[getattr(np, f"arc{name}")]) for name in _INVERSES.split()}
)
FUNCTIONS.update(
    {
        getattr(math, name): _of_floats(ufuncs.RULES[getattr(np, name)], result="i64")
        for name in ("floor", "ceil", "trunc")
    }
)
FUNCTIONS.update({own: _of_floats(functools.partial(call, own.__name__)) for own in (math.erf, math.erfc)})
FUNCTIONS[math.pow] = _of_floats(ufuncs.RULES[np.power])
FUNCTIONS[math.hypot] = _of_floats(
    lambda *parts: functools.reduce(functools.partial(call, "hypot"), parts[1:], call("abs", parts[0]))
)
FUNCTIONS[math.log] = _of_floats(
    lambda x, base=None: call("log", x) if base is None else call("log", x) / call("log", base)
)
FUNCTIONS[math.gcd] = lambda a, b, /: python_int(call("gcd", index_of(a), index_of(b)))
FUNCTIONS[math.lcm] = lambda a, b, /: python_int(call("lcm", index_of(a), index_of(b)))
FUNCTIONS[math.prod] = lambda iterable, /, *, start=1: functools.reduce(
    functools.partial(operators.operate, ast.Mult), unpacked(iterable), start
)
FUNCTIONS[math.isqrt] = lambda n, /: python_int(call("whole_root", index_of(n)))
_COMPLEX = "sqrt exp log sin cos tan sinh cosh tanh isnan isinf isfinite"
FUNCTIONS.update(
    {getattr(cmath, name): _of_floats(ufuncs.RULES[getattr(np, name)], "c128") for name in _COMPLEX.split()}
)
FUNCTIONS[cmath.phase] = _of_floats(functools.partial(call, "angle", type="f64"), "c128")
