import copy
import operator
import re
from typing import Self

from plait._directives import Directives
from plait._errors import Error


def _word(value: str | int) -> str:
    if not isinstance(value, str):
        return str(operator.index(value))
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.]*", value):
        raise Error("schedule", f"error: {value!r} is not a name\n  hint: give each name as an argument of its own")
    return value


class Schedule(Directives):
    """Directives, in order, starting on `stage`. Each call returns a new schedule and leaves this one as it is."""

    def __init__(self, stage: str) -> None:
        self._stage = _word(stage)
        self._lines = ""

    def stage(self, name: str) -> Self:
        """Applies the directives that follow to another stage."""
        result = copy.copy(self)
        result._stage = _word(name)
        return result

    def use(self, schedule: str, /, **params: int) -> Self:
        """On an instance: that schedule of its kernel, with bindings of its own."""
        return self._with("use", [_word(schedule), *(f"{_word(name)} = {_word(n)}" for name, n in params.items())])

    def _add(self, directive: str, *arguments: str | int | None) -> Self:
        return self._with(directive, [_word(argument) for argument in arguments if argument is not None])

    def _with(self, directive: str, words: list[str]) -> Self:
        result = copy.copy(self)
        result._lines += f"  {self._stage}.{directive}({', '.join(words)})\n"
        return result

    def __str__(self) -> str:
        """The body of a schedule in a .plait file."""
        return self._lines
