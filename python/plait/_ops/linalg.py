"""Factorisations and solves of one matrix, as the plain loops of a textbook. The compiler blocks them."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from numpy.linalg import LinAlgError

from plait._ops.arrays import ZERO, Array, allocate, assign, compute, copied, elementwise, store
from plait._ops.builder import Variable, builder, decide, ensure, leave, loop, repeating, snapshot, suits, when
from plait._ops.indexing import every_index
from plait._ops.indices import least
from plait._ops.joining import concatenate
from plait._ops.ordering import sort
from plait._ops.statements import Store
from plait._ops.terms import (
    FALSE,
    TRUE,
    Term,
    Type,
    call,
    cast,
    compare,
    constant,
    equal,
    is_complex,
    part_type,
    reduction,
    select,
)
from plait._ops.views import pick, transpose, with_part

_MOST_SWEEPS = 60
_MOST_ROWS_UNBLOCKED = 32
_EPSILON = 2**-50


def conjugate(z: Term) -> Term:
    return call("conj", z) if is_complex(z.type) else z


def magnitude(z: Term) -> Term:
    return call("abs", z, type=part_type(z.type))


def squared_magnitude(z: Term) -> Term:
    return call("norm" if is_complex(z.type) else "square", z, type=part_type(z.type))


def _named(array: Array, name: str) -> Array:
    array.buffer.name = name
    return array


def _take_away(array: Array, at: tuple[Term, ...], a: Term, b: Term) -> None:
    """Rounds once, as LAPACK does on a processor with fma."""
    place = array.at(at)
    builder().store(Store([], place, call("fused-", place, a * b) if not is_complex(place.type) else place - a * b))


def identity(rows: Term, columns: Term, type: Type) -> Array:
    return compute([rows, columns], lambda i, j: cast(equal(i, j), type), "identity")


def for_each_matrix(operation: Callable[..., Sequence[Array]], *stacks: Array) -> Sequence[Array]:
    """`operation` on the last two dimensions, for each index of the others, which all of the stacks share."""
    batch = stacks[0].shape[:-2]
    if not batch:
        return operation(*stacks)
    own, results = builder(), []
    block, position = own.scopes[-1].block, len(own.scopes[-1].block)
    with every_index(batch) as at:

        def matrix(stack: Array) -> Array:
            for each in at:
                stack = pick(stack, 0, each)
            return stack

        for part in operation(*map(matrix, stacks)):
            buffer, declaration = own.declare(part.buffer.name, part.type, batch + part.shape, constant(0, part.type))
            block.insert(position, declaration)
            results.append(Array(buffer, batch + part.shape, lambda at: at))
            store(matrix(results[-1]), part)
    return results


def _largest_from(column: Callable[[Term], Term], first: Term, end: Term) -> Term:
    best = reduction("argmax", [end - first], lambda own: magnitude(column(first + own)))
    return snapshot(first + best, "pivot")


def _swap(a: Array, first: tuple[Term, ...], second: tuple[Term, ...]) -> None:
    held = snapshot(a.at(first), "held")
    a[first], a[second] = a.at(second), held


def lu(matrix: Array, type: Type) -> tuple[Array, Array]:
    """L and U in one array, and the row that each step exchanged with its own."""
    a, n = _named(copied(matrix, type), "lu"), matrix.shape[0]
    pivots = allocate([n], "i64", "pivots")
    for k in loop(0, n, "k"):
        pivot = _largest_from(lambda row: a[row, k], k, n)  # noqa: B023
        pivots[k] = pivot
        for j in loop(0, n, "j"):
            _swap(a, (k, j), (pivot, j))
        for i in loop(k + 1, n, "i"):
            a[i, k] = select(equal(a[k, k], 0), a[i, k], a[i, k] / a[k, k])
            for j in loop(k + 1, n, "j"):
                _take_away(a, (i, j), a[i, k], a[k, j])
    return a, pivots


def substitute(triangle: Array, x: Array, is_lower: bool, has_unit_diagonal: bool = False) -> None:
    """Solves for the columns of `x`, in place."""
    n, columns = x.shape
    for i in loop(0, n, "i", is_reversed=not is_lower):
        for k in loop(0, i, "k") if is_lower else loop(i + 1, n, "k", is_reversed=True):
            with every_index([columns]) as (j,):
                _take_away(x, (i, j), triangle[i, k], x[k, j])
        if not has_unit_diagonal:
            assign(pick(x, 0, i), lambda own, pivot: own / pivot, pick(x, 0, i), triangle[i, i], is_rebinding=True)


def ensure_regular(triangle: Array) -> None:
    is_regular = reduction("all", triangle.shape[:1], lambda k: compare("!=", triangle[k, k], 0))
    ensure(snapshot(is_regular, "is_regular"), LinAlgError, "Singular matrix")


def _solve_as_real(matrix: Array, sides: Array, type: Type) -> Array:
    """A real system of twice the size, which the compiler can block, and which costs as much for each right side."""
    real, (n, columns) = part_type(type), sides.shape
    a, b = ([with_part(copied(own, type), part) for part in ("real", "imag")] for own in (matrix, sides))
    rows = [concatenate(pair, 1, real) for pair in ([a[0], elementwise(Term.__neg__, a[1])], a[::-1])]
    x = solve(concatenate(rows, 0, real), concatenate(b, 0, real), real)
    return compute([n, columns], lambda i, j: call("complex", x[i, j], x[n + i, j], type=type), "solution")


def solve(matrix: Array, sides: Array, type: Type) -> Array:
    if is_complex(type) and not suits(matrix.shape[0] <= _MOST_ROWS_UNBLOCKED):
        return _solve_as_real(matrix, sides, type)
    factors, pivots = lu(matrix, type)
    ensure_regular(factors)
    n = matrix.shape[0]
    order = compute([n], lambda row: row, "order")
    for k in loop(0, n, "k"):
        _swap(order, (k,), (snapshot(pivots[k]),))
    x = compute(sides.shape, lambda i, j: cast(sides[order[i], j], type), "solution")
    substitute(factors, x, is_lower=True, has_unit_diagonal=True)
    substitute(factors, x, is_lower=False)
    return x


def signed_diagonal(matrix: Array, type: Type) -> Array:
    """Numbers whose product is the determinant."""
    factors, pivots = lu(matrix, type)
    return compute(pivots.shape, lambda k: select(equal(pivots[k], k), factors[k, k], -factors[k, k]), "diagonal")


def cholesky(matrix: Array, type: Type) -> Array:
    """The lower factor, from the lower triangle."""
    n, real = matrix.shape[0], part_type(type)
    a = compute([n, n], lambda i, j: select(j <= i, cast(matrix[i, j], type), 0), "factor")
    for i in loop(0, n, "i"):
        for j in loop(0, i, "j"):
            for k in loop(0, j, "k"):
                _take_away(a, (i, j), a[i, k], conjugate(a[j, k]))
            a[i, j] = a[i, j] / a[j, j]
        for k in loop(0, i, "k"):
            _take_away(a, (i, i), a[i, k], conjugate(a[i, k]))
        a[i, i] = cast(call("sqrt", cast(a[i, i], real)), type)
    is_definite = reduction("all", [n], lambda k: cast(a[k, k], real) > 0)
    ensure(snapshot(is_definite, "is_definite"), LinAlgError, "Matrix is not positive definite")
    return a


def _reflect(vectors: Array, scale: Term, k: Term, x: Array, first: Term) -> None:
    """Applies reflection `k` to the columns of `x` from `first` on."""
    rows, columns = x.shape
    sums = compute(
        [columns - first],
        lambda j: scale * reduction("sum", [rows - k], lambda i: conjugate(vectors[k, k + i]) * x[k + i, first + j]),
        "along",
    )
    for i in loop(k, rows, "i"):
        for j in loop(first, columns, "j"):
            _take_away(x, (i, j), vectors[k, i], sums[j - first])


def qr(matrix: Array, type: Type, columns_of_q: Term) -> tuple[Array, Array]:
    """Householder's reflections, with LAPACK's signs. R has the shape of the matrix."""
    (m, n), real = matrix.shape, part_type(type)
    a, steps = _named(copied(matrix, type), "reduced"), least(m, n)
    vectors, scales = allocate([steps, m], type, "vectors"), allocate([steps], type, "scales")
    for k in loop(0, steps, "k"):
        head = snapshot(a[k, k], "head")
        below = snapshot(reduction("sum", [m - k - 1], lambda i: squared_magnitude(a[k + 1 + i, k])), "below")  # noqa: B023
        is_done = equal(below, 0) & equal(head, conjugate(head)) if is_complex(type) else equal(below, 0)
        length = cast(-call("copysign", call("sqrt", squared_magnitude(head) + below), cast(head, real)), type)
        length = snapshot(select(is_done, head, length), "length")
        scales[k] = select(is_done, constant(0, type), (length - head) / length)
        for i in loop(k, m, "i"):
            vectors[k, i] = select(equal(i, k), constant(1, type), select(is_done, a[i, k], a[i, k] / (head - length)))
        _reflect(vectors, conjugate(snapshot(scales[k])), k, a, k + 1)
        a[k, k] = length
    q = _named(identity(m, columns_of_q, type), "q")
    for k in loop(0, least(steps, columns_of_q), "k", is_reversed=True):
        _reflect(vectors, snapshot(scales[k]), k, q, k)
    return q, compute([m, n], lambda i, j: select(i <= j, a[i, j], 0), "r")


def orthogonalise_rows(a: Array, companion: Array) -> None:
    """Rotates pairs of rows of `a` until all are orthogonal, and those of `companion` alike: one-sided Jacobi."""
    (rows, length), real = a.shape, part_type(a.type)
    has_changed, sweeps = Variable("has_changed", TRUE), Variable("sweeps", ZERO)
    with repeating():
        leave(~has_changed.value | (sweeps.value >= _MOST_SWEEPS))
        has_changed.value, sweeps.value = FALSE, sweeps.value + 1
        for p in loop(0, rows, "p"):
            for q in loop(p + 1, rows, "q"):
                pp, qq = (
                    snapshot(reduction("tree_sum", [length], lambda k, row=row: squared_magnitude(a[row, k])), "length")
                    for row in (p, q)
                )
                pq = snapshot(reduction("tree_sum", [length], lambda k: conjugate(a[p, k]) * a[q, k]), "overlap")  # noqa: B023
                size = snapshot(magnitude(pq), "size")
                with when(size > call("sqrt", pp) * call("sqrt", qq) * _EPSILON):
                    has_changed.value = TRUE
                    ratio = snapshot((qq - pp) / (2 * size), "ratio")
                    tangent = snapshot(
                        call("copysign", constant(1, real), ratio) / (call("abs", ratio) + call("hypot", ratio, 1)),
                        "tangent",
                    )
                    cosine = snapshot(1 / call("hypot", tangent, 1), "cosine")
                    sine = snapshot(cosine * tangent * (pq / size), "sine")
                    for own in a, companion:
                        for k in loop(0, own.shape[1], "k"):
                            x, y = snapshot(own[p, k], "x"), snapshot(own[q, k], "y")
                            own[p, k], own[q, k] = cosine * x - conjugate(sine) * y, sine * x + cosine * y


def row_lengths(a: Array) -> Array:
    return compute(
        a.shape[:1],
        lambda i: call("sqrt", reduction("tree_sum", a.shape[1:], lambda k: squared_magnitude(a[i, k]))),
        "lengths",
    )


def _by_length(rows: Array, companion: Array, is_rising: bool) -> tuple[Array, Array, Array]:
    """Orthogonalises the rows, and sorts them and the companion's by their lengths, which come first."""
    orthogonalise_rows(rows, companion)
    lengths = row_lengths(rows)
    order = sort(lengths if is_rising else elementwise(Term.__neg__, lengths), 0, gives_positions=True)

    def ordered(own: Array) -> Array:
        return compute(own.shape, lambda i, *rest: own.at([order[i], *rest]), "ordered")

    return ordered(lengths), ordered(rows), ordered(companion)


def svd(matrix: Array, type: Type, is_full: bool) -> tuple[Array, Array, Array]:
    m, n = matrix.shape
    if decide(m < n):
        u, values, vh = svd(transpose(matrix), type, is_full)
        return transpose(vh), values, transpose(u)
    values, rows, turns = _by_length(copied(transpose(matrix), type), identity(n, n, type), is_rising=False)
    # This normalises the columns, and completes them where a value is zero.
    q, r = qr(transpose(rows), type, m if is_full else n)
    u = compute(
        q.shape,
        lambda i, j: select(
            (j < n) & (cast(r[least(j, n - 1), least(j, n - 1)], part_type(type)) < 0), -q[i, j], q[i, j]
        ),
        "u",
    )
    return u, values, elementwise(conjugate, turns, name="vh")


def eigh(matrix: Array, type: Type) -> tuple[Array, Array]:
    """Of the Hermitian matrix that has this lower triangle. Shifted to be definite, its singular vectors will do."""
    n, real = matrix.shape[0], part_type(type)
    whole = compute([n, n], lambda i, j: cast(select(j <= i, matrix[i, j], conjugate(matrix[j, i])), type), "hermitian")
    sums = compute([n], lambda i: reduction("sum", [n], lambda j: magnitude(whole[i, j])), "sums")
    shift = snapshot(2 * reduction("max", [n], lambda i: sums[i]), "shift")
    rows = compute([n, n], lambda i, j: whole[j, i] + cast(select(equal(i, j), shift, 0), type), "shifted")
    lengths, _, turns = _by_length(rows, identity(n, n, type), is_rising=True)
    return elementwise(lambda length: length - cast(shift, real), lengths, name="values"), transpose(turns)
