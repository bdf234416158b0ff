import math

import numpy as np
from jit_support import case, floats, ints


def specials(dtype=np.float64):
    return np.array([np.nan, -np.inf, -1.5, -0.0, 0.0, 2.0, np.inf], dtype=dtype)


def complexes(*shape, dtype=np.complex128):
    return (floats(*shape) + 1j * floats(*shape, seed=1)).astype(dtype)


@case(lambda: (floats(3, 1), floats(1, 4)), lambda: (floats(3, 4), floats(1, 1)), lambda: (floats(0, 1), floats(1, 4)))
def size_one_axes_stretch_at_run_time(a, b):
    return a * b - b


@case(lambda: (floats(2, 1, 4), floats(3, 1), floats(4)), lambda: (floats(4, 3, 2).T, floats(3, 4)[::-1], floats(1)))
def three_way_broadcast(a, b, c):
    return np.where(a > b, c, a + b)


@case(lambda: (floats(4), floats(3, 4)), lambda: (floats(1), floats(4, 3).T))
def inputs_broadcast_up_to_out(a, out):
    result = np.multiply(a, 2, out=out)
    result[0] += 1
    return result is out


@case(lambda: (floats(5), floats(5, seed=1)))
def chain_through_one_buffer(a, b):
    t = np.empty_like(a)
    np.exp(np.negative(np.square(a, t), t), out=t)
    np.add(t, b, out=(b,))
    return t


@case(lambda: (floats(5), np.array([2.0, 0.0, -1.0, 0.0, 4.0])))
def where_keyword_keeps_old_values(a, b):
    np.sqrt(a, out=a, where=a > 0)
    return np.divide(a, b, out=np.full_like(a, -1), where=b != 0)


@case(lambda: (np.array([200, 100], np.uint8), np.zeros(2)))
def out_dtype_does_not_choose_the_loop(a, out):
    np.add(a, a, out=out)
    return np.add(a, a, dtype=np.int32)


@case(lambda: (floats(5), ints(5)))
def comparison_and_unsafe_cast_into_integers(a, out):
    np.greater(a, 0, out=out)
    np.multiply(out, 2.7, out=out, casting="unsafe")


@case(lambda: (ints(6, lo=-20, hi=20),), lambda: (ints(2, 6, hi=99, dtype=np.uint16)[:, ::-2],))
def every_integer_inplace_operator(a):
    a **= 2
    a //= 3
    a <<= 2
    a %= 37
    a |= 8
    a ^= 5
    a >>= 1
    a &= 29


@case(lambda: (specials(),), lambda: (specials(np.float32),))
def maximum_propagates_nan_fmax_does_not(a):
    return np.maximum(a, 1), np.minimum(1, a), np.fmax(a, 1), np.fmin(1, a), np.clip(a, -1, 1)


@case(lambda: (math.nan, 1.0), lambda: (np.float64(1), np.float64(np.nan)))
def builtin_max_with_nan_depends_on_order(x, y):
    return max(x, y), max(y, x), min(x, y), min(y, x)


@case(lambda: (specials(),))
def algebraic_identities_do_not_hold(a):
    return a - a, a * 0, a / a, a == a, 1 / (a + 0.0), 1 / (0.0 - a), ~(a < 1) == (a >= 1)


@case(lambda: (specials(),), lambda: (specials(np.float32),))
def classify_special_values(a):
    return np.isnan(a), np.isinf(a), np.isfinite(a), np.signbit(a[1:]), np.sign(a), a.astype(bool)


@case(lambda: (specials(),))
def outside_the_domain_gives_nan(a):
    return np.sqrt(a), np.log(a), np.arcsin(a), np.log1p(a), np.arctanh(a), np.sin(a)


@case(lambda: (specials(),))
def special_values_in_binary_functions(a):
    x = a[:, None]
    return np.arctan2(x, a), np.hypot(x, a), np.power(x, a), np.logaddexp(x, a), x % a, x // a


@case(lambda: (specials(),), lambda: (specials(np.float32),))
def replace_non_finite(a):
    return np.nan_to_num(a), np.nan_to_num(a, nan=-1.0, posinf=9.0, neginf=-9.0), np.heaviside(a, 0.5)


@case(lambda: (np.array([-2.5, -1.5, -0.4, 0.5, 1.5, 2.5, 0.49999999999999994, 1250.0]),))
def round_half_to_even(a):
    return np.round(a), np.rint(a), a.round(1), np.round(a, -2), np.trunc(a), np.ceil(a), np.modf(a)


@case(lambda: (np.array([1e-300, 1e-17, 1e-9, 700.0, 1e200]),))
def accuracy_at_extreme_magnitudes(a):
    return np.expm1(a) / a, np.log1p(a) / a, np.hypot(a, a) / a, np.tanh(a) / a, np.abs(a + 1j * a) / a


@case(lambda: (floats(6),), lambda: (ints(6, lo=-3, hi=4),))
def clip_variants(a):
    return np.clip(a, None, 0), a.clip(min=0), np.clip(a, 1, -1), np.clip(a, -np.arange(6), 1)


@case(lambda: (ints(6, hi=3), floats(6)))
def logical_against_bitwise(i, x):
    return np.logical_and(i, 2), i & 2, np.logical_not(i), np.logical_xor(i, x), np.where(i, x, -x)


@case(lambda: (floats(8),))
def select_takes_first_true_condition(x):
    return np.select([x < -0.5, x < 0.5], [x * x, -x], default=7.0)


@case(lambda: (specials(), specials() + 1e-9))
def closeness_tests(a, b):
    return np.isclose(a, b), np.allclose(a, b), np.allclose(a, b, equal_nan=True), np.array_equal(a[1:], a[1:])


@case(lambda: (ints(3, lo=-12, hi=30), ints(4, lo=-12, hi=30)))
def ufunc_outer_and_gcd(a, b):
    return np.subtract.outer(a, b), np.maximum.outer(a, b), np.gcd(a[:, None], b), np.lcm(a, 6)


@case(lambda: (complexes(5),), lambda: (complexes(2, 3, dtype=np.complex64).T,))
def complex_parts_and_polar_form(z):
    return np.abs(z), np.angle(z), z.conj() * z, z.real - z.imag, 1 / z, z**2


@case(lambda: (np.array([complex(-4, 0.0), complex(-4, -0.0), 2j, 1 - 1j]),))
def complex_branch_cuts(z):
    return np.sqrt(z), np.log(z), np.angle(z)


@case(lambda: (complexes(4),), lambda: (complexes(4, dtype=np.complex64),))
def complex_transcendentals(z):
    return np.exp(z), np.sin(z), np.tanh(z), z**0.5, 2**z, np.sign(z)


@case(lambda: (np.array([1e200 + 1e200j, 1e-200 - 1e-200j]),))
def complex_division_avoids_overflow(z):
    return z / z.conj(), z[0] / z[0]


@case(lambda: (1.5, -2), lambda: (np.float32(1.5), np.float32(2)))
def python_complex_scalars(x, y):
    z = complex(x, y)
    return z * z.conjugate(), abs(z), z.imag, z / (1 - 1j), z**3, z == x


@case(lambda: (floats(3),), lambda: (ints(3),))
def complex_attributes_of_real_arrays(a):
    return a.real, a.imag, np.conj(a), np.angle(a), np.iscomplexobj(a)


@case(lambda: (12, 5), lambda: (0, 0))
def math_integer_functions(n, k):
    return math.gcd(n, -k), math.comb(n, k), math.factorial(k), math.isqrt(n), pow(n, k, 7), n.bit_length()


@case(lambda: (floats(5),), lambda: (floats(5, dtype=np.float32),))
def less_common_real_ufuncs(a):
    return np.cbrt(a), np.exp2(a), np.deg2rad(a), np.arcsinh(a), np.sinc(a), np.reciprocal(a), np.copysign(2, a)


@case(lambda: (np.array([0.0, 0.25, 0.75]),))
def errstate_block(p):
    with np.errstate(divide="ignore", invalid="ignore"):
        terms = p * np.log2(p)
    return -np.where(p > 0, terms, 0.0).sum()
