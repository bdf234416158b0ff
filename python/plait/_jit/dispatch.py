"""Finds the code for a call. Each translation has a small generated function that tests a call and runs the kernel."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any

from plait._errors import Error
from plait._jit.inputs import FUNCTION, layout_of, overlapping
from plait._jit.program import Program
from plait._jit.results import OUTPUTS
from plait._jit.translation import Translation, exception_for
from plait._ops.statements import Failure, OutOfRoom, WrongGuess

_MOST_KEYS = 4096
_MOST_ROOM = 2**28
_CHECKS_THAT_FAILED = (AttributeError, LookupError, TypeError, ValueError)

# The user's text reaches this only as the names of parameters and attributes.
_ENTRY = """
def entry({parameters}):
    try:
        plait_key = ({key}) if {checks} else None
    except plait_failed_checks:
        plait_key = None
    if plait_key is not None:
        plait_code = plait_codes.get(plait_key) or plait_variant.code_for(plait_key, [{sizes}], [{arrays}])
        if plait_code is not None:
            try:
                {outputs} = plait_code({passed})
                return {result}
            except plait_error as plait_fault:
                plait_fault = plait_exception = plait_variant.exception_for(plait_fault, [{arrays}])
            if plait_exception is not None:
                raise plait_exception
    return plait_variant.otherwise({forwarded})
"""


def with_parameters_of(
    function: FunctionType, template: str, namespace: dict[str, Any], **fields: str
) -> Callable[..., Any]:
    """The function `entry` of the template, which takes what `function` takes and has its defaults."""
    own = inspect.signature(function, follow_wrapped=False).parameters.values()
    bare = inspect.Signature([each.replace(default=each.empty, annotation=each.empty) for each in own])
    stars: dict[object, str] = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}
    forwarded = (
        f"{each.name}={each.name}" if each.kind == each.KEYWORD_ONLY else stars.get(each.kind, "") + each.name
        for each in own
    )
    values = ", ".join(f"{each.name!r}: {each.name}" for each in own)
    text = template.format(parameters=str(bare)[1:-1], forwarded=", ".join(forwarded), values=f"{{{values}}}", **fields)
    exec(compile(text, f"<plait.jit {function.__qualname__}>", "exec"), namespace)
    entry: FunctionType = namespace.pop("entry")
    entry.__defaults__, entry.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    entry.__name__, entry.__qualname__ = function.__name__, function.__qualname__
    return entry


class Variant:
    """One translation. A call that it does not suit goes to `otherwise`."""

    def __init__(
        self, function: FunctionType, translation: Translation, program: Program, otherwise: Callable[..., Any]
    ) -> None:
        self.translation, self.program, self.otherwise = translation, program, otherwise
        self.codes: dict[object, Callable[..., Any]] = {}
        self.is_retired = False
        inputs = translation.inputs
        self._arrays = [each for each in translation.parameters if each.layout is not None]
        key = [f"{each.path}.shape, {each.path}.strides, " for each in self._arrays]
        key += [f"{path}, " for path in translation.sizes if path in inputs.admitted]
        namespace = inputs.namespace | {
            FUNCTION: function,
            **{f"plait_{each.__name__}": each for each in (type, len, repr)},
            "plait_failed_checks": _CHECKS_THAT_FAILED,
            "plait_error": Error,
            "plait_codes": self.codes,
            "plait_variant": self,
            "plait_defaults": function.__defaults__,
        }
        self.entry = with_parameters_of(
            function,
            _ENTRY,
            namespace,
            checks=" and ".join(
                [*inputs.checks, *[f"{FUNCTION}.__defaults__ is plait_defaults"] * bool(function.__defaults__)]
            ),
            key="".join(key),
            sizes=", ".join(translation.sizes),
            arrays=", ".join(each.path for each in self._arrays),
            passed=", ".join(each.passed for each in translation.parameters),
            outputs=OUTPUTS,
            result=translation.result,
        )

    def code_for(self, key: object, sizes: list[int], arrays: list[Any]) -> Callable[..., Any] | None:
        known = self.translation.takes(sizes)
        if (
            self.is_retired
            or known is None
            or any(layout_of(array) != each.layout for array, each in zip(arrays, self._arrays, strict=True))
        ):
            return None
        if len(self.codes) >= _MOST_KEYS:
            self.codes.clear()
        code = self.program.code_for(tuple(known.items()), self.codes.clear)
        failures = {
            failure.exception for checks in self.translation.text.checks.values() for _, failure in checks if failure
        }
        code = self.codes[key] = self._with_retries(code) if failures & {OutOfRoom, WrongGuess} else code
        return code

    def _with_retries(self, code: Callable[..., Any]) -> Callable[..., Any]:
        """Where data decides an array's size, the kernel runs again from the start until it has had enough room."""
        translation = self.translation
        rooms = {str(own.serial): own.hint for own in translation.rooms}
        written = [number for number, each in enumerate(translation.parameters) if each.path in translation.written]

        def call(*arguments: Any) -> Any:
            copies = {number: arguments[number].copy() for number in written}
            while True:
                try:
                    return code(*arguments, *rooms.values())
                except Error as error:
                    failure = translation.text.failure_in(str(error))
                    for number, copy in (
                        copies.items() if failure and failure.exception in (OutOfRoom, WrongGuess) else ()
                    ):
                        arguments[number][...] = copy
                    if failure is None or failure.exception is not OutOfRoom:
                        raise
                if rooms[failure.message] >= _MOST_ROOM:
                    message = f"an array whose size depends on data may have at most {_MOST_ROOM} rows"
                    raise exception_for(Failure(MemoryError, message, failure.place))
                rooms[failure.message] *= 4

        return call

    def exception_for(self, error: Error, arrays: list[Any]) -> BaseException | None:
        """None if the call needs another translation: its arguments overlap, or a guess was wrong."""
        translation, message = self.translation, str(error)
        by_path = {each.path: array for each, array in zip(self._arrays, arrays, strict=True)}
        if overlapping(by_path, translation.written):
            return None
        if any(not by_path[path].flags.writeable for path in translation.written & by_path.keys()):
            return ValueError("assignment destination is read-only")
        failure = translation.text.failure_in(message)
        if failure and failure.exception is WrongGuess:
            translation.inputs.volatile.add(failure.place)
            self.is_retired = True
            self.codes.clear()
            return None
        if failure:
            return exception_for(failure)
        if "is out of range" in message:
            return IndexError("an index is out of bounds")
        return MemoryError(message) if error.kind == "limit" else error
