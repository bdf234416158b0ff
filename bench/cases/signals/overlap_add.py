import numpy as np
import torch
from numba import prange

from cases import Array, Case, parallel_jit, uniform

HOP = 256


@parallel_jit
def loops(frames: Array, window: Array, audio: Array) -> Array:
    batch, count, length = frames.shape
    envelope = np.zeros(audio.shape[1], np.float32)
    for f in range(count):
        part = envelope[f * HOP :]
        for n in range(length):
            part[n] += window[n] * window[n]
    for b in prange(batch):
        audio[b] = 0
        for f in range(count):
            target = audio[b, f * HOP :]
            for n in range(length):
                target[n] += window[n] * frames[b, f, n]
        for t in range(len(envelope)):
            audio[b, t] /= max(envelope[t], np.float32(1e-8))
    return audio


def blocks(frames: Array, window: Array, audio: Array) -> Array:
    batch, count, _ = frames.shape
    source, out = torch.from_numpy(frames), torch.from_numpy(audio).view(batch, -1, HOP)
    envelope = torch.zeros(out.shape[1:])
    out.zero_()
    for k, part in enumerate(torch.from_numpy(window).view(-1, HOP)):
        out[:, k : k + count].addcmul_(source[:, :, k * HOP : (k + 1) * HOP], part)
        envelope[k : k + count] += part * part
    out.div_(envelope.clamp_(min=1e-8))
    return audio


def case() -> Case:
    batch, count, length = 8, 626, 1024
    audio = np.empty((batch, (count - 1) * HOP + length), np.float32)
    peers = {
        "PyTorch": lambda frames, window: blocks(frames, window, audio),
        "Numba": lambda frames, window: loops(frames, window, audio),
    }
    return Case([uniform(batch, count, length), np.hamming(length).astype(np.float32)], peers)
