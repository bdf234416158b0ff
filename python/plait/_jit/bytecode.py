"""Rebuilds a function's tree from its bytecode, for the prompts of Python 3.11 and 3.12, which keep no source.

The tree means what the source did, but is not the same: a value that waits on the stack gets a hidden name.
"""

from __future__ import annotations

import ast
import dis
import inspect
import itertools
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from types import CodeType

from plait._jit.instructions import Instructions, Stack, assignment, hidden_name, read_of, refusal
from plait._jit.syntax import Block
from plait._ops.statements import Unsupported

_SILENT = ["NOP", "RESUME", "PRECALL", "EXTENDED_ARG", "MAKE_CELL", "COPY_FREE_VARS", "GET_ITER", "END_FOR"]


@dataclass
class _Loop:
    head: int
    end: int
    flag: str = field(default_factory=hidden_name)  # which exit was taken
    exits: dict[int, Stack] = field(default_factory=dict)


class _Decompiler(Instructions):
    def __init__(self, code: CodeType) -> None:
        super().__init__(code)
        self.steps = list(dis.get_instructions(code))
        self.numbers = {step.offset: number for number, step in enumerate(self.steps)}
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
                return [*block, assignment(loop.flag, ast.Constant(number)), ast.Break()], None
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

    def repeat(
        self, head: int, stop: int | None, stack: Stack, outer: _Loop | None, block: Block
    ) -> tuple[int | None, Stack | None]:
        loop = _Loop(head, self.loop_ends[head])
        if self.steps[head].opname == "FOR_ITER":
            items, item = stack.pop(), hidden_name()
            self.spill(stack, block)
            first, last = self.successors(head)
            loop.exits[last] = list(stack)
            body, _ = self.run(first, None, [*stack, None, read_of(item)], loop)
            target: ast.expr = ast.Name(item, ast.Store())
            if isinstance(body[0], ast.Assign) and getattr(body[0].value, "id", "") == item:
                target, body = body[0].targets[0], body[1:]
            block += [assignment(loop.flag, ast.Constant(last)), ast.For(target, items, body, [])]
        else:
            self.spill(stack, block)
            block.append(ast.While(ast.Constant(True), self.run(head, None, list(stack), loop, is_entry=True)[0], []))
        ways = [
            (ast.Compare(read_of(loop.flag), [ast.Eq()], [ast.Constant(own)]), own, left)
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
        self, ways: Sequence[tuple[ast.expr, int, Stack]], stop: int | None, loop: _Loop | None, block: Block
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
                joined[place] = read_of(name := hidden_name())
                for body, stack in arms:
                    body += [] if stack is None else [assignment(name, stack[place])]
        rest = arms[-1][0]
        for (test, _, _), (body, _) in reversed(list(zip(ways, arms, strict=True))[:-1]):
            rest = [_joined_if(test, body, rest)] if body or rest else []
        block += rest
        return meeting, joined

    def inner(self, code: CodeType) -> ast.FunctionDef:
        return decompiled(code)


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
        raise refusal(code, "only the bytecode of Python 3.11 and 3.12 can be read")
    own = _Decompiler(code)
    body = own.run(own.settled(0), None, [], None)[0]
    if code.co_flags & inspect.CO_GENERATOR:
        body.insert(0, assignment(".yielded", ast.List([], ast.Load())))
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
