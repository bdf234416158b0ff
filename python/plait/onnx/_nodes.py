"""Makes the graph's nodes from ONNX's. One that has no operator here, and no function to stand for it, is refused."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import onnx
from onnx import AttributeProto, NodeProto, defs, helper

from plait._models.graph import Node, Operator
from plait._ops.arrays import Array, table
from plait._ops.known import worked_out
from plait._ops.statements import Unsupported
from plait._ops.terms import DTYPES
from plait.onnx._noise import normal_noise
from plait.onnx._operators.registry import OPERATORS, Context
from plait.onnx._tensors import Tensors

OLDEST_OPSET, NEWEST_OPSET = 11, 29
_DEEPEST_NESTING = 32
_LISTED = "docs/models-reference.md lists the operators that are"
_parameters_of = functools.cache(lambda function: inspect.signature(function).parameters)


def opsets_of(imports: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    return {"" if each.domain == "ai.onnx" else each.domain: each.version for each in imports}


def _graphs_of(node: NodeProto) -> list[onnx.GraphProto]:
    return [each.g for each in node.attribute if each.type == AttributeProto.GRAPH]


def _captured_by(node: NodeProto) -> list[str]:
    """The values outside it that its graphs read."""
    names: dict[str, None] = {}
    for graph in _graphs_of(node):
        own = {
            "",
            *(each.name for each in (*graph.input, *graph.initializer)),
            *(name for each in graph.node for name in each.output),
        }
        read = [
            *(name for each in graph.node for name in (*each.input, *_captured_by(each))),
            *(each.name for each in graph.output),
        ]
        names.update(dict.fromkeys(name for name in read if name not in own))
    return list(names)


def _type_of(value: Any) -> onnx.TypeProto:
    if isinstance(value, list) and value:
        return helper.make_sequence_type_proto(_type_of(value[0]))
    if not isinstance(value, Array):
        return onnx.TypeProto()
    shape = [extent.value if extent.is_constant else None for extent in value.shape]
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(DTYPES[value.type]), shape)


def _with_attributes(node: NodeProto, given: Mapping[str, AttributeProto]) -> NodeProto:
    """A node of a function's body, with the caller's attributes where it refers to them."""
    if not any(each.ref_attr_name or each.type == AttributeProto.GRAPH for each in node.attribute):
        return node
    result = NodeProto()
    result.CopyFrom(node)
    del result.attribute[:]
    for each in node.attribute:
        if source := given.get(each.ref_attr_name) if each.ref_attr_name else each:
            (copy := result.attribute.add()).CopyFrom(source)
            copy.name = each.name
            for inner in copy.g.node if not each.ref_attr_name else ():
                inner.CopyFrom(_with_attributes(inner, given))
    return result


@dataclass
class Reader:
    tensors: Tensors
    opsets: Mapping[str, int]
    functions: Mapping[tuple[str, str, str], onnx.FunctionProto]
    depth: int = 0

    def node(self, proto: NodeProto) -> Node:
        layer = proto.name or next(filter(None, proto.output), proto.op_type)
        node = Node(proto.op_type, layer, [*proto.input, *_captured_by(proto)], list(proto.output), None)
        try:
            if proto.op_type == "RandomNormalLike" and self.depth == 0:
                self._schema(proto)
                node.fallback = normal_noise(**{each.name: self._attribute(each) for each in proto.attribute})
            else:
                node.translate = self._operator(proto)
        except Unsupported as error:
            raise node.error("unsupported", error.message, error.hint) from None
        return node

    def _schema(self, proto: NodeProto) -> Any:
        version = self.opsets.get("", 0)
        if proto.domain not in ("", "ai.onnx"):
            raise Unsupported(
                f"operators of the domain {proto.domain!r} are not supported",
                "export the model with standard operators only",
            )
        if not defs.has(proto.op_type, version):
            raise Unsupported(f"opset {version} has no such operator", _LISTED)
        schema = defs.get_schema(proto.op_type, version)
        if schema.since_version < defs.get_schema(proto.op_type, max(version, OLDEST_OPSET)).since_version:
            raise Unsupported(
                f"its form in opset {version} is not supported",
                f"onnx.version_converter converts a model to opset {OLDEST_OPSET}",
            )
        if schema.since_version > NEWEST_OPSET or version > defs.onnx_opset_version():
            raise Unsupported(
                f"its form in opset {version} is newer than Plait or onnx",
                f"export the model for opset {NEWEST_OPSET} or less",
            )
        return schema

    def _operator(self, proto: NodeProto) -> Operator:
        if function := self.functions.get((proto.domain, proto.op_type, proto.overload)):
            return functools.partial(self._call, proto, function, function.attribute_proto)
        if proto.domain and (own := OPERATORS.get(f"{proto.domain}.{proto.op_type}")):
            return self._own(proto, own)
        schema = self._schema(proto)
        for each in proto.attribute:
            if each.name not in schema.attributes:
                raise Unsupported(f"it has no attribute {each.name!r}", "onnx.checker may say more")
        if proto.op_type == "Constant":
            value = self.tensors.in_memory(self.tensors.constant(proto))
            return lambda operands: [table(value)]
        if proto.op_type in OPERATORS:
            return self._own(proto, OPERATORS[proto.op_type])
        if not (schema.has_function or schema.has_context_dependent_function):
            raise Unsupported("this operator is not supported", _LISTED)
        return functools.partial(self._expand, proto, schema)

    def _own(self, proto: NodeProto, function: Callable[..., Any]) -> Operator:
        parameters, captured, count = _parameters_of(function), _captured_by(proto), len(proto.input)
        attributes: dict[str, Any] = {each.name: self._attribute(each) for each in proto.attribute}
        for name in attributes.keys() - parameters.keys():
            raise Unsupported(f"its attribute {name!r} is not supported", "export the model without it")
        if "node" in parameters:
            attributes["node"] = Context(self.opsets[""], len(proto.output))
        graphs = [each.name for each in proto.attribute if each.type == AttributeProto.GRAPH]

        def translate(operands: list[Any]) -> Sequence[Any]:
            outer = dict(zip(captured, operands[count:], strict=True))
            bodies = {name: functools.partial(attributes[name], outer) for name in graphs}
            results = function(*operands[:count], **attributes | bodies)
            return results if isinstance(results, tuple) else [results]

        return translate

    def _attribute(self, proto: AttributeProto) -> Any:
        value = helper.get_attribute_value(proto)
        match proto.type:
            case AttributeProto.STRING:
                return value.decode(errors="replace")
            case AttributeProto.STRINGS:
                return [each.decode(errors="replace") for each in value]
            case AttributeProto.TENSOR:
                return self.tensors.array(value)
            case AttributeProto.GRAPH:
                return self._graph(value)
        return value

    def _inner(self, opsets: Mapping[str, int]) -> Reader:
        if self.depth == _DEEPEST_NESTING:
            raise Unsupported(
                f"graphs and functions are nested more than {_DEEPEST_NESTING} deep",
                "onnx.inliner writes functions out",
            )
        return Reader(self.tensors, opsets, self.functions, self.depth + 1)

    def _graph(self, graph: onnx.GraphProto) -> Callable[[Mapping[str, Any], list[Any]], list[Any]]:
        nodes = list(map(self._inner(self.opsets).node, graph.node))
        inputs, outputs = ([each.name for each in side] for side in (graph.input, graph.output))
        constants = {each.name: self.tensors.array(each) for each in graph.initializer}

        def run(outer: Mapping[str, Any], operands: list[Any]) -> list[Any]:
            own = {name: table(value, name) for name, value in constants.items()}
            return _written_out(nodes, {**outer, **own, **dict(zip(inputs, operands, strict=False))}, outputs)

        return run

    def _expand(self, proto: NodeProto, schema: Any, operands: list[Any]) -> list[Any]:
        """By the function that the standard gives for the operator."""
        is_plain = not schema.has_context_dependent_function
        versions = schema.function_opset_versions if is_plain else schema.context_dependent_function_opset_versions
        version = max((own for own in versions if own <= self.opsets[""]), default=min(versions))
        if is_plain:
            text = schema.get_function_with_opset_version(version)
        else:
            types = [_type_of(value).SerializeToString() for value in operands[: len(proto.input)]]
            text = schema.get_context_dependent_function_with_opset_version(version, proto.SerializeToString(), types)
        if not text:
            raise Unsupported(
                "the standard gives no function for these inputs", "export the model for an earlier opset"
            )
        usual = [each.default_value for each in schema.attributes.values() if each.default_value.name]
        return self._call(proto, onnx.FunctionProto.FromString(text), usual, operands)

    def _call(
        self, proto: NodeProto, function: onnx.FunctionProto, usual: Iterable[AttributeProto], operands: list[Any]
    ) -> list[Any]:
        attributes = {each.name: each for each in (*usual, *proto.attribute)}
        inner = self._inner({**self.opsets, **opsets_of(function.opset_import)})
        nodes = [inner.node(_with_attributes(each, attributes)) for each in function.node]
        given = dict.fromkeys(function.input) | dict(zip(function.input, operands[: len(proto.input)], strict=False))
        wanted = [own if name else "" for own, name in zip(function.output, proto.output, strict=False)]
        return _written_out(nodes, given, wanted)


def _written_out(nodes: Sequence[Node], values: dict[str, Any], outputs: Sequence[str]) -> list[Any]:
    for node in nodes:
        assert node.translate
        results = node.translate([values[name] if name else None for name in node.inputs])
        for name, result in zip(node.outputs, results, strict=False):
            values[name] = worked_out(result) if isinstance(result, Array) else result
    return [values[name] if name else None for name in outputs]
