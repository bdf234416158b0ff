"""Rebuilds a function's tree from its bytecode, for the prompts of Python 3.11 and 3.12, which keep no source.

The tree means what the source did, but is not the same: a value that waits on the stack gets a hidden name.
"""

from __future__ import annotations

import ast
import dis
import inspect
import itertools
import sys
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

from plait._jit.syntax import Block
from plait._ops.statements import Unsupported

# It holds trees, and None for what only the machine needs, such as a loop's iterator.
Stack = list[Any]
_SYMBOLS = "+ & // << @ * % | ** >> - / ^".split()
_SILENT = "NOP RESUME PRECALL EXTENDED_ARG MAKE_CELL COPY_FREE_VARS GET_ITER END_FOR".split()
_UNARY = {"NEGATIVE": ast.USub, "POSITIVE": ast.UAdd, "NOT": ast.Not, "INVERT": ast.Invert}
_numbers = itertools.count()


def _refusal(code: CodeType, reason: str) -> Unsupported:
    message = f"the source of {code.co_name} is not available, or its file has changed, and {reason}"
    return Unsupported(message, "define it in a file or a notebook, or import its module again")


def _name(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def _assign(name: str, value: ast.expr) -> ast.stmt:
    return ast.Assign([ast.Name(name, ast.Store())], value)


def _call(owner: ast.expr, method: str, argument: ast.expr) -> ast.stmt:
    return ast.Expr(ast.Call(ast.Attribute(owner, method, ast.Load()), [argument], []))


def _hidden() -> str:
    return f".{next(_numbers)}"


def _operator(symbol: str) -> Any:
    own: Any = ast.parse(f"a {symbol} b", mode="eval").body
    return own.ops[0] if isinstance(own, ast.Compare) else own.op


@dataclass
class _InPlace:
    left: ast.expr
    op: ast.operator
    right: ast.expr


@dataclass
class _Loop:
    head: int
    end: int
    flag: str = field(default_factory=_hidden)  # which exit was taken
    exits: dict[int, Stack] = field(default_factory=dict)


class _Decompiler:
    def __init__(self, code: CodeType) -> None:
        self.code, self.steps = code, list(dis.get_instructions(code))
        self.numbers = {step.offset: number for number, step in enumerate(self.steps)}
        self.renamed: dict[str, str] = {}  # the variables of a comprehension that is inlined
        self.keywords: tuple[str, ...] = ()
        self.loop_ends: dict[int, int] = {}
        for number, step in enumerate(self.steps):
            if step.opname == "PUSH_EXC_INFO" and self.steps[number + 1].opname != "WITH_EXCEPT_START":
                raise Unsupported(
                    "try is not supported", "test for the case with if, or catch the exception outside the function"
                )
        for number in sorted(self.reachable()):
            for target in self.successors(number):
                if target <= number:
                    self.loop_ends[target] = max(self.loop_ends.get(target, 0), number + 1)
            if self.steps[number].opname == "FOR_ITER":
                self.loop_ends[number] = self.numbers[self.steps[number].argval]
        # A continue ends the loop that tests a while before the one that repeats its body has ended.
        for head in sorted(self.loop_ends, reverse=True):
            self.loop_ends[head] = max(
                end for inner, end in self.loop_ends.items() if head <= inner < self.loop_ends[head]
            )

    def settled(self, number: int) -> int:
        """The first step from there that does anything."""
        for _ in self.steps:
            step = self.steps[number]
            if step.opname in ("JUMP_FORWARD", "JUMP_BACKWARD"):
                number = self.numbers[step.argval]
            elif step.opname in _SILENT:
                number += 1
        return number

    def successors(self, number: int) -> list[int]:
        step = self.steps[number]
        if step.opname in ("RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "RERAISE"):
            return []
        return [
            self.settled(each)
            for each in [number + 1, *([self.numbers[step.argval]] if step.opcode in dis.hasjrel else [])]
        ]

    def reachable(self) -> set[int]:
        found, pending = set(), {self.settled(0)}
        while pending:
            found.add(number := pending.pop())
            pending |= set(self.successors(number)) - found
        return found

    def meeting(self, starts: list[int], stop: int | None, loop: _Loop | None) -> int | None:
        """Where the paths from there come together, but for those that leave the loop or the function."""
        pending = set(starts)
        while pending := {each for each in pending if loop is None or loop.head < each < loop.end}:
            first = min(pending)
            if len(pending) == 1 or first == stop:
                return first
            pending = pending - {first} | {each for each in self.successors(first) if each > first}
        return None

    def run(
        self, number: int, stop: int | None, stack: Stack, loop: _Loop | None, is_entry: bool = False
    ) -> tuple[Block, Stack | None]:
        """The statements up to `stop`, and the stack there if control gets that far."""
        block: Block = []
        while number != stop:
            if loop and not is_entry and not loop.head < number < loop.end:
                if number == loop.head:
                    return [*block, ast.Continue()], None
                loop.exits.setdefault(number, stack)
                return [*block, _assign(loop.flag, ast.Constant(number)), ast.Break()], None
            step, count, after = self.steps[number], len(block), self.successors(number)
            reached: tuple[int | None, Stack | None]
            if number in self.loop_ends and not is_entry:
                reached = self.repeat(number, stop, stack, loop, block)
            elif len(after) == 2:
                reached = self.branch(step, after, stop, stack, loop, block)
            else:
                self.execute(step, stack, block)
                reached = (after[0], stack) if after else (None, None)
            for node in (part for each in block[count:] for part in ast.walk(each) if not hasattr(part, "lineno")):
                vars(node).update(
                    lineno=(step.positions and step.positions.lineno) or self.code.co_firstlineno, col_offset=0
                )
            if reached[0] is None or reached[1] is None:
                return block, None
            (number, stack), is_entry = (reached[0], reached[1]), False
        return block, stack

    def spill(self, stack: Stack, block: Block) -> None:
        """What is on the stack was evaluated before the next statement."""
        for place, value in enumerate(stack):
            if (
                isinstance(value, ast.expr)
                and not isinstance(value, ast.Constant)
                and not getattr(value, "id", "").startswith(".")
            ):
                block.append(_assign(name := _hidden(), value))
                stack[place] = _name(name)

    def emit(self, statement: ast.stmt, stack: Stack, block: Block) -> None:
        self.spill(stack, block)
        block.append(statement)

    def repeat(
        self, head: int, stop: int | None, stack: Stack, outer: _Loop | None, block: Block
    ) -> tuple[int | None, Stack | None]:
        loop = _Loop(head, self.loop_ends[head])
        if self.steps[head].opname == "FOR_ITER":
            items, item = stack.pop(), _hidden()
            self.spill(stack, block)
            first, last = self.successors(head)
            loop.exits[last] = list(stack)
            body, _ = self.run(first, None, [*stack, None, _name(item)], loop)
            target: ast.expr = ast.Name(item, ast.Store())
            if isinstance(body[0], ast.Assign) and getattr(body[0].value, "id", "") == item:
                target, body = body[0].targets[0], body[1:]
            block += [_assign(loop.flag, ast.Constant(last)), ast.For(target, items, body, [])]
        else:
            self.spill(stack, block)
            block.append(ast.While(ast.Constant(True), self.run(head, None, list(stack), loop, is_entry=True)[0], []))
        ways = [
            (ast.Compare(_name(loop.flag), [ast.Eq()], [ast.Constant(own)]), own, left)
            for own, left in loop.exits.items()
        ]
        return self.choose(ways, stop, outer, block) if ways else (None, None)

    def branch(
        self, step: dis.Instruction, after: list[int], stop: int | None, stack: Stack, loop: _Loop | None, block: Block
    ) -> tuple[int | None, Stack | None]:
        keeps = step.opname.endswith("OR_POP")
        test = None if keeps else stack.pop()
        self.spill(stack, block)
        test = test or stack[-1]
        if step.opname.endswith("NONE"):
            test = ast.Compare(test, [ast.IsNot() if "NOT" in step.opname else ast.Is()], [ast.Constant(None)])
        ways = [(after[0], stack[:-1] if keeps else list(stack)), (after[1], list(stack))]
        return self.choose([(test, *way) for way in ways[:: 1 if "FALSE" in step.opname else -1]], stop, loop, block)

    def choose(
        self, ways: list[tuple[ast.expr, int, Stack]], stop: int | None, loop: _Loop | None, block: Block
    ) -> tuple[int | None, Stack | None]:
        """Takes the first way whose test holds, or else the last."""
        meeting = self.meeting([start for _, start, _ in ways], stop, loop)
        arms = [self.run(start, meeting, stack, loop) for _, start, stack in ways]
        stacks = [stack for _, stack in arms if stack is not None]
        joined = list(stacks[0]) if stacks else None
        for place, values in enumerate(zip(*stacks, strict=True)):
            if joined is not None and any(value is not values[0] for value in values):
                if len(arms) == len(stacks) == 2 and not (arms[0][0] or arms[1][0]):
                    joined[place] = ast.IfExp(ways[0][0], *values)
                    continue
                joined[place] = _name(name := _hidden())
                for body, stack in arms:
                    body += [] if stack is None else [_assign(name, stack[place])]
        rest = arms[-1][0]
        for (test, _, _), (body, _) in reversed(list(zip(ways, arms, strict=True))[:-1]):
            rest = [_joined_if(test, body, rest)] if body or rest else []
        block += rest
        return meeting, joined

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
                stack += [None] * (op == "LOAD_GLOBAL" and count & 1) + [_name(self.renamed.get(value, value))]
            case "LOAD_FAST_AND_CLEAR":
                stack.append((value, self.renamed.get(value, value)))
                self.renamed[value] = _hidden()
            case "PUSH_NULL" | "LOAD_CLOSURE" | "RETURN_GENERATOR":
                stack.append(None)
            case "LOAD_ASSERTION_ERROR":
                stack.append(_name("AssertionError"))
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
                stack.append(ast.Call(_name("dict"), [first], [ast.keyword(None, more)]))
            case "LIST_APPEND" | "LIST_EXTEND":
                item = stack.pop()
                if isinstance(stack[-count], ast.List):
                    stack[-count].elts.append(item if op == "LIST_APPEND" else ast.Starred(item, ast.Load()))
                else:
                    self.emit(_call(stack[-count], op.removeprefix("LIST_").lower(), item), stack, block)
            case "LIST_TO_TUPLE":
                stack.append(ast.Tuple([ast.Starred(stack.pop(), ast.Load())], ast.Load()))
            case "YIELD_VALUE":
                self.emit(_call(_name(".yielded"), "append", stack.pop()), stack, block)
                stack.append(None)
            case "FORMAT_VALUE":
                spec = stack.pop() if count & 4 else None
                stack.append(ast.JoinedStr([ast.FormattedValue(stack.pop(), [-1, 115, 114, 97][count & 3], spec)]))
            case "BUILD_STRING":
                stack.append(ast.JoinedStr(take(count)))
            case "UNPACK_SEQUENCE" | "UNPACK_EX":
                names = [_hidden() for _ in range(count if op == "UNPACK_SEQUENCE" else count % 256 + 1 + count // 256)]
                targets: list[ast.expr] = [ast.Name(name, ast.Store()) for name in names]
                if op == "UNPACK_EX":
                    targets[count % 256] = ast.Starred(targets[count % 256], ast.Store())
                self.store(ast.Tuple(targets, ast.Store()), stack, block)
                stack += map(_name, reversed(names))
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
                _, function, arguments, *named = take(3 + count)
                stack.append(
                    ast.Call(
                        function, [ast.Starred(arguments, ast.Load())], [ast.keyword(None, each) for each in named]
                    )
                )
            case "MAKE_FUNCTION":
                inner = decompiled(stack.pop())
                parts = dict(zip((bit for bit in (1, 2, 4, 8) if count & bit), take(count.bit_count()), strict=True))
                if defaults := parts.get(1):
                    inner.args.defaults = getattr(defaults, "elts", None) or [
                        ast.Constant(own) for own in defaults.value
                    ]
                given = (
                    {key.value: own for key, own in zip(parts[2].keys, parts[2].values, strict=True)}
                    if 2 in parts
                    else {}
                )
                inner.args.kw_defaults = [given.get(each.arg) for each in inner.args.kwonlyargs]
                inner.name = _hidden()
                self.emit(inner, stack, block)
                stack.append(_name(inner.name))
            case "BEFORE_WITH":
                self.emit(ast.With([ast.withitem(stack.pop())], [ast.Pass()]), stack, block)
                stack += ["exit", None]
            case "RETURN_VALUE" | "RETURN_CONST":
                result = stack.pop() if op == "RETURN_VALUE" else ast.Constant(value)
                block.append(ast.Return(_name(".yielded") if self.code.co_flags & inspect.CO_GENERATOR else result))
            case "RAISE_VARARGS" if count:
                block.append(ast.Raise(take(count)[0]))
            case _:
                raise _refusal(
                    self.code,
                    f"its instruction {op} on line {step.positions and step.positions.lineno} is not supported",
                )

    def store(self, target: ast.expr, stack: Stack, block: Block) -> None:
        value = stack.pop()
        if isinstance(value, _InPlace) and ast.unparse(value.left) == ast.unparse(target):
            return self.emit(ast.AugAssign(target, value.op, value.right), stack, block)  # type: ignore[arg-type]
        if isinstance(value, _InPlace):
            self.emit(_assign(name := _hidden(), value.left), stack, block)
            block.append(ast.AugAssign(ast.Name(name, ast.Store()), value.op, value.right))
            value = _name(name)
        self.emit(ast.Assign([target], value), stack, block)


def _joined_if(test: ast.expr, body: Block, otherwise: Block) -> ast.stmt:
    """Nested tests that lead to the same statements were one test with `and` or `or`."""

    def text(block: Block) -> list[str]:
        return [ast.dump(each) for each in block]

    for is_inside_body, (outer, other) in (True, (body, otherwise)), (False, (otherwise, body)):
        if len(outer) == 1 and isinstance(inner := outer[0], ast.If):
            for own, taken, left in (
                (inner.test, inner.body, inner.orelse),
                (ast.UnaryOp(ast.Not(), inner.test), inner.orelse, inner.body),
            ):
                if text(left) == text(other):
                    return ast.If(
                        ast.BoolOp(ast.And(), [test if is_inside_body else ast.UnaryOp(ast.Not(), test), own]),
                        taken,
                        other,
                    )
    return ast.If(test, body, otherwise)


def decompiled(code: CodeType) -> ast.FunctionDef:
    if sys.version_info >= (3, 13):
        raise _refusal(code, "only the bytecode of Python 3.11 and 3.12 can be read")
    own = _Decompiler(code)
    body = own.run(own.settled(0), None, [], None)[0]
    if code.co_flags & inspect.CO_GENERATOR:
        body.insert(0, _assign(".yielded", ast.List([], ast.Load())))
    names = iter(ast.arg(name) for name in code.co_varnames)
    only, usual, named = (
        list(itertools.islice(names, count))
        for count in (code.co_posonlyargcount, code.co_argcount - code.co_posonlyargcount, code.co_kwonlyargcount)
    )
    more, extra = (
        next(names) if code.co_flags & flag else None for flag in (inspect.CO_VARARGS, inspect.CO_VARKEYWORDS)
    )
    function = ast.parse("def function(): pass").body[0]
    assert isinstance(function, ast.FunctionDef)
    function.name, function.body, function.lineno = code.co_name, body, code.co_firstlineno
    function.args = ast.arguments(only, usual, more, named, [None] * len(named), extra, [])
    return function
