"""Device tensors, against a fake driver that prints its calls."""

import ctypes
import re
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
    """A NumPy array that claims to be on a CUDA device, from a library that knows only DLPack before 1.0."""

    def __init__(self, shape, device=1, kind=2):
        self.array, self.device, self.kind, self.streams = np.zeros(shape, np.float32), device, kind, []

    def __dlpack_device__(self):
        return self.kind, self.device

    def __dlpack__(self, stream=None):
        self.streams.append(stream)
        capsule = self.array.__dlpack__()
        fields = ctypes.pythonapi.PyCapsule_GetPointer(capsule, b"dltensor")
        fields[2], fields[3] = self.__dlpack_device__()
        return capsule


class TorchTensor(Tensor):
    layout, is_cuda, ndim, shape = "strided", True, 0, ()

    def resolve_neg(self):
        return self

    def record_stream(self, stream):
        self.streams.append(stream.cuda_stream)

    def new_empty(self, shape, dtype):
        assert dtype == "float32"
        return TorchTensor(shape, self.device)


class TorchStream:
    def __init__(self, handle, device):
        self.cuda_stream = handle

    def wait_stream(self, other):
        print(f"{self.cuda_stream} waits for {other.cuda_stream}", file=sys.stderr)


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
    cuda = types.SimpleNamespace(current_stream=lambda number: TorchStream(40 + number, 0), ExternalStream=TorchStream)
    names = {"float32": "float32", "strided": "strided"}
    torch = types.SimpleNamespace(Tensor=TorchTensor, cuda=cuda, to_dlpack=Tensor.__dlpack__, **names)
    monkeypatch.setitem(sys.modules, "torch", torch)
    x = TorchTensor(5)
    z = kernel(2, x, x)
    assert (z.array.shape, z.streams) == ((5,), [None])
    assert "stream 41" in capfd.readouterr().err
    z = kernel(2, x, x, stream=7)
    assert 7 in x.streams and 7 in z.streams
    assert re.search("7 waits for 41\n.*launch .* stream 7,", capfd.readouterr().err, re.S)


def test_pinned_memory_is_copied_and_managed_memory_is_not(kernel, capfd):
    pinned, managed = Tensor(5, device=0, kind=3), Tensor(5, device=0, kind=13)
    kernel(2, pinned, managed, out=Tensor(5, device=0))
    assert capfd.readouterr().err.count("write 20") == 1
    assert (AXPY.axpy(2, pinned, pinned) == 0).all()


def test_a_versioned_tensor_is_asked_for(kernel):
    class Versioned(Tensor):
        def __dlpack__(self, stream, max_version):
            self.version = max_version
            return super().__dlpack__(stream)

    x = Versioned(5)
    kernel(2, x, x, out=Tensor(5))
    assert x.version == (1, 0)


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
