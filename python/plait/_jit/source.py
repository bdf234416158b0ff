"""Finds a function's tree, and quotes its lines in messages."""

from __future__ import annotations
import __future__

import ast
import bisect
import contextlib
import dis
import functools
import inspect
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from types import CodeType, FunctionType
from typing import Any, cast

from plait._jit.bytecode import decompiled
from plait._jit.syntax import Body, placed
from plait._ops.statements import Unsupported

Definition = ast.FunctionDef | ast.Lambda


@dataclass(eq=False)
class Source:
    """`lines` are its file's, as they were when the function was read. There are none if it came from its bytecode."""

    node: Definition
    file: str
    lines: list[str]

    def __post_init__(self) -> None:
        node, given = self.node, self.node.args
        self.name = getattr(node, "name", "anonymous")
        parameters = [*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg]
        self.parameters = [each.arg for each in parameters if each]
        statements = node.body if isinstance(node, ast.FunctionDef) else [placed(ast.Return(node.body), node.body)]
        self.body = Body(statements, node, self.parameters)
        self._inner: dict[ast.AST, Source] = {}

    def inner(self, node: ast.AST, definition: Callable[[], Definition] | None = None) -> Source:
        """Of a function that it defines, or that `definition` makes of a comprehension."""
        if node not in self._inner:
            self._inner[node] = Source(definition() if definition else cast(Definition, node), self.file, self.lines)
        return self._inner[node]


@dataclass(frozen=True)
class Place:
    source: Source
    node: ast.AST
    caller: Place | None

    def __hash__(self) -> int:
        return id(self.node)

    def position(self) -> str:
        return f"{self.source.file}:{getattr(self.node, 'lineno', 1)}"

    def quoted(self, message: str) -> str:
        """As the command shows an error in a .plait file."""
        node, lines = self.node, self.source.lines
        number, start = getattr(node, "lineno", 1), getattr(node, "col_offset", 0)
        line = lines[number - 1].rstrip().encode() if number <= len(lines) else b""
        end = getattr(node, "end_col_offset", None) if getattr(node, "end_lineno", None) == number else None
        before, marked = (part.decode(errors="replace") for part in (line[:start], line[start:end]))
        text = f"{self.position()}:{(len(before) if line else start) + 1}: {message}"
        if line:
            text += f"\n    {line.decode().lstrip()}\n    {' ' * len(before.lstrip())}{'^' * len(marked)}"
        place = self
        for _ in range(4):
            if place.caller is not None:
                text += f"\n  {place.source.name} is called from {place.caller.position()}."
                place = place.caller
        return text


_sources: weakref.WeakKeyDictionary[CodeType, dict[str, Source]] = weakref.WeakKeyDictionary()


def source_of(function: FunctionType) -> Source:
    code = function.__code__
    # Code objects of different files can be equal.
    known = _sources.setdefault(code, {})
    if code.co_filename not in known:
        try:
            lines = inspect.findsource(function)[0]
        except OSError:
            lines = []
        node = _definition_in(lines, code)
        known[code.co_filename] = Source(node or decompiled(code), code.co_filename, lines if node else [])
    return known[code.co_filename]


def read_early(function: FunctionType) -> None:
    """Its file may be edited before its first call. Whatever is wrong with it is reported then."""
    with contextlib.suppress(Unsupported):
        source_of(function)


def _meaning(code: CodeType) -> list[object]:
    """What two compilations of one function agree on. How it calls a method depends on what its file imports."""
    steps = [each for each in dis.get_instructions(code) if each.opname not in ("PUSH_NULL", "EXTENDED_ARG", "NOP")]
    offsets = [each.offset for each in steps]

    def operand(step: dis.Instruction) -> object:
        if step.opcode in dis.hasjrel:
            return bisect.bisect_left(offsets, step.argval)
        return _meaning(step.argval) if isinstance(step.argval, CodeType) else repr(step.argval)

    return [(each.opname.replace("METHOD", "ATTR"), operand(each)) for each in steps]


def _compiles_to(node: Definition, code: CodeType) -> bool:
    outer: Any = ast.parse(f"def outer({', '.join(code.co_freevars)}): pass")
    outer.body[0].body = [node if isinstance(node, ast.FunctionDef) else ast.copy_location(ast.Expr(node), node)]
    if isinstance(node, ast.FunctionDef) and node.name not in code.co_freevars:
        outer.body[0].body.insert(0, placed(ast.Global([node.name]), node))
    flags = code.co_flags & __future__.annotations.compiler_flag
    own = compile(outer, code.co_filename, "exec", flags, dont_inherit=True)
    for name in "outer", code.co_name:
        own = [each for each in own.co_consts if isinstance(each, CodeType) and each.co_name == name][-1]
    return own == code.replace(co_flags=own.co_flags) or _meaning(own) == _meaning(code)


@functools.lru_cache(4)
def _parsed(text: str) -> ast.AST:
    try:
        return ast.parse(text)
    except (SyntaxError, ValueError):
        return ast.Pass()


def _definition_in(lines: list[str], code: CodeType) -> Definition | None:
    """None unless the text is that of the code, which it is not once its file has been edited."""
    pending = [_parsed("".join(lines))]
    while pending:
        node = pending.pop()
        first = min((each.lineno for each in getattr(node, "decorator_list", [])), default=getattr(node, "lineno", 1))
        if not first <= code.co_firstlineno <= (getattr(node, "end_lineno", None) or code.co_firstlineno):
            continue
        is_named = isinstance(node, Definition) and getattr(node, "name", "<lambda>") == code.co_name
        # pytest rewrites the assertions of a test's module.
        if (
            isinstance(node, Definition)
            and is_named
            and first == code.co_firstlineno
            and ("@pytest_ar" in code.co_names or _compiles_to(node, code))
        ):
            return node
        pending += ast.iter_child_nodes(node)
    return None
