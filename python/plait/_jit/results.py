"""Turns what a function returns into a kernel's outputs, and a Python expression that puts them together again."""

from __future__ import annotations

from typing import Any

from plait._jit.inputs import Inputs, Outside
from plait._jit.lists import StoredList
from plait._jit.values import Scalar, described, is_known
from plait._ops import arrays
from plait._ops.arrays import ZERO, Array
from plait._ops.builder import builder
from plait._ops.statements import Define, Unsupported, written_by
from plait._ops.terms import Buffer, Term, counters_for, split

OUTPUTS = "plait_outputs"


class Results:
    def __init__(self, inputs: Inputs, value: Any) -> None:
        self.inputs = inputs
        self.outputs: list[Buffer] = []
        self._known: dict[int, str] = {}
        self.expression = self._spelt(value)
        # A kernel with one output returns it bare.
        if len(self.outputs) == 1:
            self.expression = self.expression.replace(f"{OUTPUTS}[0]", OUTPUTS)

    def _spelt(self, value: Any) -> str:
        path = next((path for path, own in self.inputs.admitted.items() if own is value), None)
        if isinstance(value, Outside) or (path is not None and isinstance(value, Array | list | dict)):
            return str(path)
        if isinstance(value, Scalar):
            return self._scalar(value.term, value.is_python)
        if isinstance(value, Array):
            if id(value) not in self._known:
                self._known[id(value)] = self._view_of_argument(value) or self._array(value)
            return self._known[id(value)]
        if isinstance(value, StoredList):
            rows = self._array(value.as_array()) if value.rows else "()"
            return f"{rows}.tolist()" if value.is_python else f"[*{rows}]"
        if isinstance(value, tuple | list):
            items = "".join(f"{self._spelt(item)}, " for item in value)
            return (
                f"[{items}]"
                if isinstance(value, list)
                else f"({items})"
                if type(value) is tuple
                else f"{self.inputs.held(type(value))}({items})"
            )
        if isinstance(value, dict):
            return "{" + ", ".join(f"{self.inputs.held(key)}: {self._spelt(item)}" for key, item in value.items()) + "}"
        if is_known(value):
            return self.inputs.held(value)
        raise Unsupported(f"{described(value)} cannot be returned", "return arrays and numbers, or tuples of them")

    def _output(self, buffer: Buffer) -> str:
        buffer.role = "output"
        buffer.name = buffer.name if buffer.is_named else "result"
        self.outputs.append(buffer)
        return f"{OUTPUTS}[{len(self.outputs) - 1}]"

    def _scalar(self, term: Term, is_python: bool) -> str:
        buffer = builder().define("result", (), term)
        return self._output(buffer) + (".item()" if is_python else "[()]")

    def _array(self, array: Array) -> str:
        buffer = array.buffer
        first = next((each for each in builder().body if written_by(each) is buffer), None)
        is_fresh = (
            first is not None and buffer.role in ("stage", "var") and all(extent.is_static for extent in array.shape)
        )
        if is_fresh and array.is_whole() and not (isinstance(first, Define) and first.capacity != buffer.shape):
            return self._output(buffer)
        result = arrays.allocate(array.shape, array.type, fill=None)
        result.buffer.name, result.buffer.is_named = buffer.name, buffer.is_named and buffer.role != "argument"
        if buffer.role == "stage":
            buffer.is_named = False
        arrays.assign(result, lambda element: element, array, is_rebinding=True)
        whole = self._output(result.buffer)
        if result.buffer.shape == array.shape:
            return whole
        ends = ("" if extent.is_static else self._scalar(extent, True) for extent in array.shape)
        return f"{whole}[{', '.join(f':{end}' for end in ends)}].copy()"

    def _view_of_argument(self, array: Array) -> str | None:
        """Slices and transposes of an argument share its memory, as they do in NumPy."""
        parameter = next((each for each in self.inputs.parameters if each.own is array.buffer), None)
        if parameter is None or array.part or not array.is_writable:
            return None
        counters = counters_for(array.shape)
        parts: list[tuple[int | None, Term, Term]] = []
        for position in array.place(counters):
            axes = [axis for axis, counter in enumerate(counters) if counter != 0 and position.mentions(counter)]
            step, start = split(position, counters[axes[0]]) if axes else (ZERO, position)
            if any(counter != 0 and (start.mentions(counter) or step.mentions(counter)) for counter in counters):
                return None
            parts.append((axes[0] if axes else None, start, step))
        order = [axis for axis, _, _ in parts if axis is not None]
        if len(set(order)) < len(order):
            return None

        def number(term: Term) -> str:
            return str(term.value) if term.is_constant else self._scalar(term, True)

        firsts = "".join(
            f"{number(start)}{'' if axis is None else f'::{number(step)}'}, " for axis, start, step in parts
        )
        ends = "".join(f":{number(array.shape[axis])}, " for axis in order)
        order += [axis for axis in range(array.ndim) if axis not in order]
        ones = "None, " * sum(extent == 1 for extent in array.shape)
        axes = [order.index(axis) for axis in range(array.ndim)]
        return f"{parameter.passed}[{firsts}...][{ends}{ones}...].transpose({axes})"
