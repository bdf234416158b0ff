"""Reads a model."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from plait._errors import Error
from plait._models.graph import Graph
from plait._models.runner import Runner
from plait._models.segment import Segment
from plait._models.weights import Weight
from plait._ops.known import MOST_KNOWN
from plait._ops.statements import Unsupported
from plait._ops.terms import DTYPES, is_float, type_of
from plait.onnx._files import ModelFiles, not_a_model
from plait.onnx._nodes import Reader, opsets_of
from plait.onnx._operators.registry import type_numbered
from plait.onnx._ports import NodeArg, Port
from plait.onnx._tensors import Tensors

Source = ModelFiles | bytes | onnx.ModelProto
# Longer vectors of floats are a layer's own, and as arguments they let equal layers share their code.
_MOST_FLOATS_IN_TEXT = 8
# What open dimensions are tried as, before a call has shown any: the first of an input, and the others.
_GUESSES = (2, 32), (2, 224), (2, 16000)


@dataclass
class Model:
    graph: Graph
    inputs: list[Port]
    outputs: list[Port]
    tensors: Tensors

    def first_segment(self, runner: Runner, is_export: bool = False) -> Segment:
        """The first kernel, for the shapes that the model declares."""
        for port in self.inputs:
            if not port.has_rank or port.dtype is None:
                raise Error("unsupported", f"error: the input {port.declared.name!r} is no tensor of a declared rank")
        for first, other in _GUESSES:
            sizes: dict[Any, int] = {}
            values = {}
            for name, port in zip(self.graph.inputs, self.inputs, strict=True):
                tags = enumerate(self.graph.dimensions[name])
                shape = [
                    tag if isinstance(tag, int) else sizes.setdefault(tag, other if axis else first)
                    for axis, tag in tags
                ]
                values[name] = np.broadcast_to(np.ones((), port.dtype), shape)
            try:
                return runner.first_segment(values, is_export)
            except Error as error:
                if error.kind != "input" or not sizes or (first, other) == _GUESSES[-1]:
                    raise
        raise AssertionError


def _type_name(proto: onnx.TypeProto) -> str:
    match proto.WhichOneof("value"):
        case "tensor_type":
            return f"tensor({onnx.TensorProto.DataType.Name(proto.tensor_type.elem_type).lower()})"
        case "sequence_type":
            return f"seq({_type_name(proto.sequence_type.elem_type)})"
        case "optional_type":
            return f"optional({_type_name(proto.optional_type.elem_type)})"
        case None:
            return "tensor(undefined)"
    raise Unsupported("maps and sparse tensors are not supported", "export the model with tensors only")


def _port(proto: onnx.ValueInfoProto) -> Port:
    inner = proto.type
    while (kind := inner.WhichOneof("value")) in ("sequence_type", "optional_type"):
        inner = getattr(inner, kind).elem_type
    tensor = proto.type.tensor_type
    shape = [
        each.dim_param or (each.dim_value if each.HasField("dim_value") and each.dim_value >= 0 else None)
        for each in tensor.shape.dim
    ]
    dtype = DTYPES[type_numbered(inner.tensor_type.elem_type)] if inner.tensor_type.elem_type else None
    return Port(NodeArg(proto.name, _type_name(proto.type), shape), dtype, tensor.HasField("shape"))


def _parsed(source: Source) -> onnx.ModelProto:
    if isinstance(source, onnx.ModelProto):
        return source
    if not isinstance(source, bytes | ModelFiles):
        raise Error("input", f"error: a model is a path, bytes or a ModelProto, not a {type(source).__name__}")
    with contextlib.suppress(DecodeError):
        proto = onnx.load_model_from_string(source if isinstance(source, bytes) else source.outline)
        if proto.HasField("graph"):
            return proto
    raise not_a_model("what was given" if isinstance(source, bytes) else source.path)


def _add_constant(graph: Graph, name: str, value: Weight, tensors: Tensors) -> None:
    if value.size <= (_MOST_FLOATS_IN_TEXT if is_float(type_of(value.dtype)) else MOST_KNOWN):
        graph.literals[name] = tensors.in_memory(value)
    else:
        graph.weights[name] = value


def _check_order(graph: Graph) -> None:
    known = {"", *graph.inputs, *graph.weights, *graph.literals}
    for node in graph.nodes:
        for name in set(node.inputs) - known:
            raise node.error("input", f"no earlier node gives its input {name!r}", "onnx.checker may say more")
        for name in known.intersection(filter(None, node.outputs)):
            raise node.error("input", f"its output {name!r} is given twice", "onnx.checker may say more")
        known.update(node.outputs)
    for name in set(graph.outputs) - known:
        raise Error("input", f"error: no node gives the output {name!r}")


def read(source: Source) -> Model:
    proto = _parsed(source)
    tensors = Tensors(source if isinstance(source, ModelFiles) else None)
    functions = {(each.domain, each.name, each.overload): each for each in proto.functions}
    reader, graph = Reader(tensors, opsets_of(proto.opset_import), functions), Graph("model", [], [], [])
    name = ""
    try:
        for tensor in proto.graph.sparse_initializer:
            name = tensor.values.name
            raise Unsupported("sparse tensors are not supported", "save it as a dense one")
        for each in proto.graph.node:
            if each.op_type == "Constant" and not each.domain and len(each.output) == 1:
                _add_constant(graph, name := each.output[0], tensors.constant(each), tensors)
            else:
                graph.nodes.append(reader.node(each))
        for each in proto.graph.initializer:
            _add_constant(graph, name := each.name, tensors.weight(each), tensors)
        sides: tuple[list[Port], list[Port]] = [], []
        given = [each for each in proto.graph.input if each.name not in graph.weights.keys() | graph.literals.keys()]
        for ports, values in zip(sides, (given, proto.graph.output), strict=True):
            for each in values:
                name = each.name
                ports.append(_port(each))
    except Unsupported as error:
        raise Error("unsupported", f"error: {name!r}: {error.message}\n  hint: {error.hint}") from None
    graph.inputs, graph.outputs = ([port.declared.name for port in ports] for ports in sides)
    for port in sides[0]:
        own = port.declared
        graph.dimensions[own.name] = [
            f"{own.name} {axis}" if tag is None else tag for axis, tag in enumerate(own.shape)
        ]
    _check_order(graph)
    return Model(graph, *sides, tensors)
