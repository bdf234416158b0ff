import math

import numpy as np
from jit_support import case, floats, ints


@case(
    lambda: (floats(4, dtype=np.float32), 0.1),
    lambda: (floats(4, dtype=np.float32), np.float64(0.1)),
    lambda: (floats(4, dtype=np.float32), np.array(0.1)),
)
def python_float_is_weak_numpy_float_is_not(a, x):
    return a * x, a[0] + x


@case(lambda: (floats(4, dtype=np.float32),))
def math_results_are_weak_numpy_results_are_not(a):
    return a / math.sqrt(2), a / np.sqrt(2), a * np.pi, a * float(a[0]), a * math.cos(a[1])


@case(lambda: (floats(4, dtype=np.float32),), lambda: (ints(4, dtype=np.int16),))
def sizes_and_loop_counters_are_weak(a):
    for i in range(2):
        b = a * i + len(a) - a.shape[0]
    for k in np.arange(2):
        c = a * k
    return b, c, a * a.argmax()


@case(lambda: (np.array([0, 100, 200, 255], np.uint8),))
def uint8_wraps(a):
    return a + 100, a - 1, 3 - a, a * 2, -a, ~a, (a + a) // 2


@case(lambda: (np.array([200, 100, 250], np.uint8),))
def uint8_accumulator_wraps_but_sum_does_not(a):
    total = 0
    wide = 0
    for x in a:
        total += x
        wide += int(x)
    return total, wide, a.sum(), sum(a)


@case(lambda: (np.array([2**31 - 1, -(2**31), 50000], np.int32),))
def int32_overflow_is_not_widened(a):
    return a + 1 > a, a * a, np.abs(a), a * 2 // 2, a[2] * a[2]


@case(
    lambda: (ints(3, dtype=np.uint8), ints(3, lo=-9, dtype=np.int8)),
    lambda: (ints(3, dtype=np.uint32), ints(3, lo=-9, dtype=np.int32)),
    lambda: (ints(3, dtype=np.uint64), ints(3, lo=-9)),
)
def signed_meets_unsigned(u, s):
    return u + s, u[0] * s[0], np.maximum(u, s)


@case(lambda: (np.array([2**63, 2**53 + 1, 2**64 - 1], np.uint64), np.array([2**63 - 1, 2**53, -1])))
def uint64_and_int64_compare_exactly(u, s):
    return u > s, u == s, u[2] == s[2]


@case(lambda: (np.array([0, 44, 255], np.uint8),))
def comparison_with_out_of_range_python_int(a):
    return a == 300, a > -1, a < 256, a[2] == -1


@case(lambda: (np.array([0.1, 0.5, 16777216.0], np.float32),))
def float32_comparison_rounds_the_python_scalar(a):
    return a == 0.1, a == np.float64(0.1), a == 16777217, a[0] > 0.1


@case(lambda: (ints(3, dtype=np.int8),), lambda: (ints(3, dtype=np.uint16),), lambda: (ints(3, dtype=np.int32),))
def integers_meet_float32(a):
    return a + np.float32(0.5), a + 0.5, a / 2, a * np.complex64(1j)


@case(lambda: (ints(4, dtype=np.int16),), lambda: (ints(4, dtype=np.int32),), lambda: (ints(4, dtype=np.uint8),))
def sqrt_of_integers_picks_smallest_float(a):
    return np.sqrt(a)


@case(lambda: (np.array([True, True, False, False]), np.array([True, False, True, False])))
def bool_array_arithmetic(p, q):
    return p + q, p * q, p + 1, p ^ q, p * 2.0, p / 2, p @ q, p > q


@case(lambda: (True, True), lambda: (np.True_, np.True_), lambda: (True, np.False_))
def python_bools_add_as_ints(p, q):
    return p + q, p & q, p * 3, p + q + q


@case(lambda: (floats(6),))
def counting_with_comparisons(a):
    count = 0
    for x in a:
        count += x > 0
    return count, (a > 0).astype(np.int8) - (a < 0), 1 - (a > 0)


@case(
    lambda: (np.array([7, -7, 7, -7, 0]), np.array([2, 2, -2, -2, -3])),
    lambda: (np.array([7.5, -7.5, 6.0, -6.0, 1.0]), np.array([2, 2, -2, 2, 0.1])),
)
def floor_division_signs(a, b):
    return a // b, a % b, np.fmod(a, b), np.divmod(a, b)


@case(lambda: (-7, 2), lambda: (7, -2), lambda: (-7.5, 2))
def python_scalar_division(a, b):
    return a // b, a % b, a / b, divmod(a, b), int(a / b)


@case(lambda: (np.array([5, -5, 0]),), lambda: (np.array([5.0, -5.0, 0.0]),))
def numpy_division_by_zero_does_not_raise(a):
    return a // 0, a % 0, a / 0, a[0] // a[2], 1 / a[2]


@case(lambda: (np.array([-(2**63), 5]), -1), lambda: (np.array([-128, 5], np.int8), -1))
def most_negative_divided_by_minus_one(a, d):
    return a // d, a % d, -a


@case(lambda: (ints(8, lo=-20, hi=20),), lambda: (ints(8, lo=-20, hi=20, dtype=np.int8),))
def negative_values_and_powers_of_two(a):
    return a // 4, a % 8, a >> 1, a & 3


@case(
    lambda: (np.array([1, -8, 100], np.int32), np.array([31, 32, 40], np.int32)),
    lambda: (np.array([1, 129, 255], np.uint8), np.array([7, 8, 1], np.uint8)),
)
def shifts_at_and_past_the_width(a, n):
    return a << n, a >> n


@case(lambda: (np.array([0, -3, 7, 20]),), lambda: (np.array([0, -3, 7, 20], np.int8),))
def integer_powers(a):
    return a**0, a**2, a**21, a**2.0, 2 ** np.abs(a)


@case(lambda: (np.uint64(88172645463325252),))
def xorshift_multiply_in_uint64(x):
    for _ in range(5):
        x ^= x << 13
        x ^= x >> 7
        x *= np.uint64(0x9E3779B97F4A7C15)
    return x, x % 1000, float(x)


@case(lambda: (np.array([2**53 + 1, -(2**62) - 3]),))
def large_integers_stay_exact(a):
    return a // 1, a % 10, np.maximum(a, 0), a.sum(), np.abs(a), np.clip(a, -(2**63), 2**60), np.round(a)


@case(lambda: (floats(4, dtype=np.float32), floats(4)), lambda: (ints(4, dtype=np.int8), ints(4, hi=1000)))
def inplace_keeps_the_target_dtype(a, b):
    widened = a + b
    a += b
    return a, widened


@case(lambda: (np.array([1e8, 1.0, -1e8], np.float32),))
def float32_rounds_after_every_operation(a):
    return a[0] + a[1] + a[2], (a + 1e8) - 1e8, a * 1e31 / 1e31


@case(lambda: (floats(4, dtype=np.float32),), lambda: (ints(4, dtype=np.uint8),))
def where_and_clip_with_weak_scalars(a):
    return np.where(a > 1, a, 0), np.where(a > 1, a, 0.5), np.where(a > 1, 1, 0), np.clip(a, 1, 2.5)


@case(lambda: (floats(3, dtype=np.float32),), lambda: (ints(3, dtype=np.int8),))
def python_complex_is_weak(a):
    return a * 1j, a[0] + (1 + 2j), np.abs(a + 1j)


@case(lambda: (np.array([-2.7, -0.5, 0.0, 0.5, 126.9]),))
def casts_truncate_and_wrap(a):
    return a.astype(int), a.astype(bool), (a * 10).astype(np.int32).astype(np.uint8), np.int16(a[0]), int(a[0])


@case(lambda: (2.5,), lambda: (-3.5,), lambda: (np.float32(0.5),))
def rounding_result_types(x):
    return round(x), np.round(x), math.floor(x), np.floor(x), math.ceil(x), math.trunc(float(x)), round(x, 1)


@case(lambda: (np.array(3, np.int8), np.array(2.0, np.float32)), lambda: (np.array(3), np.array(2.0, np.float32)))
def zero_dimensional_arrays_give_scalars(i, x):
    return i * x, -i, np.exp(x), x.copy(), i.sum(), x.item(), np.where(i > 0, x, x)


@case(lambda: (floats(3, dtype=np.float32),), lambda: (ints(3, dtype=np.int16),))
def lists_and_asarray_are_not_weak(a):
    return a + [1, 2, 3], a * np.asarray(2), a * (2 * 3 - 1), a * np.add(2, 3), a * a.dtype.type(2)
