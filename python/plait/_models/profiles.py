from __future__ import annotations

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

current_times: ContextVar[dict[str, float] | None] = ContextVar("times", default=None)


@contextlib.contextmanager
def profile() -> Iterator[dict[str, float]]:
    """Gives a dictionary that gathers the seconds which models spend in each layer, while the block runs."""
    times: dict[str, float] = {}
    token = current_times.set(times)
    try:
        yield times
    finally:
        current_times.reset(token)
