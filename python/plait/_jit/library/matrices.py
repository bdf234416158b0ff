"""numpy.linalg: norms, solves and factorisations."""

from __future__ import annotations

import ast
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from plait._jit import ufuncs
from plait._jit.library import shapes, statistics
from plait._jit.library.algebra import conjugated
from plait._jit.library.registry import FUNCTIONS, implements
from plait._jit.library.shapes import numbers_of
from plait._jit.operators import matmul, operate
from plait._jit.values import array_of, common_type, is_known, known_int, result_of, scalar, term_of
from plait._ops import arrays, linalg, reductions, views
from plait._ops.arrays import ZERO, Array, elementwise
from plait._ops.builder import constant_of, decide, ensure, fail
from plait._ops.indices import greatest, least
from plait._ops.linalg import for_each_matrix
from plait._ops.statements import Unsupported
from plait._ops.terms import DTYPES, Type, cast, constant, equal, part_type, select

# NumPy does not export the named tuples that these return.
_RESULTS: dict[str, Any] = {
    name: type(getattr(np.linalg, name)(np.eye(0))) for name in ("slogdet", "qr", "svd", "eigh")
}


@implements(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    own = array_of(x, statistics.mean_type(array_of(x)))
    axes = list(range(own.ndim)) if axis is None else views.axes_of(numbers_of(axis), own.ndim)
    if not is_known(ord):
        ord = constant_of(cast(term_of(ord), "i64"), "the order of a norm", "give it as a constant")
    sizes = elementwise(linalg.magnitude, own)
    if ord in (None, "fro") or (ord == 2 and len(axes) == 1):
        return ufuncs.apply(
            np.sqrt, statistics.total(elementwise(linalg.squared_magnitude, own), axes, keepdims=keepdims)
        )
    if len(axes) == 2 and ord in (1, -1, np.inf, -np.inf):
        sums = statistics.total(sizes, axes[abs(ord) != 1], keepdims=True)
        return (statistics.largest if ord > 0 else statistics.smallest)(sums, axes, keepdims=keepdims)
    if len(axes) == 2 and ord in (2, -2, "nuc"):
        values = svd(views.move_axes(own, axes, [-2, -1]), compute_uv=False)
        whole = {2: statistics.largest, -2: statistics.smallest, "nuc": statistics.total}[ord](values, -1)
        return statistics.finished(array_of(whole), axes, keepdims)
    if len(axes) != 1 or isinstance(ord, str):
        raise fail(ValueError, "Invalid norm order, or number of dimensions")
    if abs(ord) == np.inf:
        return (
            statistics.largest(sizes, axes, None, keepdims, 0)
            if ord > 0
            else statistics.smallest(sizes, axes, None, keepdims)
        )
    if ord == 0:
        return statistics.total(array_of(array_of(sizes, "bool"), sizes.type), axes, keepdims=keepdims)
    return operate(ast.Pow, statistics.total(operate(ast.Pow, sizes, ord), axes, keepdims=keepdims), 1 / ord)


def _matrices(*values: Any, is_square: bool = True) -> tuple[Array, Type, Type]:
    """The first as a stack of matrices, the type to work in, and that of the results. NumPy too works in 64 bits."""
    own = array_of(values[0])
    ensure(
        constant(own.ndim >= 2, "bool"),
        LinAlgError,
        f"{own.ndim}-dimensional array given. Array must be at least two-dimensional",
    )
    if is_square:
        ensure(equal(*own.shape[-2:]), LinAlgError, "Last 2 dimensions of the array must be square")
    result = common_type(*(scalar(constant(0, statistics.mean_type(array_of(each)))) for each in values))
    ensure(constant(result != "f16", "bool"), TypeError, "array type float16 is unsupported in linalg")
    return own, reductions.widened(result), result


@implements(np.linalg.solve)
def solve(a: Any, b: Any) -> Array:
    matrix, type, result = _matrices(a, b)
    given = array_of(b)
    sides = views.expand(given, [1]) if given.ndim == 1 else given
    arrays.ensure_same_extent(
        matrix.shape[-1], sides.shape[-2], "solve: the right side does not have a row for each of the matrix"
    )
    batch = arrays.broadcast_shape([matrix.shape[:-2], sides.shape[:-2]])
    stacks = (
        arrays.broadcast(matrix, batch + matrix.shape[-2:]),
        arrays.broadcast(sides, (*batch, matrix.shape[-1], sides.shape[-1])),
    )
    (x,) = for_each_matrix(lambda own, right: [linalg.solve(own, right, type)], *stacks)
    return array_of(views.pick(x, x.ndim - 1, 0) if given.ndim == 1 else x, result)


@implements(np.linalg.inv)
def inverse(a: Any) -> Array:
    matrix, _, result = _matrices(a)
    return solve(matrix, linalg.identity(matrix.shape[-1], matrix.shape[-1], result))


@implements(np.linalg.det)
def determinant(a: Any) -> Any:
    matrix, type, result = _matrices(a)
    (diagonal,) = for_each_matrix(lambda own: [linalg.signed_diagonal(own, type)], matrix)
    return result_of(array_of(statistics.product(diagonal, -1), result))


@implements(np.linalg.slogdet)
def slogdet(a: Any) -> Any:
    matrix, type, result = _matrices(a)
    (diagonal,) = for_each_matrix(lambda own: [linalg.signed_diagonal(own, type)], matrix)
    sign = statistics.product(ufuncs.apply(np.sign, diagonal), -1)
    size = statistics.total(ufuncs.apply(np.log, ufuncs.apply(np.absolute, diagonal)), -1)
    return _RESULTS["slogdet"](result_of(array_of(sign, result)), result_of(array_of(size, part_type(result))))


def _adjoint(matrix: Array) -> Array:
    return shapes.swapaxes(conjugated(matrix), -2, -1)


@implements(np.linalg.cholesky)
def cholesky(a: Any, /, *, upper: bool = False) -> Array:
    matrix, type, result = _matrices(a)
    (lower,) = for_each_matrix(lambda own: [linalg.cholesky(own, type)], _adjoint(matrix) if upper else matrix)
    return array_of(_adjoint(lower) if upper else lower, result)


@implements(np.linalg.qr)
def qr(a: Any, mode: str = "reduced") -> Any:
    matrix, type, result = _matrices(a, is_square=False)
    if mode not in ("reduced", "complete", "r"):
        raise Unsupported(f"the mode {mode!r} is not supported", "the modes are reduced, complete and r")
    rows = matrix.shape[-2] if mode == "complete" else least(matrix.shape[-2], matrix.shape[-1])
    q, r = (array_of(each, result) for each in for_each_matrix(lambda own: linalg.qr(own, type, rows), matrix))
    r = views.strided(r, r.ndim - 2, 0, rows)
    return r if mode == "r" else _RESULTS["qr"](q, r)


@implements(np.linalg.svd)
def svd(a: Any, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    matrix, type, result = _matrices(a, is_square=False)
    u, values, vh = for_each_matrix(lambda own: linalg.svd(own, type, full_matrices), matrix)
    values = array_of(values, part_type(result))
    return _RESULTS["svd"](array_of(u, result), values, array_of(vh, result)) if compute_uv else values


@implements(np.linalg.eigh)
def eigh(a: Any, UPLO: str = "L") -> Any:
    matrix, type, result = _matrices(a)
    values, vectors = for_each_matrix(
        lambda own: linalg.eigh(own, type), matrix if UPLO.upper() == "L" else _adjoint(matrix)
    )
    return _RESULTS["eigh"](array_of(values, part_type(result)), array_of(vectors, result))


FUNCTIONS[np.linalg.svdvals] = lambda x, /: svd(x, compute_uv=False)
FUNCTIONS[np.linalg.eigvalsh] = lambda a, UPLO="L": eigh(a, UPLO)[0]


def _inverted_values(matrix: Array, type: Type, cutoff: Any) -> tuple[Array, Array, Array, Array]:
    """The decomposition, and the reciprocals of those of its values that count."""
    u, values, vh = svd(array_of(matrix, type), full_matrices=False)
    least_kept = operate(ast.Mult, statistics.largest(values, -1, keepdims=True, initial=0), cutoff)
    return u, values, vh, elementwise(lambda own, limit: select(own > limit, 1 / own, 0), values, least_kept)


@implements(np.linalg.pinv)
def pseudo_inverse(a: Any, rcond: Any = 1e-15) -> Array:
    matrix, type, result = _matrices(a, is_square=False)
    u, _, vh, inverted = _inverted_values(matrix, type, rcond)
    return array_of(matmul(operate(ast.Mult, _adjoint(vh), views.expand(inverted, [-2])), _adjoint(u)), result)


@implements(np.linalg.lstsq)
def lstsq(a: Any, b: Any, rcond: Any = None) -> tuple[Any, ...]:
    matrix, type, result = _matrices(a, b, is_square=False)
    (m, n), given, epsilon = matrix.shape, array_of(b, type), float(np.finfo(DTYPES[type]).eps)
    sides = views.expand(given, [1]) if given.ndim == 1 else given
    cutoff = (
        scalar(cast(greatest(m, n), "f64") * epsilon)
        if rcond is None
        else epsilon
        if is_known(rcond) and rcond < 0
        else rcond
    )
    u, values, vh, inverted = _inverted_values(matrix, type, cutoff)
    x = matmul(_adjoint(vh), operate(ast.Mult, views.expand(inverted, [1]), matmul(_adjoint(u), sides)))
    rank = statistics.total(array_of(inverted, "bool"))
    misses = statistics.total(elementwise(linalg.squared_magnitude, operate(ast.Sub, sides, matmul(matrix, x))), 0)
    # There are residuals only if the rank is full and there are equations to spare.
    count = select(equal(term_of(rank), n), sides.shape[1], 0) if decide(m > n) else ZERO
    x = views.pick(x, 1, 0) if given.ndim == 1 else x
    return (
        array_of(x, result),
        array_of(views.strided(misses, 0, 0, count), part_type(result)),
        scalar(term_of(rank, "i32")),
        array_of(values, part_type(result)),
    )


@implements(np.linalg.matrix_power)
def matrix_power(a: Any, n: Any) -> Any:
    count, result = known_int(n, "the power of a matrix"), None
    square: Any = inverse(a) if count < 0 else _matrices(a)[0]
    for place in range(abs(count).bit_length()):
        square = matmul(square, square) if place else square
        if abs(count) >> place & 1:
            result = square if result is None else matmul(result, square)
    return result or arrays.copied(
        arrays.broadcast(linalg.identity(square.shape[-1], square.shape[-1], square.type), square.shape)
    )


@implements(np.linalg.matrix_rank)
def matrix_rank(A: Any, tol: Any = None) -> Any:
    matrix, _, result = _matrices(A, is_square=False)
    values = svd(matrix, compute_uv=False)
    share = scalar(cast(greatest(matrix.shape[-2], matrix.shape[-1]), "f64") * float(np.finfo(DTYPES[result]).eps))
    limit = operate(ast.Mult, statistics.largest(values, -1, keepdims=True, initial=0), share) if tol is None else tol
    return statistics.total(operate(ast.Gt, values, limit), -1)
