from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

Implementation = TypeVar("Implementation", bound=Callable[..., Any])

FUNCTIONS: dict[Any, Callable[..., Any]] = {}
METHODS: dict[str, Callable[..., Any]] = {}  # of arrays and NumPy's scalars


def implements(*originals: Any, method: str = "") -> Callable[[Implementation], Implementation]:
    def register(implementation: Implementation) -> Implementation:
        FUNCTIONS.update(dict.fromkeys(originals, implementation))
        METHODS.update(dict.fromkeys(method.split(), implementation))
        return implementation

    return register


def name_of(function: Any) -> str:
    owner = getattr(function, "__self__", None)
    module = (
        getattr(function, "__module__", None) or getattr(owner, "__name__", None) or type(owner or function).__module__
    )
    name = getattr(function, "__name__", type(function).__name__)
    return name if module == "builtins" else f"{'numba' if module.startswith('numba') else module}.{name}"
