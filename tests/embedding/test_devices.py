"""Device tensors, against a fake driver that prints its calls."""

import ctypes
import sys
import types

import numpy as np
import plait
import pytest

from support import ROOT, run

AXPY = plait.load(ROOT / "examples/gpu/axpy.plait")
ctypes.pythonapi.PyCapsule_GetPointer.restype = ctypes.POINTER(ctypes.c_int32)
ctypes.pythonapi.PyCapsule_GetPointer.argtypes = (ctypes.py_object, ctypes.c_char_p)


class Tensor:
    """A NumPy array that claims to be on a CUDA device."""

    def __init__(self, shape, device=1):
        self.array, self.device, self.streams = np.zeros(shape, np.float32), device, []

    def __dlpack_device__(self):
        return 2, self.device

    def __dlpack__(self, stream):
        self.streams.append(stream)
        capsule = self.array.__dlpack__()
        fields = ctypes.pythonapi.PyCapsule_GetPointer(capsule, b"dltensor")
        fields[2], fields[3] = self.__dlpack_device__()
        return capsule

    def new_empty(self, shape, dtype):
        assert dtype == "float32"
        return Tensor(shape, self.device)


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    library = tmp_path_factory.mktemp("driver") / "fake.so"
    run("cc", "-shared", "-fPIC", ROOT / "tests/gpu/fake_driver.c", "-o", library)
    ctypes.CDLL(library, ctypes.RTLD_GLOBAL)
    return AXPY.compile(schedule="wide", target="cuda:sm_90")


def test_tensors_pass_in_place_on_the_given_stream(kernel, capfd):
    x, z = Tensor(2000), Tensor(2000)
    assert kernel(2, x, x, out=z, stream=77) is z
    calls = capfd.readouterr().err
    assert "select 1\nload text\nlaunch 2 1 1, 256 1 1, 0 shared, stream 77" in calls
    assert not any(word in calls for word in ("allocate", "write", "wait"))
    kernel(2, x, x, out=z)
    assert (x.streams, z.streams) == ([77, 77, 1, 1], [77, 1])


def test_pytorch_gives_the_stream_and_the_output(kernel, capfd, monkeypatch):
    cuda = types.SimpleNamespace(current_stream=lambda device: types.SimpleNamespace(cuda_stream=40 + device))
    monkeypatch.setitem(sys.modules, "torch", types.SimpleNamespace(Tensor=Tensor, cuda=cuda, float32="float32"))
    z = kernel(2, Tensor(5), Tensor(5))
    assert (z.array.shape, z.streams) == ((5,), [41])
    assert "stream 41" in capfd.readouterr().err


def test_mistakes_are_input_errors(kernel):
    x = Tensor(5)
    for call, cause in [
        (lambda: kernel(2, x, x), "pass an array in out="),
        (lambda: kernel(2, x, x, out=Tensor(5, device=0)), "on different devices"),
        (lambda: kernel(2, x, x, out=x), "z is written, and overlaps x"),
        (lambda: kernel(2, x, x, out=Tensor(5), stream="fast"), "stream must be"),
        (lambda: AXPY.axpy(2, x, x, out=Tensor(5)), "x is not in host memory"),
    ]:
        with pytest.raises(plait.Error, match=cause) as raised:
            call()
        assert raised.value.kind == "input"


def test_host_arrays_keep_their_gaps():
    blur = plait.load(ROOT / "examples/gpu/blur.plait")
    image, canvas = np.random.default_rng(1).random((30, 50), np.float32)[::2, 3:40], np.zeros((20, 60), np.float32)
    blur.compile(schedule="shared_tiles", target="simt")(image, out=canvas[2:15, 5:40])
    assert (canvas[2:15, 5:40] == blur.blur(image)).all()
    assert np.count_nonzero(canvas) == 13 * 35
