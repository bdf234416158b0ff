"""The caller's floating-point mode changes no bit, and is the same afterwards."""

import ctypes
import ctypes.util
import platform
import threading

import numpy as np
import plait
import pytest

LIBM = ctypes.CDLL(ctypes.util.find_library("m"))
OPENMP = ctypes.CDLL("libgomp.so.1")
# Which word of femode_t holds the mode, and the bits there that flush subnormals and round towards zero.
WORD, OTHER_MODE = (1, 0xE040) if platform.machine() == "x86_64" else (0, 0x1C00000)
SOURCE = """
    kernel shrink(x: f32[N], tiny: f32) -> (y: f32[N], folded: f32[1]) {
      y[i] = x[i] / 3 + tiny
      folded[i] = f32(1e-30) * f32(1e-10)
    }
    schedule threads for shrink { y.vectorize(i, 16).parallel(i) }"""


def mode_bits(add=0):
    mode = (ctypes.c_uint32 * 2)()
    LIBM.fegetmode(mode)
    mode[WORD] |= add
    LIBM.fesetmode(mode)
    return mode[WORD] & OTHER_MODE


@pytest.mark.parametrize("target", ["host", "c", "riscv"])
def test_every_thread_and_the_compiler_keep_subnormals_and_round_to_even(target):
    x = np.arange(1, 400_000 if target != "riscv" else 99, dtype=np.uint32).view(np.float32)
    wanted = x / np.float32(3) + np.float32(1e-44), np.float32([1e-30]) * np.float32(1e-10)
    seen = []

    def call():
        # This thread's own team of threads takes the other mode too.
        spoil = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: mode_bits(OTHER_MODE) and None)
        OPENMP.GOMP_parallel(spoil, None, 0, 0)
        seen.extend(plait.parse(SOURCE).compile(schedule="threads", target=target)(x, 1e-44))
        seen.append(mode_bits())

    thread = threading.Thread(target=call)
    thread.start()
    thread.join()
    assert [each.tobytes() for each in seen[:2]] == [each.tobytes() for each in wanted]
    assert seen[2] == OTHER_MODE
