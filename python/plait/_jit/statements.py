"""The part of the interpreter that runs statements, other than loops. Each returns whether control goes on past it."""

from __future__ import annotations

import ast
import contextlib
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from plait._jit import operators
from plait._jit.containers import Containers
from plait._jit.inputs import Outside
from plait._jit.lists import List, StoredList, unpacked
from plait._jit.merging import Anchor, Merge, Names, Slot, buffers_in
from plait._jit.syntax import Block, Loop, assigned, is_hidden, never_ends
from plait._jit.values import Scalar, described, index_of, is_known, items_of
from plait._ops import views
from plait._ops.arrays import Array
from plait._ops.builder import builder, ensure, fail, fixed
from plait._ops.statements import If, Unsupported
from plait._ops.terms import Term, load

_REFUSALS: dict[type[ast.stmt], tuple[str, str]] = {
    ast.Try: ("try", "test for the case with if, or catch the exception outside the function"),
    ast.Global: ("global", "return the new value, or keep it in an array"),
    ast.Nonlocal: ("nonlocal", "return the new value, or keep it in an array"),
    ast.Match: ("match", "use if and elif"),
    ast.ClassDef: ("a class", "define it outside the function"),
}


@dataclass
class Raised:
    """An exception that the translated code has made."""

    exception: type[BaseException]
    message: str


class Quiet:
    """A context that changes nothing here, such as numpy.errstate."""


def is_same(a: Any, b: Any) -> bool:
    if isinstance(a, tuple) and isinstance(b, tuple):
        return len(a) == len(b) and all(map(is_same, a, b))
    return a is b or (is_known([a, b]) and type(a) is type(b) and repr(a) == repr(b) and a == b)


class Statements(Containers):
    def loop(self, node: Loop) -> bool:
        raise NotImplementedError

    def leave_loop(self) -> None:
        raise NotImplementedError

    def run(self, block: Block) -> bool:
        return all(map(self.execute, block))

    def run_unless_it_fails(self, block: Block) -> bool:
        return bool(self.unless_it_fails(lambda: self.run(block))[1])

    def execute(self, node: ast.stmt) -> bool:
        self.frame.statement = node
        self.at(node)
        match node:
            case ast.Assign(targets, value):
                result = self.evaluate(value)
                for target in targets:
                    self.assign(target, result)
            case ast.AnnAssign(target, _, value) if value is not None:
                self.assign(target, self.evaluate(value))
            case ast.AugAssign():
                self.update(node)
            case ast.Expr(value):
                self.evaluate(value)
            case ast.If():
                return self.branch(node)
            case ast.For() | ast.While():
                return self.loop(node)
            case ast.Break():
                self.leave_loop()
                return False
            case ast.FunctionDef(name):
                function = self.closure(node)
                for decorator in reversed(node.decorator_list):
                    function = self.call(self.evaluate(decorator), [function], {}, decorator)
                self.frame.names[name] = function
            case ast.Assert(test, message):
                condition = self.test(test)
                text = self.evaluate(message) if isinstance(message, ast.Constant | ast.JoinedStr) else ""
                self.after(node, ensure, condition, AssertionError, str(text))
            case ast.Raise(exception) if exception is not None:
                self.throw(node, self.evaluate(exception))
            case ast.With(items):
                if not all(isinstance(self.evaluate(item.context_expr), Quiet) for item in items):
                    raise Unsupported("with is supported only for numpy.errstate", "put it around the call")
            case ast.Delete(targets) if all(isinstance(target, ast.Name) for target in targets):
                for name in assigned(targets):
                    self.frame.names.pop(name, None)
            case ast.Import() | ast.ImportFrom():
                self.import_names(node)
            case ast.Pass() | ast.AnnAssign():
                pass
            case _:
                what, hint = _REFUSALS.get(type(node), ("this statement", "move it out of the function"))
                raise Unsupported(f"{what} is not supported", hint)
        return True

    def import_names(self, node: ast.Import | ast.ImportFrom) -> None:
        found = {"__package__": self.frame.function.value.__globals__.get("__package__")}
        exec(compile(ast.Module([node], []), self.frame.source.file, "exec"), found)
        for name in assigned([node]):
            self.frame.names[name] = self.inputs.admit(self.inputs.held(found[name]), found[name], name, False)

    def throw(self, node: ast.Raise, value: Any) -> None:
        self.at(node)
        if isinstance(value, type) and issubclass(value, BaseException):
            value = Raised(value, "")
        raise (
            fail(value.exception, value.message)
            if isinstance(value, Raised)
            else fail(TypeError, "exceptions must derive from BaseException")
        )

    def bind(self, name: str, value: Any) -> None:
        names, slot = self.frame.names, self.frame.slots.get(name)
        names[name] = value
        if slot is not None and slot.takes_as_it_is(value):
            merge = Merge({name: slot}, self.aliases)
            merge.arrive(names, {name})
            if isinstance(value, Scalar) and value.term.has_data:
                merge.resume(names)
            names[slot] = names[name]
        elif not is_hidden(name):
            names[name] = named(value, name)

    def assign(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Name(name):
                self.bind(name, value)
            case ast.Subscript(owner, key):
                self.after(target, self.set_item, self.evaluate(owner), self.evaluate(key), value)
            case ast.Tuple(parts) | ast.List(parts):
                self.unpack(target, parts, self.after(target, unpacked, value))
            case ast.Attribute(owner, name):
                self.after(target, self.set_attribute, self.evaluate(owner), name, value)

    def unpack(self, node: ast.AST, targets: list[ast.expr], values: list[Any]) -> None:
        for number, target in enumerate(targets):
            if isinstance(target, ast.Starred) and (end := len(values) - len(targets) + number + 1) >= number:
                values[number:end] = [List(values[number:end], self.site(target))]
        if len(values) != len(targets):
            raise fail(ValueError, f"{len(targets)} values are expected to unpack, and there are {len(values)}")
        for target, value in zip(targets, values, strict=True):
            self.assign(target.value if isinstance(target, ast.Starred) else target, value)

    def set_attribute(self, owner: Any, name: str, value: Any) -> None:
        if isinstance(owner, Array) and name in ("real", "imag", "flat"):
            return self.set_item(self.attribute(owner, name), slice(None) if name == "flat" else ..., value)
        if isinstance(owner, Array) and name == "shape":
            if owner.buffer.role == "argument" or owner.buffer.serial < builder().scopes[-1].serial:
                raise Unsupported("this array's shape cannot be set here", "bind the name to the result of reshape")
            return vars(owner).update(vars(views.reshape(owner, [index_of(each) for each in items_of(value)])))
        if not (isinstance(owner, Outside) and self.attribute(owner, name) is value):
            hint = "assign to an array that it holds, as in self.x[...] = ..., or return the new value"
            raise Unsupported(f"the attribute {name} of {described(owner)} cannot be set", hint)

    def update(self, node: ast.AugAssign) -> None:
        target, op = node.target, type(node.op)
        owner = None if isinstance(target, ast.Name) else self.evaluate(target.value)
        if isinstance(target, ast.Name):
            old, store = self.after(target, self.lookup, target.id), functools.partial(self.bind, target.id)
        elif isinstance(target, ast.Subscript):
            key = self.evaluate(target.slice)
            old, store = self.after(target, self.item, owner, key), functools.partial(self.set_item, owner, key)
        else:
            old = self.after(target, self.attribute, owner, target.attr)
            store = functools.partial(self.set_attribute, owner, target.attr)
        value = self.evaluate(node.value)
        self.at(node)
        if isinstance(old, List | StoredList) and op is ast.Add:
            self.extend(old, value)
        elif not isinstance(old, Array):
            store(self.operate(node, op, old, value))
        elif isinstance(owner, Array) and old.buffer is not owner.buffer:
            # An index by arrays gives a copy, which is stored back.
            store(operators.operate_in_place(op, old, value, is_temporary=True))
        else:
            operators.operate_in_place(op, old, value)

    def merge_for(self, node: ast.stmt, names: list[str], anchor: Anchor, label: str = "") -> Merge:
        """A name keeps the variable that it has, or the storage of its array, if nothing else could tell."""
        frame, slots = self.frame, {}
        frame.statement = node
        for name in names:
            value, outer = frame.names.get(name), frame.slots.get(name)
            is_read = name in frame.names and name in frame.source.body.before[node]
            is_held = outer is not None and is_read and frame.names.get(outer) is value
            is_free = outer is not None and not is_read and isinstance(outer.anchor.statement, If)
            own = set(outer.buffers() if outer and not is_read else buffers_in(value))
            is_alone = not own or own.isdisjoint(self.reachable(name))
            slot = slots[name] = Slot(name, (self.site(node), self.turns, name, label), anchor, self.learned)
            if outer is not None and (is_held or is_free) and is_alone and not label and not outer.lengths:
                slots[name] = outer
            elif (
                is_read
                and is_alone
                and not label
                and isinstance(value, Array)
                and self.is_local(value)
                and slot.adopt(value)
            ):
                frame.names[slot] = value
        return Merge(slots, self.aliases)

    def is_local(self, value: Array) -> bool:
        """An array from outside the innermost loop is reached again by its next iteration, unless it is a variable."""
        loops = builder().loops
        return not loops or value.buffer.serial > loops[-1].serial

    @contextlib.contextmanager
    def using(self, merge: Merge) -> Iterator[None]:
        frame, outer = self.frame, self.frame.slots
        frame.slots = outer | merge.slots
        try:
            yield
        finally:
            frame.slots = outer

    def forget(self, names: Names, changed: list[str]) -> None:
        """Their variables may have been written."""
        for name in changed:
            names.pop(self.frame.slots.get(name), None)

    def branch(self, node: ast.If) -> bool:
        condition = self.test(node.test)
        if condition.is_constant:
            return self.run(node.body if condition.value else node.orelse)
        frame, own, statement = self.frame, builder(), If(condition)
        live = frame.source.body.after[node]
        changed = assigned(each for block in (node.body, node.orelse) if not never_ends(block) for each in block)
        merge = self.merge_for(node, [name for name in changed if name in live], Anchor(own.scopes[-1], statement))
        own.emit(statement)
        entry, ends = frame.names, []
        for block, test, statements in (
            (statement.body, condition, node.body),
            (statement.otherwise, ~condition, node.orelse),
        ):
            frame.names = dict(entry)
            with own.inside(statement, block, test), self.using(merge):
                if self.run_unless_it_fails(statements):
                    ends.append((block, test, frame.names))
        frame.names, frame.statement = entry, node
        self.at(node)
        self.forget(entry, changed)
        for name in list(merge.slots):
            values = [names.get(name, merge) for _, _, names in ends]
            if (
                values
                and all(is_same(value, values[0]) for value in values)
                and (values[0] is entry.get(name) or is_known(values[0]))
            ):
                entry[name] = values[0]
                del merge.slots[name]
        for block, test, names in ends:
            with own.inside(statement, block, test):
                merge.arrive(names, live)
        merge.resume(entry)
        return bool(ends)


def named(value: Any, name: str) -> Any:
    """The text calls it by the first name that it is given."""
    if isinstance(value, Array) and not value.buffer.is_named:
        value.buffer.name, value.buffer.is_named = name, True
    if not isinstance(value, Scalar) or not value.term.has_data or value.term.op == "symbol":
        return value
    term: Term = value.term
    # Indices stay sums, so that the length of a[k:k + 3] is known.
    if term.op == "linear" and len(term.args) <= 2 and all(part.op in ("load", "symbol") for part in term.args):
        return value
    if term.op != "load":
        term = load(fixed(term, name))
    if not term.value.is_named:
        term.value.name, term.value.is_named = name, True
    return Scalar(term, value.is_python)
