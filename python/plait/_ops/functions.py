"""Functions of scalars that the language lacks, or defines otherwise. A kernel's text holds those that it uses."""

from __future__ import annotations

import re
from collections.abc import Iterable

_SOURCE = """
fn wrap(i, n) = select(i < 0, i + n, i)
fn square(x) = x * x
fn cube(x) = x * x * x
fn sign(x) = select(x > 0, 1, select(x < 0, -1, select(x == 0, 0, x)))
fn signbit(x) = copysign(1, x) < 0
fn isfinite(x) = not isnan(x) and not isinf(x)
fn larger(a, b) = select(b > a, b, a)
fn smaller(a, b) = select(b < a, b, a)
fn fmax(a, b) = select(isnan(a), b, larger(a, b))
fn fmin(a, b) = select(isnan(a), b, smaller(a, b))
fn fraction(x) = copysign(select(isinf(x), 0, x - trunc(x)), x)
fn heaviside(x, at_zero) = select(x > 0, 1, select(x < 0, 0, select(x == 0, at_zero, x)))
fn logaddexp(a, b) = select(a == b, a + 0.6931471805599453, max(a, b) + log1p(exp(-abs(a - b))))
fn logaddexp2(a, b) = select(a == b, a + 1, max(a, b) + 1.4426950408889634 * log1p(exp2(-abs(a - b))))
fn shift_left(x, count, width) = select(0 <= count < width, x << count, 0)
fn shift_right(x, count, width) = select(0 <= count < width, x >> count, (x >> (width - 1)) >> 1)
fn truncated_remainder(a, b) = a % b - select(a % b != 0 and (a < 0) != (b < 0), b, 0)
fn modulo(a, b) {
  let rest = fmod(a, b)
  return select(rest == 0, copysign(0, b), select((rest < 0) != (b < 0), rest + b, rest))
}
fn floor_divide(a, b) {
  let rest = fmod(a, b)
  let near = (a - rest) / b - select(rest != 0 and (rest < 0) != (b < 0), 1, 0)
  let whole = floor(near) + select(near - floor(near) > 0.5, 1, 0)
  return select(b == 0, a / b, select(near == 0, copysign(0, a / b), whole))
}
fn whole_power(base, exponent) {
  var result = base * 0 + 1
  var factor = base
  var left = exponent
  while left > 0 {
    result *= select(left & 1 == 1, factor, 1)
    factor *= factor
    left = left >> 1
  }
  return result
}
fn gcd(a, b) {
  var x = abs(a)
  var y = abs(b)
  while y != 0 { x, y = y, x % y }
  return x
}
fn whole_root(n) {
  let near = i64(sqrt(f64(n)))
  return near - select(near * near > n, 1, 0)
}
fn lcm(a, b) = abs(a) // gcd(a, b) * abs(b)
fn modular_power(base, exponent, modulus) {
  var result = 1 % modulus
  var factor = base % modulus
  var left = exponent
  while left > 0 {
    result = select(left & 1 == 1, result * factor % modulus, result)
    factor = factor * factor % modulus
    left = left >> 1
  }
  return result
}
fn angle(z) = atan2(imag(z), real(z))
fn norm(z) = real(z) * real(z) + imag(z) * imag(z)
fn complex_log(z) = complex(log(abs(z)), angle(z))
fn complex_power(z, w) = select(w == 0, 1, select(z == 0, 0, exp(w * complex_log(z))))
fn complex_sin(z) = complex(sin(real(z)) * cosh(imag(z)), cos(real(z)) * sinh(imag(z)))
fn complex_cos(z) = complex(cos(real(z)) * cosh(imag(z)), -sin(real(z)) * sinh(imag(z)))
fn complex_tan(z) = complex_sin(z) / complex_cos(z)
fn complex_sinh(z) = complex(sinh(real(z)) * cos(imag(z)), cosh(real(z)) * sin(imag(z)))
fn complex_cosh(z) = complex(cosh(real(z)) * cos(imag(z)), sinh(real(z)) * sin(imag(z)))
fn complex_tanh(z) = select(abs(real(z)) > 20, complex(sign(real(z)), 0), complex_sinh(z) / complex_cosh(z))
fn complex_sign(z) = select(z == 0, 0, z / abs(z))
fn softmax_exp(x: f32) -> f32 {
  let bounded = max(x, -88)
  let whole = fma(bounded, 1.442695, 12583039)
  let r = fma(whole - 12583039, -0.6931472, bounded)
  let slope = fma(fma(fma(fma(0.008289304, r, 0.041897837), r, 0.16667652), r, 0.4999915), r, 0.9999997)
  return fma(slope, r, 1) * bitcast(f32, bitcast(u32, whole) << 23)
}
fn gelu(x) = 0.5 * x * (1 + erf(x * 0.7071067811865476))
fn tanh_gelu(x) = x * sigmoid(x * (1.5957691216057308 + 0.07135481627260025 * x * x))
fn precedes(a, b) = a < b or (isnan(b) and not isnan(a))
"""
_DEFINITIONS = {text.split("(")[0]: f"fn {text}\n" for text in _SOURCE.rstrip().split("\nfn ")[1:]}


def is_function(name: str) -> bool:
    return name in _DEFINITIONS


def definitions_of(names: Iterable[str]) -> str:
    """With those that they call, each before its callers."""
    needed = set(names)
    for name in reversed(_DEFINITIONS):
        if name in needed:
            needed.update(re.findall(r"(\w+)\(", _DEFINITIONS[name]))
    return "".join(text for name, text in _DEFINITIONS.items() if name in needed)
