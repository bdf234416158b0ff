import numpy as np
from jit_support import case, floats, ints


def same_twice(a):
    return a, a


def with_transpose(a):
    return a, a.T


def staggered(a):
    return a[1:], a[:-1]


def mirrored(a):
    return a, a[::-1]


@case(lambda: (floats(7),), lambda: (floats(1),), lambda: (floats(14)[::-2],))
def overlapping_shift_both_ways(a):
    a[1:] = a[:-1]
    a[:-2] = a[2:]


@case(lambda: (ints(8),), lambda: (ints(4, 3).T,))
def overlapping_add_is_not_a_prefix_sum(a):
    a[1:] += a[:-1]


@case(lambda: (floats(7),), lambda: (floats(4, 3),))
def reverse_into_itself(a):
    a[:] = a[::-1] * 2 + a


@case(lambda: (floats(4, 4),), lambda: (np.asfortranarray(ints(3, 3)),))
def subtract_own_transpose(a):
    a -= a.T


@case(lambda: (floats(4, 3),), lambda: (floats(3, 4).T,))
def broadcast_operand_is_part_of_target(a):
    a -= a[1]
    a *= a[:, :1]


@case(lambda: (floats(5),))
def divide_by_own_first_element(a):
    a /= a[0]


@case(lambda: same_twice(floats(5)), lambda: staggered(floats(6)), lambda: mirrored(floats(5)))
def aliased_arguments_whole_array(a, b):
    a += 2 * b
    b *= a
    return a - b


@case(lambda: same_twice(ints(40)), lambda: staggered(ints(41)), lambda: mirrored(ints(40)))
def aliased_arguments_scalar_loop(a, b):
    for i in range(len(a)):
        a[i] = b[i] + 1
        a[i] += b[i] % 3


@case(lambda: with_transpose(floats(3, 3)), lambda: same_twice(floats(3, 3)), lambda: (floats(3, 3), floats(3, 3)))
def accumulate_into_aliased_element(out, a):
    for i in range(3):
        for j in range(3):
            out[i, 1] += a[i, j]


@case(lambda: (floats(3, 4),), lambda: (floats(3),))
def tuple_swap_of_rows_duplicates(a):
    a[0], a[2] = a[2], a[0]


@case(lambda: (floats(3, 4),))
def fancy_swap_of_rows_swaps(a):
    a[[0, 2]] = a[[2, 0]]
    a[:, [1, 3]] = a[:, [3, 1]]


@case(lambda: (floats(3, 3),))
def element_is_copy_row_is_view(a):
    element, row, listed, masked = a[1, 1], a[1], a[[1]], a[a > -9]
    a += 10
    return element, row, listed, masked


@case(lambda: (floats(5),))
def expression_is_evaluated_before_later_write(a):
    doubled = a * 2
    alias = a
    alias[2] = 100
    return doubled + a


@case(lambda: (floats(3, 4),), lambda: (floats(4, 3).T,), lambda: (floats(3, 8)[:, ::2],))
def ravel_is_view_only_when_contiguous(a):
    a.ravel()[1] = 50
    a.flatten()[2] = 60


@case(lambda: (floats(3, 4),), lambda: (floats(3, 8)[:, ::2],), lambda: (floats(3, 8)[:, :4],))
def reshape_is_view_when_strides_allow(a):
    flat = a.reshape(-1)
    flat[5] = 50
    split = a.reshape(3, 2, 2)
    split[2, 1, 0] = 60
    return flat


@case(lambda: (floats(4),), lambda: (floats(4, dtype=np.float32),), lambda: (floats(8)[::2],))
def conversions_that_may_not_copy(a):
    np.asarray(a, dtype=np.float64)[0] = 1
    np.array(a)[1] = 2
    np.ascontiguousarray(a)[2] = 3
    a.astype(np.float32, copy=False)[3] = 4


@case(lambda: (floats(4),))
def identity_operations_still_copy(a):
    b, c, d, e = +a, a * 1, a.astype(a.dtype), np.concatenate((a,))
    a[:] = 0
    b[0] = 5
    return b, c, d, e


@case(lambda: (4,))
def chained_assignment_shares_one_array(n):
    a = b = np.zeros(n)
    c, d = np.zeros(n), np.zeros(n)
    a[1] = 3
    c[2] = 4
    return b, d


@case(lambda: (floats(4), floats(4, seed=1), True), lambda: (floats(4), floats(4, seed=1), False))
def alias_depends_on_branch(a, b, first):
    target = a if first else b[::-1]
    before = a.sum()
    target[:2] = 9
    return before, a.sum()


@case(lambda: (floats(3), 1.5), lambda: (np.array(2.0), np.float64(1.5)))
def inplace_mutates_arrays_but_rebinds_scalars(a, x):
    b, y = a, x
    b += 1
    y += 1
    return a, x, y


@case(lambda: (ints(6, 8),), lambda: (np.asfortranarray(ints(7, 9)),))
def view_of_view_of_view(a):
    v = a[::-1, 1:].T[::2][1:, ::-2]
    v += 100
    return v.shape


@case(lambda: (floats(6),))
def view_outlives_its_name(a):
    base = a + 1
    tail = base[3:]
    base = a * 5
    other = np.ones(6)
    return tail, base + other


@case(lambda: (floats(6), 1))
def slice_bounds_are_fixed_when_taken(a, k):
    window = a[k : k + 2]
    k += 3
    window[:] = k


@case(lambda: (floats(4) + 1j * floats(4, seed=1),))
def real_and_imag_are_views(z):
    re = z.real
    re *= 2
    z.imag[1:] = re[:-1]
    return re


@case(lambda: (floats(3, 3),))
def diagonal_view_sees_writes(a):
    d = np.diagonal(a)
    kept = np.diag(a).copy()
    np.fill_diagonal(a, 4)
    return d + kept


@case(lambda: (floats(3, 4),))
def axis_helpers_return_views(a):
    np.flip(a, 1)[0, 0] = 1
    np.swapaxes(a, 0, 1)[2, 1] = 2
    np.expand_dims(a, 0)[0, 2, 2] = 3
    np.squeeze(a[:1])[1] = 4
    np.roll(a, 0)[1, 1] = 5


@case(lambda: (floats(6, 2),))
def split_parts_are_views(a):
    top, bottom = np.split(a, 2)
    top += bottom
    x, y = a.T
    y -= x


@case(lambda: (floats(3),))
def broadcast_view_sees_writes(a):
    wide = np.broadcast_to(a, (2, 3))
    a[1] = 8
    return wide + 0


@case(lambda: (floats(6),), lambda: (floats(1),))
def out_overlaps_input(a):
    np.subtract(a[1:], a[:-1], out=a[1:])
    np.negative(a, out=a[::-1])


@case(lambda: (floats(3, 3), floats(3)))
def matrix_product_written_over_operand(a, x):
    x[:] = a @ x
    np.matmul(a, a, out=a)
    a @= a.T


@case(lambda: (np.array([2, 0, 3, 1]),))
def array_indexes_itself(p):
    p[:] = p[p]
    p[p.copy()] = p[::-1].copy()


@case(lambda: (floats(4, dtype=np.float32),))
def reinterpret_bits(a):
    bits = a.view(np.uint32)
    bits &= 0x7FFFFFFF
    return bits >> 23


@case(lambda: (ints(3, 4),), lambda: (ints(4, 3).T,))
def flat_writes_in_c_order(a):
    a.flat[::5] = -1
    return a.flat[7]


@case(lambda: (floats(3, 4),), lambda: (floats(4, 3).T,))
def layout_of_result_decides_whether_ravel_aliases(a):
    b = a * 2
    b.ravel()[0] = 99
    c = a.copy()
    c.ravel()[0] = 99
    return b, c


@case(lambda: (floats(3, 5),))
def sort_and_fill_through_views(a):
    a[0, ::-1].sort()
    a[:, 2].fill(0.5)
    np.copyto(a[2], a[1], where=a[2] < 0)


@case(lambda: (floats(8),), lambda: (floats(2),))
def interleaved_slices_overlap_partly(a):
    half = len(a) // 2
    a[::2] = a[:half] + a[1::2]
    a[half:] = a[:half].sum() - a[half:].mean()
