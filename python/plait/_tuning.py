from __future__ import annotations

import contextlib
import dataclasses
import json
import os
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

_BAR_WIDTH = 30
_CLEAR_LINE = "\r\033[K"


@dataclasses.dataclass(frozen=True)
class Tuning:
    """`schedule` is text that defines the winner as `tuned`, and `report` is what `plait tune --json` prints."""

    __module__ = "plait"

    schedule: str
    summary: str
    report: dict[str, Any] = dataclasses.field(repr=False)


def tuning_from(schedule: str, summary: str, report: str) -> Tuning:
    tuning = Tuning(schedule, summary, json.loads(report))
    for text in tuning.report["alarms"] + tuning.report["notes"]:
        warnings.warn(text, RuntimeWarning, stacklevel=3)
    return tuning


@contextlib.contextmanager
def saved(arrays: Mapping[str, Any]) -> Iterator[dict[str, str]]:
    """A .npy file for each, while the context lasts."""
    import numpy as np  # it takes longer to import than all the rest

    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="plait-")) if arrays else ""
        paths = {name: os.path.join(folder, f"{number}.npy") for number, name in enumerate(arrays)}
        for name, path in paths.items():
            np.save(path, np.asarray(arrays[name], order="C"), allow_pickle=False)
        yield paths


@contextlib.contextmanager
def progress_bar() -> Iterator[Callable[[float, int, float], None]]:
    """It is drawn only on a terminal."""
    is_shown = sys.stderr is not None and sys.stderr.isatty()

    def show(text: str) -> None:
        if is_shown:
            print(_CLEAR_LINE + text, end="", file=sys.stderr, flush=True)

    def draw(spent: float, trials: int, speedup: float) -> None:
        show(f"[{'#' * int(min(spent, 1) * _BAR_WIDTH):{_BAR_WIDTH}}] {trials} trials, best {speedup:.2f}x auto")

    try:
        yield draw
    finally:
        show("")
