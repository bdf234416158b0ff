import numpy as np
from jit_support import case, floats, ints


def holed():
    return np.array([[1.0, np.nan, 3.0, np.nan], [4.0, -2.0, 4.0, 0.5], [np.nan, 7.0, -np.inf, 2.0]])


@case(lambda: (floats(2, 3, 4),), lambda: (floats(4, 3, 2).T,), lambda: (floats(2, 0, 1),))
def sums_over_axis_tuples(a):
    return a.sum(axis=(0, 2)), a.sum((-1, 1), keepdims=True), a.sum(axis=()), np.sum(a, axis=None, keepdims=True)


@case(lambda: (floats(2, 3, 4), 1), lambda: (floats(2, 3, 4), -1), lambda: (floats(5), 0))
def axis_is_an_argument(a, axis):
    return a.max(axis=axis), a - a.mean(axis, keepdims=True), np.cumsum(a, axis)


@case(lambda: (floats(2, 3, 4),))
def axis_is_a_loop_variable(a):
    for axis in range(a.ndim):
        a = a - a.mean(axis=axis, keepdims=True)
    return a


@case(
    lambda: (ints(6, lo=90, hi=127, dtype=np.int8),),
    lambda: (ints(6, lo=200, hi=256, dtype=np.uint8),),
    lambda: (floats(6) > 0,),
)
def small_types_widen_in_sum_not_in_max(a):
    return a.sum(), a.prod(), a.cumsum(), a.max(), a.mean()


@case(lambda: (ints(9, lo=90, hi=127, dtype=np.int8),))
def explicit_accumulator_dtype(a):
    return a.sum(dtype=np.int8), a.mean(dtype=np.float32), np.cumsum(a, dtype=np.uint8), a.prod(dtype=float)


@case(lambda: (floats(0),), lambda: (ints(0, 3),))
def empty_reductions_give_identities(a):
    return a.sum(), a.prod(axis=0), a.any(), a.all(), a.mean(), a.cumsum(), a.max(initial=-5)


@case(lambda: (floats(0, 3),), lambda: (floats(2, 1),))
def max_along_the_nonempty_axis(a):
    return a.max(axis=1), a.argmin(axis=1)


@case(lambda: (np.array([-0.0, 0.0]),), lambda: (np.array([0.0, -0.0]),), lambda: (np.full(70, -np.inf),))
def arg_extremes_of_equal_values(a):
    return np.argmax(a), np.argmin(a)


@case(lambda: (ints(9, 11, hi=3),), lambda: (ints(11, 9, hi=3).T,), lambda: (ints(9, 11, hi=3)[::-1, ::-1],))
def arg_extremes_take_first_tie_in_c_order(a):
    return a.argmax(), a.argmin(), a.argmax(axis=0), np.argmin(a, axis=-1, keepdims=True)


@case(lambda: (holed(),), lambda: (holed().T.astype(np.float32),))
def nan_wins_max_and_argmax(a):
    return a.max(), a.min(axis=1), a.argmax(), a.argmin(axis=0), np.ptp(a, axis=1), np.median(a, axis=1)


@case(lambda: (holed(),))
def nan_skipping_reductions(a):
    return np.nansum(a, axis=0), np.nanmean(a, axis=1), np.nanmax(a), np.nanargmin(a, axis=1), np.nanstd(a[:2])


@case(
    lambda: (-np.abs(floats(5)) - 1,), lambda: (np.array([2**64 - 1, 2**63], np.uint64),), lambda: (np.full(3, np.inf),)
)
def extremes_need_no_starting_value(a):
    return a.max(), a.min()


@case(lambda: (floats(3, 5),), lambda: (-np.ones((2, 2)),))
def reductions_with_where(a):
    keep = a > 0
    return a.sum(axis=1, where=keep), a.min(axis=0, where=keep, initial=9.0), np.mean(a, where=keep)


@case(lambda: (floats(12),), lambda: (-np.ones(3),), lambda: (holed(),))
def reductions_of_masked_selection(a):
    return a[a > 0].sum(), a[a > 0].mean(), a[a > 0].size, np.count_nonzero(a > 0), a[a > 0].prod()


@case(lambda: (floats(4, 5),), lambda: (ints(4, 5),), lambda: (floats(1, 3, dtype=np.float32),))
def variance_and_degrees_of_freedom(a):
    return a.var(), a.std(axis=0, ddof=1), np.var(a, axis=-1, keepdims=True)


@case(lambda: (1e9 + np.arange(8.0),))
def variance_far_from_zero(a):
    return a.var(), a.std(ddof=1)


@case(lambda: (np.full(1_000_000, 0.1, np.float32),))
def long_float32_sum_stays_accurate(a):
    return a.sum(), a.mean()


@case(lambda: (np.array([2**62, 2**62, 2**62]),))
def integer_mean_does_not_overflow(a):
    return a.mean(), a.sum()


@case(lambda: (ints(3, 4, lo=1, hi=5),), lambda: (floats(4, 3).T,))
def cumulative_operations(a):
    return a.cumsum(), np.cumprod(a, axis=1), np.cumsum(a[::-1], axis=0)[::-1]


@case(lambda: (floats(3, 4), np.zeros(5)))
def reductions_into_out(a, out):
    np.sum(a, axis=0, out=out[1:])
    np.cumsum(out, out=out)
    a.max(axis=1, out=a[:, 0])


@case(lambda: (ints(3, 4, lo=1),), lambda: (holed(),))
def ufunc_reduce_defaults_to_axis_zero(a):
    return np.add.reduce(a), np.subtract.reduce(a, axis=1), np.maximum.accumulate(a), np.logical_or.reduce(a > 5)


@case(lambda: (floats(8), np.array([0, 3, 3, 6])))
def reduceat_with_empty_segment(a, starts):
    return np.add.reduceat(a, starts)


@case(lambda: (ints(3, 4, hi=2),), lambda: (holed(),))
def truth_reductions_of_numbers(a):
    return a.any(axis=0), np.all(a, axis=1, keepdims=True), np.count_nonzero(a, axis=0), any(a[0]), all(a[1])


@case(lambda: (floats(3, 4),), lambda: (ints(2, 2, dtype=np.int8),))
def builtin_sum_runs_over_first_axis(a):
    return sum(a), sum(a[0], 10), max(a[:, 0]), min(a.shape)


@case(lambda: (floats(7),), lambda: (ints(4, 3),))
def median_and_quantiles(a):
    return np.median(a), np.median(a, axis=0), np.percentile(a, 30), np.quantile(a, [0.0, 0.75, 1.0])


@case(lambda: (floats(3, 4), ints(4, lo=1)))
def weighted_average_and_covariance(a, w):
    return np.average(a, axis=1, weights=w), np.cov(a), np.corrcoef(a[0], a[1])


@case(lambda: (np.array([5, 3, 200, 0], np.uint8),), lambda: (floats(3, 4),), lambda: (np.array([True, False, False]),))
def differences(a):
    return np.diff(a), np.diff(a, n=2, axis=0), np.diff(a, prepend=a[..., :1])


@case(lambda: (np.array([0.0, 0.25, 0.5, 1.0, 1.0, -0.1, 1.1, np.nan]),), lambda: (floats(0),))
def histogram_last_bin_is_closed(a):
    return np.histogram(a, bins=4, range=(0, 1))


@case(lambda: (floats(40),), lambda: (np.full(4, 3.0),), lambda: (ints(5, 6),))
def histogram_finds_its_own_range(a):
    counts, edges = np.histogram(a)
    return counts, edges


@case(lambda: (np.arange(11) * 0.1,), lambda: (np.arange(11) / 10,))
def histogram_values_on_rounded_edges(a):
    return np.histogram(a, 10, (0.0, 1.0))[0]


@case(lambda: (floats(30), np.abs(floats(30, seed=1))), lambda: (floats(30), ints(30, lo=1)))
def histogram_uneven_bins_and_weights(a, w):
    edges = np.array([-2.0, -0.5, 0.0, 0.1, 3.0])
    return np.histogram(a, edges, weights=w)[0], np.histogram(a, bins=edges, density=True)[0]


@case(lambda: (ints(12, hi=5), floats(12)), lambda: (ints(3, lo=8, hi=12, dtype=np.uint8), ints(3)))
def bincount_length_depends_on_data(labels, w):
    return np.bincount(labels), np.bincount(labels, weights=w, minlength=7)


@case(lambda: (np.array([1.0, 2.0, 2.0, 5.0]), np.array([0.0, 2.0, 5.0, 9.0, np.nan])))
def searching_sorted_edges(edges, x):
    return np.searchsorted(edges, x), edges.searchsorted(x, side="right"), np.digitize(x, edges)


@case(lambda: (holed(),), lambda: (ints(3, 4),))
def sort_puts_nan_last(a):
    return np.sort(a), np.sort(a, axis=0), np.sort(a, axis=None), np.argsort(a, kind="stable")


@case(lambda: (np.array(2.5),), lambda: (3,))
def reductions_of_scalars(x):
    return np.sum(x), np.max(x), np.mean(x), np.argmax(x), np.cumsum(x)
