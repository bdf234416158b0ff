import math

import numpy as np
from jit_support import case, floats, ints


def checked_root(x):
    if x < 0:
        raise ValueError("negative")
    return math.sqrt(x)


@case(lambda: (floats(4), 4), lambda: (floats(4), -5), lambda: (floats(4), -4))
def scalar_index_raises(a, i):
    return a[i]


@case(lambda: (floats(3, 4), 0, 4), lambda: (floats(3, 4), 1, -5), lambda: (floats(3, 4), 2, 3))
def column_index_inside_the_buffer_raises(a, i, j):
    a[i, j] = 0


@case(lambda: (floats(10),))
def index_past_view_inside_base_raises(a):
    return a[2:5][3]


@case(lambda: (floats(0),), lambda: (floats(0, 3),), lambda: (floats(3, 0),))
def last_of_empty_raises(a):
    return a[-1]


@case(lambda: (floats(40),))
def writes_are_kept_when_loop_raises(a):
    for i in range(len(a)):
        a[i] = i
        a[i] += a[i + 1]


@case(lambda: (floats(3), 7), lambda: (floats(3), 1))
def unused_read_still_raises(a, i):
    a[0] = 1
    a[i]
    a[1] = 2


@case(lambda: (floats(4), np.array([0, 4])), lambda: (floats(4), np.array([-5, 1])), lambda: (floats(4), floats(2)))
def gather_raises(a, idx):
    return a[idx].sum()


@case(lambda: (floats(4), np.array([0, 1, 9, 2])))
def scatter_writes_nothing_when_it_raises(a, idx):
    a[idx] = 5.0


@case(lambda: (floats(4), np.array([0, 7, 2])))
def unselected_side_of_where_raises(a, idx):
    return np.where(idx < len(a), a[idx], 0.0)


@case(
    lambda: (floats(4), np.ones(3, bool)), lambda: (floats(4), np.zeros(5, bool)), lambda: (floats(4), np.ones(1, bool))
)
def mask_of_wrong_length_raises(a, mask):
    return a[mask]


@case(lambda: (floats(3, 3), ints(2, hi=3), ints(3, hi=3)))
def index_arrays_that_do_not_broadcast_raises(a, i, j):
    return a[i, j]


@case(lambda: (floats(4),))
def float_index_raises(a):
    return a[len(a) / 2]


@case(lambda: (floats(3), floats(4)), lambda: (floats(0), floats(2)), lambda: (floats(0), floats(1)))
def broadcast_mismatch_raises(a, b):
    b[0] = 9
    return (a + b).sum()


@case(lambda: (floats(1), floats(3)), lambda: (floats(3), floats(1, 3)), lambda: (floats(3), floats(1)))
def inplace_target_cannot_grow_raises(a, b):
    a += b


@case(lambda: (floats(5), floats(3), 1), lambda: (floats(5), floats(3), 3))
def clamped_slice_assignment_raises(a, b, start):
    a[start : start + len(b)] = b


@case(lambda: (np.arange(5.0), floats(5)), lambda: (np.arange(5.0), floats(1)))
def mask_assignment_count_raises(a, values):
    a[a > 1] = values


@case(lambda: (ints(3), 0.5), lambda: (floats(3), 1j), lambda: (ints(3, dtype=np.uint8), ints(3)))
def inplace_cast_raises(a, x):
    a *= x


@case(lambda: (ints(3),), lambda: (floats(3),))
def inplace_true_division_raises(a):
    a /= 2


@case(
    lambda: (ints(3, dtype=np.uint8), 256),
    lambda: (ints(3, dtype=np.uint8), -1),
    lambda: (ints(3, dtype=np.uint8), 255),
)
def python_int_too_big_for_dtype_raises(a, k):
    return a + k


@case(lambda: (floats(3) > 0,), lambda: (ints(3),))
def bool_subtraction_raises(a):
    return a - a[::-1]


@case(lambda: (ints(3, lo=1), np.array([1, -1, 2])), lambda: (np.int64(2), -1))
def negative_integer_power_raises(a, n):
    return a**n


@case(lambda: (1, 0), lambda: (1.0, 0.0), lambda: (np.float64(1), 0))
def python_division_by_zero_raises(x, y):
    return x / y


@case(lambda: (floats(0),), lambda: (floats(3),))
def modulo_by_length_of_empty_raises(a):
    return 7 % len(a)


@case(lambda: (-np.ones(3),), lambda: (np.ones(3),))
def max_of_empty_selection_raises(a):
    return a[a > 0].max()


@case(lambda: (floats(3, 0), 1), lambda: (floats(3, 2), 2), lambda: (floats(3, 0), 0))
def argmin_axis_raises(a, axis):
    return a.argmin(axis=axis)


@case(lambda: (floats(2),), lambda: (floats(1),))
def truth_of_array_raises(a):
    if a > 0:
        return 1
    return 0


@case(lambda: (floats(7), 2), lambda: (floats(0), 0), lambda: (floats(6), 2))
def reshape_raises(a, rows):
    return a.reshape(rows, -1)


@case(lambda: (floats(2, 3), floats(2, 3)), lambda: (floats(2, 1), floats(3, 2)))
def matmul_inner_axis_raises(a, b):
    return a @ b


@case(lambda: (floats(2, 3), floats(2, 1)), lambda: (floats(2, 3), floats(3)))
def concatenate_does_not_broadcast_raises(a, b):
    return np.concatenate((a, b))


@case(lambda: (np.array([[1.0, 2.0], [2.0, 4.0]]),), lambda: (floats(2, 3),))
def singular_solve_raises(a):
    return np.linalg.solve(a, np.ones(2))


@case(lambda: (np.array([[1.0, 2.0], [2.0, 1.0]]),))
def indefinite_cholesky_raises(a):
    return np.linalg.cholesky(a)


@case(lambda: (-1, 1), lambda: (3, 0), lambda: (3.0, 1))
def bad_size_or_step_raises(n, step):
    return np.zeros(n)[::step]


@case(lambda: (floats(3),), lambda: (floats(1),), lambda: (floats(2),))
def unpacking_wrong_length_raises(a):
    x, y = a
    return x * y


@case(lambda: (np.array([4.0, 9.0, -1.0, 16.0]),), lambda: (floats(0),), lambda: (np.ones(2),))
def assert_or_callee_raises(a):
    assert a.size > 0
    for i in range(a.size):
        a[i] = checked_root(a[i])


@case(lambda: (np.broadcast_to(floats(3), (2, 3)),), lambda: (floats(2, 3),))
def write_to_read_only_argument_raises(a):
    a[0, 0] = 1


@case(lambda: (np.array([1, -1]),), lambda: (np.array([1.0, np.nan]),))
def invalid_values_for_binning_raises(a):
    counts = np.histogram(a, 3)[0]
    return counts, np.bincount(a.astype(np.int64))
