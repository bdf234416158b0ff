"""ONNX's own node tests, from its installed package. Each gives the expected outputs or is refused."""

import warnings

import numpy as np
import onnx
import plait
import plait.onnx.backend
from onnx.backend.test.case.node import collect_testcases


def plain(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def assert_same(got, wanted, case):
    if isinstance(wanted, list):
        for pair in zip(got, wanted, strict=True):
            assert_same(*pair, case)
    elif wanted is None:
        assert got is None, case.name
    else:
        wanted, tolerance = plain(wanted), case.rtol
        # ONNX's own runner allows the same two units in the last place.
        if got.dtype.name == wanted.dtype.name == "bfloat16":
            got, wanted, tolerance = got.astype(np.float32), wanted.astype(np.float32), max(tolerance, 2**-6)
        np.testing.assert_allclose(got, wanted, tolerance, case.atol, err_msg=case.name, strict=True)


def passes(case):
    try:
        prepared = plait.onnx.backend.prepare(case.model)
        for inputs, outputs in case.data_sets:
            assert_same(list(prepared.run(list(map(plain, inputs)))), list(outputs), case)
    except plait.Error as error:
        assert error.kind == "unsupported", f"{case.name}: {error}"
        return False
    return True


def test_none_is_wrong_and_most_pass():
    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases()
    assert sum(map(passes, cases)) >= 1922
