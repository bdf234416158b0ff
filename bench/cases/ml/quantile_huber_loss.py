import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def with_numba(
    online: Array, following: Array, action: Array, reward: Array, done: Array, gamma: float, kappa: float
) -> tuple[Array, Array]:
    batch, actions, n = online.shape
    f = np.float32
    bound, scale = f(kappa), f(1 / (kappa * n))
    tau = (np.arange(n).astype(np.float32) + f(0.5)) / f(n)
    loss, gradient = np.empty(batch, np.float32), np.zeros((batch, n), np.float32)
    for b in numba.prange(batch):
        greedy, most = 0, f(-1e30)
        for a in range(actions):
            worth = f(0)
            for j in range(n):
                worth += following[b, a, j]
            if worth > most:
                greedy, most = a, worth
        discount = f(0) if done[b] else f(gamma)
        taken = online[b, action[b]]
        total = f(0)
        for j in range(n):
            target = reward[b] + discount * following[b, greedy, j]
            for i in range(n):
                error = target - taken[i]
                # The clipped error gives both the Huber loss and its slope without a branch.
                clipped = min(max(error, -bound), bound)
                slope = (f(1) - tau[i] if error < 0 else tau[i]) * clipped
                total += slope * (error - f(0.5) * clipped)
                gradient[b, i] -= scale * slope
        loss[b] = scale * total
    return loss, gradient


def case() -> Case:
    batch, actions, quantiles = 256, 18, 200
    arguments: list[Array | float] = [
        np.sort(uniform(batch, actions, quantiles, low=-2, high=3)),
        np.sort(uniform(batch, actions, quantiles, low=-2, high=3, seed=1)),
        uniform(batch, dtype=np.int64, low=0, high=actions),
        uniform(batch, seed=1).round(),
        uniform(batch, low=0, seed=2) < 0.05,
        0.99,
        1.0,
    ]
    return Case(arguments, {"numba": with_numba})
