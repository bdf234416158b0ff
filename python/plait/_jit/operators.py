"""Python's operators and subscripts."""

from __future__ import annotations

import ast
import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from plait._jit import ufuncs
from plait._jit.lists import unpacked
from plait._jit.values import (
    Listlike,
    Scalar,
    array_of,
    common_type,
    converted,
    described,
    index_of,
    is_known,
    is_python,
    is_scalar,
    is_whole_number,
    operand_of,
    result_of,
    scalar,
    taken_in,
    term_of,
    truth_of,
    type_of,
)
from plait._ops import arrays, indexing, products
from plait._ops.arrays import Array
from plait._ops.builder import decide, ensure, fail
from plait._ops.indexing import Slice, Subscript
from plait._ops.reductions import reduce
from plait._ops.statements import Unsupported
from plait._ops.terms import Term, constant, equal, is_integer, select

OPERATORS: dict[type[ast.AST], tuple[Callable[..., Any], np.ufunc]] = {
    ast.Add: (operator.add, np.add),
    ast.Sub: (operator.sub, np.subtract),
    ast.Mult: (operator.mul, np.multiply),
    ast.Div: (operator.truediv, np.divide),
    ast.FloorDiv: (operator.floordiv, np.floor_divide),
    ast.Mod: (operator.mod, np.remainder),
    ast.Pow: (operator.pow, np.power),
    ast.MatMult: (operator.matmul, np.matmul),
    ast.LShift: (operator.lshift, np.left_shift),
    ast.RShift: (operator.rshift, np.right_shift),
    ast.BitAnd: (operator.and_, np.bitwise_and),
    ast.BitOr: (operator.or_, np.bitwise_or),
    ast.BitXor: (operator.xor, np.bitwise_xor),
    ast.USub: (operator.neg, np.negative),
    ast.UAdd: (operator.pos, np.positive),
    ast.Invert: (operator.invert, np.invert),
    ast.Lt: (operator.lt, np.less),
    ast.LtE: (operator.le, np.less_equal),
    ast.Gt: (operator.gt, np.greater),
    ast.GtE: (operator.ge, np.greater_equal),
    ast.Eq: (operator.eq, np.equal),
    ast.NotEq: (operator.ne, np.not_equal),
}
_KEEP_BOOLS = (np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.equal, np.not_equal)


def matmul(a: Any, b: Any, /, out: Any = None) -> Any:
    a, b = array_of(a), array_of(b)
    return stored_in(out, products.matmul(a, b, common_type(a, b)))


def stored_in(out: Any, result: Array) -> Any:
    """What a function with the argument `out` returns."""
    if out is None:
        return result_of(result)
    if not isinstance(out, Array) or out.ndim != result.ndim:
        raise fail(ValueError, f"out must be an array with {result.ndim} dimensions, not {described(out)}")
    arrays.store(out, result)
    return out


def python_arithmetic(ufunc: np.ufunc, *operands: Any) -> Any:
    """On Python's own numbers, whose bools are ints and whose zero divisors are errors."""
    if ufunc not in _KEEP_BOOLS:
        operands = tuple(scalar(term_of(each, "i64"), True) if type_of(each) == "bool" else each for each in operands)
    if ufunc in (np.divide, np.floor_divide, np.remainder):
        divisor = term_of(operands[1])
        if divisor.op == "cast" and is_integer(divisor.args[0].type):
            divisor = divisor.args[0]
        ensure(~equal(divisor, 0), ZeroDivisionError, "division by zero")
    if ufunc is np.power and type_of(operands[1]) == "i64" and decide(term_of(operands[1]) < 0):
        operands = operands[0], scalar(term_of(operands[1], "f64"), is_python=True)
    return scalar(term_of(ufuncs.apply(ufunc, *operands)), is_python=True)


def is_numeric(value: Any) -> bool:
    return is_scalar(value) or isinstance(value, Array)


def operate(op: type[ast.AST], *operands: Any) -> Any:
    function, ufunc = OPERATORS[op]
    if is_known(operands):
        return taken_in(ufuncs.folded(function, *operands))
    if op is ast.MatMult:
        return matmul(*operands)
    return python_arithmetic(ufunc, *operands) if all(map(is_python, operands)) else ufuncs.apply(ufunc, *operands)


def operate_in_place(op: type[ast.AST], target: Array, value: Any, is_temporary: bool = False) -> Array:
    """A temporary is left as it is, and the result is a new array of its type."""
    if is_temporary and op is not ast.MatMult:
        ufuncs.loop_types(OPERATORS[op][1], [target, value], target.type)
        return array_of(ufuncs.apply(OPERATORS[op][1], target, value), target.type)
    if op is ast.MatMult:
        matmul(target, value, target)
    else:
        ufuncs.apply(OPERATORS[op][1], target, value, target)
    return target


def subscripts_of(key: Any) -> list[Subscript]:
    def subscript(part: Any) -> Subscript:
        if part is None or part is ...:
            return part
        if isinstance(part, slice):
            return Slice(*(None if each is None else index_of(each) for each in (part.start, part.stop, part.step)))
        if is_scalar(part) and type_of(part) == "bool":
            raise Unsupported("a single bool is not supported as an index", "write int(...) for 0 or 1, or use if")
        if is_whole_number(part):
            return index_of(part)
        if isinstance(part, Array | tuple | list | Listlike):
            array = array_of(part, "i64" if part in ([], ()) else "")
            if is_integer(array.type) or (array.type == "bool" and array.ndim):
                return array
        raise fail(IndexError, "only integers, slices, ellipsis, None and integer or boolean arrays are valid indices")

    return [subscript(part) for part in (key if isinstance(key, tuple) else (key,))]


def get_item(array: Array, key: Any) -> Any:
    subscripts = subscripts_of(key)
    part = indexing.get(array, subscripts)
    return part if any(each is ... for each in subscripts) else result_of(part)


def set_item(array: Array, key: Any, value: Any) -> None:
    own = operand_of(value, array.type) if not isinstance(value, tuple | list) else array_of(value, array.type)
    if isinstance(own, Array) and own.type != array.type:
        own = arrays.elementwise(lambda element: converted(element, array.type), own)
    indexing.put(array, subscripts_of(key), own)


def _both(results: list[Any], combine: Callable[[Term, Term], Term], start: bool) -> Any:
    return scalar(functools.reduce(combine, map(truth_of, results), constant(start, "bool")), is_python=True)


def compare(op: type[ast.AST], left: Any, right: Any) -> Any:
    if op in (ast.IsNot, ast.NotIn):
        return scalar(~truth_of(compare(ast.Is if op is ast.IsNot else ast.In, left, right)), is_python=True)
    if op is ast.Is:
        if left is not right and all(
            isinstance(each, Array) and each.buffer.role == "argument" for each in (left, right)
        ):
            raise Unsupported(
                "arguments cannot be compared with `is`", "pass a flag that says whether they are the same"
            )
        if isinstance(left, Scalar) and left.is_python and left.term.type == "bool" and isinstance(right, bool):
            return compare(ast.Eq, left, right)
        return left is right
    if op is ast.In and isinstance(right, Array):
        matches = ufuncs.apply(np.equal, right, left)
        return scalar(arrays.as_scalar(reduce("any", matches, range(right.ndim))), is_python=True)
    if op is ast.In and not is_known([left, [*right] if isinstance(right, dict) else right]):
        return _both([compare(ast.Eq, left, each) for each in unpacked(right)], Term.__or__, False)
    if op is ast.In:
        return ufuncs.folded(operator.contains, right, left)
    if op in (ast.Eq, ast.NotEq) and not is_known([left, right]):
        if isinstance(left, tuple | list) and isinstance(right, tuple | list):
            same = len(left) == len(right) and _both(
                [compare(ast.Eq, *pair) for pair in zip(left, right, strict=True)], Term.__and__, True
            )
            return same if op is ast.Eq else scalar(~truth_of(same), is_python=True)
        if any(isinstance(each, str | None) for each in (left, right)):
            return op is ast.NotEq
    if isinstance(left, tuple | list) and isinstance(right, tuple | list) and not is_known([left, right]):
        # The first items that differ decide.
        holds = truth_of(operate(op, len(left), len(right)))
        for pair in reversed(list(zip(left, right, strict=False))):
            holds = select(truth_of(compare(ast.Eq, *pair)), holds, truth_of(compare(op, *pair)))
        return scalar(holds, is_python=True)
    return operate(op, left, right)
