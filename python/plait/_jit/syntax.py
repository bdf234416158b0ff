"""Prepares a function's tree: `break` becomes the only jump, and each statement learns which names are live at it."""

from __future__ import annotations

import ast
import copy
import functools
import itertools
from collections.abc import Iterable, Iterator

# No Python name has a dot.
RESULT, RETURNED, _SKIPPED = ".result", ".returned", ".skipped"
Block = list[ast.stmt]
Loop = ast.For | ast.While
_SCOPES = (ast.FunctionDef, ast.Lambda, ast.ListComp, ast.GeneratorExp, ast.SetComp, ast.DictComp, ast.ClassDef)
_numbers = itertools.count()


def is_hidden(name: str) -> bool:
    return name.startswith(".")


def placed(node: ast.stmt, place: ast.AST) -> ast.stmt:
    return ast.fix_missing_locations(ast.copy_location(node, place))


def _set(name: str, value: ast.expr | bool | None, place: ast.AST) -> ast.stmt:
    own = value if isinstance(value, ast.expr) else ast.Constant(value)
    return placed(ast.Assign([ast.Name(name, ast.Store())], own), place)


def _unless(name: str, body: Block, place: ast.AST) -> Block:
    return [placed(ast.If(ast.Name(name, ast.Load()), [], body), place)] if body else []


def _jumps(block: Block) -> set[type]:
    """The kinds of statement by which control can leave it."""
    found: set[type] = set()
    for statement in block:
        if isinstance(statement, ast.Return | ast.Continue | ast.Break):
            found.add(type(statement))
        elif isinstance(statement, ast.If | ast.With):
            found |= _jumps(statement.body + getattr(statement, "orelse", []))
        elif isinstance(statement, Loop):
            found |= _jumps(statement.body) & {ast.Return} | _jumps(statement.orelse)
    return found


def never_ends(block: Block) -> bool:
    """Whether control cannot reach its end."""

    def stops(statement: ast.stmt) -> bool:
        match statement:
            case ast.If(_, body, otherwise):
                return never_ends(body) and never_ends(otherwise)
            case ast.While(ast.Constant(True | 1), body):
                return ast.Break not in _jumps(body)
            case ast.With(_, body):
                return never_ends(body)
        return isinstance(statement, ast.Return | ast.Continue | ast.Break | ast.Raise)

    return any(map(stops, block))


def _without_jumps(block: Block, broke: str | None) -> Block:
    """`broke` is the flag that a break sets, and None outside loops."""
    result: Block = []
    for number, statement in enumerate(block):
        rest, own = block[number + 1 :], copy.copy(statement)
        # Inside a loop, a return is a break.
        soft = _jumps([own]) & {ast.Return if broke is None else ast.Continue}
        match own:
            case ast.Return(value):
                leaves = [] if broke is None else [placed(ast.Break(), own)]
                return [*result, _set(RESULT, value, own), _set(RETURNED, True, own), *leaves]
            case ast.Continue():
                return [*result, _set(_SKIPPED + str(broke), True, own)]
            case ast.Break():
                return [*result, _set(str(broke), True, own), own]
            case ast.With(_, body):
                own.body = []
                return [*result, own, *_without_jumps(body + rest, broke)]
            case ast.If(_, body, otherwise):
                if soft and (never_ends(body) or never_ends(otherwise)):
                    body, otherwise, rest = (
                        (body, otherwise + rest, []) if never_ends(body) else (body + rest, otherwise, [])
                    )
                own.body, own.orelse = _without_jumps(body, broke), _without_jumps(otherwise, broke)
                result.append(own)
            case ast.For() | ast.While():
                flag, returns, otherwise = f".broke{next(_numbers)}", ast.Return in _jumps(own.body), own.orelse
                own.body, own.orelse = [_set(_SKIPPED + flag, False, own), *_without_jumps(own.body, flag)], []
                result += [_set(flag, False, own), own]
                if otherwise:
                    rest = [placed(ast.If(ast.Name(flag, ast.Load()), [], otherwise), own), *rest]
                if returns and broke is not None:
                    result.append(placed(ast.If(ast.Name(RETURNED, ast.Load()), [ast.Break()], []), own))
                rest = _without_jumps(rest, broke)
                return result + (_unless(RETURNED, rest, own) if returns and broke is None else rest)
            case _:
                result.append(own)
        if soft:
            return result + _unless(RETURNED if broke is None else _SKIPPED + broke, _without_jumps(rest, broke), own)
    return result


def comprehension_as_function(
    node: ast.ListComp | ast.GeneratorExp, kind: str, start: ast.expr | None
) -> ast.FunctionDef:
    """It returns what the function `kind` makes of the items: list, sum, any or all."""
    name = f".{kind}"
    own, step = ast.Name(name, ast.Load()), _set(name, ast.BinOp(ast.Name(name, ast.Load()), ast.Add(), node.elt), node)
    first = {"list": ast.List([], ast.Load()), "sum": start or ast.Constant(0)}.get(kind, ast.Constant(kind == "all"))
    if kind == "list":
        step = placed(ast.Expr(ast.Call(ast.Attribute(own, "append", ast.Load()), [node.elt], [])), node)
    elif kind != "sum":
        decides = node.elt if kind == "any" else ast.UnaryOp(ast.Not(), node.elt)
        step = placed(ast.If(decides, [ast.Return(ast.Constant(kind == "any"))], []), node)
    for clause in reversed(node.generators):
        for test in reversed(clause.ifs):
            step = placed(ast.If(test, [step], []), node)
        step = placed(ast.For(clause.target, clause.iter, [step], []), node)
    function = ast.parse("def comprehension(): pass").body[0]
    assert isinstance(function, ast.FunctionDef)
    function.body = [_set(name, first, node), step, placed(ast.Return(own), node)]
    return ast.copy_location(function, node)


def may_break(loop: Loop) -> bool:
    return ast.Break in _jumps(loop.body)


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    if not isinstance(node, _SCOPES):
        for child in ast.iter_child_nodes(node):
            yield from _own_nodes(child)


def _bound_by(node: ast.AST) -> str:
    match node:
        case ast.Name(name, ast.Store() | ast.Del()) | ast.FunctionDef(name):
            return name
        case ast.alias(name, alias):
            return alias or name.split(".")[0]
    return ""


@functools.lru_cache(1024)
def _bound_in(node: ast.AST) -> tuple[str, ...]:
    return tuple(filter(None, map(_bound_by, _own_nodes(node))))


def assigned(nodes: Iterable[ast.AST]) -> list[str]:
    """The names that they bind, in order."""
    return list(dict.fromkeys(name for node in nodes for name in _bound_in(node)))


def _read(node: ast.AST) -> set[str]:
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Load)}


class Body:
    """A function's statements, which end with its result in RESULT."""

    def __init__(self, statements: Block, place: ast.AST, parameters: Iterable[str] = ()) -> None:
        ending = [] if never_ends(statements) else [placed(ast.Return(None), statements[-1] if statements else place)]
        self.statements = [_set(RETURNED, False, place), *_without_jumps(statements + ending, None)]
        self.locals = {*parameters, *assigned(self.statements)}
        self.before: dict[ast.AST, set[str]] = {}
        self.after: dict[ast.AST, set[str]] = {}
        self.at_head: dict[ast.AST, set[str]] = {}  # of a loop's body
        self._reads: dict[ast.AST, set[str]] = {}
        # A function that is defined inside may read these at any time.
        inner = (
            part for each in statements for part in _own_nodes(each) if isinstance(part, ast.FunctionDef | ast.Lambda)
        )
        self._captured: set[str] = set().union(*map(_read, inner))
        self._live(self.statements, {RESULT} | self._captured, set())

    def _read(self, node: ast.AST) -> set[str]:
        if node not in self._reads:
            self._reads[node] = _read(node) | self._captured
        return self._reads[node]

    def _live(self, block: Block, live: set[str], at_exit: set[str]) -> set[str]:
        for statement in reversed(block):
            self.after[statement] = live
            match statement:
                case ast.If(test, body, otherwise):
                    live = self._read(test) | self._live(body, live, at_exit) | self._live(otherwise, live, at_exit)
                case ast.For() | ast.While():
                    live = self._live_at_loop(statement, live)
                case ast.Break():
                    live = at_exit
                case ast.Raise():
                    live = self._read(statement)
                case ast.AugAssign(ast.Name(name)):
                    live = live | self._read(statement) | {name}
                case ast.Assign(targets):
                    live = live.difference(assigned(targets)) | self._read(statement)
                case _:
                    live = live | self._read(statement)
            self.before[statement] = live
        return live

    def _live_at_loop(self, loop: Loop, after: set[str]) -> set[str]:
        test, bound = (set(), assigned([loop.target])) if isinstance(loop, ast.For) else (self._read(loop.test), [])
        head = self.at_head.get(loop, test)
        while not (more := self._live(loop.body, head | after, after).difference(bound) | test) <= head:
            head = head | more
        self.at_head[loop] = head
        return head | after | (self._read(loop.iter) if isinstance(loop, ast.For) else set())
