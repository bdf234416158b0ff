import numpy as np
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(
    state: Array,
    x: Array,
    z: Array,
    dt: Array,
    dt_bias: Array,
    a: Array,
    b_in: Array,
    c_out: Array,
    skip: Array,
    y: Array,
) -> tuple[Array, Array]:
    for b in prange(state.shape[0]):
        for h in range(state.shape[1]):
            v = dt[b, h] + dt_bias[h]
            step = v if v > 20 else np.log1p(np.exp(v))
            decay = np.exp(step * a[h])
            for p in range(state.shape[2]):
                drive = step * x[b, h, p]
                total = np.float32(0)
                for n in range(state.shape[3]):
                    s = decay * state[b, h, p, n] + drive * b_in[b, n]
                    state[b, h, p, n] = s
                    total += s * c_out[b, n]
                gate = z[b, h, p] / (np.float32(1) + np.exp(-z[b, h, p]))
                y[b, h, p] = (total + skip[h] * x[b, h, p]) * gate
    return state, y


def case() -> Case:
    batch, heads, width, modes = 16, 48, 64, 128
    y = np.empty((batch, heads, width), np.float32)
    arguments = [
        uniform(batch, heads, width, modes),
        uniform(batch, heads, width),
        uniform(batch, heads, width, low=-3, high=3, seed=1),
        uniform(batch, heads),
        uniform(heads, low=-5, high=-2),
        uniform(heads, low=-16, high=-1, seed=1),
        uniform(batch, modes),
        uniform(batch, modes, seed=1),
        uniform(heads, seed=2),
    ]
    peers = {
        "Numba": lambda state, x, z, dt, dt_bias, a, b_in, c_out, skip: loops(
            state, x, z, dt, dt_bias, a, b_in, c_out, skip, y
        )
    }
    return Case(arguments, peers)
