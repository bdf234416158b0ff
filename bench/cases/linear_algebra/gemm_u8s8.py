import numpy as np
import torch

from cases import Array, Case, uniform


def with_torch(a: Array, b: Array, a_offset: int, c_offset: Array) -> Array:
    # PyTorch multiplies only signed bytes; the shift of 128 comes back through the sums of B's rows.
    signed, weights = torch.from_numpy((a ^ 128).view(np.int8)), torch.from_numpy(b)
    c: Array = torch._int_mm(signed, weights.T).numpy()
    c += c_offset + (int(a_offset) + 128) * b.sum(axis=1, dtype=np.int32)
    return c


def through_floats(a: Array, b: Array, a_offset: int, c_offset: Array) -> Array:
    # Exact, since at this depth no sum reaches 2^24.
    c: Array = (np.add(a, np.float32(a_offset), dtype=np.float32) @ b.astype(np.float32).T).astype(np.int32)
    c += c_offset
    return c


def case() -> Case:
    a = uniform(600, 896, dtype=np.uint8, low=0, high=256)
    b = uniform(512, 896, dtype=np.int8, low=-127, high=128)
    c_offset = uniform(512, dtype=np.int32, low=-5000, high=5000)
    return Case([a, b, -121, c_offset], {"torch": with_torch, "numpy": through_floats}, tolerance=0)
