"""Quantised models, beside ONNX's reference evaluator."""

import numpy as np
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator
from plait.onnx import InferenceSession
from test_onnx import RANDOM, assert_right, compilations, error_of, model_of, normal  # noqa: F401


def integers(dtype, *shape):
    return RANDOM.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape).astype(dtype)


def steps(*shape):
    return np.asarray(RANDOM.uniform(0.002, 0.004, shape), np.float32)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize(
    ("node", "shape", "weights", "axis"),
    [
        ("MatMul (a, b)", (2, 9, 70), (70, 50), 1),
        ("Gemm <transB = 1> (a, b)", (9, 70), (50, 70), 0),
        ("Conv <pads = [1, 1, 1, 1]> (a, b)", (2, 24, 9, 11), (40, 24, 3, 3), 0),
        ("Conv <pads = [1, 0, 2, 1], strides = [2, 2], group = 2> (a, b)", (2, 24, 9, 11), (40, 12, 3, 3), 0),
        ("Conv <pads = [1, 1, 1, 1], group = 40> (a, b)", (2, 40, 9, 11), (40, 1, 3, 3), 0),
    ],
)
def test_a_product_between_qdq_pairs_is_one_of_integers(node, shape, weights, axis, dtype, compilations):  # noqa: F811
    text = f"""net (float[n, {", ".join(map(str, shape[1:]))}] x) => (float[] y) {{
      q = QuantizeLinear (x, xs, xz) a = DequantizeLinear (q, xs, xz)
      b = DequantizeLinear <axis = {axis}> (w, ws, wz) y = {node} }}"""
    of_weights = {"w": integers(np.int8, *weights), "ws": steps(weights[axis]), "wz": integers(np.int8, weights[axis])}
    model = model_of(text, 21, xs=steps(), xz=np.array(37, dtype), **of_weights)
    assert_right(InferenceSession(model), model, x=normal(*shape))
    assert "i32(w[" in compilations[0] or "i32(y_weights[" in compilations[0]


def test_a_dynamically_quantised_product():
    text = """net (float[n, l, 70] x) => (int32[n, l, 50] y, float s) {
      q, s, z = DynamicQuantizeLinear (x) y = MatMulInteger (q, w, z, wz) }"""
    model = model_of(text, w=integers(np.int8, 70, 50), wz=integers(np.int8, 50))
    session = InferenceSession(model)
    for x in normal(2, 33, 70), normal(1, 1, 70) ** 2:
        assert_right(session, model, x=x)
    assert not session.run(["y"], {"x": np.zeros((1, 2, 70), np.float32)})[0].any()


def test_a_convolution_from_bytes_to_bytes():
    text = """net (uint8[n, 16, 8, 9] x) => (uint8[] y) {
      y = QLinearConv <pads = [1, 1, 1, 1]> (x, xs, xz, w, ws, wz, ys, yz, bias) }"""
    of_weights = {"w": integers(np.int8, 40, 16, 3, 3), "ws": steps(40), "wz": np.zeros(40, np.int8)}
    zero, bias = np.array(120, np.uint8), integers(np.int16, 40).astype(np.int32)
    model = model_of(text, xs=steps(), xz=zero, ys=steps() * 3, yz=zero, bias=bias, **of_weights)
    feed = {"x": integers(np.uint8, 2, 16, 8, 9)}
    [got], [wanted] = (own(model).run(None, feed) for own in (InferenceSession, ReferenceEvaluator))
    # A product that lies next to a tie may be rounded either way.
    assert abs(got.astype(int) - wanted).max() <= 1 and (got == wanted).mean() > 0.999 and wanted.std() > 30


def test_the_quantised_operators_of_onnx_runtime():
    text = """net (uint8[n, 8, 3, 3] x) => (float[n, 5] y, uint8[n, 5] r) {
      a = other.QLinearAdd (x, s, z, x, t, z, s, z) b = other.QLinearMul (a, s, z, x, t, z, t, z)
      c = other.QLinearGlobalAveragePool (b, t, z, t, z) d = Flatten (c)
      y = other.QGemm <transB = 1> (d, t, z, w, s, wz, bias)
      r = other.QGemm <transB = 1> (d, t, z, w, s, wz, bias, t, z) }"""
    numbers = {"s": np.float32(2**-7), "t": np.float32(2**-5), "z": np.uint8(100), "wz": np.int8(3)}
    w, bias, x = integers(np.int8, 5, 8), integers(np.int8, 5).astype(np.int32), integers(np.uint8, 4, 8, 3, 3)
    model = model_of(text, w=w, bias=bias, **{name: np.array(own) for name, own in numbers.items()})
    for node in model.graph.node:
        node.domain = node.domain and "com.microsoft"

    def rounded(real):
        return np.round(real).clip(-100, 155)

    centred = x - 100.0
    sums = rounded(rounded(rounded(5 * centred) * centred / 128).mean((2, 3))) @ (w.T - 3.0) + bias
    y, r = InferenceSession(model).run(None, {"x": x})
    assert np.array_equal(y, sums / 4096) and np.array_equal(r, rounded(sums / 128) + 100)


def packed(fields, bits):
    fields = np.pad(fields, [(0, 0)] * (fields.ndim - 1) + [(0, -fields.shape[-1] % (8 // bits))])
    return (fields.reshape(*fields.shape[:-1], -1, 8 // bits) << np.arange(0, 8, bits)).sum(-1).astype(np.uint8)


def with_few_bits(bits, zeros, **more):
    fields, middles, scales = (
        RANDOM.integers(0, 2**bits, (24, 3, 32)),
        RANDOM.integers(0, 2**bits, (24, 3)),
        steps(24, 3),
    )
    weights = {"w": packed(fields, bits), "s": scales.ravel(), "bias": normal(24)}
    weights["z"] = packed(middles, bits).ravel() if zeros == "packed" else middles.astype(np.float32)
    model = model_of("net (float[n, 90] x) => (float[n, 24] y) {}", **weights)
    attributes = {"K": 90, "N": 24, "bits": bits, "block_size": 32, "domain": "com.microsoft"} | more
    model.graph.node.append(
        helper.make_node("MatMulNBits", ["x", "w", "s", zeros and "z", "", "bias"], ["y"], **attributes)
    )
    matrix = (fields - (middles[..., None] if zeros else 2 ** (bits - 1))) * scales[..., None]
    return model, lambda x: x @ matrix.reshape(24, 96)[:, :90].T + weights["bias"]


@pytest.mark.parametrize("zeros", ["", "packed", "floats"])
@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("level", [0, 4])
def test_weights_of_few_bits(level, bits, zeros):
    model, function = with_few_bits(bits, zeros, accuracy_level=level)
    # Bytes hold these inputs exactly.
    session, x = InferenceSession(model), integers(np.int8, 11, 90).clip(-127).astype(np.float32) / 256
    x[:, ::32], x[5] = 127 / 256, 0
    [got] = session.run(None, {"x": x})
    np.testing.assert_allclose(got, function(x), atol=1e-5)
    assert session.run(None, {"x": x[3:4]})[0].tobytes() == got[3].tobytes()


def test_weights_that_do_not_suit_their_attributes():
    kind, message = error_of(InferenceSession(with_few_bits(4, "", N=25)[0]).run, None, {"x": normal(2, 90)})
    assert kind == "input" and "(MatMulNBits): its input, its weights or its scales do not have the size" in message
