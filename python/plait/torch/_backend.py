from __future__ import annotations

import collections
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch.multiprocessing.reductions import StorageWeakRef

from plait._errors import Error
from plait._models.runner import Runner
from plait.torch._decompositions import decompositions
from plait.torch._graph import describe, is_ordinary, is_view, tensors_in, to_numpy, to_torch, traced
from plait.torch._weights import WeightWatcher

_OPTIONS = {"strict": False, "threads": 0}


def _weights_among(inputs: Sequence[fx.Node]) -> list[int]:
    """The parameters and buffers that the graph only reads."""
    context = torch._guards.TracingContext.try_get()
    facts = context and context.fw_metadata
    return [
        number
        for number in (facts.static_input_indices if facts else ())
        if isinstance(value := traced(inputs[number]), torch.Tensor)
        and is_ordinary(value)
        and all(isinstance(extent, int) for extent in value.shape)
        and not any(info.mutates_data for info in facts.input_info[number : number + 1])
    ]


def _views_to_replay(inputs: Sequence[fx.Node], outputs: Sequence[fx.Node]) -> list[fx.Node]:
    """An output that shares its memory with an input or another output must be a real view of it."""

    def storage_of(node: fx.Node) -> Any:
        value = traced(node)
        return (
            StorageWeakRef(value.untyped_storage()) if isinstance(value, torch.Tensor) and is_ordinary(value) else node
        )

    owners = collections.Counter(map(storage_of, [*inputs, *outputs]))
    views = set()
    for node in outputs:
        is_shared = owners[storage_of(node)] > 1
        while is_shared and is_view(node):
            views.add(node)
            node = node.all_input_nodes[0]
    return sorted(views)


class _Compiled:
    def __init__(self, module: fx.GraphModule, *, has_weights: bool, strict: bool, threads: int) -> None:
        self._boxed_call = True  # PyTorch then passes the arguments as one list.
        self._inputs = module.graph.find_nodes(op="placeholder")
        self._outputs = module.graph.output_node().args[0]
        returned = [node for node in self._outputs if isinstance(node, fx.Node)]
        self._views = _views_to_replay(self._inputs, returned)
        needed = dict.fromkeys([*returned, *(source for view in self._views for source in view.all_input_nodes)])
        self._computed = [node for node in needed if node not in self._views and node.op != "placeholder"]
        self._passed_on = [(number, node) for number, node in enumerate(self._inputs) if node in needed]
        self._weights = _weights_among(self._inputs) if has_weights else []
        weights = [self._inputs[number] for number in self._weights]
        self._others = [(number, node.name) for number, node in enumerate(self._inputs) if node not in weights]
        graph = describe(module, weights, self._computed)
        self._runner = Runner(graph, threads)
        self._watcher = WeightWatcher([node.name for node in weights], dict(graph.weights))
        self._is_strict, self._has_run = strict, False
        self._on_tensors = {node.name for node in module.graph.nodes if tensors_in(traced(node))}
        if strict:
            self._report_fallbacks()

    def _report_fallbacks(self) -> None:
        nodes = [node for node in self._runner.fallbacks if not self._on_tensors.isdisjoint(node.inputs + node.outputs)]
        layers = {node.kind: node.layer for node in reversed(nodes) if "getitem" not in node.kind}
        listed = ", ".join(f"{kind} (in {layer})" for kind, layer in sorted(layers.items()))
        if listed and self._is_strict:
            raise Error(
                "unsupported", f"error: Plait cannot compile {listed}\n  hint: without strict, PyTorch runs them"
            )
        if listed:
            warnings.warn(f"Plait cannot compile these operators, so PyTorch runs them: {listed}", stacklevel=2)

    def __call__(self, arguments: list[Any]) -> list[Any]:
        weights = self._watcher.weights_of([arguments[number] for number in self._weights])
        try:
            results = self._runner.run({name: to_numpy(arguments[number]) for number, name in self._others}, weights)
        except Error as error:
            if isinstance(error.__cause__, IndexError):
                raise IndexError(str(error)) from None
            raise
        if self._is_strict or not self._has_run:
            self._has_run = True
            self._report_fallbacks()
        values = {node: to_torch(result, traced(node)) for node, result in zip(self._computed, results, strict=True)}
        values.update((node, arguments[number]) for number, node in self._passed_on)
        for view in self._views:
            operands, options = fx.node.map_arg((view.args, view.kwargs), values.__getitem__)
            values[view] = view.target(*operands, **options)
        return [values[node] if isinstance(node, fx.Node) else node for node in self._outputs]


def compile_graph(
    module: fx.GraphModule,
    examples: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Any:
    """`mode` is Inductor's, and changes nothing."""
    for name in (options or {}).keys() - _OPTIONS.keys():
        raise Error("input", f"error: there is no option {name!r}\n  hint: the options are {' and '.join(_OPTIONS)}")
    chosen: dict[str, Any] = {**_OPTIONS, "threads": torch.get_num_threads(), **(options or {})}
    return aot_autograd(
        fw_compiler=lambda graph, inputs: _Compiled(graph, has_weights=True, **chosen),
        bw_compiler=lambda graph, inputs: _Compiled(graph, has_weights=False, **chosen | {"strict": False}),
        decompositions=decompositions(),
    )(module, examples)
