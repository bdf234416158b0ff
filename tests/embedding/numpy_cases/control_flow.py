import math

import numpy as np
from jit_support import case, floats, ints


@case(lambda: (floats(6),), lambda: (floats(0),), lambda: (floats(6, dtype=np.float32),))
def accumulator_starts_as_python_int(a):
    total = 0
    for x in a:
        total += x
    return total


@case(lambda: (5,), lambda: (0,), lambda: (-3,))
def loop_variable_after_loop(n):
    i = -7
    for i in range(n):
        pass
    return i


@case(lambda: (ints(6),))
def assigning_loop_variable_does_not_skip(a):
    for i in range(len(a)):
        a[i] += i
        i += 2
    return i


@case(lambda: (4,), lambda: (0,))
def range_bound_is_read_once(n):
    trips = 0
    for _ in range(n):
        n += 1
        trips += 1
    return n, trips


@case(lambda: (10, -4, -3), lambda: (2, 11, 4), lambda: (3, 8, -1))
def range_step_sign_known_at_run_time(start, stop, step):
    digest = 0
    for i in range(start, stop, step):
        digest = digest * 31 + i
    return digest


@case(lambda: (np.array([3, 8, 1, 8]), 8), lambda: (np.array([3, 8]), 5), lambda: (ints(0), 1))
def for_else_search(a, wanted):
    for i in range(a.size):
        if a[i] == wanted:
            break
    else:
        i = -1
    return i


@case(lambda: (100.0, 3), lambda: (100.0, 20), lambda: (0.5, 0))
def while_else_budget(x, budget):
    while x > 1.0:
        if budget == 0:
            break
        x /= 3
        budget -= 1
    else:
        return x, True
    return x, False


@case(lambda: (ints(6, 3, lo=-2),), lambda: (ints(3, 0),))
def inner_else_continues_outer(a):
    rejected = 0
    for row in a:
        for x in row:
            if x < 0:
                break
        else:
            row *= 2
            continue
        rejected += 1
    return rejected


@case(lambda: (floats(4, 5), 0.7), lambda: (floats(4, 5).T, 0.7), lambda: (floats(4, 5), 99.0))
def early_return_leaves_partial_writes(a, limit):
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            if a[i, j] > limit:
                return i, j
            a[i, j] = 0
    return -1, -1


@case(
    lambda: (floats(5), floats(5, seed=1), 3),
    lambda: (floats(5), floats(5, seed=1), 2),
    lambda: (floats(5), floats(5, seed=1), 0),
)
def swap_buffers_then_write(old, new, steps):
    for _ in range(steps):
        new[:] = old[::-1] * 0.5 + 1
        old, new = new, old
    old[0] = 42
    return old


@case(lambda: (floats(4), 4), lambda: (floats(4), 5), lambda: (floats(4), 0))
def rotate_three_buffers(a, steps):
    b, c = a + 1, np.zeros_like(a)
    for _ in range(steps):
        c[:] = 2 * b - a
        a, b, c = b, c, a
    return a, b, c


@case(lambda: (floats(4), 0), lambda: (floats(4), 2))
def argument_is_written_only_if_loop_is_empty(a, n):
    for _ in range(n):
        a = a * 2
    a += 1
    return a


@case(lambda: (ints(4), 2), lambda: (ints(4), 0), lambda: (ints(4, dtype=np.uint8), 1))
def array_dtype_changes_in_loop(a, n):
    for _ in range(n):
        a = a / 2
    return a


@case(lambda: (floats(3, 4),), lambda: (floats(0, 4),))
def scalar_becomes_array_in_loop(a):
    total = 0.0
    for row in a:
        total = total + row
    return total


@case(lambda: (floats(2, 3, 4),), lambda: (floats(4),))
def rank_shrinks_in_loop(a):
    while a.ndim > 1:
        a = a.sum(axis=0)
    return a


@case(lambda: (floats(5), 1), lambda: (floats(5), 0), lambda: (floats(5), 2))
def branches_return_different_kinds(a, mode):
    if mode == 0:
        return a.sum()
    elif mode == 1:
        return a[1:]
    return None


@case(lambda: (0, 2.5), lambda: (3, 0.0), lambda: (2, math.nan))
def and_or_return_their_operands(n, x):
    return n or x, n and x, not x


@case(lambda: (floats(3), 1), lambda: (floats(3), 8))
def conditional_expression_is_lazy(a, i):
    return a[i] if i < a.size else a[-1] * 10


@case(lambda: (np.array([1.0, np.nan, -1.0, 0.0]),))
def nan_takes_the_else_branch(a):
    out = np.zeros(a.size, np.int8)
    for i, x in enumerate(a):
        if x >= 0:
            out[i] = 1
        elif not x < 0:
            out[i] = 2
        else:
            out[i] = 3
    return out


@case(lambda: (ints(6),), lambda: (ints(6)[::-1],))
def iteration_sees_later_writes(a):
    for i, x in enumerate(a[:-1], 1):
        a[i] += x
    return a


@case(lambda: (floats(5),))
def rebinding_the_iterated_name(a):
    total = 0.0
    for x in a:
        a = np.zeros(2)
        total += x
    return total, a


@case(lambda: (floats(5), ints(3)), lambda: (floats(2), ints(6)))
def zip_stops_at_shortest(a, b):
    total = 0.0
    for k, (x, y) in enumerate(zip(a, reversed(b)), start=2):
        total += k * x * y
    return total, k


@case(lambda: (27,), lambda: (1,), lambda: (np.int32(97),))
def collatz_peak(n):
    peak, steps = n, 0
    while True:
        if n == 1:
            return peak, steps
        steps += 1
        if n & 1:
            n = 3 * n + 1
            peak = max(peak, n)
            continue
        n >>= 1


@case(lambda: (floats(7),), lambda: (floats(1),))
def previous_starts_as_none(a):
    previous = None
    length = 0.0
    for x in a:
        if previous is not None:
            length += abs(x - previous)
        previous = x
    return length


@case(lambda: (floats(6) * 20,), lambda: (np.zeros(3),))
def walrus_in_while(a):
    while (largest := np.abs(a).max()) > 1:
        a /= 2
    return largest


@case(lambda: (ints(4, 5),), lambda: (ints(0, 2),))
def ndindex_visits_in_c_order(a):
    k = 0
    for i, j in np.ndindex(a.shape):
        a[i, j] += k
        k += 1
    return k


@case(lambda: (floats(4, 4),))
def loop_over_tuple_of_offsets(a):
    total = 0.0
    for di, dj in ((0, 1), (1, 0), (0, -1), (-1, 0)):
        total = total * 2 + a[di, dj]
    return total


@case(lambda: (floats(3), ints(2, 2)))
def loop_over_tuple_of_unlike_arrays(a, b):
    for x in (a, b, a):
        x *= 2


@case(lambda: (np.array([2, 0, 3, 1]),))
def element_swap_assigns_left_to_right(p):
    p[0], p[p[0]] = p[p[0]], p[0]
    i = 1
    i, p[i] = 3, 9
    return p


@case(lambda: (floats(8), 0), lambda: (floats(0), 99))
def invariant_index_in_empty_loop(a, k):
    total = 0.0
    for i in range(len(a)):
        total += a[k] * a[i]
        a[i] += 1
    return total


@case(lambda: (floats(4), 3))
def saved_array_survives_next_iteration(a, n):
    saved = a
    for i in range(n):
        fresh = a * (i + 2)
        if i == 1:
            saved = fresh
    return saved, fresh
