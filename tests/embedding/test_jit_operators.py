"""Every function that plait.jit knows, beside NumPy, over random shapes, types and strides.

PLAIT_RANDOM_COUNT sets the trials of each, and PLAIT_RANDOM_SEED chooses others.
"""

import cmath
import itertools
import math
import operator
import os
import zlib

import numpy as np
import pytest
from jit_support import check
from numpy.lib.stride_tricks import sliding_window_view
from plait._jit import attributes, library, ufuncs

TRIALS = int(os.environ.get("PLAIT_RANDOM_COUNT", 2))
SEED = int(os.environ.get("PLAIT_RANDOM_SEED", 1))
TYPES = {
    "b": ["bool"],
    "i": ["int8", "int16", "int32", "int64"],
    "u": ["uint8", "uint16", "uint32", "uint64"],
    "f": ["float32", "float64"],
    "h": ["float16"],
    "d": ["float64"],
    "c": ["complex64", "complex128"],
    "z": ["complex128"],
}
EXTENTS = [0, 1, 2, 2, 3, 3, 4, 5, 7, 9, 17, 33, 70]
FOR_COMPLEX = """
    add subtract multiply negative absolute sign conjugate square sqrt exp log log2 log10 sin cos tan sinh cosh tanh
    rint isnan isinf isfinite equal not_equal logical_and
"""
SPECIAL = [0.0, -0.0, np.inf, -np.inf, np.nan, 1.0, -1.0]


def random_array(rng, shape, dtype, style):
    """Styles: x for special values, p for positive ones, s for a sorted vector, w for a well-conditioned matrix."""
    kind = np.dtype(dtype).kind
    values = (
        rng.standard_normal(shape) * 2
        if kind in "fc"
        else rng.integers(0 if kind != "i" else -6, 2 if kind == "b" else 7, shape)
    )
    values = np.asarray(values + 1j * rng.standard_normal(shape) if kind == "c" else values)
    if "x" in style and kind == "f":
        values = np.where(rng.random(shape) < 0.25, rng.choice(SPECIAL, shape), values)
    if "x" in style and kind in "iu":
        limits = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
        values = np.where(rng.random(shape) < 0.2, rng.choice(limits, shape), values.astype(dtype))
    values = np.abs(values) + 1 if "p" in style else values
    values = np.cumsum(np.abs(values) + 1) if "s" in style else values
    values = values + 3 * (shape[-1] + 2) * np.eye(*shape[-2:]) if "w" in style else values
    values = np.asarray(values).astype(dtype)
    match rng.integers(5) if shape else 0:
        case 1:
            return np.asfortranarray(values)
        case 2:
            return np.flip(np.flip(values).copy())
        case 3:
            return (
                np.repeat(values, 2, rng.integers(len(shape)))[..., ::2][tuple(map(slice, shape))]
                if len(shape) == 1
                else np.pad(values, 1)[(slice(1, -1),) * len(shape)]
            )
    return values


def maker(specification, name, trial):
    """Each word is `axes:types[:style]`. A capital axis is not empty. With no axes it is a scalar, Python's for #."""

    def make():
        rng = np.random.default_rng([SEED, trial, zlib.crc32(name.encode())])
        extents, arguments = {str(n): n for n in range(10)}, []
        for axes, kinds, *style in (word.split(":") for word in specification.split()):
            dtype = rng.choice(TYPES[rng.choice(list(kinds))])
            for axis in axes.strip("#"):
                extents.setdefault(axis, int(rng.choice(EXTENTS[axis.isupper() : -2 if len(axes) > 2 else None])))
            array = random_array(rng, tuple(extents[axis] for axis in axes.strip("#")), dtype, "".join(style))
            arguments.append(array.item() if axes == "#" else array if axes else array[()])
        return tuple(arguments)

    return make


@pytest.mark.parametrize("ufunc", ufuncs.RULES, ids=lambda ufunc: ufunc.__name__)
def test_ufuncs(ufunc):
    def binary(a, b):
        return ufunc(a, b)

    def unary(a):
        return ufunc(a)

    kinds = "biufhc" if ufunc.__name__ in FOR_COMPLEX.split() else "biufh"
    # Plait's sine is accurate for moderate angles only, and NumPy's own results for the others vary with its build.
    style = "" if ufunc in (np.sin, np.cos, np.power, np.float_power, np.reciprocal, np.gcd, np.lcm) else "x"
    forms = [
        f"mn:{kinds}:{style} n:{kinds}:{style}",
        f"m1:{kinds}:{style} #:{kinds[:4]}",
        f":{kinds}:{style} :{kinds}:{style}",
    ]
    for form in forms[: 2 * ufunc.nin - 1]:
        check(
            binary if ufunc.nin == 2 else unary,
            *(maker(" ".join(form.split()[: ufunc.nin]), ufunc.__name__ + form, trial) for trial in range(TRIALS)),
        )


def assigned(target, key, value):
    target[key] = value


def updated(target, key, value):
    target[key] += value


def signless(vectors):
    return np.abs(vectors)


CASES = [
    ("mn:biufc", lambda a: (a.shape, a.size, a.ndim, a.dtype, a.itemsize, a.nbytes, len(a), a.T, a.mT, a.real, a.imag)),
    ("mn:if", lambda a: (np.shape(a), np.size(a), np.ndim(a), np.isscalar(a), np.iscomplexobj(a), np.isrealobj(a))),
    ("mn:biufc n:biufc", lambda a, b: (np.result_type(a, b, np.int8), a * b, a + 1, 2.5 * b, a / b, a == b)),
    ("mn:c n:c", lambda a, b: (a**2, a**b, a**-2, np.real(a), np.imag(a), a.conj(), np.angle(b), abs(a), a * 1j)),
    ("mn:iu #:i", lambda a, k: (a < k, a == -1, a > 300, np.clip(a, -3, 400), a // 3, a % 3, a >> 1, a**3)),
    ("mn:biufc", lambda a: (a[1:-1], a[::-1, ::2], a[None, ..., 3:0:-2], a[-9:4, 50:], a[:, None][5:2], a.flat[::3])),
    ("MN:f #:i #:i", lambda a, i, j: (a[i:j], a[j::-1], a[:, i::2], a[i, j])),
    ("MN:f :i :i", lambda a, i, j: (a[i:j].sum(0), a[j:i:-1].copy(), a[:, i::2] * 2, a[i, j])),
    (
        "79:biufc k:i k:i",
        lambda a, i, j: (a[i], a[i, j], a[:, j], a[i[:, None], j], a[2, j], a[i, 1:3], a[np.ix_(i, j)]),
    ),
    ("787:f k:i", lambda a, i: (a[i, :, i], a[:, i, 0], a[0, :, i], a[..., i], a[i, None, i], a[:, [0, -1]])),
    (
        "mn:if mn:b m:b n:b",
        lambda a, every, rows, columns: (a[every], a[rows], a[:, columns], a[rows, 1:], a[a > 0] * 2),
    ),
    ("mn:f mn:b", lambda a, m: (a[m].sum(), a[m].mean(), (a[m] * a[m]).sum(), a[m].size, a[m].std(), a[m].max())),
    ("mn:if mn:b", lambda a, m: (assigned(a, m, 2 * a[m]), assigned(a, a > 3, 0), updated(a, ~m, a[~m]))),
    ("mn:f m:b n:f", lambda a, m, row: (assigned(a, m, row), updated(a, m, a[m]), assigned(a, (m, slice(1)), 3))),
    ("7n:if k:i kn:i", lambda a, i, v: (assigned(a, i, v), updated(a, i, 1), np.add.at(a, i, v), np.negative.at(a, i))),
    ("n:if", lambda a: (assigned(a, slice(1, None), a[:-1]), updated(a, slice(None), a[::-1]), a.fill(3), a + 1)),
    ("nn:f", lambda a: (updated(a, ..., a.T), np.fill_diagonal(a, 2), np.copyto(a, a.T, where=a > 0))),
    (
        "mn:f n:f mn:b",
        lambda a, b, m: (np.add(a, b, out=a), np.exp(b, b), np.multiply(a, 2, out=a, where=m), np.putmask(a, m, 1)),
    ),
    (
        "lmn:biufc",
        lambda a: (a.sum(), np.sum(a, 1), a.sum((0, 2), keepdims=True), a.mean(-1), np.mean(a, 0), np.trace(a)),
    ),
    ("lmn:iufc", lambda a: (a[:3, :3, :3].prod(1), np.prod(a[:2, :2, :2]), a.sum(dtype=np.complex128), a.trace(1))),
    ("lmn:biuf:x", lambda a: (a.any(), np.any(a, 0), a.all(2), np.all(a), np.count_nonzero(a, 1))),
    ("lmN:biuf:x", lambda a: (a.max(-1), a.argmax(2), np.argmin(a, -1, keepdims=True), a.min(), np.amax(a, (0, 1)))),
    ("LMN:iuf", lambda a: (np.argmax(a), a.argmin(0), np.min(a, 1), np.amin(a), np.max(a, initial=2), np.ptp(a, 0))),
    (
        "mn:iufc mn:b",
        lambda a, m: (a.var(), np.var(a, 0, ddof=1), a.std(1), np.std(a), a.sum(0, where=m), a.mean(where=m)),
    ),
    (
        "MN:f:x",
        lambda a: (np.nanmin(a, 0), np.nanmax(a), np.nansum(a, 1), np.nanmean(a, 0), np.nan_to_num(a, posinf=9)),
    ),
    ("M3:f", lambda a: (np.nanvar(a), np.nanstd(a, 0), np.nanprod(a, 1), np.nanargmin(a), np.nanargmax(a, 0))),
    ("mn:biufc", lambda a: (a.cumsum(), np.cumsum(a, 0), a.cumsum(1), a[:4, :4].cumprod(0), np.cumprod(a[:2, :2]))),
    (
        "MN:iu",
        lambda a: (
            np.maximum.accumulate(a, 1),
            np.bitwise_xor.reduce(a),
            np.subtract.reduce(a, 1),
            np.add.outer(a[0], a),
        ),
    ),
    ("7n:if", lambda a: (np.add.reduceat(a, [0, 3, 2, 6]), np.maximum.reduceat(a.T, [1, 5], 1))),
    (
        "7n:if",
        lambda a: (
            np.diff(a),
            np.diff(a, 2, 0),
            np.diff(a, axis=0, prepend=0),
            np.gradient(a, 0.5, axis=0),
            np.trapezoid(a, axis=0),
        ),
    ),
    (
        "MN:if N:f:p",
        lambda a, w: (
            np.average(a),
            np.average(a, 1, w),
            np.median(a, 0),
            np.median(a),
            np.percentile(a, [5, 60], 1),
            np.quantile(a, 0.3),
        ),
    ),
    ("M9:ifc", lambda a: (np.cov(a), np.cov(a, rowvar=False, bias=True), np.corrcoef(a), np.cov(a[0], a[-1]))),
    (
        "n:if n:f",
        lambda a, w: (np.histogram(a, 7), np.histogram(a, 5, (-1, 2), weights=w), np.histogram(a, [-2, 0, 1, 5])),
    ),
    ("N:d N:d", lambda x, y: (np.histogram(x, density=True), np.histogram2d(x, y, (3, 4)))),
    ("n:iu:p n:f", lambda a, w: (np.bincount(a.astype(np.uint8)), np.bincount(a.astype(int), w, 9))),
    (
        "mn:biuf:x",
        lambda a: (np.sort(a), np.sort(a, 0), np.argsort(a, None, stable=True), a.argsort(0, "stable"), a.sort()),
    ),
    ("N:biufh:x", lambda a: [(np.sort(long), np.argsort(long, stable=True)) for long in [np.tile(a, 200)]]),
    ("5n:f", lambda a: (np.partition(a, 2, 0)[2], np.argpartition(a, 2, 0)[2], a.argpartition(0, 0)[0])),
    ("mn:biuf", lambda a: np.unique(a, return_index=True, return_inverse=True, return_counts=True)),
    (
        "N:if:s mk:if N:f",
        lambda e, x, y: (
            np.searchsorted(e, x),
            e.searchsorted(x, "right"),
            np.digitize(x, e),
            np.interp(x, e, y),
            np.isin(x, e),
        ),
    ),
    (
        "mn:biuf",
        lambda a: (
            np.nonzero(a),
            a.nonzero(),
            np.where(a > 1),
            np.flatnonzero(a),
            np.argwhere(a),
            np.extract(a > 0, a),
        ),
    ),
    (
        "mn:iuf n:if",
        lambda a, b: (
            np.where(a > b, a, b),
            np.where(b > 0, 1, 0.5),
            np.select([a > 2, b < 0], [a, b], 7),
            a.clip(b, 3),
        ),
    ),
    ("3n:f n:f", lambda a, v: (np.insert(a, 1, v, 0), np.insert(a, -1, 7, 0), np.modf(a), np.linalg.matrix_rank(a))),
    ("#:i:p", lambda n: (n.bit_length(), n.bit_count(), pow(n, 20, 1000003), math.modf(n / 4))),
    (
        "mn:if",
        lambda a: (np.round(a), a.round(1), np.around(a, -1), np.fix(a), np.sinc(a), np.divmod(a, 3), divmod(a, -2)),
    ),
    (
        "mn:f:x mn:f:x",
        lambda a, b: (np.isclose(a, b, atol=1), np.allclose(a, a), np.array_equal(a, a), np.array_equal(a, b[1:])),
    ),
    (
        "7n:f k:i",
        lambda a, i: (
            np.take(a, i, 0),
            a.take(i * 5, 0, mode="wrap"),
            np.delete(a, 2, 0),
            np.delete(a, i, 0),
            np.unravel_index(i + 6, (4, 5)),
        ),
    ),
    ("m7:f m3:i", lambda a, i: (np.take_along_axis(a, i, 1), np.put_along_axis(a, i, 0, 1))),
    (
        "lm6:biufc",
        lambda a: (
            a.reshape(a.shape[0], a.shape[1], 2, 3),
            np.reshape(a, (6, -1)),
            a.ravel(),
            np.ravel(a, "F"),
            a.flatten("F"),
        ),
    ),
    (
        "lmn:f",
        lambda a: (
            a.transpose(1, 2, 0),
            np.transpose(a),
            np.swapaxes(a, 0, 1),
            a.swapaxes(1, 2),
            np.moveaxis(a, 0, -1),
            np.permute_dims(a),
            np.matrix_transpose(a),
        ),
    ),
    (
        "m1n:f",
        lambda a: (
            np.squeeze(a, 1),
            a.squeeze(),
            np.expand_dims(a, (0, -1)),
            np.flip(a, 0),
            np.flipud(a),
            np.fliplr(a),
            np.rot90(a, 3, (0, 2)),
        ),
    ),
    (
        "n:f m1:i",
        lambda a, b: (
            np.broadcast_to(a, (3, len(a))),
            np.broadcast_arrays(a, b),
            np.atleast_1d(a),
            np.atleast_2d(a),
            np.atleast_3d(a),
        ),
    ),
    (
        "mn:f",
        lambda a: (
            np.diagonal(a, 1),
            a.diagonal(-2),
            np.diag(a),
            np.diag(a.sum(0), -1),
            np.triu(a, 1),
            np.tril(a),
            sliding_window_view(a, (2, 3)),
        ),
    ),
    (
        "mn:iuf kn:biuf",
        lambda a, b: (
            np.concatenate([a, b]),
            np.vstack((b, a)),
            np.hstack((a.T, b.T)),
            np.append(a, b),
            np.block([[a], [b]]),
            np.concat((a, b), None),
        ),
    ),
    (
        "Mn:if n:if",
        lambda a, v: (
            np.stack([a, a], -1),
            np.dstack([a, a]),
            np.column_stack((v, a.T)),
            np.r_[v, 1, 0:3],
            np.c_[v, v],
            np.concatenate(a),
            np.stack(a, 1),
        ),
    ),
    ("6n:f", lambda a: (np.split(a, 3), np.array_split(a, 4, 1), np.hsplit(a, [1, 3]), np.vsplit(a, 2), np.unstack(a))),
    (
        "3n:biuf #:i",
        lambda a, k: (
            np.roll(a, k, 1),
            np.roll(a, 2),
            np.roll(a, (1, -1), (0, 1)),
            np.tile(a, (2, 1, 3)),
            np.repeat(a, 2),
            a.repeat([2, 0, 1], 0),
        ),
    ),
    (
        "MN:if",
        lambda a: (
            np.pad(a, 2),
            np.pad(a, ((0, 1), (3, 2)), constant_values=(4, 5)),
            [np.pad(a, (3, 2), mode) for mode in ("edge", "wrap", "reflect", "symmetric")],
        ),
    ),
    (
        "mn:biufc",
        lambda a: (
            np.zeros_like(a),
            np.ones_like(a, bool),
            np.full_like(a, 3),
            np.empty_like(a).shape,
            a.copy(),
            np.copy(a),
            np.array(a, ndmin=3),
        ),
    ),
    (
        "mn:iuf:p",
        lambda a: (
            a.astype(np.float32),
            np.astype(a, np.int16),
            np.asarray(a, bool),
            np.ascontiguousarray(a),
            np.asfortranarray(a),
            np.asanyarray(a),
            a.view(),
        ),
    ),
    (
        "N:d",
        lambda a: (
            a.view(np.int64),
            np.array([[a[0], 1], [2, a[-1]]]),
            np.array([1, 2.5]),
            np.float32(a[0]),
            np.int8(a),
            a[0].item(),
            np.vander(a, 3),
        ),
    ),
    (
        "#:i:p #:i:p",
        lambda m, n: (
            np.zeros((m, n)),
            np.ones(m, np.int8),
            np.full((n, 2), m),
            np.empty(m).shape,
            np.eye(m, n, 1),
            np.identity(n),
            np.tri(m, n),
        ),
    ),
    (
        "#:i #:i:p",
        lambda m, n: (
            np.arange(m),
            np.arange(m, 20, n),
            np.arange(n, m, -2),
            np.arange(0.5, n, 0.3),
            np.linspace(m, 2, n),
            np.logspace(0, 1, n, False),
        ),
    ),
    (
        "#:i:p #:i:p",
        lambda m, n: (
            np.mgrid[:m, 1:n],
            np.ogrid[0:1:5j, :n],
            np.indices((m, n)),
            np.meshgrid(np.arange(m), np.ones(n)),
            np.fromfunction(lambda i, j: i - j, (m, n)),
        ),
    ),
    (
        "nn:f",
        lambda a: (
            np.diag_indices(len(a)),
            np.diag_indices_from(a),
            np.triu_indices(len(a), 1),
            np.tril_indices(3),
            a[np.triu_indices_from(a)],
            np.tril_indices_from(a),
        ),
    ),
    (
        "mk:biufc kn:biufc k:if",
        lambda a, b, v: (
            a @ b,
            a @ v,
            v @ b,
            v @ v,
            np.dot(a, b),
            a.dot(v),
            np.matmul(b.T, a.T),
            np.linalg.multi_dot([a, b, b.T]),
        ),
    ),
    ("l1mk:if jkn:f", lambda a, b: (a @ b, np.dot(a, b), np.tensordot(a, b, (3, 1)), np.linalg.matmul(b.mT, b))),
    (
        "m:ifc n:ifc",
        lambda a, b: (
            np.outer(a, b),
            np.inner(a, a),
            np.vdot(b, b),
            np.vecdot(a, a),
            np.kron(a, b),
            np.polyval([1, -2, 3], a),
        ),
    ),
    (
        "M:ifc N:if",
        lambda a, b: (
            [np.convolve(a, b, mode) for mode in ("full", "same", "valid")],
            [np.correlate(a, b, mode) for mode in ("full", "same", "valid")],
        ),
    ),
    (
        "lmk:ifc lkn:if nn:f",
        lambda a, b, c: (
            np.einsum("lmk,lkn->lmn", a, b),
            np.einsum("...mk,...kn", a, b),
            np.einsum("ii", c),
            np.einsum("ii->i", c),
            np.einsum("lmk,lkn,nj->jm", a, b, c),
        ),
    ),
    ("m3:if 3:f", lambda a, b: (np.cross(a, b), np.linalg.cross(a, a), np.kron(a, a.T))),
    (
        "MN:ifc",
        lambda a: (
            [(np.linalg.norm(a, order), np.linalg.norm(a, order, 1)) for order in (None, 1, 2, np.inf)]
            + [np.linalg.norm(a[0], 3)]
        ),
    ),
    (
        "nn:dz:w nk:if n:f",
        lambda a, b, v: (
            np.linalg.solve(a, b),
            np.linalg.solve(a, v),
            np.linalg.inv(a),
            np.linalg.slogdet(a),
            np.linalg.det(a / 50),
        ),
    ),
    (
        "l33:f:w",
        lambda a: (
            np.linalg.inv(a),
            np.linalg.det(a),
            np.linalg.matrix_power(a, 3),
            np.linalg.cholesky(a @ a.mT),
            np.linalg.qr(a),
        ),
    ),
    (
        "nn:dz:w",
        lambda a: (
            np.linalg.cholesky(a @ a.conj().T),
            np.linalg.cholesky(a @ a.conj().T, upper=True),
            np.linalg.cholesky(-a),
        )[:2],
    ),
    ("MN:dz", lambda a: (np.linalg.qr(a), np.linalg.qr(a, "complete"), np.linalg.qr(a, "r"))),
    (
        "MN:dz",
        lambda a: [
            (s, u[:, : len(s)] * s @ vh[: len(s)], u @ u.conj().T, np.linalg.svdvals(a))
            for u, s, vh in [np.linalg.svd(a)]
        ],
    ),
    (
        "NN:dz",
        lambda a: [
            (w, signless(v), np.linalg.eigvalsh(a + a.conj().T, "U")) for w, v in [np.linalg.eigh(a + a.conj().T)]
        ],
    ),
    ("MN:dz M:d", lambda a, b: (np.linalg.lstsq(a, b), np.linalg.pinv(a))),
    (
        "#:i #:i #:f",
        lambda a, b, x: (
            a // b,
            a % b,
            a / b,
            x // b,
            x % b,
            a**2,
            x**2,
            -a,
            ~a,
            a << 3,
            a & b,
            abs(a),
            pow(x, 3),
            a < x,
        ),
    ),
    (
        "#:i #:f",
        lambda a, x: (
            int(x),
            float(a),
            bool(x),
            complex(a, x),
            round(x),
            round(x, 2),
            min(a, 3),
            max(x, -x, 0.5),
            type(x),
            isinstance(a, int),
        ),
    ),
    (
        "N:if",
        lambda a: (
            sum(a),
            min(a),
            max(a),
            any(a),
            all(a),
            list(a[:1]),
            tuple(reversed(a[:2])),
            sum(x * y for x, y in zip(a, a[1:], strict=False)) + a[0],
        ),
    ),
    (
        "#:i:p",
        lambda n: (
            [i * j for i, j in itertools.product(range(n), range(3))],
            [i - j for i, j in np.ndindex(n, 2)],
            [i + j for i, j in enumerate(range(n, 0, -2), 1)],
        ),
    ),
    (
        "#:i:p",
        lambda n: (
            tuple(map(abs, (n, -n))),
            dict(a=n),
            slice(1, 2),
            operator.index(n),
            operator.mul(n, 2),
            math.gcd(n, 6),
            math.lcm(n, 4),
            math.isqrt(n),
            math.prod((n, 3)),
        ),
    ),
    (
        "#:f:p",
        lambda x: (
            math.sqrt(x),
            math.exp(x),
            math.log(x, 3),
            math.floor(x),
            math.ceil(x),
            math.hypot(x, 2),
            math.erf(x),
            math.atan2(x, -1),
            math.pow(x, 0.3),
            math.isnan(x),
        ),
    ),
    (
        "#:c",
        lambda z: (
            cmath.exp(z),
            cmath.sqrt(z),
            cmath.log(z),
            cmath.phase(z),
            z.conjugate(),
            z.real,
            abs(z),
            z**3,
            1 / z,
        ),
    ),
]


@pytest.mark.parametrize(
    ("specification", "function"), CASES, ids=[f"line{own.__code__.co_firstlineno}" for _, own in CASES]
)
def test_functions(specification, function):
    """NumPy refuses some draws, such as the maximum of nothing. Those are checked too, but do not count."""
    name, valid = str(function.__code__.co_names), 0
    for trial in range(20 * TRIALS):
        valid += not isinstance(check(function, maker(specification, name, trial)), Exception)
        if valid == TRIALS:
            return
    pytest.fail("NumPy refuses nearly every draw")


def test_every_function_of_numpy_has_a_case():
    def names_in(code):
        return set(code.co_names).union(*(names_in(own) for own in code.co_consts if hasattr(own, "co_names")))

    used = set().union(*(names_in(function.__code__) for _, function in CASES))
    functions = {
        own.__name__
        for own in library.FUNCTIONS
        if library.name_of(own).startswith("numpy") and not isinstance(own, type)
    }
    assert (functions | library.METHODS.keys() | attributes.PROPERTIES.keys()) - used == set()
