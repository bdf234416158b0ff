import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(u: Array, psi: Array, chi: Array) -> None:
    nt, nz, ny, nx = psi.shape[:4]
    for slab in prange(nt):
        # The counter of a prange is unsigned, and the tuples below need one type.
        t = np.int64(slab)
        tp, tm = (t + 1) % nt, (t - 1) % nt
        for z in range(nz):
            zp, zm = (z + 1) % nz, (z - 1) % nz
            for y in range(ny):
                yp, ym = (y + 1) % ny, (y - 1) % ny
                for x in range(nx):
                    xp, xm = x + 1 if x + 1 < nx else 0, x - 1 if x > 0 else nx - 1
                    ahead = ((t, z, y, xp), (t, z, yp, x), (t, zp, y, x), (tp, z, y, x))
                    behind = ((t, z, y, xm), (t, z, ym, x), (t, zm, y, x), (tm, z, y, x))
                    for a in range(3):
                        total = np.complex64(0)
                        for mu in range(4):
                            t1, z1, y1, x1 = ahead[mu]
                            t0, z0, y0, x0 = behind[mu]
                            for b in range(3):
                                total += u[t, z, y, x, mu, a, b] * psi[t1, z1, y1, x1, b]
                                total -= np.conj(u[t0, z0, y0, x0, mu, b, a]) * psi[t0, z0, y0, x0, b]
                        chi[t, z, y, x, a] = total


def as_complex(pairs: Array) -> Array:
    return pairs.view(np.complex64)[..., 0]


def case() -> Case:
    lattice = (16, 12, 12, 12)
    chi = np.empty((*lattice, 3, 2), np.float32)

    def dslash(u: Array, psi: Array) -> Array:
        loops(as_complex(u), as_complex(psi), as_complex(chi))
        return chi

    return Case([uniform(*lattice, 4, 3, 3, 2), uniform(*lattice, 3, 2)], {"Numba": dslash})
