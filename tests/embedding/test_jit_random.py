"""Random functions of loops, tests, views and names that share arrays, beside NumPy.

PLAIT_RANDOM_COUNT sets their number, and PLAIT_RANDOM_SEED the first.
"""

import linecache
import os
import random

import numpy as np
import plait
import pytest
from jit_support import check, ints

COUNT = int(os.environ.get("PLAIT_RANDOM_COUNT", 100))
FIRST = int(os.environ.get("PLAIT_RANDOM_SEED", 1))
VECTORS, SCALARS = "abuv", "st"
# Slices of one length, whatever that of the vector.
PARTS = [[":", "::-1"], ["1:", ":-1", "-2::-1"], ["2:", "1:-1", ":-2"]]


class Writer:
    def __init__(self, seed):
        self.random, self.counters, self.loops = random.Random(seed), [], 0

    def pick(self, *choices):
        """Those that are functions are called."""
        choice = self.random.choice(choices)
        return choice() if callable(choice) else choice

    def name(self):
        return self.pick(*VECTORS)

    def index(self):
        counter = self.pick(*self.counters, "1")
        return self.pick(
            "0",
            "-1",
            "n - 1",
            counter,
            f"{counter} - 1",
            f"-{counter}",
            f"{self.pick(*SCALARS)} % n",
            f"{counter} // 2",
        )

    def scalar(self, depth=2):
        leaves = [
            *SCALARS,
            *self.counters,
            "3",
            "n",
            lambda: f"{self.name()}[{self.index()}]",
            lambda: f"m[{self.index()}, 1]",
        ]
        if depth == 0:
            return self.pick(*leaves)
        return self.pick(
            *leaves,
            lambda: f"({self.scalar(depth - 1)} {self.pick(*'+-&^')} {self.scalar(depth - 1)})",
            lambda: f"({self.scalar(depth - 1)} {self.pick('%', '//')} {self.pick(3, -4)})",
            lambda: f"{self.vector(depth - 1)}.{self.pick('sum', 'max', 'argmin')}()",
            lambda: f"{self.name()}[{self.index()}:{self.index()}].sum()",
            lambda: f"{self.name()}[{self.name()} > {self.scalar(0)}].sum()",
            lambda: f"({self.scalar(0)} if {self.test()} else {self.scalar(0)})",
            lambda: f"{self.pick('min', 'max')}({self.scalar(0)}, {self.scalar(0)})",
        )

    def vector(self, depth=2, parts=PARTS[0]):
        def leaf():
            whole = self.pick(
                self.name, self.name, self.name, lambda: f"m[{self.index()}]", lambda: f"m[:, {self.index()}]"
            )
            return whole if parts is PARTS[0] and self.random.random() < 0.7 else f"{whole}[{self.pick(*parts)}]"

        if depth == 0:
            return leaf()
        return self.pick(
            leaf,
            lambda: f"({self.vector(depth - 1, parts)} {self.pick(*'+-^')} {self.vector(depth - 1, parts)})",
            lambda: f"({self.vector(depth - 1, parts)} + {self.scalar(depth - 1)})",
            lambda: f"np.where({leaf()} > 4, {leaf()}, {self.scalar(0)})",
            lambda: f"{leaf()}.{self.pick('copy', 'cumsum')}()",
            lambda: f"{self.name()}[{leaf()} % n]",
            lambda: f"np.roll({leaf()}, {self.scalar(0)})",
        )

    def test(self):
        def comparison():
            return f"{self.scalar(0)} {self.pick('% 2 == 0', '> 4', '< 2', '!= 1')}"

        return self.pick(comparison, comparison, lambda: f"{comparison()} {self.pick('and', 'or')} {comparison()}")

    def simple(self):
        parts, (x, y, z) = self.pick(*PARTS), self.random.sample(VECTORS, 3)
        update = self.pick("=", "+=", "-=")
        return self.pick(
            lambda: f"{self.pick(*SCALARS)} {update} {self.scalar()}",
            lambda: f"s, t = {self.scalar(1)}, {self.scalar(1)}",
            lambda: f"{x} {update} {self.vector()}",
            lambda: f"{x} = {self.vector()}",
            lambda: f"{x}[{self.pick(*parts)}] {update} {self.vector(2, parts)}",
            lambda: f"{x}[{self.index()}] {update} {self.scalar()}",
            lambda: f"m[{self.pick('', ':, ')}{self.index()}] {update} {self.vector(1)}",
            lambda: f"{x}[{y} > 4] {update} {self.pick(f'{z}[{y} > 4]', self.scalar(0))}",
            lambda: f"{x}[{y} % n] {update} {self.vector(1)}",
            lambda: self.pick(f"{x}, {y} = {y}, {x}", f"{x}, {y}, {z} = {y}, {z}, {x}"),
            lambda: f"seen.append({self.scalar(1)})",
        )

    def block(self, depth):
        return [line for _ in range(self.random.randint(1, 3)) for line in self.statement(depth)]

    def indented(self, head, lines):
        return [head, *("    " + line for line in lines)]

    def statement(self, depth):
        kind = self.pick("simple", "simple", "simple", "if", "for", "while", "exit") if depth else "simple"
        if kind == "if":
            otherwise = self.indented("else:", self.block(depth - 1)) if self.random.random() < 0.4 else []
            return self.indented(f"if {self.test()}:", self.block(depth - 1)) + otherwise
        if kind == "exit":
            return self.indented(
                f"if {self.test()}:",
                [self.pick(*["break", "continue"] * 2 * bool(self.counters), "return s, t, u + v, len(seen)")],
            )
        if kind == "simple":
            return [self.simple()]
        self.loops += 1
        counter, outer = f"i{self.loops}", self.pick(*self.counters, "2")
        self.counters.append(counter)
        body = self.block(depth - 1)
        self.counters.pop()
        if kind == "while":
            return [
                f"{counter} = -1",
                *self.indented(
                    f"while {counter} < n - 1 and ({self.pick('True', self.test)}):", [f"{counter} += 1", *body]
                ),
            ]
        return self.indented(
            f"for {counter} in range({self.pick('n', '1, n', 'n - 1, -1, -1', '0, n, 2', outer, 's % 3')}):", body
        )

    def function(self):
        start = ["n, s, t, seen = len(a), a[0], b[1], []", "u, v = a + 1, b.copy()"]
        body = [*start, *self.block(3), *self.block(3), "return s, t, u + v, sum(seen) + s"]
        return "\n".join(self.indented("def function(a, b, m):", body)) + "\n"


def as_arrays(function):
    """Whether a number is Python's or NumPy's may differ where paths meet."""
    return lambda a, b, m: [np.asarray(each) for each in function(a, b, m)]


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_random_functions(seed):
    text, names, file = Writer(seed).function(), {"np": np}, f"<random {seed}>"
    print(text)
    linecache.cache[file] = len(text), None, text.splitlines(True), file
    exec(compile(text, file, "exec"), names)
    try:
        check(
            as_arrays(names["function"]),
            *((ints(n, seed=seed), ints(n, seed=seed + 1), ints(n, n, seed=seed)) for n in (4, 7)),
        )
    except plait.Error as error:
        assert "changed in place while" in str(error)
