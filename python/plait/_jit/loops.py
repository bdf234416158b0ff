"""The part of the interpreter that runs loops. A loop stays a loop, but for the iterations that its plan writes out."""

from __future__ import annotations

import ast
import contextlib
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from plait._jit.inputs import Inputs
from plait._jit.learning import Learned, LoopPlan, Mismatch, roots_of
from plait._jit.lists import MOST_WRITTEN_OUT, Items, sequence_of
from plait._jit.merging import Anchor, Merge, Names, Pair
from plait._jit.statements import Statements, is_same
from plait._jit.syntax import Loop, assigned, may_break
from plait._jit.values import is_scalar
from plait._ops.arrays import Array
from plait._ops.builder import Scope, are_equal, builder, decide, leave, looping, repeating, when
from plait._ops.facts import evaluate
from plait._ops.indices import divide, greatest, proves, quotient
from plait._ops.statements import NeedsConstant, Unsupported
from plait._ops.terms import FALSE, TRUE, Buffer, Term, constant, equal, index

_LONGEST_PERIOD = 4
# Past this many iterations, arrays whose shapes change are better off with room for the largest.
_MOST_IF_AVOIDABLE = 32


@dataclass
class Exit:
    """Where a break goes. There are no merges for iterations that are written out and that only constants can end."""

    scope: Scope
    plan: LoopPlan
    live: set[str]
    merges: list[Merge] | None
    arrivals: list[Names] = field(default_factory=list)
    twins: list[Pair] = field(default_factory=list)


class Loops(Statements):
    def __init__(self, inputs: Inputs, learned: Learned) -> None:
        super().__init__(inputs, learned)
        self.exits: list[Exit] = []

    @contextlib.contextmanager
    def leaving_to(self, exit: Exit) -> Iterator[Exit]:
        self.exits.append(exit)
        try:
            yield exit
        finally:
            self.exits.pop()

    @contextlib.contextmanager
    def turn(self, number: int) -> Iterator[None]:
        outer, self.turns = self.turns, (*self.turns, number)
        try:
            yield
        finally:
            self.turns = outer

    def leave_loop(self) -> None:
        exit = self.exits[-1]
        if exit.merges is None and exit.scope is not builder().scopes[-1]:
            exit.plan.may_leave_early = True
            raise self.learned.again()
        exit.arrivals.append(dict(self.frame.names))
        for merge in exit.merges or ():
            merge.arrive(self.frame.names, exit.live, later=exit.twins)
        if exit.merges is not None:
            leave()

    def goes_on(self, condition: Term) -> bool:
        """Leaves the loop unless `condition` holds. Returns whether it can."""
        if condition != TRUE:
            with contextlib.nullcontext() if condition == FALSE else when(~condition):
                self.leave_loop()
        return condition != FALSE

    def loop(self, node: Loop) -> bool:
        plan = self.learned.loops[self.site(node)]
        items = self.after(node.iter, sequence_of, self.evaluate(node.iter)) if isinstance(node, ast.For) else None
        self.iterated.append(items)
        self.at(node)
        try:
            if isinstance(items, list) or plan.is_unrolled:
                return self.written_out(node, items, plan, None)
            if isinstance(items, Items) and items.count.is_constant and items.count.value <= 1:
                return self.written_out(node, items, plan, None)
            leading = plan.peeled
            if items is not None and self.has_whole_periods(node, items, plan):
                rest = divide(items.count - leading, plan.period)[1]
                leading += evaluate(rest)
                decide(equal(rest, evaluate(rest)))
            return self.written_out(node, items, plan, leading) if leading else self.repeated(node, items, plan, 0)
        finally:
            self.iterated.pop()

    @staticmethod
    def has_whole_periods(node: Loop, items: Items | None, plan: LoopPlan) -> bool:
        return plan.period > 1 and items is not None and items.count.is_static and not may_break(node)

    def condition_of(self, node: Loop, items: Items | list[Any] | None, number: Term) -> Term:
        """Whether there is an iteration with this number."""
        if isinstance(node, ast.While):
            self.frame.statement = node
            return self.test(node.test)
        if isinstance(items, list):
            return constant(number.value < len(items), "bool")
        assert items is not None
        return self.decided(number < items.count)

    def iteration(self, node: Loop, items: Items | list[Any] | None, number: Term) -> bool:
        if isinstance(node, ast.For) and items is not None:
            self.assign(node.target, items[number.value] if isinstance(items, list) else items.item(number))
        return self.run(node.body)

    def written_out(self, node: Loop, items: Items | list[Any] | None, plan: LoopPlan, leading: int | None) -> bool:
        """The first `leading` iterations and a loop for the rest, or with None all of them."""
        own, frame = builder(), self.frame
        live = frame.source.body.after[node]
        if not plan.may_leave_early:
            with self.leaving_to(Exit(own.scopes[-1], plan, live, None)) as exit:
                return self.leading_iterations(node, items, plan, leading) or bool(exit.arrivals)
        # A loop of one iteration gives a break something to leave.
        anchor, changed = Anchor(own.scopes[-1]), assigned([node])
        merge = self.merge_for(node, [name for name in changed if name in live], anchor, "exit")
        entry, frame.names = frame.names, dict(frame.names)
        with looping(0, 1, "once"):
            anchor.statement = own.scopes[-1].owner
            with self.leaving_to(Exit(own.scopes[-1], plan, live, [merge])) as exit:
                if self.unless_it_fails(lambda: self.leading_iterations(node, items, plan, leading))[1]:
                    merge.arrive(frame.names, live)
        frame.names = entry
        self.forget(entry, changed)
        merge.resume(entry)
        for pair in exit.twins:
            self.aliases.pair(*pair)
        return True

    def leading_iterations(
        self, node: Loop, items: Items | list[Any] | None, plan: LoopPlan, leading: int | None
    ) -> bool:
        if (
            leading is None
            and isinstance(items, Items)
            and items.count.is_static
            and 0 < evaluate(items.count) <= MOST_WRITTEN_OUT
        ):
            are_equal(items.count, evaluate(items.count))
        with contextlib.ExitStack() as known:
            for number in itertools.count() if leading is None else range(leading):
                with self.turn(number):
                    condition = self.condition_of(node, items, index(number))
                    if leading is None and not isinstance(items, list):
                        self.check_unrolling(condition, plan, number, items)
                    if condition == FALSE:
                        return True
                    self.goes_on(condition)
                    known.enter_context(builder().facts.assuming(condition))
                    if not self.iteration(node, items, index(number)):
                        return False
            assert leading is not None and not isinstance(items, list)
            return self.repeated(node, items, plan, leading)

    def check_unrolling(self, condition: Term, plan: LoopPlan, number: int, items: Items | None) -> None:
        cause = plan.cause or Unsupported("this loop cannot be written out", "fill an array instead of a list")
        count = evaluate(items.count) if items is not None and items.count.is_static else number
        if condition.is_constant and count <= (_MOST_IF_AVOIDABLE if cause.last_resort else MOST_WRITTEN_OUT):
            return
        if cause.last_resort:
            cause.last_resort()
            plan.is_unrolled, plan.peeled = False, 0
            raise self.learned.again()
        error = Unsupported(
            cause.message, f"{cause.hint}; a loop of up to {MOST_WRITTEN_OUT} iterations could be written out"
        )
        if not condition.is_constant:
            error = NeedsConstant(condition, "", cause.hint)
        error.message, error.place = cause.message, cause.place
        raise error

    def repeated(self, node: Loop, items: Items | None, plan: LoopPlan, first: int) -> bool:
        """The iterations from `first` on, as a loop of the kernel."""
        own, frame = builder(), self.frame
        if items is not None and items.count.is_static and evaluate(items.count) <= first:
            return bool(decide(items.count <= first))
        after, at_head = frame.source.body.after[node], frame.source.body.at_head[node]
        entry, changed = frame.names, assigned([node])
        bound = [name for name in changed if name in after or name in at_head]
        # Any other value is taken to be the same in each iteration, until one shows that it is not.
        steady = [name for name in bound if name in entry and not is_scalar(entry[name]) and name not in plan.carried]
        anchor = Anchor(own.scopes[-1])
        merge = self.merge_for(node, [name for name in bound if name not in steady], anchor)
        rotated = [
            name for name in steady if name in plan.rotating & after and not self.has_whole_periods(node, items, plan)
        ]
        exits = self.merge_for(node, rotated, anchor, "exit")
        # If it ran no iteration, these would keep a value that their variables might not hold, or have none.
        has_leftovers = any(name not in at_head or slot.changes(entry.get(name)) for name, slot in merge.slots.items())
        surely_runs = (
            has_leftovers and items is not None and not items.count.has_data and proves(items.count - first - 1)
        )
        try:
            merge.arrive(entry, at_head if surely_runs else at_head | after, plan)
            frame.names, written = dict(entry), len(self.aliases.writes)
            with self.kernel_loop(node, items, plan, first) as numbers, self.using(merge):
                anchor.statement = own.scopes[-1].owner
                self.forget(frame.names, changed)
                merge.resume(frame.names)
                for name in set(changed).difference(at_head, steady, merge.slots if not surely_runs else ()):
                    frame.names.pop(name, None)
                with self.leaving_to(Exit(own.scopes[-1], plan, after, [merge, exits])) as exit:
                    reaches_end = self.unless_it_fails(lambda: self.period(node, items, plan, numbers))[1]
                frame.statement = node
                self.at(node)
                self.learn_from(
                    plan, {name: entry[name] for name in steady}, frame.names if reaches_end else None, exit
                )
                if reaches_end:
                    merge.arrive(frame.names, at_head | after)
                    merge.resume(frame.names)
                    for buffer in self.aliases.writes[written:]:
                        if buffer.serial < own.scopes[-1].serial:
                            self.aliases.check(buffer)
        except (NeedsConstant, Mismatch) as error:
            self.find_remedy(error, plan, anchor, merge)
            raise
        frame.names = entry
        self.forget(entry, changed)
        merge.resume(entry)
        exits.resume(entry)
        for pair in exit.twins:
            self.aliases.pair(*pair)
        return items is not None or bool(exit.arrivals)

    @contextlib.contextmanager
    def kernel_loop(self, node: Loop, items: Items | None, plan: LoopPlan, first: int) -> Iterator[list[Term]]:
        """Gives the numbers of the iterations that one of its own holds."""
        target = getattr(node, "target", None)
        name = (
            target.id if isinstance(target, ast.Name) and items and items.step is not None and target.id != "_" else ""
        )
        with contextlib.ExitStack() as stack:
            if items is None:
                stack.enter_context(repeating())
                start = index(0)
            elif plan.period > 1:
                # Unless it has whole periods, it ends by a break.
                periods = quotient(items.count - first, plan.period)
                periods = periods if self.has_whole_periods(node, items, plan) else greatest(periods, 0) + 1
                start = stack.enter_context(looping(0, periods, f"{name}_round")) * plan.period + first
            elif items.is_reversed:
                start = items.origin - stack.enter_context(
                    looping(items.origin - items.count + 1, items.origin - first + 1, name, True)
                )
            else:
                name += "_step" * (name != "" and items.step != 1)
                start = (
                    stack.enter_context(looping(items.origin + first, items.origin + items.count, name)) - items.origin
                )
            statement = builder().scopes[-1].owner
            assert statement is not None
            self.open_loops.append((statement, self.site(node)))
            stack.callback(self.open_loops.pop)
            yield [start + number for number in range(plan.period)]

    def period(self, node: Loop, items: Items | None, plan: LoopPlan, numbers: list[Term]) -> bool:
        is_tested = items is None or (plan.period > 1 and not self.has_whole_periods(node, items, plan))
        with contextlib.ExitStack() as known:
            for place, number in enumerate(numbers):
                with self.turn(-1 - place):
                    condition = self.condition_of(node, items, number) if is_tested else TRUE
                    if not self.goes_on(condition):
                        return False
                    known.enter_context(builder().facts.assuming(condition))
                    if not self.iteration(node, items, number):
                        return False
        return True

    def learn_from(self, plan: LoopPlan, heads: Names, ends: Names | None, exit: Exit) -> None:
        """Finds the names that were wrongly taken to keep their values."""
        moved = [name for name in heads if ends is not None and not is_same(ends.get(name), heads[name])]
        sources = {
            name: other
            for name in moved
            for other in moved
            if ends and isinstance(heads[other], Array) and ends.get(name) is heads[other]
        }
        cycles = {name: length for name in sources if (length := _cycle_length(name, sources))}
        if cycles and plan.period == 1 and math.lcm(*cycles.values()) <= _LONGEST_PERIOD:
            plan.rotating, plan.period = set(cycles), math.lcm(*cycles.values())
            self.learned.has_grown = True
        else:
            plan.rotating -= set(moved)
        left = [
            name
            for name in exit.live & heads.keys()
            for names in exit.arrivals
            if not is_same(names.get(name), heads[name])
        ]
        if carried := {*moved, *left} - plan.rotating:
            plan.carried |= carried
            self.learned.has_grown = True

    def find_remedy(self, error: Unsupported, plan: LoopPlan, anchor: Anchor, merge: Merge) -> None:
        """Raises Again if writing some of this loop's iterations out may help."""
        error.place = error.place or builder().place
        if self.learned.has_grown:
            return
        if isinstance(error, NeedsConstant):
            variables = {buffer for slot in merge.slots.values() for buffer in slot.buffers()}
            roots = roots_of(error.term)
            is_own = any(
                root in variables or (root.serial > anchor.serial and getattr(root, "kind", "counter") == "counter")
                for root in roots
            )
            if not is_own or any(isinstance(root, Buffer) and root.shape for root in roots):
                return
        if isinstance(error, Mismatch) and not plan.peeled:
            plan.peeled = 1
        else:
            plan.is_unrolled, plan.cause = True, error
            self.learned.stored_lists.clear()
        raise self.learned.again()


def _cycle_length(name: str, sources: dict[str, str]) -> int:
    own = name
    for length in range(1, len(sources) + 1):
        own = sources.get(own, "")
        if own == name:
            return length
    return 0
