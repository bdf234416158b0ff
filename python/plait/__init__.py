"""Array programs under loop schedules that are proved not to change the answer."""

from typing import TYPE_CHECKING

from plait._errors import Error
from plait._kernel import Kernel
from plait._models.profiles import profile
from plait._module import Module, load, parse
from plait._native import __version__
from plait._schedule import Schedule
from plait._tuning import Tuning

if TYPE_CHECKING:
    from plait._jit.function import jit
else:

    def __getattr__(name: str) -> object:
        if name != "jit":
            raise AttributeError(f"module 'plait' has no attribute {name!r}")
        # It needs NumPy, which takes longer to import than all the rest.
        from plait._jit.function import jit

        return jit


__all__ = ["Error", "Kernel", "Module", "Schedule", "Tuning", "__version__", "jit", "load", "parse", "profile"]
