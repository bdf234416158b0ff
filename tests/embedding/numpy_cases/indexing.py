import numpy as np
from jit_support import case, floats, ints


@case(lambda: (floats(5, 7), ints(4, lo=-5, hi=5)), lambda: (floats(0, 7), ints(0)))
def gather_rows_with_negative_indices(a, rows):
    return a[rows, 1::2].sum(axis=1)


@case(lambda: (ints(6), -100, 100), lambda: (ints(6), 4, 2), lambda: (ints(6), -2, -7))
def slice_bounds_are_clamped(a, lo, hi):
    return a[lo:hi], a[hi:lo:-1], a[lo::-2], a[:hi:4]


@case(lambda: (ints(5), 0), lambda: (ints(5), 2))
def minus_zero_as_slice_bound(a, k):
    return a[:-k], a[-k:], a[k - 1 :: -1]


@case(lambda: (ints(7), 3), lambda: (ints(7), -3), lambda: (ints(0), -1))
def step_known_at_run_time(a, step):
    return a[::step], a[1::step], a[:2:step]


@case(lambda: (floats(5),), lambda: (floats(1),))
def loop_index_wraps_at_zero(a):
    out = np.zeros_like(a)
    for i in range(len(a)):
        out[i] = a[i - 1] - a[-i]
    return out


@case(lambda: (floats(2, 3, 4),), lambda: (floats(3, 2),))
def ellipsis_and_newaxis(a):
    return a[..., 0], a[None, ..., None, -1], a[0, ..., 1], a[:, np.newaxis]


@case(lambda: (np.array(3.5),), lambda: (np.array(7, np.int8),))
def zero_dimensional_indexing(a):
    before = a[()]
    a[...] = 2
    return before, a[...], a[None], a + 1


@case(lambda: (floats(4), np.array([1, 1, 3, 1, -1]), floats(5)))
def repeated_indices_add_once(a, idx, v):
    a[idx] += v


@case(lambda: (floats(4), np.array([1, 1, 3, 1, -1]), floats(5)), lambda: (floats(4), ints(0), floats(0)))
def add_at_accumulates(a, idx, v):
    np.add.at(a, idx, v)
    np.maximum.at(a, idx - 1, v)


@case(lambda: (ints(3, 3), ints(12, hi=3), ints(12, hi=3, seed=1)))
def repeated_index_pairs(a, i, j):
    b = a.copy()
    a[i, j] += 1
    np.add.at(b, (i, j), 1)
    return b - a


@case(lambda: (floats(4, 5), np.array([3, 0]), np.array([1, 4, 2])))
def outer_indexing_two_spellings(a, i, j):
    block = a[i[:, None], j]
    a[np.ix_(i, j)] = -block
    return block


@case(lambda: (floats(3, 4, 5), np.array([0, 2])))
def separated_advanced_indices_move_first(a, i):
    return a[i, :, i], a[:, i, i], a[1, :, i], a[1][:, i]


@case(lambda: (floats(3, 4, 5), np.array([0, 2]), floats(2, 4)))
def assign_through_separated_indices(a, i, v):
    a[i, :, i + 1] = v


@case(lambda: (floats(4, 3),), lambda: (floats(3, 4).T,), lambda: (floats(4, 3)[::-1, ::-1],))
def mask_selects_and_assigns_in_c_order(a):
    mask = a > 0
    taken = a[mask]
    a[mask] = np.arange(mask.sum())
    return taken


@case(lambda: (floats(5, 4),), lambda: (-np.ones((2, 3)),))
def masks_on_one_axis(a):
    return a[a[:, 0] > 0], a[:, a[0] > 0], a[a[:, 1] > 0, -1]


@case(lambda: (floats(3, 4, 2), floats(3, 4) > 0))
def mask_over_leading_axes(a, mask):
    a[mask] = np.array([7.0, 8.0])
    return a[~mask]


@case(lambda: (floats(9),))
def mask_is_computed_before_each_write(a):
    a[a < 0] *= -3
    a[a > 1] = a[a > 1] - a[a > 1].mean()


@case(lambda: (np.arange(6.0), np.array([1, 0, 1, 0, 0, 1], bool)))
def different_masks_on_each_side(a, mask):
    a[mask] = a[~mask]


@case(lambda: (floats(6),))
def chained_fancy_assignment_is_lost(a):
    a[a > -9][0] = 100
    a[[1, 2]][:] = 200
    a[2:][[0, 1]] = 300


@case(lambda: (floats(4), np.array([1, 0, 1, 1])))
def zeros_and_ones_are_not_a_mask(a, flags):
    return a[flags], a[flags.astype(bool)], a[~flags], a[flags.astype(np.uint8)]


@case(lambda: (floats(300), np.array([255, 0, 128], np.uint8)), lambda: (floats(300), np.array([-128, 127], np.int8)))
def narrow_index_dtypes(a, idx):
    return a[idx], a[idx[0]], a[idx + 1]


@case(lambda: (floats(3, 4), (1, -2)), lambda: (floats(3, 4), [1, -2]))
def tuple_index_against_list_index(a, where):
    return a[where]


@case(lambda: (floats(4, 5),), lambda: (np.zeros((2, 2)),))
def nonzero_family(a):
    i, j = np.nonzero(a > 0.5)
    return i, j, a[np.where(a < 0)], np.argwhere(a > 1), np.flatnonzero(a.T > 0)


@case(lambda: (floats(4, 5),))
def pick_one_per_row(a):
    best = a.argmax(axis=1)
    top = a[np.arange(len(a)), best]
    a[np.arange(len(a)), best] = -np.inf
    return top, np.take_along_axis(a, np.argsort(a, axis=1)[:, -2:], axis=1)


@case(lambda: (floats(3, 4), ints(2, 2, lo=-4, hi=4)))
def take_with_axis_and_modes(a, idx):
    return np.take(a, idx), a.take(idx, axis=1), np.take(a[0], idx * 3, mode="wrap"), a[0].take(idx, mode="clip")


@case(lambda: (ints(5), floats(5) * 4), lambda: (ints(5, dtype=np.int8), floats(5) * 9))
def assignment_truncates_floats(a, x):
    a[:] = x
    a[0] = -2.9
    a[1] += 0.75


@case(lambda: (np.zeros(4, bool),))
def assignment_to_bool_tests_truth(flags):
    flags[0] = 0.25
    flags[1:] = np.array([256, 0, -1])


@case(lambda: (floats(3, 4),))
def assignment_broadcasts_and_drops_leading_ones(a):
    a[0] = np.ones((1, 1, 4))
    a[1:, :2] = [[5], [6]]
    a[:, 3] = 1, 2, 3


@case(lambda: (floats(5, 6),))
def slice_objects_in_variables(a):
    middle = slice(1, -1)
    corner = (slice(None, 2), slice(None, None, -2))
    a[middle, middle] *= 2
    return a[corner], a[np.s_[1:, 0]]


@case(lambda: (floats(4, 4),), lambda: (floats(1, 1),))
def triangle_and_diagonal_indices(a):
    upper = np.triu_indices(len(a), k=1)
    a.T[upper] = a[upper]
    a[np.diag_indices(len(a))] += 1
    return a[upper]


@case(lambda: (floats(3, 5),), lambda: (floats(2, 3, 4).T,))
def unravel_the_maximum(a):
    where = np.unravel_index(np.argmax(a), a.shape)
    return where, a[where]


@case(lambda: (ints(12, hi=4),), lambda: (ints(0),))
def stable_permutation_and_inverse(keys):
    order = np.argsort(keys, kind="stable")
    inverse = np.empty_like(order)
    inverse[order] = np.arange(order.size)
    return order, keys[order][inverse]


@case(lambda: (floats(3, 4),))
def empty_selections(a):
    a[2:1] = 5
    a[a > 99] = np.zeros(0)
    return a[[]], a[:, 4:], a[7:, 1], a[np.zeros((2, 0), int)]


@case(lambda: (floats(3, 4), np.array(1)))
def zero_dimensional_array_as_index(a, i):
    return a[i], a[i, i], a[i:], a[:, i]
