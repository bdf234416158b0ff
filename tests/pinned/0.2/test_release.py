"""What release 0.2 adds."""

import ctypes
import json
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import plait


def test_commands():
    subprocess.run(["sh", "commands.sh"], check=True)
    assert json.loads(Path("symbolic.json").read_text())["symbolic"] == {"lowered": True, "sampled": []}


def f32(*values):
    return np.array(values, np.float32)


def listed(results):
    return [np.asarray(each).tolist() for each in results]


def test_statements_functions_and_views():
    module = plait.load("words.plait")
    assert listed(module.control(np.array([1, 6, 27], np.int32))) == [[0, 8, 111], 1, 28, [8, 7]]
    assert listed(module.functions(f32(0.5, 70), f32(64, 7))) == [[0.5, 7], [64, 70], [0.5, 1], [3, 1]]
    assert listed(module.views(f32(1, 2, 3, 4, 5, 6))) == [[[2, 4], [3, 5]], [-4, -9, -1, -2]]
    assert listed(module.reductions(f32(2, -1, 3))) == [True, False, 5, 4]


def tree_sum(terms):
    if len(terms) > 4096:
        first = 1 << ((len(terms) - 1).bit_length() - 1)
        return tree_sum(terms[:first]) + tree_sum(terms[first:])
    sums = np.zeros(64, terms.dtype)
    for position, term in enumerate(terms):
        sums[position % 64] += term
    while len(sums) > 1:
        sums = sums[: len(sums) // 2] + sums[len(sums) // 2 :]
    return sums[0]


def test_the_order_of_tree_sum():
    total = plait.load("words.plait").reductions
    terms = (np.arange(100_003) * 7919 % 1009).astype(np.float32) / np.float32(1009) - np.float32(0.3)
    for count in (0, 7, 100, 1000, 5000, 100_003):
        assert total(terms[:count])[3] == tree_sum(terms[:count])


def test_values():
    module = plait.load("words.plait")
    z, w = np.array([3 + 4j, -1 + 0.5j], np.complex64), np.complex64(1 - 2j)
    o, size = module.complex_numbers(z, w)
    assert np.allclose(o, [z + w - 2j, z * w, z / w, z.conj(), z.imag + 1j * z.real, np.exp(z), np.sqrt(z)], rtol=1e-6)
    assert size[0] == 5
    o, *rest = module.exact(-5.5, 0x300)
    assert o[:3].tolist() == [-5, -2, -1.5] and np.isnan(o[3])
    assert listed(rest) == [[False, True], [2, 22, 8], 255]
    x = 0.375
    first = [math.tan(x), math.asin(x), math.acos(x), math.atan(x), math.atan2(x, 2)]
    hyperbolic = [math.sinh(x), math.cosh(x), math.asinh(x), math.acosh(1 + x), math.atanh(x)]
    powers = [math.log2(x), math.log10(x), math.log1p(x), 2**x, math.expm1(x)]
    last = [math.erfc(x), x ** (1 / 3), math.hypot(x, 2), x**-0.5, 1 / (1 + math.exp(-x))]
    assert np.allclose(module.rounded(x), first + hyperbolic + powers + last, rtol=1e-15, atol=0)


def test_bind():
    w = f32([1, 2], [3, 4])
    bound = plait.load("words.plait").compile("layer").bind(W=w, gain=2)
    w[:] = 0
    assert bound(f32([1, 2])).tolist() == [[14, 20]]


def test_c_cpp_and_cmake(prefix):
    subprocess.run(["cmake", "-S", ".", "-B", "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}"], check=True)
    subprocess.run(["cmake", "--build", "build", "-j", "1"], check=True)
    for program in ("kernel", "library", "program"):
        subprocess.run([f"build/{program}"], check=True)


def test_onnx(tmp_path):
    import onnx
    import plait.onnx

    text = "g (float[n, 16] x) => (float[n, 16] y) { [scale] y = Mul (x, w) }"
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 17]> {text}')
    model.graph.initializer.append(onnx.numpy_helper.from_array(f32(*range(16)), "w"))
    onnx.save(model, path := tmp_path / "g.onnx")
    session, x = plait.onnx.InferenceSession(path, None, ["CPUExecutionProvider"], threads=1), f32([2] * 16)
    with plait.profile() as times:
        assert session.run(["y"], {"x": x})[0][0, 3] == plait.onnx.backend.prepare(model).run([x])[0][0, 3] == 6
    assert list(times) == ["scale"]
    ports = [(own.name, own.type, own.shape) for own in session.get_inputs() + session.get_outputs()]
    assert ports == [(name, "tensor(float)", ["n", 16]) for name in "xy"]
    words = "-m", "plait.onnx", path, "-o", tmp_path, "--name", "twice", "--target", "host"
    subprocess.run([sys.executable, *words], check=True)
    assert all((tmp_path / name).exists() for name in ("twice.plait", "twice.h", "libtwice.a"))
    library, state = ctypes.CDLL(str(tmp_path / "libtwice.so")), ctypes.c_void_p()
    assert library.twice_load(bytes(tmp_path / "twice.safetensors"), ctypes.byref(state), None) == 0
    assert library.twice_run
    library.twice_release(state)


def test_targets_with_features():
    module = plait.load("words.plait")
    x86 = "x86-64-v3+avxvnni,x86-64-v4+avx512vnni+avx512bf16+avx512vbmi,znver4"
    for target in x86, "aarch64+dotprod+i8mm+bf16,neoverse-n1":
        assert module.compile("layer", "naive", target=target).emit("a").startswith(b"!<arch>")


def test_torch():
    import torch

    doubled = torch.compile(lambda x: x * 2, backend="plait", options={"strict": True, "threads": 1})
    assert doubled(torch.ones(2)).tolist() == [2, 2]
