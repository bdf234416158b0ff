"""Finds a function's tree, and quotes its lines in messages."""

from __future__ import annotations

import ast
import contextlib
import dis
import linecache
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from types import CodeType, FunctionType
from typing import cast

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
        linecache.checkcache(code.co_filename)
        lines = linecache.getlines(code.co_filename, function.__globals__)
        node = _definition_in(lines, code)
        if node is None:
            from plait._jit.bytecode import decompiled

            node, lines = decompiled(code), []
        known[code.co_filename] = Source(node, code.co_filename, lines)
    return known[code.co_filename]


def read_early(function: FunctionType) -> None:
    """Its file may be edited before its first call. Whatever is wrong with it is reported then."""
    with contextlib.suppress(Unsupported):
        source_of(function)


def _meaning(code: CodeType) -> tuple[object, ...]:
    """What two compilations of one function agree on. How it calls a method depends on what its file imports."""
    steps = (each for each in dis.get_instructions(code) if each.opname not in _OF_CALLS)
    return tuple(
        _meaning(each.argval)
        if isinstance(each.argval, CodeType)
        else (each.opname.replace("METHOD", "ATTR"), None if each.opcode in dis.hasjrel else repr(each.argval))
        for each in steps
    )


_OF_CALLS = ("PUSH_NULL", "EXTENDED_ARG", "NOP")


def recompiled(node: Definition, code: CodeType) -> bool:
    """Whether `node` compiles to `code`."""
    statement = node if isinstance(node, ast.FunctionDef) else placed(ast.Expr(node), node)
    outer = ast.parse(f"def outer({', '.join(code.co_freevars)}): pass")
    outer.body[0].body = [statement]  # type: ignore[attr-defined]
    if isinstance(node, ast.FunctionDef) and node.name not in code.co_freevars:
        outer.body[0].body.insert(0, placed(ast.Global([node.name]), node))  # type: ignore[attr-defined]
    try:
        module = compile(outer, code.co_filename, "exec", dont_inherit=True)
    except SyntaxError:
        return False
    (made,) = (each for each in module.co_consts if isinstance(each, CodeType))
    own = [each for each in made.co_consts if isinstance(each, CodeType) and each.co_name == code.co_name][-1]
    is_plainly_equal = (own.co_code, own.co_names, own.co_varnames, repr(own.co_consts)) == (
        code.co_code,
        code.co_names,
        code.co_varnames,
        repr(code.co_consts),
    )
    return is_plainly_equal or _meaning(own) == _meaning(code)


def _definition_in(lines: list[str], code: CodeType) -> Definition | None:
    """None unless the text is that of the code, which it is not once its file has been edited."""
    try:
        tree = ast.parse("".join(lines))
    except (SyntaxError, ValueError):
        return None
    pending: list[ast.AST] = [tree]
    while pending:
        node = pending.pop()
        first = min((each.lineno for each in getattr(node, "decorator_list", [])), default=getattr(node, "lineno", 1))
        if not first <= code.co_firstlineno <= (getattr(node, "end_lineno", None) or code.co_firstlineno):
            continue
        is_candidate = isinstance(node, Definition) and getattr(node, "name", "<lambda>") == code.co_name
        # pytest rewrites the assertions of a test's module.
        if is_candidate and isinstance(node, Definition) and first == code.co_firstlineno:
            if "@pytest_ar" in code.co_names or recompiled(node, code):
                return node
        pending += ast.iter_child_nodes(node)
    return None


def no_source(code: CodeType, reason: str) -> Unsupported:
    message = f"the source of {code.co_name} is not available, or its file has changed, and {reason}"
    return Unsupported(message, "define it in a file or a notebook, or import its module again")
