"""Describes a graph of ATen operators to the runner."""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any

import numpy as np
import torch
from torch import fx
from torch._subclasses.fake_tensor import unset_fake_temporarily

from plait._models.graph import Graph, Node
from plait._ops.arrays import Array
from plait._ops.networks import converted
from plait._ops.statements import Unsupported
from plait._ops.terms import DTYPES, Type
from plait.torch._operators.registry import OPERATORS

TYPES: dict[torch.dtype, Type] = {getattr(torch, dtype.name): type for type, dtype in DTYPES.items() if type[0] != "c"}
TYPES[torch.bfloat16] = "bf16"
_OF_STORAGE = {"dtype", "layout", "device", "pin_memory", "memory_format", "non_blocking"}
_MOST_IN_TEXT = 8
_parameters_of = functools.cache(lambda function: inspect.signature(function).parameters)


def is_ordinary(tensor: torch.Tensor) -> bool:
    return tensor.dtype in TYPES and tensor.device.type == "cpu" and tensor.layout is torch.strided


def to_numpy(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        if value.dtype is torch.bfloat16 and is_ordinary(value):
            return value.detach().view(torch.int16).numpy().view(DTYPES["bf16"])
        return value.numpy(force=True) if is_ordinary(value) else value
    return list(map(to_numpy, value)) if isinstance(value, list | tuple) else value


def to_torch(value: Any, expected: Any) -> Any:
    """`expected` is what tracing saw in its place."""
    if isinstance(value, list):
        return list(map(to_torch, value, expected))
    if not isinstance(value, np.ndarray):
        return value
    if not isinstance(expected, torch.Tensor):
        return value.item()
    if expected.dtype is torch.bfloat16:
        return torch.from_numpy(value.view(np.int16)).view(torch.bfloat16)
    # The tensor that it came from has the right offset into its storage.
    return value.base if isinstance(value.base, torch.Tensor) else torch.from_numpy(value)


def traced(node: Any) -> Any:
    return node.meta.get("val") if isinstance(node, fx.Node) else node


def tensors_in(value: Any) -> list[torch.Tensor]:
    return [leaf for leaf in torch.utils._pytree.tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def is_view(node: fx.Node) -> bool:
    if getattr(node.target, "__name__", "") == "getitem" and isinstance(node.args[0], fx.Node):
        return is_view(node.args[0])
    return bool(getattr(node.target, "is_view", False))


def _tag(extent: Any) -> Hashable:
    return extent if isinstance(extent, int) else int(extent) if extent.node.expr.is_number else str(extent)


def _order(tensor: torch.Tensor) -> list[int] | None:
    """Dimensions of one element may stand anywhere, and so stay where they are."""
    strides = [own if isinstance(own, int) else own.node.hint for own in tensor.stride()]
    long = [axis for axis, extent in enumerate(tensor.shape) if _tag(extent) != 1]
    if not all(strides[axis] for axis in long):
        return None
    moved = dict(zip(long, sorted(long, key=lambda axis: -strides[axis]), strict=True))
    order = [moved.get(axis, axis) for axis in range(tensor.ndim)]
    return None if order == sorted(order) else order


def operator_for(target: Any) -> Callable[..., Any] | None:
    if not isinstance(target, torch._ops.OpOverload):
        is_pythons = not isinstance(target, torch._ops.OperatorBase)
        return OPERATORS.get(f"python.{getattr(target, '__name__', '').lstrip('_')}") if is_pythons else None
    if target.namespace not in ("aten", "prims") or target._schema.is_mutable:
        return None
    name = target.__name__.partition(".")[0]
    if target.namespace == "prims" and name not in ("iota", "convert_element_type"):
        return None
    return OPERATORS.get(target.__name__) or OPERATORS.get(name)


def _conformed(result: Any, expected: Any) -> Any:
    if isinstance(expected, list | tuple):
        return [_conformed(*pair) for pair in zip(result, expected, strict=True)]
    if not isinstance(expected, torch.Tensor):
        return result
    result = result[0] if isinstance(result, tuple) else result
    assert isinstance(result, Array)
    pairs = zip(result.shape, map(_tag, expected.shape), strict=True)
    if any(own.is_constant and isinstance(other, int) and own != other for own, other in pairs):
        raise Unsupported("these shapes are not supported", "")
    return converted(result, TYPES[expected.dtype])


def _layer_of(node: fx.Node) -> str:
    """The innermost module that called it."""
    path = next(reversed(node.meta.get("nn_module_stack", {}).values()), [""])[0]
    parts = [
        part for part in re.findall(r"\w+", path.partition("]")[2] or path) if part not in ("_modules", "_orig_mod")
    ]
    return ".".join(parts) or node.name


def _node(node: fx.Node, attributes: dict[str, Any]) -> Node:
    inputs = [each for each in node.all_input_nodes if each.name not in attributes]
    function, expected = operator_for(node.target), traced(node)

    def bound(operands: Sequence[Any]) -> Any:
        values = attributes | {each.name: own for each, own in zip(inputs, operands, strict=True)}
        return fx.node.map_arg((node.args, node.kwargs), lambda each: values[each.name])

    def fall_back(operands: list[Any]) -> list[Any]:
        arguments, options = bound([to_torch(own, traced(each)) for own, each in zip(operands, inputs, strict=True)])
        return [to_numpy(node.target(*arguments, **options))]

    def translate(operands: list[Any]) -> list[Any]:
        assert function
        arguments, options = bound(operands)
        options = {name: own for name, own in options.items() if name not in _OF_STORAGE}
        if "type" in _parameters_of(function):
            options["type"] = TYPES[tensors_in(expected)[0].dtype]
        if "common" in _parameters_of(function):
            pair = [
                own if isinstance(own, torch.Tensor | bool | float) else 0.0 if isinstance(own, torch.SymFloat) else 0
                for own in map(traced, node.args)
            ]
            options["common"] = TYPES[torch.result_type(pair[0], pair[-1])]
        return [_conformed(function(*arguments, **options), expected)]

    tensors = tensors_in([expected, *map(traced, inputs)])
    is_known = function is not None and all(map(is_ordinary, tensors))
    kind = str(node.target) if isinstance(node.target, torch._ops.OperatorBase) else f"Python's {node.target.__name__}"
    outputs = [node.name] if node.users or not node.is_impure() else []
    return Node(
        kind, _layer_of(node), [each.name for each in inputs], outputs, translate if is_known else None, fall_back
    )


def describe(module: fx.GraphModule, weights: Collection[fx.Node], outputs: Sequence[fx.Node]) -> Graph:
    """Its weights have shapes and types, but no values yet."""
    graph = Graph("model", [], [], [node.name for node in outputs])
    attributes: dict[str, Any] = {}
    nodes: dict[fx.Node, Node] = {}
    for node in module.graph.nodes:
        value = traced(node)
        if node in weights:
            graph.weights[node.name] = np.broadcast_to(np.zeros((), DTYPES[TYPES[value.dtype]]), value.shape)
        elif node.op == "placeholder":
            graph.inputs.append(node.name)
        elif node.op == "get_attr":
            with unset_fake_temporarily():
                own = to_numpy(functools.reduce(getattr, node.target.split("."), module))
            constants = (
                attributes
                if not isinstance(own, np.ndarray)
                else graph.literals
                if own.size <= _MOST_IN_TEXT
                else graph.weights
            )
            constants[node.name] = own
        elif node.op == "call_function" and "_assert_tensor_metadata" not in str(node.target):
            nodes[node] = _node(node, attributes)
        if isinstance(value, torch.SymInt | int):
            graph.dimensions[node.name] = [_tag(value)]
        elif isinstance(value, torch.Tensor) and is_ordinary(value):
            graph.dimensions[node.name] = list(map(_tag, value.shape))
            if order := _order(value):
                graph.orders[node.name] = order
    for node in nodes:
        # It reads the storage behind its operand, so that must be PyTorch's own view.
        source = node.args[0] if "as_strided" in str(node.target) else None
        while isinstance(source, fx.Node) and is_view(source):
            nodes[source].translate, source = None, source.args[0]
    graph.nodes = list(nodes.values())
    return graph
