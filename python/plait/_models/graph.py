"""A model, as its front end describes it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from plait._errors import Error
from plait._models.weights import Weight

Operator = Callable[[list[Any]], Sequence[Any]]


@dataclass(eq=False)
class Node:
    """Values have names, and "" is one that is left out."""

    kind: str
    layer: str
    inputs: list[str]
    outputs: list[str]
    translate: Operator | None  # on the operator library's arrays and terms
    fallback: Operator | None = None  # on NumPy's arrays and Python's numbers

    def __reduce__(self) -> tuple[Any, ...]:
        """A stored translation needs it only for its errors."""
        return Node, (self.kind, self.layer, [], [], None)

    def error(self, kind: str, message: str, hint: str = "") -> Error:
        return Error(kind, f"error: node {self.layer!r} ({self.kind}): {message}" + f"\n  hint: {hint}" * bool(hint))


@dataclass
class Graph:
    name: str
    nodes: list[Node]
    inputs: list[str]
    outputs: list[str]
    weights: dict[str, Weight] = field(default_factory=dict)  # const arguments
    literals: dict[str, np.ndarray[Any, Any]] = field(default_factory=dict)  # written in the text
    # For each dimension of a value: an integer if it is fixed, or else a name that equal ones share.
    dimensions: dict[str, Sequence[Hashable]] = field(default_factory=dict)
    # The order in memory of the dimensions of a value that comes or goes, unless it is row-major.
    orders: dict[str, list[int]] = field(default_factory=dict)


class Plan:
    """Which nodes must run, in order, and how long each value is needed."""

    def __init__(self, graph: Graph) -> None:
        needed = set(graph.outputs)
        nodes = []
        for node in reversed(graph.nodes):
            # One with no result is there for what it checks.
            if not node.outputs or not needed.isdisjoint(filter(None, node.outputs)):
                needed.update(node.inputs)
                nodes.append(node)
        # These depend on no input, so each kernel that needs one has it for itself.
        self.constants: dict[str, Node] = {}
        self.nodes: list[Node] = []
        known = {"", *graph.weights, *graph.literals}
        for node in reversed(nodes):
            is_constant = node.translate and node.outputs and known.issuperset(node.inputs)
            if is_constant:
                known.update(node.outputs)
                self.constants.update(dict.fromkeys(node.outputs, node))
            else:
                self.nodes.append(node)
        self.fallbacks = [node for node in self.nodes if node.translate is None]
        self.last_uses = {name: position for position, node in enumerate(self.nodes) for name in node.inputs}
        self.last_uses.update(dict.fromkeys(graph.outputs, len(self.nodes)))
