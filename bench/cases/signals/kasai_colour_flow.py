import numba
import numpy as np

from cases import Array, Case, parallel_jit, uniform

PI, HALF_PI, ONE, TINY = (np.float32(v) for v in (np.pi, np.pi / 2, 1, 1e-30))
A1, A3, A5, A7, A9 = (np.float32(v) for v in (0.999866, -0.3302995, 0.180141, -0.085133, 0.0208351))


@parallel_jit
def with_numba(iq: Array, clutter: Array, nyquist: float) -> tuple[Array, Array, Array]:
    lines, pulses, depths, _ = iq.shape
    orders = len(clutter)
    echo = iq.reshape(lines, pulses, 2 * depths)  # the wall filter treats I and Q alike
    velocity, power = np.empty((lines, depths), np.float32), np.empty((lines, depths), np.float32)
    spread = np.empty((lines, depths), np.float32)
    per_radian, per_pulse, per_pair = np.float32(nyquist) / PI, np.float32(1 / pulses), np.float32(1 / (pulses - 1))
    for line in numba.prange(lines):
        tissue = np.zeros((orders, 2 * depths), np.float32)
        for q in range(orders):
            for p in range(pulses):
                weight = clutter[q, p]
                for j in range(2 * depths):
                    tissue[q, j] += weight * np.float32(echo[line, p, j])
        now, before = np.empty(2 * depths, np.float32), np.zeros(2 * depths, np.float32)
        energy = np.zeros(depths, np.float32)
        lag_re, lag_im = np.zeros(depths, np.float32), np.zeros(depths, np.float32)
        for p in range(pulses):
            for j in range(2 * depths):
                now[j] = echo[line, p, j]
            for q in range(orders):
                weight = clutter[q, p]
                for j in range(2 * depths):
                    now[j] -= weight * tissue[q, j]
            for d in range(depths):
                re, im, old_re, old_im = now[2 * d], now[2 * d + 1], before[2 * d], before[2 * d + 1]
                energy[d] += re * re + im * im
                lag_re[d] += re * old_re + im * old_im
                lag_im[d] += im * old_re - re * old_im
            now, before = before, now
        for d in range(depths):
            x, y, mean = lag_re[d] * per_pair, lag_im[d] * per_pair, energy[d] * per_pulse
            # A polynomial vectorizes, where arctan2 would be a call.
            t = min(abs(x), abs(y)) / max(abs(x), abs(y), TINY)
            angle = t * (A1 + t * t * (A3 + t * t * (A5 + t * t * (A7 + t * t * A9))))
            angle = HALF_PI - angle if abs(y) > abs(x) else angle
            angle = PI - angle if x < 0 else angle
            velocity[line, d] = per_radian * (-angle if y < 0 else angle)
            power[line, d] = mean
            spread[line, d] = ONE - np.sqrt(x * x + y * y) / mean
    return velocity, power, spread


def case() -> Case:
    lines, pulses, depths, orders = 128, 12, 768, 3
    # The shifts stay clear of the Nyquist limit, where the sign would hang on rounding.
    shift = uniform(lines, 1, depths, low=0.8, high=2.6) * np.sign(uniform(lines, 1, depths, seed=1))
    phase = shift * np.arange(pulses)[:, None]
    blood = 300 * np.stack([np.cos(phase), np.sin(phase)], axis=-1)
    iq = blood + 8000 * uniform(lines, 1, depths, 2) + 40 * uniform(lines, pulses, depths, 2)
    basis = np.linalg.qr(np.vander(np.linspace(-1, 1, pulses), orders, increasing=True))[0]
    return Case([iq.astype(np.int16), np.ascontiguousarray(basis.T, np.float32), 0.6], {"numba": with_numba})
