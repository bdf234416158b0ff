"""Scalar expressions. They are immutable and compare by structure, and those of type i64 are kept as polynomials."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

# As the language spells it: "f32"
Type = str
Number = bool | int | float | complex


class _Dtypes(dict[Type, np.dtype[Any]]):
    def __missing__(self, type: Type) -> np.dtype[Any]:
        """NumPy has no bf16, and the package that adds it is slow to import."""
        if type != "bf16":
            raise KeyError(type)
        import ml_dtypes

        dtype: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
        return dtype


DTYPES = _Dtypes(bool=np.dtype(bool))
for _kind, _sizes in {"i": (1, 2, 4, 8), "u": (1, 2, 4, 8), "f": (2, 4, 8), "c": (8, 16)}.items():
    DTYPES.update({f"{_kind}{8 * size}": np.dtype(f"{_kind}{size}") for size in _sizes})
TYPES = {dtype: name for name, dtype in DTYPES.items()}
COMPARISONS = {"<": operator.lt, "<=": operator.le, "==": operator.eq, "!=": operator.ne}
# What the compiler's proofs see through. Any other operation is data to them.
_OF_INDICES = {*COMPARISONS, *["linear", "product", "*", "//", "%", "min", "max", "and", "or", "not", "select", "wrap"]}
# Most of a translation is the same index arithmetic again and again.
_TERMS_KEPT = 4096
_NOTHING: frozenset[Any] = frozenset()

next_serial = itertools.count(1).__next__


def is_integer(type: Type) -> bool:
    return type[0] in "iu"


def is_float(type: Type) -> bool:
    return type[0] == "f" or type == "bf16"


def working_type(type: Type) -> Type:
    """That in which its arithmetic is done."""
    return "f32" if type in ("f16", "bf16") else type


def type_of(dtype: np.dtype[Any]) -> Type:
    return "bf16" if dtype.name == "bfloat16" else TYPES[dtype]


def is_complex(type: Type) -> bool:
    return type[0] == "c"


def bits_of(type: Type) -> int:
    return 8 * DTYPES[type].itemsize


def part_type(type: Type) -> Type:
    return f"f{bits_of(type) // 2}" if is_complex(type) else type


def limits_of(type: Type) -> tuple[int, int]:
    if type == "bool":
        return 0, 1
    bits = bits_of(type)
    return (0, 2**bits - 1) if type[0] == "u" else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


@dataclass(eq=False)
class Symbol:
    """A size is known when a call is translated, and `hint` is its value there. A counter lies in lo..hi."""

    name: str
    kind: Literal["size", "counter", "scalar"]
    hint: int = 0
    lo: Term | None = None
    hi: Term | None = None
    is_open: bool = False  # a size that is chosen only when the kernel is called, so that no guard may hold it
    serial: int = field(default_factory=next_serial)


@dataclass(eq=False)
class Buffer:
    """Storage. A stage becomes a let, unless it is written again or must be stored."""

    name: str
    type: Type
    shape: tuple[Term, ...]
    role: Literal["argument", "output", "stage", "var", "table"]
    is_named: bool = False  # by the user
    is_fixed: bool = False  # a scalar stage that can never be written
    gaps: frozenset[int] = frozenset()  # the axes whose strides in the caller's memory are not those of a dense array
    is_weight: bool = False  # a const argument
    is_frozen: bool = False  # a stage whose layout rests on its never being written
    is_softmax: bool = False  # such a stage, whose body is an element times the scale of its row
    lane_counter: Term | None = None  # one of such a stage's, which would best run along its memory
    is_recomputed: bool = False  # such a stage, which each reader works out for itself
    is_lazy: bool = False  # a stage whose checks count only where it is read
    version: int = 0  # the writes so far
    dense_axis: int = -1  # where NumPy would have neighbours in memory
    bounds: tuple[Term, Term] | None = None  # the least and the greatest value of its elements
    # A stage's value at its counters, and the versions of what it reads.
    counters: tuple[Term, ...] = ()
    body: Term | None = None
    read_versions: dict[Buffer, int] = field(default_factory=dict)
    table: Any = None
    serial: int = field(default_factory=next_serial)


class Term:
    """`op` is an operator or a function of the language, or one of these.

    const, symbol, load: `value` is the number, the Symbol or the Buffer.
    linear: the sum of args[i] * value[i], and of value[-1].
    checked: args[0], which must lie in 0..args[1]; `value` is the Failure otherwise.
    fused-: args[0] less the product args[1], rounded once. It is only stored where args[0] was read.
    reduce: `value` is its kind, and `args` are the term, the filter, and a counter, lo and hi for each range.
    """

    __slots__ = ("_hash", "args", "buffers", "has_data", "height", "op", "rank", "symbols", "type", "value")

    def __init__(self, op: str, args: tuple[Term, ...], type: Type, value: Any = None) -> None:
        self.op, self.args, self.type, self.value = op, args, type, value
        symbols: frozenset[Symbol] = _NOTHING
        buffers: frozenset[Buffer] = _NOTHING
        rank, height, has_data = 0, 0, bool(args) and (op not in _OF_INDICES or type not in ("i64", "bool"))
        if op == "symbol":
            symbols, rank, has_data = frozenset([value]), value.serial * (value.kind != "size"), value.kind == "scalar"
        elif op == "load":
            buffers, rank, has_data = frozenset([value]), value.serial, True
        for arg in args:
            symbols, buffers = symbols | arg.symbols, buffers | arg.buffers
            rank, has_data = arg.rank if arg.rank > rank else rank, has_data or arg.has_data
            height = arg.height + 1 if arg.height >= height else height
        if op == "reduce":
            symbols -= {counter.value for counter in args[2::3]}
        self.symbols: frozenset[Symbol] = symbols
        self.buffers: frozenset[Buffer] = buffers
        self.rank: int = max(rank, has_data)  # the serial of the newest thing in it that is not a size
        self.height: int = height
        self.has_data: bool = has_data
        self._hash: int = hash(value if op == "const" else (op, args, type, value))

    @property
    def is_constant(self) -> bool:
        return self.op == "const"

    @property
    def is_static(self) -> bool:
        """Whether sizes alone decide it."""
        return self.rank == 0

    def mentions(self, counter: Term) -> bool:
        return counter.value in self.symbols

    def walk(self) -> Iterator[Term]:
        yield self
        for arg in self.args:
            yield from arg.walk()

    def __reduce__(self) -> tuple[Any, ...]:
        """Hashes differ from one process to the next."""
        return Term, (self.op, self.args, self.type, self.value)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Term):
            return self.op == "const" and bool(self.value == other)
        if self is other or self._hash != other._hash or self.op != other.op or self.type != other.type:
            return self is other
        # The two zeros differ.
        return repr(self.value) == repr(other.value) if self.op == "const" else self._parts() == other._parts()

    def _parts(self) -> tuple[Any, ...]:
        return self.value, self.args

    def __bool__(self) -> bool:
        raise TypeError("a term has no truth value until its kernel runs")

    def __add__(self, other: Operand) -> Term:
        return arithmetic("+", self, other)

    def __radd__(self, other: Operand) -> Term:
        return arithmetic("+", like(self, other), self)

    def __sub__(self, other: Operand) -> Term:
        return arithmetic("-", self, other)

    def __rsub__(self, other: Operand) -> Term:
        return arithmetic("-", like(self, other), self)

    def __mul__(self, other: Operand) -> Term:
        return arithmetic("*", self, other)

    def __rmul__(self, other: Operand) -> Term:
        return arithmetic("*", like(self, other), self)

    def __truediv__(self, other: Operand) -> Term:
        return call("/", self, other)

    def __rtruediv__(self, other: Operand) -> Term:
        return call("/", like(self, other), self)

    def __neg__(self) -> Term:
        return self * -1 if self.type == "i64" else call("neg", self)

    def __lt__(self, other: Operand) -> Term:
        return compare("<", self, other)

    def __le__(self, other: Operand) -> Term:
        return compare("<=", self, other)

    def __gt__(self, other: Operand) -> Term:
        return compare("<", like(self, other), self)

    def __ge__(self, other: Operand) -> Term:
        return compare("<=", like(self, other), self)

    def __and__(self, other: Operand) -> Term:
        return _logic("and", self, like(self, other)) if self.type == "bool" else call("&", self, other)

    def __or__(self, other: Operand) -> Term:
        return _logic("or", self, like(self, other)) if self.type == "bool" else call("|", self, other)

    def __invert__(self) -> Term:
        if self.type != "bool":
            return call("~", self)
        if self.is_constant:
            return constant(not self.value, "bool")
        if self.op in ("==", "!="):
            return compare("!=" if self.op == "==" else "==", *self.args)
        if self.op in ("<", "<=") and is_integer(self.args[0].type):
            return compare("<=" if self.op == "<" else "<", self.args[1], self.args[0])
        return self.args[0] if self.op == "not" else call("not", self)


Operand = Term | Number
Index = Term | int


@functools.lru_cache(_TERMS_KEPT)
def _whole_number(value: int, type: Type) -> Term:
    lo, hi = limits_of(type)
    return Term("const", (), type, (value - lo) % (hi - lo + 1) + lo)


def constant(value: Any, type: Type) -> Term:
    """The nearest value of a float type; an integer wraps."""
    if is_integer(type):
        return _whole_number(int(value), type)
    if type == "f64":
        return Term("const", (), type, float(value))
    with np.errstate(all="ignore"):
        return Term("const", (), type, DTYPES[type].type(value).item())


TRUE, FALSE = constant(True, "bool"), constant(False, "bool")


def like(model: Term, value: Operand) -> Term:
    return value if isinstance(value, Term) else constant(value, model.type)


def index(value: Index) -> Term:
    return value if isinstance(value, Term) else constant(value, "i64")


def symbol(own: Symbol, type: Type = "i64") -> Term:
    return Term("symbol", (), type, own)


def new_counter(lo: Index, hi: Index, name: str = "") -> Term:
    return symbol(Symbol(name, "counter", lo=index(lo), hi=index(hi)))


def counters_for(shape: Iterable[Term]) -> list[Term]:
    return [index(0) if extent == 1 else new_counter(0, extent) for extent in shape]


def load(buffer: Buffer, indices: Iterable[Index] = ()) -> Term:
    return Term("load", tuple(map(index, indices)), buffer.type, buffer)


def call(name: str, first: Term, *others: Operand, type: Type = "") -> Term:
    """An operation of the language, which has the type of its first operand unless `type` says otherwise."""
    return Term(name, (first, *(like(first, other) for other in others)), type or first.type)


def cast(term: Term, type: Type) -> Term:
    if term.type == type:
        return term
    if type == "bool":
        return compare("!=", term, 0)
    if is_complex(term.type) and not is_complex(type):
        return cast(call("real", term, type=part_type(term.type)), type)
    if term.is_constant and not (is_float(term.type) and is_integer(type)):
        return constant(term.value, type)
    if is_complex(type) and not is_complex(term.type):
        return call("complex", cast(term, part_type(type)), 0, type=type)
    return Term("cast", (term,), type)


def compare(op: str, a: Term, b: Operand) -> Term:
    b = like(a, b)
    if a.type == "i64" and not (a.has_data or b.has_data) and (gap := a - b).is_constant:
        return constant(COMPARISONS[op](gap.value, 0), "bool")
    if a.is_constant and b.is_constant:
        return constant(COMPARISONS[op](a.value, b.value), "bool")
    return Term(op, (a, b), "bool")


def equal(a: Term, b: Operand) -> Term:
    return compare("==", a, b)


def _logic(op: str, a: Term, b: Term) -> Term:
    for known, other in (a, b), (b, a):
        if known.is_constant:
            return other if known.value == (op == "and") else known
    return Term(op, (a, b), "bool")


def select(condition: Term, a: Term, b: Operand) -> Term:
    b = like(a, b)
    if condition.is_constant or a == b:
        return b if condition == FALSE else a
    return Term("select", (condition, a, b), a.type)


def linear_parts(term: Term) -> tuple[dict[Term, int], int]:
    """Each atom of a polynomial with its factor, and the constant."""
    if term.op == "linear":
        return dict(zip(term.args, term.value, strict=False)), term.value[-1]
    return ({}, term.value) if term.is_constant else ({term: 1}, 0)


def factors_of(atom: Term) -> tuple[Term, ...]:
    return atom.args if atom.op == "product" else (atom,)


def _order(term: Term) -> tuple[Any, ...]:
    """A total order that is the same in every process, so that the text is too."""
    own = term.value.serial if term.op in ("symbol", "load") else 0
    return term.rank, term.op, own, "" if own else repr(term.value), tuple(map(_order, term.args))


def linear(atoms: dict[Term, int], offset: int) -> Term:
    kept = [atom for atom, factor in atoms.items() if factor % 2**64]
    if not kept:
        return constant(offset, "i64")
    if len(kept) == 1 and atoms[kept[0]] == 1 and offset == 0:
        return kept[0]
    if len(kept) > 1:
        kept.sort(key=_order)
    numbers = ((number + 2**63) % 2**64 - 2**63 for number in (*map(atoms.__getitem__, kept), offset))
    return Term("linear", tuple(kept), "i64", tuple(numbers))


def _product(a: Term, b: Term) -> Term:
    (left, left_offset), (right, right_offset) = linear_parts(a), linear_parts(b)
    # Multiplying data out could double the size of the term with each product.
    if left and right and ((a.has_data and b.has_data) or len(left) * len(right) > 16):
        return Term("*", (a, b), "i64")
    atoms = {atom: factor * right_offset for atom, factor in left.items()}
    for atom, factor in right.items():
        atoms[atom] = atoms.get(atom, 0) + factor * left_offset
        for other, other_factor in left.items():
            both = Term("product", tuple(sorted(factors_of(atom) + factors_of(other), key=_order)), "i64")
            atoms[both] = atoms.get(both, 0) + factor * other_factor
    return linear(atoms, left_offset * right_offset)


def arithmetic(op: str, a: Term, other: Operand) -> Term:
    b = like(a, other)
    if a.type != "i64":
        return Term(op, (a, b), b.type if is_complex(b.type) else a.type)
    return _polynomial(op, a, b)


@functools.lru_cache(_TERMS_KEPT)
def _polynomial(op: str, a: Term, b: Term) -> Term:
    if op == "*":
        return _product(a, b)
    sign = 1 if op == "+" else -1
    (atoms, offset), (more, more_offset) = linear_parts(a), linear_parts(b)
    for atom, factor in more.items():
        atoms[atom] = atoms.get(atom, 0) + sign * factor
    return linear(atoms, offset + sign * more_offset)


def product(terms: Iterable[Term]) -> Term:
    result = index(1)
    for term in terms:
        result *= term
    return result


def split(term: Term, atom: Term) -> tuple[Term, Term]:
    """The factor and the rest, such that `term` is factor * atom + rest."""
    atoms, offset = linear_parts(term)
    factor = index(0)
    for whole in [whole for whole in atoms if atom in factors_of(whole)]:
        others = list(factors_of(whole))
        others.remove(atom)
        factor += product(others) * atoms.pop(whole)
    return factor, linear(atoms, offset)


def reduction(
    kind: str, extents: Iterable[Term], term: Callable[..., Term], keep: Callable[..., Term] | None = None
) -> Term:
    """`term` and the filter `keep` take an index for each extent."""
    indices = counters_for(extents)
    return reduced(kind, indices, term(*indices), keep(*indices) if keep else TRUE)


def reduced(kind: str, indices: Iterable[Term], body: Term, test: Term = TRUE) -> Term:
    """Over those of the indices that are counters."""
    counters = [each for each in indices if not each.is_constant]
    is_position = kind in ("argmin", "argmax")
    if not counters and test == TRUE:
        return index(0) if is_position else body
    ranges = [end for each in counters or [new_counter(0, 1)] for end in (each, each.value.lo, each.value.hi)]
    return Term("reduce", (body, test, *ranges), "i64" if is_position else body.type, kind)
