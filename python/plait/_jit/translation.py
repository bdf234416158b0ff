"""Translates one call of a function into a kernel, with the conditions under which other calls may use it."""

from __future__ import annotations

from dataclasses import dataclass
from types import FunctionType
from typing import Any

from plait._errors import Error
from plait._jit.calls import Interpreter
from plait._jit.inputs import FUNCTION, LARGEST_SIZE, Inputs, Outside, Parameter, overlapping
from plait._jit.learning import Again, Learned, roots_of
from plait._jit.results import Results
from plait._jit.source import Place, source_of
from plait._ops.builder import Builder
from plait._ops.facts import evaluate
from plait._ops.simplify import simplify
from plait._ops.statements import Assert, Failed, Failure, NeedsConstant, Unsupported, ranges_in, terms_of, walk
from plait._ops.terms import Buffer, Symbol, Term, equal, index, symbol
from plait._ops.text import Signature, Text, requirements_of, write

_MOST_ATTEMPTS = 200


@dataclass
class Translation:
    name: str
    text: Text
    inputs: Inputs
    parameters: list[Parameter]  # the kernel's
    result: str  # the function's result, as an expression in the kernel's
    sizes: dict[str, Symbol]  # by the expression that gives each in a call
    guards: list[Term]
    written: set[str]  # the paths of arrays
    rooms: list[Symbol]  # the kernel's last arguments

    def takes(self, values: list[int]) -> dict[str, int] | None:
        """The kernel's sizes, if a call in which `sizes` have these values may use it."""
        sizes = dict(zip(self.sizes.values(), map(int, values), strict=True))
        if not all(0 <= value <= LARGEST_SIZE for value in sizes.values()) or not all(
            evaluate(guard, sizes) for guard in self.guards
        ):
            return None
        return {self.text.names[own]: value for own, value in sizes.items() if own in self.text.names}


def exception_for(failure: Failure) -> BaseException:
    error = failure.exception(failure.message) if failure.message else failure.exception()
    if isinstance(failure.place, Place):
        error.add_note(failure.place.quoted("the compiled function failed here"))
    return error


def refusal(error: Unsupported, place: object) -> Error:
    place = error.place or place
    message = f"error: {error.message}"
    return Error(
        "unsupported", f"{place.quoted(message) if isinstance(place, Place) else message}\n  hint: {error.hint}"
    )


def translate(function: FunctionType, arguments: dict[str, Any], volatile: set[object]) -> Translation:
    """`arguments` has a value for each parameter.

    `volatile` has what earlier calls have shown to vary: the paths of captured numbers, and the places of guesses.
    """
    learned = Learned()
    for _ in range(_MOST_ATTEMPTS):
        learned.has_grown = False
        inputs = Inputs(learned.sizes, volatile)
        with Builder(learned.rooms, volatile).active() as builder:
            try:
                translation = _attempt(function, arguments, inputs, learned, builder)
                if translation is not None:
                    return translation
            except Again:
                pass
            except (Failed, Unsupported) as error:
                if _learn_sizes(learned, builder) or (
                    isinstance(error, NeedsConstant) and _fix_arguments(error, inputs, learned)
                ):
                    continue
                if isinstance(error, Unsupported) and error.last_resort:
                    error.last_resort()
                    continue
                raise (
                    exception_for(error.failure) if isinstance(error, Failed) else refusal(error, builder.place)
                ) from None
            except RecursionError:
                raise refusal(
                    Unsupported("this is nested too deeply", "split it into functions that are compiled apart"),
                    builder.place,
                ) from None
            _learn_sizes(learned, builder)
    raise refusal(
        Unsupported("the types and shapes of this function do not settle", "compile its parts apart"), builder.place
    )


def _learn_sizes(learned: Learned, builder: Builder) -> bool:
    for gap in builder.facts.equalities:
        learned.has_grown |= learned.sizes.equate(gap)
    return learned.has_grown


def _fix_arguments(error: NeedsConstant, inputs: Inputs, learned: Learned) -> bool:
    """Makes constants of the sizes and scalar arguments behind a term, if nothing else is."""
    roots = sorted(roots_of(error.term), key=lambda root: root.serial)
    symbols = [root for root in roots if isinstance(root, Symbol) and root.kind != "counter"]
    has_changed = any(inputs.scalar_paths.get(own) in inputs.volatile for own in symbols)
    if len(symbols) < len(roots) or any(own.is_open for own in symbols) or (error.last_resort and has_changed):
        return False
    for own in symbols:
        if own.kind == "size":
            learned.sizes.equate(symbol(own) - own.hint)
        else:
            learned.sizes.constants.add(inputs.scalar_paths[own])
    return bool(symbols)


def _attempt(
    function: FunctionType, arguments: dict[str, Any], inputs: Inputs, learned: Learned, builder: Builder
) -> Translation | None:
    source = source_of(function)
    builder.place = definition = Place(source, source.node, None)
    outside = inputs.admit(FUNCTION, function, function.__name__, False)
    if not isinstance(outside, Outside):
        raise Unsupported(f"{function.__name__} belongs to a library", "call it from a function of your own")
    values = {name: inputs.admit(name, value, name, True) for name, value in arguments.items()}
    builder.place = None
    result = Interpreter(inputs, learned).enter(source, outside, None, values, source.node)
    builder.place = builder.place or definition
    results = Results(inputs, result)
    written = {each.path for each in inputs.parameters if isinstance(each.own, Buffer) and each.own.version}
    known = {path for group in learned.sizes.groups for path in group}
    if (groups := overlapping(inputs.arrays, written | known)) and {
        path for group in groups for path in group
    } != known:
        learned.sizes = type(learned.sizes)(groups=groups)
        return None
    if _learn_sizes(learned, builder):
        return None
    builder.body[:0] = builder.spares
    simplify(builder.body)
    return _finished(source.name, inputs, results, builder, written)


def _sizes_in_use(builder: Builder, arrays: list[Buffer]) -> set[Symbol]:
    """An integer argument is a size if a guard, an extent, a range or an index holds it, and otherwise plain data."""
    terms = [extent for array in arrays for extent in array.shape]
    for statement in walk(builder.body):
        terms += [end for each in ranges_in(statement) for end in (each.lo, each.hi)]
        terms += getattr(getattr(statement, "buffer", None), "shape", ())
        parts = [part for term in terms_of(statement) for part in term.walk()] + [
            getattr(statement, "target", index(0))
        ]
        terms += [
            own
            for part in parts
            for own in (part.args if part.op == "load" else part.args[2:] if part.op == "reduce" else ())
        ]
    return builder.facts.sizes_used.union(*(term.symbols for term in terms))


def _finished(name: str, inputs: Inputs, results: Results, builder: Builder, written: set[str]) -> Translation:
    facts, known = builder.facts, inputs.sizes
    parameters = [
        each for each in inputs.parameters if isinstance(each.own, Buffer) or each.own.value not in known.replacements
    ]
    arrays = [each.own for each in parameters if isinstance(each.own, Buffer)]
    used = _sizes_in_use(builder, arrays + results.outputs).union(
        known.replacements, *(term.symbols for term in (*known.replacements.values(), *facts.preferences))
    )
    sizes = {
        path: own
        for path, own in known.symbols.items()
        if own in used and (path in inputs.admitted or path.rpartition(".shape[")[0] in inputs.arrays)
    }
    requirements = requirements_of(facts.guards) + facts.conditions
    checked = {own for each in walk(builder.body) if isinstance(each, Assert) for own in each.condition.symbols}
    rooms = [own for own in builder.rooms.values() if own in used | checked]
    given = [each.own for each in parameters] + [symbol(own) for own in rooms]
    signature = Signature(name, given, results.outputs, {*sizes.values(), *rooms}, requirements)
    guards = (
        requirements
        + facts.preferences
        + [equal(symbol(own), term) for own, term in known.replacements.items() if own in sizes.values()]
    )
    return Translation(
        name, write(signature, builder.body), inputs, parameters, results.expression, sizes, guards, written, rooms
    )
