"""The part of the interpreter that evaluates expressions."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any

from plait._jit import attributes, operators
from plait._jit.inputs import Inputs, Outside
from plait._jit.learning import Learned, Mismatch
from plait._jit.lists import List, StoredList, unpacked
from plait._jit.merging import Aliases, Anchor, Merge, Names, Slot, buffers_in, joined_type
from plait._jit.source import Definition, Place, Source
from plait._jit.values import (
    described,
    is_known,
    is_python,
    is_scalar,
    scalar,
    term_of,
    truth_of,
    type_of,
)
from plait._ops.arrays import ONE
from plait._ops.builder import builder, decide, fail
from plait._ops.statements import Assert, Define, Failed, If, Statement, Unsupported
from plait._ops.terms import FALSE, TRUE, Buffer, Term, constant, select

_NAMES = {ast.Dict: "this dict", ast.Set: "a set", ast.SetComp: "a set", ast.DictComp: "a dict comprehension"}


@dataclass(eq=False)
class Frame:
    source: Source
    function: Outside  # whose globals it sees
    enclosing: Frame | None
    caller: Place | None
    names: Names
    depth: int  # the scopes around its call
    statement: ast.stmt | None = None
    slots: dict[str, Slot] = field(default_factory=dict)

    def live_values(self, without: str = "") -> Iterator[Any]:
        live = self.source.body.before.get(self.statement, self.names) if self.statement else self.names
        return (self.names[name] for name in live if name != without and name in self.names)


@dataclass(eq=False)
class Closure:
    """A function that the translated code defines."""

    source: Source
    frame: Frame
    defaults: dict[str, Any]
    python_class = FunctionType


class Expressions:
    def __init__(self, inputs: Inputs, learned: Learned) -> None:
        self.inputs, self.learned = inputs, learned
        self.frames: list[Frame] = []
        self.calls: tuple[ast.AST, ...] = ()
        self.turns: tuple[int, ...] = ()  # of the loops whose iterations are being written out
        self.iterated: list[Any] = []
        self.open_loops: list[tuple[Statement, Hashable]] = []
        self.aliases = Aliases(learned, self.reachable)
        builder().before_write = self.aliases.before_write

    @property
    def frame(self) -> Frame:
        return self.frames[-1]

    def at(self, node: ast.AST) -> None:
        builder().place = Place(self.frame.source, node, self.frame.caller)

    def site(self, node: ast.AST) -> Hashable:
        return self.calls, node

    def reachable(self, without: str = "") -> Iterator[Buffer]:
        """The storage that the program can still come to, other than through the local name `without`."""
        for frame in self.frames:
            for value in frame.live_values(without if frame is self.frame else ""):
                yield from buffers_in(value)
        yield from buffers_in(self.iterated)

    def call(self, function: Any, arguments: Sequence[Any], keywords: dict[str, Any], node: ast.AST) -> Any:
        raise NotImplementedError

    def bind(self, name: str, value: Any) -> None:
        raise NotImplementedError

    def gathered(self, node: ast.ListComp | ast.GeneratorExp, kind: str = "list", start: ast.expr | None = None) -> Any:
        raise NotImplementedError

    def new_list(self, items: Sequence[Any], node: ast.AST, repeats: Term = ONE) -> List | StoredList:
        raise NotImplementedError

    def operate(self, node: ast.AST, op: type[ast.AST], left: Any, right: Any) -> Any:
        raise NotImplementedError

    def item(self, owner: Any, key: Any) -> Any:
        raise NotImplementedError

    def lookup(self, name: str) -> Any:
        frame: Frame | None = self.frame
        while frame is not None:
            if name in frame.names:
                return frame.names[name]
            if name in frame.source.body.locals:
                raise Mismatch(f"{name} may have no value here", f"give {name} a value before the loop or the test")
            frame = frame.enclosing
        try:
            return self.inputs.global_named(self.frame.function, name)
        except KeyError:
            raise fail(NameError, f"name {name!r} is not defined") from None

    def evaluate(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                if name in self.frame.names:
                    return self.frame.names[name]
                self.at(node)
                return self.lookup(name)
            case ast.Subscript(value, key):
                return self.after(node, self.item, self.evaluate(value), self.evaluate(key))
            case ast.Slice(lower, upper, step):
                return slice(*(None if part is None else self.evaluate(part) for part in (lower, upper, step)))
            case ast.Tuple(parts):
                return tuple(self.spread(parts))
            case ast.List(parts):
                return self.after(node, self.new_list, self.spread(parts), node)
            case ast.BinOp(left, op, right):
                return self.after(node, self.operate, node, type(op), self.evaluate(left), self.evaluate(right))
            case ast.UnaryOp(ast.Not()):
                return scalar(self.test(node), is_python=True)
            case ast.UnaryOp(op, operand):
                return self.after(node, operators.operate, type(op), self.evaluate(operand))
            case ast.Attribute(value, name):
                return self.after(node, self.attribute, self.evaluate(value), name)
            case ast.Call():
                return self.evaluate_call(node)
            case ast.Compare(left):
                return self.compare(node, self.evaluate(left), 0)
            case ast.BoolOp():
                return self.first_decisive(node, 0)
            case ast.IfExp(test, body, otherwise):
                return self.choose(node, self.test(test), lambda: self.evaluate(body), lambda: self.evaluate(otherwise))
            case ast.Lambda():
                return self.closure(node)
            case ast.ListComp() | ast.GeneratorExp():
                return self.gathered(node)
            case ast.NamedExpr(ast.Name(name), value):
                self.bind(name, self.evaluate(value))
                return self.frame.names[name]
            case ast.Dict(keys, values) if None not in keys and is_known(
                own := [self.evaluate(key) for key in keys if key]
            ):
                return dict(zip(own, map(self.evaluate, values), strict=True))
            case ast.JoinedStr(parts):
                return "".join(map(self.formatted, parts))
        self.at(node)
        raise Unsupported(f"{_NAMES.get(type(node), 'this expression')} is not supported", "use tuples and arrays")

    def after(self, node: ast.AST, operation: Callable[..., Any], *operands: Any) -> Any:
        """Operands move the place as they are evaluated, so it is set once they have been."""
        self.at(node)
        return operation(*operands)

    def formatted(self, part: ast.expr) -> str:
        """Text is of use only in an exception, so a value that is not known stands as its expression."""
        if not isinstance(part, ast.FormattedValue):
            return str(self.evaluate(part))
        value = self.evaluate(part.value)
        if not is_known(value):
            return f"{{{ast.unparse(part.value)}}}"
        value = {ord("r"): repr, ord("s"): str, ord("a"): ascii}.get(part.conversion, lambda same: same)(value)
        return format(value, self.evaluate(part.format_spec) if part.format_spec else "")

    def spread(self, parts: Sequence[ast.expr]) -> list[Any]:
        values = []
        for part in parts:
            if isinstance(part, ast.Starred):
                values += self.after(part, unpacked, self.evaluate(part.value))
            else:
                values.append(self.evaluate(part))
        return values

    def evaluate_call(self, node: ast.Call) -> Any:
        function = self.evaluate(node.func)
        match node.args:
            case [ast.GeneratorExp() | ast.ListComp() as terms, *start] if function is sum and not node.keywords:
                return self.gathered(terms, "sum", *start)
            case [ast.GeneratorExp() as terms] if function is any or function is all:
                return self.gathered(terms, function.__name__)
        arguments = self.spread(node.args)
        keywords: dict[str, Any] = {}
        for keyword in node.keywords:
            value = self.evaluate(keyword.value)
            keywords.update(value if keyword.arg is None else {keyword.arg: value})
        return self.after(node, self.call, function, arguments, keywords, node)

    def closure(self, node: Definition) -> Closure:
        source = self.frame.source.inner(node)
        given = node.args
        positional = [each.arg for each in given.posonlyargs + given.args]
        pairs = [*zip(reversed(positional), reversed(given.defaults), strict=False)]
        pairs += [(each.arg, value) for each, value in zip(given.kwonlyargs, given.kw_defaults, strict=True) if value]
        return Closure(source, self.frame, {name: self.evaluate(value) for name, value in pairs})

    def attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, Outside):
            if not hasattr(owner.value, name):
                raise fail(AttributeError, f"{described(owner)} has no attribute {name!r}")
            return self.inputs.admit(f"{owner.path}.{name}", getattr(owner.value, name), name, owner.is_argument)
        if isinstance(owner, List | StoredList) and name in ("append", "extend", "pop"):
            return attributes.Method(name, functools.partial(getattr(self, name), owner))
        return attributes.attribute(owner, name)

    def test(self, node: ast.expr) -> Term:
        """Its truth, as a constant if sizes decide it."""
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return ~self.test(node.operand)
        value = self.first_decisive(node, 0, as_test=True) if isinstance(node, ast.BoolOp) else self.evaluate(node)
        return self.decided(self.after(node, truth_of, value))

    @staticmethod
    def decided(condition: Term) -> Term:
        known = decide(condition)
        return condition if known is None else constant(known, "bool")

    def first_decisive(self, node: ast.BoolOp, number: int, as_test: bool = False) -> Any:
        own = node.values[number]
        value = scalar(self.test(own), is_python=True) if as_test else self.evaluate(own)
        if number + 1 == len(node.values):
            return value
        sides = [lambda: self.first_decisive(node, number + 1, as_test), lambda: value]
        return self.choose(
            own, self.decided(self.after(own, truth_of, value)), *sides[:: 1 if isinstance(node.op, ast.And) else -1]
        )

    def compare(self, node: ast.Compare, left: Any, number: int) -> Any:
        right = self.evaluate(node.comparators[number])
        result = self.after(node, operators.compare, type(node.ops[number]), left, right)
        if number + 1 == len(node.ops):
            return result
        return self.choose(
            node.comparators[number],
            self.decided(truth_of(result)),
            lambda: self.compare(node, right, number + 1),
            lambda: result,
        )

    def unless_it_fails(self, work: Callable[[], Any]) -> tuple[bool, Any]:
        """What is sure to fail here fails when the kernel comes here."""
        try:
            return True, work()
        except Failed as error:
            builder().emit(Assert(FALSE, error.failure))
            return False, None

    def choose(self, node: ast.AST, condition: Term, *sides: Callable[[], Any]) -> Any:
        """The value of one of two expressions. Only that one is evaluated."""
        if condition.is_constant:
            return sides[condition == FALSE]()
        own, statement = builder(), If(condition)
        anchor = Anchor(own.scopes[-1], statement)
        own.emit(statement)
        ends = []
        for block, test, side in zip(
            (statement.body, statement.otherwise), (condition, ~condition), sides, strict=True
        ):
            with own.inside(statement, block, test):
                passes, value = self.unless_it_fails(side)
            ends += [(block, test, value)] * passes
        self.at(node)
        values, steps = [value for _, _, value in ends], statement.body + statement.otherwise
        if (
            len(values) == 2
            and all(map(is_scalar, values))
            and all(isinstance(step, Define) and not step.ranges for step in steps)
        ):
            # A let is computed only where it is used.
            anchor.scope.block[-1:] = steps
            for step in steps:
                step.buffer.is_lazy = True  # type: ignore[union-attr]
            type, is_pythons = joined_type((type_of(values[0]), is_python(values[0])), values[::-1])
            a, b = (term_of(value, type) for value in values)
            is_logic = type == "bool" and (b in (condition, FALSE) or a in (condition, TRUE))
            return scalar(
                (condition & a if b in (condition, FALSE) else condition | b) if is_logic else select(condition, a, b),
                is_pythons,
            )
        merge = Merge(
            {".chosen": Slot(".chosen", (self.site(node), self.turns, "chosen"), anchor, self.learned)}, self.aliases
        )
        for block, test, value in ends:
            with own.inside(statement, block, test):
                merge.arrive({".chosen": value}, {".chosen"})
        names: Names = {}
        merge.resume(names)
        return names.get(".chosen")
