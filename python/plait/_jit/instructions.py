"""What each instruction of Python 3.11 and 3.12 does, other than a jump, with trees on the stack in place of values."""

from __future__ import annotations

import ast
import dis
import inspect
import itertools
import sys
from dataclasses import dataclass
from types import CodeType
from typing import Any

from plait._jit.syntax import Block
from plait._ops.statements import Unsupported

# It holds trees, and None for what only the machine needs, such as a loop's iterator.
Stack = list[Any]
_SYMBOLS = ["+", "&", "//", "<<", "@", "*", "%", "|", "**", ">>", "-", "/", "^"]
_UNARY = {"NEGATIVE": ast.USub, "POSITIVE": ast.UAdd, "NOT": ast.Not, "INVERT": ast.Invert}
_numbers = itertools.count()


def refusal(code: CodeType, reason: str) -> Unsupported:
    message = f"the source of {code.co_name} is not available, or its file has changed, and {reason}"
    return Unsupported(message, "define it in a file or a notebook, or import its module again")


def read_of(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def assignment(name: str, value: ast.expr) -> ast.stmt:
    return ast.Assign([ast.Name(name, ast.Store())], value)


def _call(owner: ast.expr, method: str, argument: ast.expr) -> ast.stmt:
    return ast.Expr(ast.Call(ast.Attribute(owner, method, ast.Load()), [argument], []))


def hidden_name() -> str:
    return f".{next(_numbers)}"


def _operator(symbol: str) -> Any:
    own: Any = ast.parse(f"a {symbol} b", mode="eval").body
    return own.ops[0] if isinstance(own, ast.Compare) else own.op


@dataclass
class _InPlace:
    left: ast.expr
    op: ast.operator
    right: ast.expr


class Instructions:
    def __init__(self, code: CodeType) -> None:
        self.code = code
        self.renamed: dict[str, str] = {}  # the variables of a comprehension that is inlined
        self.keywords: tuple[str, ...] = ()

    def inner(self, code: CodeType) -> ast.FunctionDef:
        raise NotImplementedError

    def spill(self, stack: Stack, block: Block) -> None:
        """What is on the stack was evaluated before the next statement."""
        for place, value in enumerate(stack):
            if (
                isinstance(value, ast.expr)
                and not isinstance(value, ast.Constant)
                and not getattr(value, "id", "").startswith(".")
            ):
                block.append(assignment(name := hidden_name(), value))
                stack[place] = read_of(name)

    def emit(self, statement: ast.stmt, stack: Stack, block: Block) -> None:
        self.spill(stack, block)
        block.append(statement)

    def execute(self, step: dis.Instruction, stack: Stack, block: Block) -> None:
        op, value, count = step.opname, step.argval, step.arg or 0

        def take(number: int) -> list[Any]:
            taken, stack[len(stack) - number :] = stack[len(stack) - number :], []
            return taken

        if op == "CALL_INTRINSIC_1":
            op = step.argrepr.removeprefix("INTRINSIC_")
        match op:
            case "LOAD_CONST":
                stack.append(value if isinstance(value, CodeType) else ast.Constant(value))
            case "LOAD_FAST" | "LOAD_FAST_CHECK" | "LOAD_DEREF" | "LOAD_GLOBAL":
                stack += [None] * (op == "LOAD_GLOBAL" and count & 1) + [read_of(self.renamed.get(value, value))]
            case "LOAD_FAST_AND_CLEAR":
                stack.append((value, self.renamed.get(value, value)))
                self.renamed[value] = hidden_name()
            case "PUSH_NULL" | "LOAD_CLOSURE" | "RETURN_GENERATOR":
                stack.append(None)
            case "LOAD_ASSERTION_ERROR":
                stack.append(read_of("AssertionError"))
            case "LOAD_ATTR" | "LOAD_METHOD":
                is_method = op == "LOAD_METHOD" or (sys.version_info >= (3, 12) and count & 1)
                stack += [None] * is_method + [ast.Attribute(stack.pop(), value, ast.Load())]
            case "STORE_FAST" | "STORE_DEREF" if isinstance(stack[-1], tuple):
                self.renamed.update([stack.pop()])
            case "STORE_FAST" | "STORE_DEREF":
                self.store(ast.Name(self.renamed.get(value, value), ast.Store()), stack, block)
            case "STORE_ATTR":
                self.store(ast.Attribute(stack.pop(), value, ast.Store()), stack, block)
            case "BINARY_SUBSCR" | "STORE_SUBSCR" | "BINARY_SLICE" | "STORE_SLICE":
                key = ast.Slice(*take(2)) if op.endswith("SLICE") else stack.pop()
                place = ast.Subscript(stack.pop(), key, ast.Load())
                stack.append(place) if op.startswith("BINARY") else self.store(place, stack, block)
            case "DELETE_FAST":
                self.emit(ast.Delete([ast.Name(value, ast.Del())]), stack, block)
            case "BINARY_OP":
                left, right = take(2)
                stack.append(
                    (_InPlace if count >= len(_SYMBOLS) else ast.BinOp)(
                        left, _operator(_SYMBOLS[count % len(_SYMBOLS)]), right
                    )
                )
            case "COMPARE_OP" | "IS_OP" | "CONTAINS_OP":
                symbol = (
                    {"IS_OP": ("is", "is not"), "CONTAINS_OP": ("in", "not in")}[op][count]
                    if op != "COMPARE_OP"
                    else value
                )
                left, right = take(2)
                stack.append(ast.Compare(left, [_operator(symbol)], [right]))
            case "UNARY_NEGATIVE" | "UNARY_POSITIVE" | "UNARY_NOT" | "UNARY_INVERT":
                stack.append(ast.UnaryOp(_UNARY[op.removeprefix("UNARY_")](), stack.pop()))
            case "BUILD_TUPLE" | "BUILD_LIST":
                parts = take(count)
                stack.append(
                    None if None in parts else (ast.Tuple if op == "BUILD_TUPLE" else ast.List)(parts, ast.Load())
                )
            case "BUILD_SLICE":
                stack.append(ast.Slice(*take(count)))
            case "BUILD_MAP":
                parts = take(2 * count)
                stack.append(ast.Dict(parts[::2], parts[1::2]))
            case "BUILD_CONST_KEY_MAP":
                keys = stack.pop().value
                stack.append(ast.Dict([ast.Constant(key) for key in keys], take(count)))
            case "DICT_MERGE" | "DICT_UPDATE":
                first, more = take(2)
                stack.append(ast.Call(read_of("dict"), [first], [ast.keyword(None, more)]))
            case "LIST_APPEND" | "LIST_EXTEND":
                item = stack.pop()
                if isinstance(stack[-count], ast.List):
                    stack[-count].elts.append(item if op == "LIST_APPEND" else ast.Starred(item, ast.Load()))
                else:
                    self.emit(_call(stack[-count], op.removeprefix("LIST_").lower(), item), stack, block)
            case "LIST_TO_TUPLE":
                stack.append(ast.Tuple([ast.Starred(stack.pop(), ast.Load())], ast.Load()))
            case "YIELD_VALUE":
                self.emit(_call(read_of(".yielded"), "append", stack.pop()), stack, block)
                stack.append(None)
            case "FORMAT_VALUE":
                spec = stack.pop() if count & 4 else None
                stack.append(ast.JoinedStr([ast.FormattedValue(stack.pop(), [-1, 115, 114, 97][count & 3], spec)]))
            case "BUILD_STRING":
                stack.append(ast.JoinedStr(take(count)))
            case "UNPACK_SEQUENCE" | "UNPACK_EX":
                names = [
                    hidden_name() for _ in range(count if op == "UNPACK_SEQUENCE" else count % 256 + 1 + count // 256)
                ]
                targets: list[ast.expr] = [ast.Name(name, ast.Store()) for name in names]
                if op == "UNPACK_EX":
                    targets[count % 256] = ast.Starred(targets[count % 256], ast.Store())
                self.store(ast.Tuple(targets, ast.Store()), stack, block)
                stack += map(read_of, reversed(names))
            case "COPY":
                self.spill(stack, block)
                stack.append(stack[-count])
            case "SWAP":
                # This may change which is evaluated first, and one of the two may change an array.
                if any(
                    isinstance(part, ast.Call)
                    for own in stack[-count:]
                    if isinstance(own, ast.AST)
                    for part in ast.walk(own)
                ):
                    self.spill(stack, block)
                stack[-1], stack[-count] = stack[-count], stack[-1]
            case "POP_TOP":
                if isinstance(dropped := stack.pop(), ast.expr) and not isinstance(dropped, ast.Name):
                    self.emit(ast.Expr(dropped), stack, block)
            case "KW_NAMES":
                self.keywords = self.code.co_consts[count]
            case "CALL":
                first, second, *arguments = take(count + 2)
                function, *arguments = [second, *arguments] if first is None else [first, second, *arguments]
                named = [ast.keyword(name, arguments.pop()) for name in reversed(self.keywords)]
                stack.append(None if function == "exit" else ast.Call(function, arguments, named[::-1]))
                self.keywords = ()
            case "CALL_FUNCTION_EX":
                _, function, arguments, *tables = take(3 + count)
                stack.append(
                    ast.Call(
                        function, [ast.Starred(arguments, ast.Load())], [ast.keyword(None, each) for each in tables]
                    )
                )
            case "MAKE_FUNCTION":
                inner = self.inner(stack.pop())
                extras = dict(zip((bit for bit in (1, 2, 4, 8) if count & bit), take(count.bit_count()), strict=True))
                if defaults := extras.get(1):
                    inner.args.defaults = getattr(defaults, "elts", None) or [
                        ast.Constant(own) for own in defaults.value
                    ]
                given = (
                    {key.value: own for key, own in zip(extras[2].keys, extras[2].values, strict=True)}
                    if 2 in extras
                    else {}
                )
                inner.args.kw_defaults = [given.get(each.arg) for each in inner.args.kwonlyargs]
                inner.name = hidden_name()
                self.emit(inner, stack, block)
                stack.append(read_of(inner.name))
            case "BEFORE_WITH":
                self.emit(ast.With([ast.withitem(stack.pop())], [ast.Pass()]), stack, block)
                stack += ["exit", None]
            case "RETURN_VALUE" | "RETURN_CONST":
                result = stack.pop() if op == "RETURN_VALUE" else ast.Constant(value)
                block.append(ast.Return(read_of(".yielded") if self.code.co_flags & inspect.CO_GENERATOR else result))
            case "RAISE_VARARGS" if count:
                block.append(ast.Raise(take(count)[0]))
            case _:
                raise refusal(
                    self.code,
                    f"its instruction {op} on line {step.positions and step.positions.lineno} is not supported",
                )

    def store(self, target: ast.expr, stack: Stack, block: Block) -> None:
        value = stack.pop()
        if isinstance(value, _InPlace) and ast.unparse(value.left) == ast.unparse(target):
            return self.emit(ast.AugAssign(target, value.op, value.right), stack, block)  # type: ignore[arg-type]
        if isinstance(value, _InPlace):
            self.emit(assignment(name := hidden_name(), value.left), stack, block)
            block.append(ast.AugAssign(ast.Name(name, ast.Store()), value.op, value.right))
            value = read_of(name)
        self.emit(ast.Assign([target], value), stack, block)
