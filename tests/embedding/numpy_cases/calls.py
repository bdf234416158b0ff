import math

import numpy as np
from jit_support import case, floats, ints

GAIN = 2.5
STRONG_GAIN = np.float64(2.5)
TAPS = np.array([0.25, 0.5, 0.25])
GRID = (2, 3)
STATE_TYPE = np.float32
DEBUG = False
PALETTE = np.array([[0, 0, 0], [255, 128, 0], [10, 200, 90]], dtype=np.uint8)
COEFFICIENTS = [1.0, -0.5, 0.125]
OPTIONS = {"order": 2, "scale": 0.5}


def affine(x, scale=2, shift=0.5):
    return x * scale + shift


def twice(x):
    return x + x


def bump(a):
    a[0] += 1
    return a[0]


def interior(a):
    return a[1:-1]


def rebind(a):
    a = a + 1
    a[0] = 0
    return a


def extremes(a):
    return (a.min(), a.argmin()), (a.max(), a.argmax())


def gcd(a, b):
    return a if b == 0 else gcd(b, a % b)


def pairwise_sum(a):
    if len(a) <= 2:
        return a.sum()
    half = len(a) // 2
    return pairwise_sum(a[:half]) + pairwise_sum(a[half:])


def midpoint(f, lo, hi, n):
    h = (hi - lo) / n
    total = 0.0
    for i in range(n):
        total += f(lo + (i + 0.5) * h)
    return total * h


def sum_of_squares(*parts):
    total = 0
    for part in parts:
        total = total + part * part
    return total


def shift_into(dst, src):
    for i in range(len(dst)):
        dst[i] = src[i] + 1


def square_into(a, *, out=None):
    if out is None:
        out = np.empty_like(a)
    out[...] = a * a
    return out


def first_negative(a):
    for i in range(len(a)):
        if a[i] < 0:
            return i
    return -1


def make_power(exponent):
    def power(x):
        return x**exponent

    return power


cube = make_power(3)
reciprocal = make_power(-1.0)


@case(lambda: (floats(4),), lambda: (ints(4),), lambda: (3,))
def keywords_in_any_order(x):
    return affine(x), affine(x, shift=1), affine(shift=0, scale=3, x=x)


@case(lambda: (floats(4),), lambda: (floats(4), 3), lambda: (floats(4), 0.5, True))
def own_defaults(a, scale=1, flip=False, *, offset=-1):
    return (a[::-1] if flip else a) * scale + offset


@case(lambda: (floats(4),), lambda: (floats(4), ints(4, lo=1)), lambda: (floats(4), None))
def optional_weights(a, weights=None):
    if weights is None:
        weights = np.ones(len(a))
    return (a * weights).sum() / weights.sum()


@case(lambda: (ints(3, hi=256, dtype=np.uint8), floats(2, 2)))
def one_helper_many_types(a, b):
    return twice(a), twice(b), twice(True), twice(np.True_), twice(1.5j), twice((1, 2))


@case(lambda: (floats(3),))
def scalar_read_before_mutating_call(a):
    return a[0] + bump(a) * a[0]


@case(lambda: (floats(3),))
def temporary_made_before_mutating_call(a):
    return a * 2 + bump(a), a + bump(a)


@case(lambda: (ints(3),))
def keywords_evaluate_in_written_order(a):
    return affine(shift=bump(a), scale=bump(a), x=bump(a))


@case(lambda: (np.zeros(1, np.int64), floats(4)))
def augmented_index_evaluated_once(counter, a):
    a[bump(counter)] += 5
    a[bump(counter)] = bump(counter)


@case(lambda: (floats(6),), lambda: (floats(2),), lambda: (floats(5, 2),))
def write_through_returned_view(a):
    interior(a)[::2] = 7
    return interior(interior(a))


@case(lambda: (floats(3),))
def callee_rebinding_is_private(a):
    return rebind(a) - a


@case(lambda: (floats(7),), lambda: (ints(3, 4, dtype=np.int16),))
def nested_tuple_unpacking(a):
    (lo, i), (hi, j) = extremes(a)
    return hi - lo, (j, i)


@case(lambda: (floats(11),), lambda: (ints(0),))
def recursion_on_views(a):
    return pairwise_sum(a)


@case(lambda: (8,))
def functions_as_arguments(n):
    return midpoint(math.sin, 0.0, 1.0, n), midpoint(cube, 0, 2, n), midpoint(lambda t: t * n, 0, 1, 3)


@case(lambda: (floats(4),), lambda: (ints(4, lo=1),))
def two_closures_share_code(a):
    return cube(a), reciprocal(a)


@case(lambda: (floats(3), 2.0))
def inner_function_binds_late(a, k):
    def scaled(x):
        return x * k

    first = scaled(a)
    k = k + 1
    return first, scaled(a)


@case(lambda: (floats(3, 4),))
def star_arguments(a):
    pair = (a[0], a[1])
    return sum_of_squares(*pair), sum_of_squares(1, 2.0, a), sum_of_squares(*a.shape)


@case(lambda: (floats(3, dtype=np.float32),), lambda: (ints(3, dtype=np.int8),))
def captured_scalars_keep_their_strength(a):
    return a * GAIN, a * STRONG_GAIN


@case(lambda: (floats(8),), lambda: (floats(2, dtype=np.float32),))
def captured_array_as_filter(a):
    out = np.zeros(len(a) - 2)
    for k in range(len(TAPS)):
        out += TAPS[k] * a[k : len(a) - 2 + k]
    return out


@case(lambda: (1.0,), lambda: (2,))
def copy_of_captured_array_is_fresh(x):
    taps = TAPS.copy()
    taps[1] += x
    return taps, TAPS.sum()


@case(lambda: (ints(6),))
def captured_shape_dtype_and_flag(a):
    if DEBUG:
        a = a[100]
    return a.reshape(GRID).astype(STATE_TYPE) + np.ones(GRID[1:], dtype=STATE_TYPE)


@case(lambda: (ints(2, 4, hi=3),))
def captured_lookup_table(labels):
    return PALETTE[labels] + PALETTE[1]


@case(lambda: (floats(4),), lambda: (0.5,))
def captured_list_and_dict(x):
    y = 0.0
    for c in COEFFICIENTS[::-1]:
        y = y * x + c
    return y ** OPTIONS["order"] * OPTIONS["scale"]


@case(lambda: (ints(6),))
def callee_arguments_overlap(a):
    shift_into(a[1:], a[:-1])
    shift_into(a, a[::-1])


@case(lambda: (floats(4),))
def optional_output_buffer(a):
    fresh = square_into(a)
    same = square_into(a, out=a)
    same += 1
    return fresh, same is a, fresh is a


@case(lambda: (floats(5, 3),))
def callee_return_does_not_leave_caller_loop(a):
    found = np.zeros(len(a), dtype=int)
    for i in range(len(a)):
        found[i] = first_negative(a[i])
    return found


@case(lambda: (floats(4),))
def calls_another_case(a):
    return own_defaults(a, flip=True, offset=2) + optional_weights(a)


@case(lambda: ((floats(3), (2, 0.5)),))
def nested_tuple_argument(state):
    a, (i, factor) = state
    a[i] *= factor
    return state[1], len(state)


@case(lambda: (floats(2, 3, 4),), lambda: (floats(5, 1),))
def shape_tuple_algebra(a):
    first, *rest = a.shape
    return np.ones(a.shape[:-1] + (2,) * 2), (*rest, first), a.shape[::-1], a.shape == (5, 1), 3 in a.shape


@case(lambda: ((1.5, 2.5, 4.0), -1), lambda: ((1, 2.5, True), 2))
def tuple_indexed_at_run_time(values, i):
    return values[i], values[i - 1]


@case(lambda: (ints(8, 2, hi=3),))
def tuples_compare_lexicographically(a):
    best = (a[0, 0], a[0, 1])
    for x, y in a:
        if (x, y) > best:
            best = (x, y)
    return best


@case(lambda: (floats(4), True), lambda: (floats(4), False))
def function_chosen_at_run_time(a, use_sine):
    f = np.sin if use_sine else np.tanh
    return f(a)


@case(lambda: (floats(4),))
def locals_shadow_builtins_and_globals(a):
    max = a.max()
    GAIN = 4
    len = a.size
    return max * GAIN / len


@case(lambda: (floats(3), 2))
def annotations_do_not_convert(a: np.ndarray, k: float) -> float:
    """Annotations and a docstring change nothing."""
    doubled: float = k * 2
    return doubled, a[k]


@case(lambda: (floats(3),), lambda: (2.0,), lambda: (floats(2, 2),))
def dispatch_on_argument_kind(x):
    if not isinstance(x, np.ndarray):
        return x * 2
    if x.ndim == 2:
        return x[0, 1]
    return x[2]
