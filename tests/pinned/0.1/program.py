"""The Python interface."""

import json
from pathlib import Path

import numpy as np
import plait

assert plait.__version__[0].isdigit()
module = plait.load(Path("common.plait"))
a, out = np.array([-1, 1, 2], np.float32), np.zeros(3, np.float32)
assert isinstance(module, plait.Module) and isinstance(module.scale, plait.Kernel)
assert module.scale(a, 2).tolist() == [0.5, 4.5, 8.5]
assert module.scale(a[::-1], 1.0, out=out, stream=None) is out and out.tolist() == [4.5, 2.5, 0.5]

schedule = plait.Schedule("o").split(i="i", outer="io", inner="ii", n=2, tail="guard").stage("o").unroll("ii")
bindings = {"GAIN": 3, "BIAS": 0.25, "LOUD": True}
kernel = module.compile(
    kernel="scale", schedule=schedule, sizes={"N": 3}, bindings=bindings, target="host", threads=1, symbol="renamed"
)
assert kernel(a, 1)[2] == 6.25
assert "renamed" in kernel.emit("h") and isinstance(kernel.emit(form="o"), bytes)
assert json.loads(kernel.emit("report"))["identity"]["sizes"] == {"N": 3}
assert "unroll(ii)" in str(schedule)

outer = plait.parse('import "common.plait"; kernel outer(a: f32[N]) -> (o: f32[N]) { part: o = scale(a, 1) }')
assert outer.compile("outer", plait.Schedule("part").use("lanes", W=2), specialize=1)(a)[2] == 4.5

tuning = module.tune(
    kernel="scale",
    schedule="lanes",
    sizes=[{"N": 3}],
    budget=1,
    strategy="ranked",
    seed=2,
    dynamic=True,
    inputs={"a": a},
    bindings={},
    at_most={"spills": 999},
    at_least={},
    target="host",
    threads=1,
    ray=False,
    progress=lambda spent, trials, speedup: None,
)
assert isinstance(tuning, plait.Tuning) and tuning.summary and tuning.report["shapes"][0]["speedup"] > 0
assert module.extended(tuning.schedule).compile("scale", "tuned")(a, 1)[2] == 4.5

try:
    module.scale(a.astype(np.float64), 1)
    raise AssertionError("nothing is converted")
except plait.Error as error:
    assert error.kind == "input" and str(error)
