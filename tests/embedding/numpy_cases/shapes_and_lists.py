import numpy as np
from jit_support import case, floats, ints


@case(lambda: (ints(2, 6),), lambda: (ints(6, 2).T,), lambda: (ints(4, 6)[::-2],))
def reshape_in_both_orders(a):
    return a.reshape(3, -1), np.reshape(a, (2, 2, 3)), a.reshape((4, 3), order="F"), a.ravel("F")


@case(lambda: (floats(0, 4),), lambda: (floats(1, 4),))
def reshape_with_no_elements(a):
    return a.reshape(-1, 2), a.T.reshape(2, 2, len(a)), a.ravel()


@case(lambda: (floats(1, 3, 1),), lambda: (floats(2, 3, 1),), lambda: (floats(1, 1, 1),))
def squeeze_rank_depends_on_sizes(a):
    return a.squeeze(), np.squeeze(a, axis=-1)


@case(lambda: (floats(2, 3, 4),))
def permuting_axes(a):
    return a.transpose(1, 2, 0), np.moveaxis(a, 0, -1), np.transpose(a, (-1, 0, 1)), a.mT, a[0, 0].T


@case(lambda: (2.0,), lambda: (ints(3),), lambda: (floats(2, 2),))
def at_least_so_many_axes(x):
    return np.atleast_1d(x), np.atleast_2d(x), np.ndim(x), np.shape(x), np.size(x)


@case(lambda: (ints(2, 3, dtype=np.int16), floats(4, 3, dtype=np.float32)), lambda: (floats(0, 3), ints(1, 3)))
def concatenate_promotes(a, b):
    return np.concatenate([a, b]), np.concatenate((a.T, b.T), axis=-1), np.concatenate((a, b), axis=None)


@case(lambda: (floats(3), ints(3)), lambda: (floats(2, 3), ints(2, 3)))
def stacking_family(a, b):
    return np.stack((a, b), axis=-1), np.vstack((a, b)), np.hstack([a, b]), np.column_stack((a, b)), np.dstack((a, b))


@case(lambda: (ints(4, lo=1),), lambda: (ints(0),), lambda: (ints(3, dtype=np.int32),))
def prepend_and_append_scalars(counts):
    return np.concatenate(([0], np.cumsum(counts))), np.append(counts, 1), np.hstack((0.5, counts)), np.r_[0, counts]


@case(lambda: (floats(2, 2), floats(2, 1)))
def bordered_block_matrix(a, b):
    return np.block([[a, b], [b.T, np.zeros((1, 1))]])


@case(lambda: (ints(2, 3),))
def tile_and_repeat(a):
    return np.tile(a, 2), np.tile(a[0], (2, 1)), np.repeat(a, 2), np.repeat(a, np.array([2, 0, 1]), axis=1)


@case(lambda: (ints(3, 4), -1), lambda: (ints(4, 3).T, 14), lambda: (ints(0, 4), 2))
def roll_and_rotate(a, k):
    return np.roll(a, k), np.roll(a, k, axis=0), np.roll(a, (1, k), axis=(0, 1)), np.rot90(a), np.flipud(a)


@case(lambda: (ints(3, 4),), lambda: (floats(3),))
def padding_modes(a):
    return np.pad(a, 1), np.pad(a, (2, 0), constant_values=7), np.pad(a, 1, mode="edge"), np.pad(a, 2, mode="reflect")


@case(lambda: (ints(5),))
def insert_and_delete(a):
    return np.delete(a, -2), np.delete(a, [0, 3]), np.insert(a, 2, 99)


@case(lambda: (0, 1, 0.1), lambda: (5, -4, -2), lambda: (1, 1.3, 0.1))
def arange_length_and_dtype(start, stop, step):
    return np.arange(start, stop, step), np.arange(stop), np.arange(stop, start)


@case(lambda: (5,), lambda: (1,), lambda: (0,))
def linspace_counts(n):
    return np.linspace(2, 3, n), np.linspace(0, 1, n, endpoint=False), np.logspace(0, 2, n)


@case(lambda: (ints(2, 3, dtype=np.int16),), lambda: (floats(0, dtype=np.float32),))
def fill_value_and_like_dtypes(a):
    return np.full(2, 7), np.full((1, 2), True), np.full_like(a, 2.9), np.ones_like(a, dtype=bool), np.zeros(())


@case(lambda: (3, 1), lambda: (2, -3))
def eyes_and_triangles(n, k):
    m = np.arange(n * 4).reshape(n, 4)
    return np.eye(n, 4, k), np.identity(n, dtype=int), np.tril(m, k), np.triu(m, -1), np.diag(m[0], k), np.diag(m, k)


@case(lambda: (floats(3), ints(2)))
def coordinate_grids(x, y):
    xx, yy = np.meshgrid(x, y)
    xi, yi = np.meshgrid(x, y, indexing="ij")
    i, j = np.mgrid[0:2, 1:4]
    return xx + i, yy * j, xi, yi, np.indices((2, 2))


@case(lambda: (1, 2), lambda: (1, 2.5), lambda: (np.float32(1), np.int8(2)))
def array_literals_infer_dtype(x, y):
    return np.array([x, y]), np.array([[x, 0], [True, y]]), np.array((x, 1j)), np.array(y), np.array([])


@case(lambda: (floats(9),), lambda: (-np.ones(3),), lambda: (ints(6, dtype=np.int32),))
def list_filtered_in_loop(a):
    kept = []
    for x in a:
        if x > 0:
            kept.append(x)
    return np.array(kept), len(kept)


@case(lambda: (floats(3), 4))
def list_holds_references_not_snapshots(x, n):
    aliases, snapshots = [], []
    for _ in range(n):
        x *= 0.5
        aliases.append(x)
        snapshots.append(x.copy())
    return np.array(aliases), np.stack(snapshots)


@case(lambda: (floats(3, 4),))
def nested_comprehensions(a):
    table = [[a[i, j] * (i - j) for j in range(a.shape[1])] for i in range(len(a))]
    flat = [x for row in a for x in row if x > 0]
    return np.array(table), np.array(flat), table[1][-1]


@case(lambda: (ints(4),))
def comprehension_variable_does_not_leak(a):
    i = 100
    squares = [a[i] ** 2 for i in range(len(a))]
    return i, squares


@case(lambda: (floats(5), floats(5, seed=1)))
def generator_expressions(a, b):
    return sum(x * y for x, y in zip(a, b)), max(abs(x) for x in a), any(a[i] > -9 for i in range(99))


@case(lambda: (3,))
def list_repetition_shares_one_array(n):
    shared = [np.zeros(2)] * n
    separate = [np.zeros(2) for _ in range(n)]
    shared[0] += 1
    separate[0] += 1
    return np.array(shared), np.array(separate)


@case(lambda: (ints(10),), lambda: (ints(0),))
def list_as_monotonic_stack(a):
    stack = []
    next_greater = np.full(len(a), -1)
    for i in range(len(a)):
        while stack and a[stack[-1]] < a[i]:
            next_greater[stack.pop()] = i
        stack.append(i)
    return next_greater, stack


@case(lambda: (floats(4, 2),), lambda: (floats(0, 2),))
def array_grows_in_loop(points):
    kept = np.empty((0, 2))
    for p in points:
        if p[0] < p[1]:
            kept = np.vstack([kept, p])
    return kept


@case(lambda: (floats(11),), lambda: (floats(1),))
def array_shrinks_in_loop(a):
    while a.size > 1:
        half = a.size // 2
        a = np.concatenate((a[:half] + a[half : 2 * half], a[2 * half :]))
    return a


@case(lambda: (np.array([0.0, 0.0, 1.5, 0.0, 2.0, 0.0]),), lambda: (np.zeros(3),))
def trim_to_data_dependent_slice(a):
    live = np.nonzero(a)[0]
    if live.size == 0:
        return a[:0]
    return a[live[0] : live[-1] + 1]


@case(lambda: (ints(12, hi=5),), lambda: (ints(0),))
def unique_values_and_membership(a):
    values, inverse, counts = np.unique(a, return_inverse=True, return_counts=True)
    return values, counts[inverse], np.isin(a, values[::2])


@case(lambda: (floats(10), 4), lambda: (floats(2), 3))
def uneven_chunks(a, n):
    return np.array([part.sum() for part in np.array_split(a, n)]), [len(a[i : i + n]) for i in range(0, len(a), n)]


@case(lambda: (floats(8), 3))
def sliding_windows(a, width):
    return np.lib.stride_tricks.sliding_window_view(a, width).max(axis=-1)
