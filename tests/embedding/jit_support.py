"""Runs a function under NumPy and under plait.jit, and compares all that a caller could see."""

import copy
import warnings

import numpy as np
import plait

TOLERANCES = {2: 1e-2, 4: 1e-4, 8: 1e-9}


def floats(*shape, dtype=np.float64, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def ints(*shape, lo=0, hi=10, dtype=np.int64, seed=0):
    return np.random.default_rng([seed, *shape]).integers(lo, hi, shape).astype(dtype)


def assert_same(got, wanted, is_exact=False, least_tolerance=0):
    assert type(got) is type(wanted), f"{got!r} should be {wanted!r}"
    if isinstance(wanted, dict):
        assert_same(list(got.items()), list(wanted.items()), is_exact, least_tolerance)
    elif isinstance(wanted, tuple | list):
        assert len(got) == len(wanted)
        for own, other in zip(got, wanted, strict=True):
            assert_same(own, other, is_exact, least_tolerance)
    elif isinstance(wanted, np.ndarray | np.generic | float | complex):
        got, wanted = np.asarray(got), np.asarray(wanted)
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        if is_exact or wanted.dtype.kind in "biu":
            np.testing.assert_array_equal(got, wanted)
        else:
            tolerance = max(TOLERANCES[wanted.real.dtype.itemsize], least_tolerance)
            np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance)
    elif not hasattr(wanted, "__dict__"):
        assert got == wanted


def outcome(function, arguments):
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            return function(*arguments)
    except plait.Error:
        raise
    except (ArithmeticError, AssertionError, LookupError, TypeError, ValueError) as error:
        return error


def check(function, *makers, is_exact=False):
    """Each maker is a tuple of arguments, or a function that makes one anew. Returns NumPy's last result."""
    jitted = plait.jit(function)
    for make in makers:
        own, other = (make() if callable(make) else copy.deepcopy(make) for _ in range(2))
        got, wanted = outcome(jitted, own), outcome(function, other)
        if isinstance(got, Exception) and not (isinstance(wanted, type(got)) and got.__traceback__):
            raise got
        if isinstance(wanted, Exception):
            assert isinstance(got, Exception), f"NumPy raises {wanted!r}"
        else:
            narrow = [each.real.dtype.itemsize for each in own if hasattr(each, "dtype") and each.dtype.kind in "fc"]
            least_tolerance = TOLERANCES[min(narrow, default=8)]
            assert_same(got, wanted, is_exact, least_tolerance)
            assert_same(own, other, is_exact, least_tolerance)
    return wanted


def case(*makers):
    """Marks a function of numpy_cases, with what makes the arguments of each of its calls."""

    def mark(function):
        function.makers = makers
        return function

    return mark
