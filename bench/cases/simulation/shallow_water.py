import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(h: Array, hu: Array, hv: Array, r: float, h2: Array, hu2: Array, hv2: Array) -> tuple[Array, Array, Array]:
    for row in prange(h2.shape[0]):
        y = np.int64(row)
        for x in range(h2.shape[1]):
            hn, hs, hw, he = h[y, x + 1], h[y + 2, x + 1], h[y + 1, x], h[y + 1, x + 2]
            un, us, uw, ue = hu[y, x + 1], hu[y + 2, x + 1], hu[y + 1, x], hu[y + 1, x + 2]
            vn, vs, vw, ve = hv[y, x + 1], hv[y + 2, x + 1], hv[y + 1, x], hv[y + 1, x + 2]
            north, south, west, east = vn / hn, vs / hs, uw / hw, ue / he
            flux_u = ue * east - uw * west + 4.905 * (he * he - hw * hw) + us * south - un * north
            flux_v = ve * east - vw * west + 4.905 * (hs * hs - hn * hn) + vs * south - vn * north
            h2[y, x] = 0.25 * (hn + hs + hw + he) - 0.5 * r * (ue - uw + vs - vn)
            hu2[y, x] = 0.25 * (un + us + uw + ue) - 0.5 * r * flux_u
            hv2[y, x] = 0.25 * (vn + vs + vw + ve) - 0.5 * r * flux_v
    return h2, hu2, hv2


def case() -> Case:
    h = uniform(702, 802, dtype=np.float64, low=1, high=2)
    hu, hv = (uniform(702, 802, dtype=np.float64, seed=seed) for seed in (1, 2))
    h2, hu2, hv2 = (np.empty((700, 800)) for _ in range(3))
    return Case([h, hu, hv, 0.05], {"Numba": lambda h, hu, hv, r: loops(h, hu, hv, r, h2, hu2, hv2)}, 1e-10)
