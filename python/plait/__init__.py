"""Array programs under loop schedules that are proved not to change the answer."""

from plait._errors import Error
from plait._kernel import Kernel
from plait._module import Module, load, parse
from plait._native import __version__
from plait._schedule import Schedule
from plait._tuning import Tuning

__all__ = ["Error", "Kernel", "Module", "Schedule", "Tuning", "__version__", "load", "parse"]
