"""plait.onnx on small models with random weights, beside ONNX's reference evaluator."""

import concurrent.futures
import json
import os
import resource
import sys

import numpy as np
import onnx
import plait
import plait.onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from plait.onnx import InferenceSession

from support import run

RANDOM = np.random.default_rng(0)
PERCEPTRON = """
net (float[batch, 40] x) => (float[batch, 24] y) {
  [first] a = Gemm <transB = 1> (x, w1, b1)
  b = Relu (a)
  [second] c = MatMul (b, w2)
  y = Softmax (c)
}"""


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32) / 4


def model_of(text, opset=17, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : {opset}, "other" : 1]>{text}')
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in weights.items())
    return model


def perceptron():
    return model_of(PERCEPTRON, w1=normal(96, 40), b1=normal(96), w2=normal(96, 24))


def saved(model, path, **options):
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    onnx.save(copy, path, **options)
    return path


def assert_right(session, model, **feed):
    for got, wanted in zip(session.run(None, feed), ReferenceEvaluator(model).run(None, feed), strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-5, strict=True)


def error_of(function, *arguments):
    with pytest.raises(plait.Error) as caught:
        function(*arguments)
    return caught.value.kind, str(caught.value)


@pytest.fixture
def compilations(monkeypatch):
    texts = []
    monkeypatch.setattr("plait._models.variant.parse", lambda text: texts.append(text) or plait.parse(text))
    return texts


@pytest.mark.parametrize("form", ["path", "text", "bytes", "proto", "external", "a file for each", "floats"])
def test_each_form_of_a_model_gives_the_same_bits(form, tmp_path):
    model, x, path = perceptron(), normal(5, 40), tmp_path / "a modèle.onnx"
    external = {"save_as_external_data": True, "size_threshold": 0}
    if form == "floats":
        for each in model.graph.initializer:
            each.CopyFrom(helper.make_tensor(each.name, 1, each.dims, numpy_helper.to_array(each).ravel().tolist()))
    options = {"external": external, "a file for each": external | {"all_tensors_to_one_file": False}}.get(form, {})
    saved(model, path, **options)
    session = InferenceSession({"text": str(path), "bytes": path.read_bytes(), "proto": model}.get(form, path))
    assert_right(session, model, x=x)
    assert session.run(["y"], {"x": x})[0].tobytes() == InferenceSession(model).run(None, {"x": x})[0].tobytes()
    ports = [(each.name, each.type, each.shape) for each in session.get_inputs() + session.get_outputs()]
    assert ports == [("x", "tensor(float)", ["batch", 40]), ("y", "tensor(float)", ["batch", 24])]


def test_a_deep_model_with_more_files_than_are_kept_open(tmp_path):
    layers = "".join(f"p{n} = MatMul (x{n}, w{n % 20}) x{n + 1} = Tanh (p{n}) " for n in range(30))
    weights = {f"w{n}": normal(32, 32) for n in range(20)}
    model = model_of(f"net (float[n, 32] x0) => (float[n, 32] x30) {{ {layers} }}", **weights)
    path = saved(model, tmp_path / "m.onnx", save_as_external_data=True, all_tensors_to_one_file=False)
    assert_right(InferenceSession(path), model, x0=normal(3, 32) / 100)
    # Here a weight serves two steps of the preparation, far apart.
    assert_right(InferenceSession(saved(model, path)), model, x0=normal(3, 32) / 100)


def test_no_size_compiles_again(compilations):
    model = perceptron()
    session = InferenceSession(model)
    assert len(compilations) == 1
    for rows in (1, 2, 7, 300):
        assert_right(session, model, x=normal(rows, 40))
    assert len(compilations) == 1
    assert session.run(None, {"x": normal(0, 40)})[0].shape == (0, 24)


def test_each_shape_gets_code_where_that_for_all_sizes_meets_a_limit(monkeypatch):
    def parse(text):
        if "batch" in text:
            raise plait.Error("limit", "error: this needs more work than the compiler's budget allows")
        return plait.parse(text)

    monkeypatch.setattr("plait._models.variant.parse", parse)
    model = perceptron()
    session = InferenceSession(model)
    for rows in (3, 4):
        assert_right(session, model, x=normal(rows, 40))


def test_results_are_the_callers_own_and_threads_may_share_a_session():
    session, inputs = InferenceSession(perceptron()), [normal(400, 40) for _ in range(12)]
    wanted = [session.run(None, {"x": x})[0].copy() for x in inputs]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        got = list(pool.map(lambda x: session.run(None, {"x": x})[0][1:], inputs))
    assert [each.tobytes() for each in got] == [each[1:].tobytes() for each in wanted]


def test_a_repeated_call_touches_no_fresh_page():
    session, feed, faults = InferenceSession(perceptron()), {"x": normal(400_000, 40)}, []
    for _ in range(6):
        session.run(None, feed)
        faults.append(resource.getrusage(resource.RUSAGE_SELF).ru_minflt)
    assert faults[-1] - faults[2] < 8


def test_a_shape_that_data_decides():
    model = model_of("""net (float[n] x, int64[1] k) => (float[m] y, int64[k] places) {
      zero = Constant <value_float = 0.0> () keep = Greater (x, zero) kept = Compress (x, keep)
      y = Exp (kept) top, places = TopK (x, k) }""")
    session = InferenceSession(model)
    for size, count in ((9, 2), (30, 5), (31, 7)):
        assert_right(session, model, x=normal(size), k=np.array([count]))


def test_noise_is_fresh_in_each_call_and_follows_its_seed():
    model = model_of("""net (float[n] x) => (float[n] y) {
      a = Neg (x) noise = RandomNormalLike <mean = 3.0, scale = 2.0, seed = 1.0> (a) y = Add (a, noise) }""")
    session, feed = InferenceSession(model), {"x": np.ones(10_000, np.float32)}
    first, second, again = (own.run(None, feed)[0] for own in (session, session, InferenceSession(model)))
    assert (first.mean(), first.std()) == pytest.approx((2, 2), abs=0.1)
    assert first.tobytes() == again.tobytes() != second.tobytes()


def test_a_profile_has_the_models_names():
    session = InferenceSession(perceptron())
    with plait.profile() as times:
        session.run(None, {"x": normal(500, 40)})
    assert times["first"] > 0 and times["second"] > 0
    assert set(times) <= {"first", "b", "second", "y"}


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        ("y = other.Swirl (x)", "(Swirl): operators of the domain 'other'"),
        ("y = Swirl (x)", "(Swirl): opset 17 has no such operator"),
        ("y = Relu <slope = 2.0> (x)", "(Relu): it has no attribute 'slope'"),
        ("y = RandomUniformLike (x)", "(RandomUniformLike): this operator is not supported"),
    ],
)
def test_a_node_is_refused_by_name(node, cause):
    kind, message = error_of(InferenceSession, model_of(f"net (float[3] x) => (float[3] y) {{ [odd] {node} }}"))
    assert kind == "unsupported" and f"node 'odd' {cause}" in message


def test_an_old_form_of_an_operator_is_refused():
    model = model_of("net (float[3] x) => (float[3] y) { y = Clip <min = 0.0> (x) }", opset=9)
    kind, message = error_of(InferenceSession, model)
    assert kind == "unsupported" and "opset 9" in message and "version_converter" in message


@pytest.mark.parametrize(
    ("outputs", "feed", "cause"),
    [
        (None, {}, "the input 'x' is missing"),
        (None, {"x": normal(2, 40), "z": 1}, "there is no input 'z'"),
        (["z"], {"x": normal(2, 40)}, "there is no output 'z'"),
        (None, {"x": np.ones((2, 40))}, "must hold float32, not float64"),
        (None, {"x": normal(2, 41)}, "must have the shape ['batch', 40], not [2, 41]"),
    ],
)
def test_a_bad_call(outputs, feed, cause):
    kind, message = error_of(InferenceSession(perceptron()).run, outputs, feed)
    assert kind == "input" and cause in message


def test_an_index_out_of_range_names_its_node():
    model = model_of("net (int64[n] i) => (float[n, 8] y) { [words] y = Gather (table, i) }", table=normal(50, 8))
    session = InferenceSession(model)
    assert_right(session, model, i=np.array([49, -50, 0]))
    for index in (50, -51):
        kind, message = error_of(session.run, None, {"i": np.array([1, index])})
        assert kind == "input" and "node 'words' (Gather): an index is out of bounds" in message


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-4000], lambda data: b"", lambda data: b"version https://git-lfs"]
)
def test_a_file_that_is_no_model(damage, tmp_path):
    (path := tmp_path / "m.onnx").write_bytes(damage(perceptron().SerializeToString()))
    kind, message = error_of(InferenceSession, path)
    assert kind == "input" and f"{path} is not an ONNX model" in message


def test_a_file_that_cannot_be_read(tmp_path):
    for path, cause in ((tmp_path / "none.onnx", "No such file"), (tmp_path, "Is a directory")):
        kind, message = error_of(InferenceSession, path)
        assert kind == "io" and cause in message


@pytest.mark.parametrize("location", ["../data", "link", "absolute", "short", "missing"])
def test_external_data_stays_inside_the_folder(location, tmp_path):
    (folder := tmp_path / "inner").mkdir()
    model = onnx.load(
        saved(perceptron(), tmp_path / "m.onnx", save_as_external_data=True, location="data"), load_external_data=False
    )
    (folder / "link").symlink_to(tmp_path / "data")
    (folder / "short").write_bytes(bytes(100))
    for entry in (entry for each in model.graph.initializer for entry in each.external_data if entry.key == "location"):
        entry.value = str(tmp_path / "data") if location == "absolute" else location
    (folder / "m.onnx").write_bytes(model.SerializeToString())
    kind, message = error_of(InferenceSession, folder / "m.onnx")
    causes = {"short": "does not hold its 15360 bytes", "missing": "there is no file"}
    assert kind == "input" and causes.get(location, "outside the model's folder") in message


def test_a_session_outlives_its_file(tmp_path):
    text = "net (float[n, 40] x, int64[2] shape) => (float[a, b] y) { p = MatMul (x, w) y = Reshape (p, shape) }"
    model = model_of(text, w=normal(40, 24))
    deleted, rewritten = (InferenceSession(saved(model, tmp_path / name)) for name in "ab")
    (tmp_path / "a").unlink()
    assert_right(deleted, model, x=normal(2, 40), shape=np.array([6, 8]))
    os.truncate(tmp_path / "b", 10)
    kind, message = error_of(rewritten.run, None, {"x": normal(2, 40), "shape": np.array([6, 8])})
    assert kind == "io" and "has changed since the model was loaded" in message


LATER = """
import sys, numpy as np, plait.onnx
session = plait.onnx.InferenceSession(sys.argv[1])
print(session.run(None, {"x": np.ones((3, 40), np.float32)})[0].tobytes().hex(), "onnx" in sys.modules)
"""


@pytest.mark.parametrize("options", [{}, {"save_as_external_data": True}])
def test_a_later_process_reuses_the_translation_but_not_the_weights(options, tmp_path):
    cached = os.environ | {"PLAIT_CACHE_MB": "50", "XDG_CACHE_HOME": str(tmp_path), "HOME": str(tmp_path)}
    model, options = perceptron(), options | {"location": "data"}
    for folder, reads in (("first", True), ("second", False)):
        model.graph.initializer[0].CopyFrom(numpy_helper.from_array(normal(96, 40), "w1"))
        (tmp_path / folder).mkdir()
        path = saved(model, tmp_path / folder / "m.onnx", **options)
        wanted = InferenceSession(model).run(None, {"x": np.ones((3, 40), np.float32)})[0]
        assert run(sys.executable, "-c", LATER, path, env=cached).split() == [wanted.tobytes().hex(), str(reads)]


PROGRAM = """
#include <stdio.h>
#include "net.h"
int main(int count, char** words) {
  float x[2][40], y[2][24];
  for (int i = 0; i < 80; ++i) x[i / 40][i % 40] = i / 64.0f;
  plait_array in = {x, PLAIT_CPU, 0, 2, PLAIT_FLOAT, 32, 1, (int64_t[]){2, 40}};
  plait_array out = {y, PLAIT_CPU, 0, 2, PLAIT_FLOAT, 32, 1, (int64_t[]){2, 24}};
  void* state;
  plait_error error;
  if (net_load(words[count - 1], &state, &error) || net_run(state, &in, &out, &error)) return !puts(error.message);
  net_release(state);
  for (int i = 0; i < 48; ++i) printf("%a ", y[i / 24][i % 24]);
}
"""


@pytest.mark.parametrize(
    ("target", "library"), [("host", "libnet.so"), ("x86-64-v3,x86-64-v4", "libnet.a"), ("c", "libnet.a")]
)
def test_an_export_with_hostile_names_gives_the_sessions_bits(target, library, tmp_path):
    model = perceptron()
    names = {"x": '*/ #error "\n', "w1": "int", "b1": "net_run", "w2": "%s\\ ${name} é", "y": "9 }", "a": "kernel"}
    for node in model.graph.node:
        node.name = "*/\n} $(exit)"
        node.input[:], node.output[:] = ([names.get(own, own) for own in side] for side in (node.input, node.output))
    for each in (*model.graph.initializer, *model.graph.input, *model.graph.output):
        each.name = names[each.name]
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "*/ n + 1"
    path, folder = saved(model, tmp_path / "m.onnx"), tmp_path / "a folder"
    run(sys.executable, "-m", "plait.onnx", path, "-o", folder, "--name", "net", "--target", target)
    x = np.arange(80, dtype=np.float32).reshape(2, 40) / 64
    [wanted] = InferenceSession(model).run(None, {names["x"]: x})

    (folder / "main.c").write_text(PROGRAM)
    run("cc", "main.c", f"./{library}", "-lgomp", "-lm", "-o", "main", cwd=folder)
    assert [
        float.fromhex(own) for own in run("./main", "net.safetensors", cwd=folder).split()
    ] == wanted.ravel().tolist()
    assert "cannot be opened" in run("./main", "none", cwd=folder)
    assert "cut short, or belongs to another model" in run("./main", "net.h", cwd=folder)

    data = (folder / "net.safetensors").read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    entries = json.loads(data[8:start])
    assert entries.pop("__metadata__") == {"plait_weights": "1"}
    weights = {
        name: np.frombuffer(data[start:][slice(*own["data_offsets"])], np.float32).reshape(own["shape"])
        for name, own in entries.items()
    }
    assert plait.load(folder / "net.plait").compile().bind(**weights)(x).tobytes() == wanted.tobytes()


def test_an_export_that_fails_writes_nothing(tmp_path, capsys, monkeypatch):
    from plait.onnx.__main__ import main

    path = saved(model_of("net (float[n] x) => (int64[1, m] y) { y = NonZero (x) }"), tmp_path / "m.onnx")
    monkeypatch.setattr(sys, "argv", ["", str(path), "-o", str(tmp_path / "out")])
    assert main() == 1
    assert "the output 'y' has no shape before the run" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_the_standard_back_end():
    x, backend = normal(2, 3), plait.onnx.backend
    assert backend.run_node(helper.make_node("Neg", ["x"], ["y"]), [x]).y.tobytes() == (-x).tobytes()
    assert backend.supports_device("CPU") and not backend.supports_device("CUDA")
    assert error_of(backend.prepare, perceptron(), "CUDA") == (
        "unsupported",
        "error: models run on the device CPU, not on CUDA",
    )
