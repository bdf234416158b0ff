import numpy as np
from jit_support import case, floats, ints


def spd(n, dtype=np.float64):
    a = floats(n, n)
    return (a @ a.T + n * np.eye(n)).astype(dtype)


def dominant(*shape):
    return floats(*shape) + 2 * shape[-1] * np.eye(shape[-1])


def complexes(*shape):
    return floats(*shape) + 1j * floats(*shape, seed=1)


@case(lambda: (floats(3, 4), floats(4)), lambda: (floats(4), floats(4, 2)), lambda: (floats(4), floats(4, seed=1)))
def matmul_with_vectors(a, b):
    return a @ b, np.dot(a, b), a.dot(b)


@case(
    lambda: (floats(4, 3).T, floats(4, 5)[:, ::-1]),
    lambda: (floats(6, 8)[::2, ::2], floats(2, 4).T),
    lambda: (np.broadcast_to(floats(4), (3, 4)), floats(8, 1)[::-2]),
)
def matmul_awkward_strides(a, b):
    return a @ b


@case(lambda: (floats(3, 0), floats(0, 2)), lambda: (floats(0, 3), floats(3, 2)), lambda: (floats(0), floats(0)))
def matmul_empty_axes(a, b):
    return a @ b


@case(lambda: (floats(2, 1, 3, 4), floats(5, 4, 2)), lambda: (floats(2, 3, 4), floats(4)))
def batched_matmul_differs_from_dot(a, b):
    return a @ b, np.dot(a, b)


@case(lambda: (ints(3, 3, hi=100, dtype=np.int8),), lambda: (ints(3, 3, hi=2**30),), lambda: (floats(3, 3) > 0,))
def matmul_stays_in_integer_or_bool(a):
    return a @ a, np.dot(a[0], a[1])


@case(
    lambda: (floats(2, 3, dtype=np.float32), ints(3, 2)),
    lambda: (floats(2, 3), complexes(3, 2)),
    lambda: (floats(2, 3, dtype=np.float32), ints(3, 2, dtype=np.int16)),
)
def matmul_mixed_dtypes(a, b):
    return a @ b


@case(lambda: (np.array([[0.0, 1.0], [0.0, 0.0]]), np.array([[np.inf, 1.0], [2.0, np.nan]])))
def matmul_does_not_skip_zeros(a, b):
    return a @ b


@case(lambda: (complexes(4), complexes(8)[::2]))
def only_vdot_conjugates(u, v):
    return np.dot(u, v), np.vdot(u, v), np.inner(u, v), np.outer(u, v), np.dot(2, u)


@case(lambda: (floats(2, 2), ints(3)), lambda: (floats(3, 2).T, ints(0)))
def outer_flattens_its_inputs(a, b):
    return np.outer(a, b)


@case(lambda: (floats(3, 3), floats(3, 3, seed=1)))
def scaled_product_accumulated_into_operand(a, c):
    c *= 0.5
    c += 2 * a.T @ c
    c[1:, 1:] -= np.outer(c[1:, 0], c[0, 1:])


@case(lambda: (floats(3, 3),), lambda: (ints(3, 3, hi=100, dtype=np.int8),))
def einsum_of_one_operand(a):
    return np.einsum("ii", a), np.einsum("ii->i", a), np.einsum("ji", a), np.einsum("ij->", a), np.einsum("ij->j", a)


@case(lambda: (floats(2, 3), floats(3, 4)))
def einsum_implicit_output_is_alphabetical(a, b):
    return np.einsum("ij,jk", a, b), np.einsum("zj,ja", a, b), np.einsum("ij, jk -> kji", a, b)


@case(
    lambda: (floats(5, 2, 3), floats(5, 3)), lambda: (floats(4, 1, 2, 3), floats(5, 3)), lambda: (floats(2, 3), ints(3))
)
def einsum_ellipsis_broadcasts(a, x):
    return np.einsum("...ij,...j->...i", a, x)


@case(lambda: (floats(5, 3), spd(3)), lambda: (floats(0, 3), spd(3)))
def einsum_three_operands(x, m):
    return np.einsum("ni,ij,nj->n", x, m, x), np.einsum("ni,ij,nk->jk", x, m, x, optimize=True)


@case(lambda: (floats(3, 3),))
def einsum_diagonal_is_writable_view(a):
    np.einsum("ii->i", a)[:] += 1


@case(lambda: (floats(2, 3, 4), floats(4, 3, 2)))
def tensordot_kron_and_trace(a, b):
    return np.tensordot(a, b, axes=1), np.tensordot(a, b, ([1, 2], [1, 0])), np.kron(a[0], b[0]), np.trace(a[0], 1)


@case(lambda: (floats(3), floats(3, seed=1)), lambda: (ints(4, 3), floats(3)))
def cross_products(a, b):
    return np.cross(a, b)


@case(
    lambda: (dominant(4, 4), floats(4)),
    lambda: (dominant(4, 4).T, floats(2, 4).T),
    lambda: (np.array([[0, 2], [3, 1]]), np.array([4, 5])),
)
def solve_leaves_arguments_alone(a, b):
    return np.linalg.solve(a, b)


@case(
    lambda: (dominant(3, 3, 3), floats(3, 3, 2)),
    lambda: (dominant(3, 3, 3), floats(3)),
    lambda: (dominant(3, 3, 3), floats(3, 3)),
)
def solve_stacks_by_numpy_2_rules(a, b):
    return np.linalg.solve(a, b)


@case(lambda: (spd(3, np.float32),), lambda: (complexes(3, 3) + 5 * np.eye(3),), lambda: (dominant(2, 3, 3),))
def inverse_and_determinant(a):
    return np.linalg.inv(a), np.linalg.det(a)


@case(lambda: (np.array([[0, 1], [1, 0]]),), lambda: (np.array([[1.0, 2.0], [2.0, 4.0]]),), lambda: (floats(0, 0),))
def determinant_sign_and_singularity(a):
    sign, logarithm = np.linalg.slogdet(a)
    return np.linalg.det(a), sign, logarithm


@case(lambda: (spd(4),), lambda: (np.tril(spd(4)),), lambda: (np.array([[2, 1j], [-1j, 3]]),))
def cholesky_reads_the_lower_triangle(a):
    return np.linalg.cholesky(a)


@case(lambda: (floats(5, 3),), lambda: (floats(2, 4),))
def qr_up_to_signs(a):
    q, r = np.linalg.qr(a)
    return q @ r, np.abs(r), np.abs(q)


@case(lambda: (spd(4),), lambda: (np.tril(spd(3)),))
def symmetric_matrix_square_root(a):
    w, v = np.linalg.eigh(a)
    return w, (v * np.sqrt(w)) @ v.T, np.linalg.eigvalsh(a)


@case(lambda: (floats(5, 3),), lambda: (floats(3, 5),))
def best_rank_two_approximation(a):
    u, s, vt = np.linalg.svd(a, full_matrices=False)
    return u[:, :2] * s[:2] @ vt[:2], np.linalg.svd(a, compute_uv=False), np.linalg.svd(a)[0].shape


@case(lambda: (spd(3),))
def factorisation_fields_by_name(a):
    return np.linalg.eigh(a).eigenvalues, np.linalg.slogdet(a).logabsdet, np.linalg.svd(a).S


@case(lambda: (floats(6, 3), floats(6)), lambda: (floats(2, 4), floats(2, 2)))
def least_squares_all_results(a, b):
    x, residuals, rank, s = np.linalg.lstsq(a, b, rcond=None)
    return x, residuals, rank, s


@case(lambda: (floats(4, 2),), lambda: (np.outer([1.0, 2.0, 3.0], [1.0, -1.0]),))
def pseudoinverse_and_rank(a):
    return np.linalg.pinv(a), np.linalg.matrix_rank(a)


@case(lambda: (floats(3, 4),), lambda: (ints(4, lo=-5),), lambda: (complexes(2, 3),))
def norms_of_vectors_and_matrices(a):
    norm = np.linalg.norm
    return norm(a), norm(a, 1), norm(a, 2), norm(a, np.inf), norm(a, axis=-1, keepdims=True)


@case(lambda: (np.array([[1, 1], [1, 0]]), 80), lambda: (dominant(3, 3), -2), lambda: (floats(2, 2), 0))
def matrix_powers(a, n):
    return np.linalg.matrix_power(a, n)
