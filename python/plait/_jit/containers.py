"""The part of the interpreter that makes, indexes and changes lists, tuples and the other containers."""

from __future__ import annotations

import ast
import operator
from collections.abc import Sequence
from typing import Any

from plait._jit import attributes, operators, ufuncs
from plait._jit.expressions import Expressions
from plait._jit.lists import Items, List, StoredList, fixed_count, unpacked
from plait._jit.merging import buffers_in, joined_type
from plait._jit.values import (
    Listlike,
    Scalar,
    array_of,
    described,
    index_of,
    is_known,
    is_python,
    is_scalar,
    known_int,
    scalar,
    term_of,
    type_of,
)
from plait._ops import arrays
from plait._ops.arrays import ONE, Array
from plait._ops.builder import builder, fail
from plait._ops.indices import greatest
from plait._ops.statements import For, NeedsConstant, Unsupported
from plait._ops.terms import Term, constant

# A list that a loop of up to this many iterations fills stays a list, whose items may differ.
_FEW_ITERATIONS = 8


class Containers(Expressions):
    def new_list(self, items: Sequence[Any], node: ast.AST, repeats: Term = ONE) -> List | StoredList:
        site = self.site(node)
        if site not in self.learned.stored_lists and (
            repeats.is_constant or len(items) != 1 or not is_scalar(items[0])
        ):
            return List(list(items) * fixed_count(repeats, "the number of repeats"), site)
        key = site, self.turns
        result = StoredList(key, *self.learned.types.get(key, ("i64", True)))
        for item in list(items) * (1 if len(items) == 1 else fixed_count(repeats, "the number of repeats")):
            self.append(result, item, greatest(repeats, 0) if len(items) == 1 else ONE)
        return result

    def _row_for(self, owner: StoredList, item: Any) -> Array:
        if not (operators.is_numeric(item) or isinstance(item, tuple | list | Listlike)):
            raise Unsupported(
                f"a list that a loop fills holds numbers or arrays, not {described(item)}", "use an array"
            )
        model = item if is_scalar(item) else scalar(constant(0, type_of(item)))
        known = self.learned.types.setdefault(owner.site, (type_of(model), is_python(model)))
        joined = self.learned.types[owner.site] = joined_type(known, [model])
        self.learned.has_grown |= owner.rows is not None and joined != (owner.type, owner.is_python)
        owner.type, owner.is_python = joined
        return array_of(item, owner.type)

    def before_change(self, owner: List) -> None:
        """A list of separate items can change only on a path that is certain from where it was made."""
        if owner.site is None:
            raise Unsupported("a list that comes from outside the function cannot be changed", "pass an array")
        scopes = builder().scopes
        since = [scope.owner for scope in scopes[scopes.index(owner.scope) + 1 :]] if owner.scope in scopes else [None]
        if not since:
            return
        trips = [each.range.hi - each.range.lo for each in since if isinstance(each, For)]
        if len(trips) == len(since) and all(each.is_constant and each.value <= _FEW_ITERATIONS for each in trips):
            for statement, site in self.open_loops:
                self.learned.loops[site].is_unrolled |= any(statement is each for each in since)
            if all(any(statement is each for statement, _ in self.open_loops) for each in since):
                raise self.learned.again()
        self.learned.stored_lists.add(owner.site)
        raise self.learned.again()

    def append(self, owner: List | StoredList, item: Any, count: Term = ONE) -> None:
        if isinstance(owner, List):
            self.before_change(owner)
            return owner.append(item)
        owner.append(self._row_for(owner, item), count)
        for held in buffers_in(owner):
            for buffer in buffers_in(item):
                self.aliases.pair(held, buffer, "the list", None)

    def pop(self, owner: List | StoredList, position: Any = -1) -> Any:
        if isinstance(owner, List):
            self.before_change(owner)
            return ufuncs.folded(owner.pop, known_int(position, "an index of a list"))
        if not is_known(position) or position != -1:
            raise Unsupported(
                "only the last item of this list can be popped", "keep the position of its head in a variable"
            )
        return owner.pop()

    def extend(self, owner: List | StoredList, items: Any) -> None:
        for item in unpacked(items):
            self.append(owner, item)

    def operate(self, node: ast.AST, op: type[ast.AST], left: Any, right: Any) -> Any:
        sequences = [each for each in (left, right) if isinstance(each, tuple | list | StoredList)]
        if not sequences or isinstance(left, Array) or isinstance(right, Array):
            return operators.operate(op, left, right)
        if op is ast.Add and len(sequences) == 2:
            items, repeats = unpacked(left) + unpacked(right), ONE
        elif op is ast.Mult and len(sequences) == 1 and is_python(count := right if left is sequences[0] else left):
            items, repeats = unpacked(sequences[0]), index_of(count)
        elif len(sequences) == 1 and not (is_python(left) or is_python(right)):
            return operators.operate(op, left, right)
        else:
            return ufuncs.folded(operators.OPERATORS[op][0], left, right)
        if isinstance(sequences[0], tuple):
            return tuple(items) * fixed_count(repeats, "the number of repeats")
        return self.new_list(items, node, repeats)

    def item(self, owner: Any, key: Any) -> Any:
        if isinstance(owner, Array):
            return operators.get_item(owner, key)
        if isinstance(owner, StoredList) and not isinstance(key, slice):
            return owner.item(index_of(key))
        if isinstance(owner, Listlike) or (isinstance(owner, range) and not is_known(key)):
            return operators.get_item(array_of(owner), key)
        if isinstance(owner, tuple | list) and isinstance(key, Scalar):
            position = index_of(key)
            if not position.is_static and owner and all(map(is_scalar, owner)):
                return scalar(term_of(operators.get_item(array_of(owner), key)), all(map(is_python, owner)))
            key = known_int(key, "an index of a tuple or a list")
        if isinstance(owner, tuple | list) and isinstance(key, slice):
            ends = (
                None if end is None else known_int(end, "a slice of a tuple or a list")
                for end in (key.start, key.stop, key.step)
            )
            part = owner[slice(*ends)]
            return List(part, object()) if isinstance(owner, list) else part
        if isinstance(key, Scalar) and isinstance(owner, dict | str):
            raise NeedsConstant(key.term, "this key", "use an array as the table")
        return attributes.item_of_object(owner, key)

    def set_item(self, owner: Any, key: Any, value: Any) -> None:
        if isinstance(owner, Array):
            return operators.set_item(owner, key, value)
        if isinstance(owner, attributes.Flat):
            return owner.set_item(key, value)
        if isinstance(owner, StoredList) and not isinstance(key, slice):
            return arrays.store(owner.row(index_of(key)), self._row_for(owner, value))
        if isinstance(owner, List) and not isinstance(key, slice):
            self.before_change(owner)
            return ufuncs.folded(operator.setitem, owner, known_int(key, "an index of a list"), value)  # type: ignore[no-any-return]
        if type(owner) is dict and is_known(key) and len(builder().scopes) == 1:
            return owner.__setitem__(key, value)
        if isinstance(owner, tuple | Items) or is_scalar(owner):
            raise fail(TypeError, f"{described(owner)} does not support item assignment")
        raise Unsupported(f"{described(owner)} cannot be changed here", "keep what changes in arrays or in local names")
