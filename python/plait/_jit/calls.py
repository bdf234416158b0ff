"""The interpreter's last part, which makes calls. The user's functions are inlined, and a library's are looked up."""

from __future__ import annotations

import ast
import functools
import inspect
from collections.abc import Callable, Sequence
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from plait._jit import ufuncs
from plait._jit.attributes import Method
from plait._jit.expressions import Closure, Frame
from plait._jit.inputs import Outside, is_of_library
from plait._jit.library import FUNCTIONS, name_of, ufunc_method
from plait._jit.lists import List, unpacked
from plait._jit.loops import Loops
from plait._jit.source import Place, Source, source_of
from plait._jit.statements import Quiet, Raised
from plait._jit.syntax import RESULT, comprehension_as_function
from plait._jit.values import Scalar, described, is_known, taken_in
from plait._ops.builder import builder, fail
from plait._ops.statements import NeedsConstant, Unsupported

_DEEPEST_CALL = 40
# A function of these modules is called at translation if its arguments are constants, unless it is among the next.
_PURE_MODULES = ("builtins", "math", "cmath", "_operator", "numpy", "numpy.fft", "numpy.linalg", "itertools")
_WITH_EFFECTS = """
    print input open exec eval compile globals locals vars id next iter setattr delattr breakpoint __import__ load
    loadtxt genfromtxt fromfile fromregex memmap save savez savez_compressed savetxt seterr seterrcall
    set_printoptions info
"""


class Interpreter(Loops):
    def call(self, function: Any, arguments: Sequence[Any], keywords: dict[str, Any], node: ast.AST) -> Any:
        if isinstance(function, Closure):
            return self.inline(
                function.source,
                function.frame.function,
                function.frame,
                arguments,
                keywords,
                function.defaults.__getitem__,
                node,
            )
        if isinstance(function, Outside):
            return self.call_outside(function, arguments, keywords, node)
        if isinstance(function, Method):
            return self.call_implementation(function.name, function.implementation, arguments, keywords, node)
        if isinstance(function, type) and issubclass(function, BaseException):
            return Raised(function, str(arguments[0]) if arguments and is_known(arguments[0]) else "")
        if isinstance(function, type) and issubclass(function, tuple) and hasattr(function, "_fields"):
            return ufuncs.folded(function, *arguments, **keywords)
        if not callable(function):
            raise fail(TypeError, f"{described(function)} is not callable")
        if function is np.errstate:
            return Quiet()
        if function is list:
            return self.new_list(unpacked(arguments[0]) if arguments else [], node)
        return self.call_library(function, arguments, keywords, node)

    def call_library(self, function: Any, arguments: Sequence[Any], keywords: dict[str, Any], node: ast.AST) -> Any:
        name = name_of(function)
        if name == "numba.prange":
            function, name = range, "range"
        module = getattr(function, "__module__", None) or type(getattr(function, "__self__", function)).__module__
        is_pure = (
            is_of_library(function) and module in _PURE_MODULES and name.split(".")[-1] not in _WITH_EFFECTS.split()
        )
        are_known = is_known([*arguments, keywords])
        implementation = FUNCTIONS.get(function) or ufunc_method(function)
        if implementation is None and isinstance(function, np.ufunc) and not are_known:
            implementation = functools.partial(ufuncs.apply, function)
        if implementation is not None and not (are_known and module in ("math", "cmath")):
            return self.call_implementation(name, implementation, arguments, keywords, node)
        if is_pure and are_known:
            result = ufuncs.folded(function, *arguments, **keywords)
            is_iterator = module == "itertools" and name.split(".")[-1] not in ("count", "cycle", "repeat")
            return List(result, object()) if is_iterator or isinstance(result, list) else taken_in(result)
        hint = "docs/jit-reference.md lists what is; call it outside the function, and pass its result in"
        unknown = [each for each in (*arguments, *keywords.values()) if not is_known(each)]
        if is_pure and all(isinstance(each, Scalar) and each.term.is_static for each in unknown):
            raise NeedsConstant(unknown[0].term, f"an argument of {name}", hint)
        raise Unsupported(f"{name} is not supported", hint)

    def call_implementation(
        self,
        name: str,
        implementation: Callable[..., Any],
        arguments: Sequence[Any],
        keywords: dict[str, Any],
        node: ast.AST,
    ) -> Any:
        def usable(value: Any) -> Any:
            is_function = isinstance(value, Closure) or (isinstance(value, Outside) and callable(value.value))
            return Method(name, lambda *own, **named: self.call(value, own, named, node)) if is_function else value

        try:
            result = implementation(*map(usable, arguments), **{key: usable(value) for key, value in keywords.items()})
        except TypeError as error:
            if error.__traceback__ and error.__traceback__.tb_next:
                raise
            signature = inspect.signature(implementation)
            taken = ", ".join(own for own in signature.parameters if own != "ufunc")
            raise Unsupported(f"{name} is not supported with these arguments", f"here it takes {taken}") from None
        return self.new_list(result, node) if type(result) is list else result

    def call_outside(self, function: Outside, arguments: Sequence[Any], keywords: dict[str, Any], node: ast.AST) -> Any:
        value = function.value

        def part(name: str) -> Any:
            return self.attribute(function, name)

        if isinstance(value, MethodType):
            return self.call(part("__func__"), [part("__self__"), *arguments], keywords, node)
        if isinstance(value, functools.partial):
            return self.call(part("func"), [*part("args"), *arguments], part("keywords") | keywords, node)
        if not isinstance(value, FunctionType):
            if not callable(value):
                raise fail(TypeError, f"{described(function)} is not callable")
            return self.call(part("__call__"), arguments, keywords, node)
        if value.__code__.co_flags & (inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
            raise Unsupported(f"{value.__name__} is a generator or a coroutine", "return an array or a tuple")
        source = source_of(value)

        def default(name: str) -> Any:
            positional = source.parameters[: value.__code__.co_argcount]
            if name not in positional:
                return self.inputs.admit(
                    f"{function.path}.__kwdefaults__[{name!r}]", (value.__kwdefaults__ or {})[name], name, False
                )
            place, given = positional.index(name) - len(positional), value.__defaults__ or ()
            if place < -len(given):
                raise KeyError(name)
            return self.inputs.admit(f"{function.path}.__defaults__[{place}]", given[place], name, False)

        return self.inline(source, function, None, arguments, keywords, default, node)

    def gathered(self, node: ast.ListComp | ast.GeneratorExp, kind: str = "list", start: ast.expr | None = None) -> Any:
        source = self.frame.source.inner(node, lambda: comprehension_as_function(node, kind, start))
        self.at(node)
        return self.enter(source, self.frame.function, self.frame, {}, node)

    def inline(
        self,
        source: Source,
        function: Outside,
        enclosing: Frame | None,
        arguments: Sequence[Any],
        keywords: dict[str, Any],
        default: Callable[[str], Any],
        node: ast.AST,
    ) -> Any:
        given = source.node.args
        positional = [each.arg for each in given.posonlyargs + given.args]
        by_name = [each.arg for each in given.args + given.kwonlyargs]
        values = dict(zip(positional, arguments, strict=False))
        extra = {name: value for name, value in keywords.items() if name not in by_name}
        if (
            (len(arguments) > len(positional) and not given.vararg)
            or (extra and not given.kwarg)
            or values.keys() & keywords.keys() - extra.keys()
        ):
            raise fail(TypeError, f"{source.name}() does not take these arguments")
        values |= {name: value for name, value in keywords.items() if name in by_name}
        values |= {given.vararg.arg: tuple(arguments[len(positional) :])} if given.vararg else {}
        values |= {given.kwarg.arg: extra} if given.kwarg else {}
        for name in source.parameters:
            try:
                values[name] = values[name] if name in values else default(name)
            except KeyError:
                raise fail(TypeError, f"{source.name}() is missing the argument {name!r}") from None
        return self.enter(source, function, enclosing, values, node)

    def enter(
        self, source: Source, function: Outside, enclosing: Frame | None, values: dict[str, Any], node: ast.AST
    ) -> Any:
        own = builder()
        caller = own.place if isinstance(own.place, Place) else None
        recursions = [frame for frame in self.frames if frame.source is source]
        # Only recursion that constants and sizes end can be written out.
        if len(self.frames) > _DEEPEST_CALL or (len(recursions) > 3 and len(own.scopes) > recursions[-3].depth + 2):
            raise Unsupported(
                f"the calls of {source.name} do not end, or end only when data says so", "write the recursion as a loop"
            )
        outer, self.calls = self.calls, (*self.calls, node)
        self.frames.append(Frame(source, function, enclosing, caller, {}, len(own.scopes)))
        try:
            for name, value in values.items():
                self.bind(name, value)
            if not self.run(source.body.statements):
                raise fail(RuntimeError, f"{source.name} does not return")
            result = self.frame.names.get(RESULT)
        finally:
            self.frames.pop()
            self.calls = outer
        own.place = caller or own.place
        return result
