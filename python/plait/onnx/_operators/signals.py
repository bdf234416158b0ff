"""Operators on sound."""

from __future__ import annotations

from plait._ops import spectra, views
from plait._ops.arrays import Array, compute
from plait._ops.builder import ensure
from plait._ops.indices import least, quotient
from plait._ops.known import numbers_in, sizes_in
from plait._ops.statements import Unsupported
from plait._ops.terms import Term, index
from plait.onnx._operators.registry import Context, choice, operator

_LONGEST_FRAME = 4096


def _transformed(frames: Array, length: Term, onesided: int) -> Array:
    if not length.is_constant or length.value > _LONGEST_FRAME:
        raise Unsupported(
            f"a transform must have a fixed length of at most {_LONGEST_FRAME}", "do it outside the model"
        )
    ensure(
        (frames.shape[-1] >= 1) & (frames.shape[-1] <= 2), ValueError, "its last dimension must have one or two parts"
    )
    return spectra.fourier(frames, length, quotient(length, 2) + 1 if onesided else length)


@operator("STFT")
def short_time_fourier(
    signal: Array,
    frame_step: Array,
    window: Array | None = None,
    frame_length: Array | None = None,
    *,
    onesided: int = 1,
) -> Array:
    signal = views.expand(signal, [2]) if signal.ndim == 2 else signal
    [step] = numbers_in(frame_step)
    length = sizes_in(frame_length)[0] if frame_length else window.shape[0] if window else signal.shape[1]
    ensure(signal.shape[1] >= length, ValueError, "the signal is shorter than a frame")

    def sample(row: Term, frame: Term, at: Term, part: Term) -> Term:
        own = signal[row, frame * step + at, part]
        return own * window[at] if window else own

    shape = [signal.shape[0], quotient(signal.shape[1] - length, step) + 1, length, signal.shape[2]]
    return _transformed(compute(shape, sample, "frames", order=range(4)), length, onesided)


@operator("DFT")
def fourier(
    x: Array,
    dft_length: Array | None = None,
    given_axis: Array | None = None,
    *,
    axis: int = 1,
    inverse: int = 0,
    onesided: int = 0,
    node: Context,
) -> Array:
    choice("inverse", inverse, 0)
    axis = views.axis_of(numbers_in(given_axis)[0] if given_axis else -2 if node.opset >= 20 else axis, x.ndim)
    length = index(numbers_in(dft_length)[0]) if dft_length else x.shape[axis]
    frames = views.move_axes(views.strided(x, axis, 0, least(length, x.shape[axis])), [axis], [-2])
    return views.move_axes(_transformed(frames, length, onesided), [-2], [axis])
