"""Writes a kernel as .plait text."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from plait._ops.functions import definitions_of, is_function
from plait._ops.indices import ranges_of
from plait._ops.statements import (
    Assert,
    Break,
    Declare,
    Define,
    Failure,
    For,
    If,
    Range,
    Statement,
    Store,
    While,
    terms_of,
    walk,
    written_by,
)
from plait._ops.terms import (
    DTYPES,
    TRUE,
    Buffer,
    Symbol,
    Term,
    Type,
    constant,
    is_complex,
    is_float,
    linear,
    linear_parts,
    part_type,
)

_WORDS = (
    "and or not for in if else let var const require kernel schedule true false inf nan size step view while break "
    "continue return assert numerics reversed fn import inout turn"
)
_TAKEN = {*_WORDS.split(), *DTYPES, "bf16"}
_COUNTERS = "ijklmnpqrs"
_WIDTH = 116
_LEVELS = ["or", "and", "not", "< <= == != > >=", "|", "^", "&", "<< >>", "+ -", "* / // %", "neg ~"]
_LEVEL = {op: level for level, ops in enumerate(_LEVELS) for op in ops.split()}
_ATOM = len(_LEVELS)
# Where a long line may be broken. The space that follows is not one in a check, whose text must stay whole.
_GAP = "\N{NO-BREAK SPACE}"


@dataclass
class Text:
    """`checks` has the text and the meaning of each check on a line, and `places` the names that were given."""

    kernel: str
    text: str
    checks: dict[int, list[tuple[str, Failure]]]
    names: dict[Symbol | Buffer, str]

    def failure_in(self, message: str) -> Failure | None:
        """What a kernel's error at run time stands for."""
        line = re.search(r" on line (\d+) ", message)
        checks = self.checks.get(int(line[1]), []) if line else []
        return next((failure for text, failure in checks if f"{text} on line" in message), None)


@dataclass
class Signature:
    name: str
    inputs: list[Term | Buffer] = field(default_factory=list)  # a term is a size's or a scalar's symbol
    outputs: list[Buffer] = field(default_factory=list)
    sizes: set[Symbol] = field(default_factory=set)  # the integer arguments that are sizes
    requirements: list[Term] = field(default_factory=list)


def plain_name(name: str) -> str:
    """The nearest name that the language takes."""
    spelt = "".join(
        letter if letter.isascii() else unicodedata.name(letter, "x").split()[-1].lower()
        for letter in unicodedata.normalize("NFKD", name)
        if not unicodedata.combining(letter)
    )
    words = re.findall("[A-Za-z0-9]+", spelt)
    name = "_".join(words)[:100] or "it"
    return "x" + name if name[0].isdigit() else name


def _number(value: Any, type: Type) -> str:
    if type == "bool":
        return "true" if value else "false"
    if is_complex(type):
        part = part_type(type)
        if all(math.isfinite(own) and repr(own) != "-0.0" for own in (value.real, value.imag)):
            imaginary = f" {'-' if value.imag < 0 else '+'} {_number(abs(value.imag), part)}j" if value.imag else ""
            return f"{type}({_number(value.real, part)}{imaginary})"
        return f"complex({part}({_number(value.real, part)}), {_number(value.imag, part)})"
    if is_float(type) and math.isfinite(value):
        short = float(str(DTYPES[type].type(value)))
        return repr(short if constant(short, type).value == value else value)
    return str(value)


def _table(values: Any, type: Type) -> str:
    if not isinstance(values, list):
        return _number(values, type)
    return "[" + f",{_GAP}".join(_table(value, type) for value in values) + "]"


def _is_loose(term: Term) -> bool:
    """Whether it is made of literals, which take the type of what they meet."""
    if term.is_constant or term.type == "bool" or term.op in ("symbol", "load", "cast", "reduce", "checked"):
        return term.is_constant and term.type != "bool" and not is_complex(term.type)
    operands = term.args[1:] if term.op == "select" else term.args[:1] if term.op in ("<<", ">>") else term.args
    return not is_function(term.op) and term.op not in ("complex", "bitcast") and all(map(_is_loose, operands))


class _Writer:
    def __init__(self, signature: Signature, body: list[Statement]) -> None:
        self.signature, self.body = signature, body
        self.names: dict[Symbol | Buffer, str] = {}
        self.taken = set(_TAKEN)
        self.lines: list[tuple[str, list[tuple[str, Failure]]]] = []
        self.checks: list[tuple[str, Failure]] = []
        self.functions: dict[str, None] = {}

    def name(self, owner: Symbol | Buffer, choices: Iterable[str] = ()) -> str:
        if owner not in self.names:
            base = plain_name(owner.name or "i")
            numbered = (f"{base}_{number}" for number in range(2, len(self.taken) + 3))
            self.names[owner] = next(
                name for names in (choices, [base], numbered) for name in names if name not in self.taken
            )
            self.taken.add(self.names[owner])
        return self.names[owner]

    def open(self, ranges: Sequence[Range]) -> str:
        texts = []
        for each in ranges:
            ends = f"{self.text(each.lo, _LEVEL['+'])}..{self.text(each.hi, _LEVEL['+'])}"
            name = self.name(each.counter.value, () if each.counter.value.name else _COUNTERS)
            texts.append(f"{name} in reversed({ends})" if each.is_reversed else f"{name} in {ends}")
        return ", ".join(texts)

    def close(self, ranges: Sequence[Range]) -> None:
        for each in ranges:
            self.taken.remove(self.names.pop(each.counter.value))

    def typed(self, term: Term, level: int = 0) -> str:
        needs_cast = _is_loose(term) and term.type != "i64"
        return f"{term.type}({self.text(term)})" if needs_cast else self.text(term, level)

    def text(self, term: Term, level: int = 0) -> str:
        text, own = self.spelt(term)
        return f"({text})" if own < level else text

    def listed(self, terms: Iterable[Term]) -> str:
        return ", ".join(map(self.text, terms))

    def spelt(self, term: Term) -> tuple[str, int]:
        op, args = term.op, term.args
        match op:
            case "const":
                text = _number(term.value, term.type)
                return text, _LEVEL["neg"] if text[0] == "-" else _ATOM
            case "symbol":
                return self.name(term.value), _ATOM
            case "load":
                return self.name(term.value) + (f"[{self.listed(args)}]" if args else ""), _ATOM
            case "linear":
                return self.polynomial(term)
            case "product":
                return " * ".join(self.text(arg, _LEVEL["neg"]) for arg in args), _LEVEL["*"]
            case "cast":
                return f"{term.type}({self.typed(args[0])})", _ATOM
            case "bitcast" | "saturate":
                return f"{op}({term.type}, {self.typed(args[0])})", _ATOM
            case "reduce":
                return self.reduction(term), _ATOM
            case "checked":
                self.checks.append((f"checked({self.listed(args)})".replace(_GAP, " "), term.value))
                return self.checks[-1][0], _ATOM
            case "not" | "neg" | "~":
                return {"not": "not ", "neg": "-", "~": "~"}[op] + self.text(args[0], _ATOM), _LEVEL[op]
        if op in _LEVEL:
            if op in ("<", "<=") and args[0].is_constant:
                op, args = op.replace("<", ">"), args[::-1]
            level = _LEVEL[op]
            spell = self.typed if all(map(_is_loose, args)) or op in ("<<", ">>") else self.text
            left = spell(args[0], level + (level == _LEVEL["<"]))
            gap = _GAP if op in ("+", "-", "and", "or") else " "
            return f"{left} {op}{gap}{self.text(args[1], level + 1)}", level
        if is_function(op):
            self.functions[op] = None
        needs_types = (
            is_function(op)
            or (op == "complex" and all(map(_is_loose, args)))
            or (term.type == "bool" and op != "select")
        )
        return f"{op}({f',{_GAP}'.join(map(self.typed if needs_types else self.text, args))})", _ATOM

    def polynomial(self, term: Term) -> tuple[str, int]:
        atoms, offset = linear_parts(term)
        parts = []
        for atom, factor in sorted(atoms.items(), key=lambda pair: (pair[1] < 0, pair[0].is_static)):
            # The least i64 has no opposite.
            size = abs(factor) if factor > -(2**63) else factor
            own = self.text(atom, _LEVEL["*"] + (size != 1 and atom.op != "product"))
            parts.append((factor != size, own if size == 1 else f"{size} * {own}", atom))
        if offset:
            number = (-(2**63) < offset < 0, str(abs(offset) if offset > -(2**63) else offset), term)
            parts.insert(0 if parts[0][0] and offset > 0 else len(parts), number)
        is_negative, text, first = parts[0]
        if is_negative:
            text = f"-({text})" if first.op in ("//", "%") else f"-{text}"
        for is_negative, own, _ in parts[1:]:
            text += f" {'-' if is_negative else '+'} {own}"
        return text, _LEVEL["+" if len(parts) > 1 else "*"]

    def reduction(self, term: Term) -> str:
        ranges = [Range(*each) for each in ranges_of(term)]
        loops = self.open(ranges)
        body, test = term.args[:2]
        text = f"{term.value}({self.typed(body)}{_GAP}for {loops}{'' if test == TRUE else ' if ' + self.text(test)})"
        self.close(ranges)
        return text

    def line(self, depth: int, text: str) -> None:
        checks, self.checks = self.checks, []
        start, *pieces = text.split(_GAP)
        current = "  " * depth + start
        for piece in pieces:
            if len(current) + len(piece) < _WIDTH:
                current += " " + piece
            else:
                self.lines.append((current, checks))
                current = "  " * (depth + 2) + piece
        self.lines.append((current, checks))

    def declared(self, buffer: Buffer, shape: Sequence[Term]) -> str:
        return f"{self.name(buffer)}: {buffer.type}" + (f"[{self.listed(shape)}]" if shape else "")

    def assignment(self, target: Term, value: Term) -> str:
        place = self.text(target)
        if value.op == "linear" and linear_parts(value)[0].get(target) == 1:
            is_less = (value - target).is_constant and -(2**63) < value.value[-1] < 0
            return f"{place} -= {self.text(target - value)}" if is_less else f"{place} += {self.text(value - target)}"
        if value.op == "fused-":
            return f"{place} -= {self.text(value.args[1])}"
        # After += a product would not be rounded.
        would_fuse = value.op in ("+", "-") and is_float(value.type) and value.args[1].op == "*"
        if value.op in ("+", "-", "*", "/") and value.args[0] == target and not (would_fuse or is_complex(value.type)):
            return f"{place} {value.op}= {self.text(value.args[1])}"
        return f"{place} = {self.text(value)}"

    def store(self, depth: int, store: Store, shape: Sequence[Term]) -> None:
        loops = self.open(store.ranges)
        whole = [
            own
            for own, extent in zip(store.target.args, shape, strict=True)
            if Range(own, _ZERO, extent) in store.ranges
        ]
        counters = [each.counter for each in store.ranges]
        is_implicit = whole == counters == [own for own in store.target.args if any(map(own.mentions, counters))]
        text = self.assignment(store.target, store.value)
        if is_implicit:
            self.line(depth, text)
        elif len(loops) + len(text) + 2 * depth + 9 < _WIDTH:
            self.line(depth, f"for {loops} {{ {text} }}")
        else:
            checks = self.checks
            self.line(depth, f"for {loops} {{")
            self.checks = checks
            self.line(depth + 1, text)
            self.line(depth, "}")
        self.close(store.ranges)

    def define(self, depth: int, stage: Define) -> None:
        buffer, counters = stage.buffer, tuple(each.counter for each in stage.ranges)
        if buffer.role == "stage":
            names = [self.name(counter.value, _COUNTERS) for counter in counters]
            place = self.name(buffer) + (f"[{', '.join(names)}]" if names else "")
            self.line(depth, f"let {place} = {self.typed(stage.value)}")
            return self.close(stage.ranges)
        assert stage.capacity is not None
        declaration = f"var {self.declared(buffer, stage.capacity)}"
        if buffer.role == "var" and (stage.value.is_constant or not counters):
            return self.line(depth, f"{declaration} = {self.text(stage.value)}")
        if buffer.role == "var":
            self.line(depth, declaration)
        self.store(depth, Store(stage.ranges, Term("load", counters, buffer.type, buffer), stage.value), stage.capacity)

    def block(self, depth: int, block: list[Statement]) -> None:
        for statement in block:
            self.statement(depth, statement)

    def statement(self, depth: int, statement: Statement) -> None:
        match statement:
            case Declare(buffer, fill) if buffer.role == "var":
                value = "" if fill is None else f" = {self.text(fill)}"
                self.line(depth, f"var {self.declared(buffer, buffer.shape)}{value}")
            case Declare(buffer, Term() as fill):
                ranges = [Range(Term("symbol", (), "i64", Symbol("", "counter")), _ZERO, end) for end in buffer.shape]
                target = Term("load", tuple(each.counter for each in ranges), buffer.type, buffer)
                self.store(depth, Store(ranges, target, fill), buffer.shape)
            case Define():
                self.define(depth, statement)
            case Store():
                self.store(depth, statement, statement.target.value.shape)
            case Assert(condition, failure):
                text = self.text(condition)
                self.checks.append(("assertion", failure))
                self.line(depth, f"assert {text}")
            case Break():
                self.line(depth, "break")
            case For(own, body):
                self.line(depth, f"for {self.open([own])} {{")
                self.block(depth + 1, body)
                self.close([own])
                self.line(depth, "}")
            case While(condition, body) | If(condition, body):
                self.line(depth, f"{'if' if isinstance(statement, If) else 'while'} {self.text(condition)} {{")
                self.block(depth + 1, body)
                if isinstance(statement, If) and statement.otherwise:
                    self.line(depth, "} else {")
                    self.block(depth + 1, statement.otherwise)
                self.line(depth, "}")

    def parameter(self, own: Term | Buffer) -> str:
        if isinstance(own, Buffer):
            mark = "const " if own.is_weight else "inout " if own.version and own.role == "argument" else ""
            return mark + self.declared(own, own.shape)
        return f"{self.name(own.value)}: {'size' if own.value in self.signature.sizes else own.type}"

    def buffers(self) -> Iterator[Buffer]:
        for statement in walk(self.body):
            read = {buffer for term in terms_of(statement) for buffer in term.buffers if buffer.role == "table"}
            yield from sorted(read, key=lambda buffer: buffer.serial)
            if (written := written_by(statement)) is not None:
                yield written

    def kernel(self) -> Text:
        signature = self.signature
        kernel = plain_name(signature.name)
        kernel += "_2" * (kernel in _TAKEN or is_function(kernel))
        # The user's names have the first choice.
        inputs = [own if isinstance(own, Buffer) else own.value for own in signature.inputs]
        extents = [
            part.value
            for own in inputs
            if isinstance(own, Buffer)
            for end in own.shape
            for part in end.walk()
            if part.op == "symbol"
        ]
        buffers = list(dict.fromkeys(self.buffers()))
        for owner in *inputs, *(own for own in buffers if own.is_named), *extents, *signature.outputs, *buffers:
            self.name(owner)
        for table in buffers:
            if table.role == "table":
                self.line(0, f"const {self.declared(table, table.shape)} = {_table(table.table.tolist(), table.type)}")
        arguments, results = (
            f",{_GAP}".join(map(self.parameter, side)) for side in (signature.inputs, signature.outputs)
        )
        self.line(0, f"kernel {kernel}({arguments}){f'{_GAP}-> ({results})' if results else ''} {{")
        for condition in signature.requirements:
            self.line(1, f"require {self.text(condition)}")
        self.block(1, self.body)
        self.line(0, "}")
        head = definitions_of(self.functions).splitlines()
        checks = {number: own for number, (_, own) in enumerate(self.lines, len(head) + 1) if own}
        return Text(kernel, "\n".join([*head, *(line for line, _ in self.lines), ""]), checks, self.names)


_ZERO = constant(0, "i64")


def requirements_of(guards: list[Term]) -> list[Term]:
    """Conditions that say that each guard is not negative."""
    conditions = []
    for number, guard in enumerate(guards):
        atoms, offset = linear_parts(guard)
        more = linear({atom: factor for atom, factor in atoms.items() if factor > 0}, 0)
        less = more - guard
        if -guard not in guards:
            conditions.append(less <= more if not more.is_constant else less + offset <= offset)
        elif -guard in guards[number:]:
            conditions.append(Term("==", (less, more) if more.is_constant else (more, less), "bool"))
    return conditions


def write(signature: Signature, body: list[Statement]) -> Text:
    return _Writer(signature, body).kernel()
