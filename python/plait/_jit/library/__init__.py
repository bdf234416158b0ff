"""The functions of NumPy and Python that can be translated. Each takes values in place of arguments."""

from plait._jit.library import algebra, builtin, creation, histograms, matrices, selection, shapes, statistics
from plait._jit.library.registry import FUNCTIONS, METHODS, name_of
from plait._jit.library.statistics import ufunc_method

__all__ = [
    "FUNCTIONS",
    "METHODS",
    "algebra",
    "builtin",
    "creation",
    "histograms",
    "matrices",
    "name_of",
    "selection",
    "shapes",
    "statistics",
    "ufunc_method",
]
