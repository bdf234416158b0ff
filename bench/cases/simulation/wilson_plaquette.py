import numba
import numpy as np

from cases import Array, Case, parallel_jit


@parallel_jit
def plaquettes(u: Array, nt: int, nz: int, ny: int, nx: int) -> Array:
    result = np.empty(len(u), np.float32)
    for t in numba.prange(nt):
        ahead = np.empty(4, np.uint64)
        for z in range(nz):
            for y in range(ny):
                for x in range(nx):
                    s = ((t * nz + z) * ny + y) * nx + x
                    ahead[0] = s + nz * ny * nx * (1 if t + 1 < nt else 1 - nt)
                    ahead[1] = s + ny * nx * (1 if z + 1 < nz else 1 - nz)
                    ahead[2] = s + nx * (1 if y + 1 < ny else 1 - ny)
                    ahead[3] = s + (1 if x + 1 < nx else 1 - nx)
                    total = np.float32(0)
                    for m in range(4):
                        for n in range(m):
                            a, b, c, d = u[s, m], u[ahead[m], n], u[s, n], u[ahead[n], m]
                            for i in range(0, 9, 3):
                                for j in range(3):
                                    one = a[i] * b[j] + a[i + 1] * b[j + 3] + a[i + 2] * b[j + 6]
                                    other = c[i] * d[j] + c[i + 1] * d[j + 3] + c[i + 2] * d[j + 6]
                                    total += one.real * other.real + one.imag * other.imag
                    result[s] = total / 18
    return result


def with_numba(link: Array) -> Array:
    lattice = link.shape[:4]
    return plaquettes(link.view(np.complex64).reshape(-1, 4, 9), *lattice).reshape(lattice)


def case() -> Case:
    noise = np.random.default_rng(0).standard_normal((24, 12, 12, 12, 4, 3, 3, 2)).view(np.complex128)[..., 0]
    unitary, triangle = np.linalg.qr(np.eye(3) + 0.2 * noise)
    unitary *= np.sign(np.diagonal(triangle, axis1=-2, axis2=-1).real)[..., None, :]  # stay near the identity
    special = unitary / np.linalg.det(unitary)[..., None, None] ** (1 / 3)
    link = np.ascontiguousarray(np.stack([special.real, special.imag], axis=-1), np.float32)
    return Case([link], {"numba": with_numba})
