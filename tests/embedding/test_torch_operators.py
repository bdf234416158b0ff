"""PyTorch's op_db, from its installed package: samples of each operator that becomes only those that Plait has."""

import re
import warnings

import plait
import pytest
import torch
from plait.torch._backend import _Compiled
from plait.torch._decompositions import decompositions
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree

# Their results are random or undefined, or they read the storage around a view, which this tracing does not keep.
UNCHECKED = (
    "empty|rand|dropout|bernoulli|multinomial|normal$|uniform|cauchy|geometric|exponential|rrelu|resize|as_strided"
)
# These are sure to be left to PyTorch, and their samples are slow to make.
LACKED = "linalg|svd|pca|fft|special"


def passes(op, sample):
    leaves, structure = _pytree.tree_flatten((sample.input, sample.args, sample.kwargs))
    tensors = {number: leaf for number, leaf in enumerate(leaves) if isinstance(leaf, torch.Tensor)}

    def function(*given):
        own = dict(enumerate(leaves)) | dict(zip(tensors, given, strict=True))
        first, arguments, options = _pytree.tree_unflatten(list(own.values()), structure)
        return _pytree.tree_leaves(op.op(first, *arguments, **options))

    try:
        wanted = function(*(each.clone() for each in tensors.values()))
        module = make_fx(torch.func.functionalize(function), decompositions(), "fake")(*tensors.values())
    except Exception:
        return False  # PyTorch cannot trace it.
    module.graph.eliminate_dead_code()
    if any(getattr(getattr(node.target, "_schema", None), "is_mutable", False) for node in module.graph.nodes):
        return False  # torch.compile gives its back ends no such graph.
    try:
        got = _Compiled(module, has_weights=False, strict=True, threads=1)(list(tensors.values()))
    except plait.Error as error:
        assert error.kind == "unsupported", f"{op.name}: {error}"
        return False
    torch.testing.assert_close(got, wanted, equal_nan=True, rtol=1e-4, atol=1e-4, msg=lambda text: f"{op.name}: {text}")
    return True


@pytest.mark.parametrize(("dtype", "count", "fewest"), [(torch.float32, 3, 1000), (torch.int64, 1, 250)])
def test_none_is_wrong(dtype, count, fewest):
    torch.manual_seed(0)
    passed = 0
    for op in op_db:
        if dtype in op.supported_dtypes("cpu") and not re.search(f"{UNCHECKED}|{LACKED}", op.name):
            with warnings.catch_warnings(action="ignore"):
                samples = list(op.sample_inputs("cpu", dtype))
                passed += sum(passes(op, each) for each in samples[:: -max(len(samples) // count, 1)][:count])
    assert passed >= fewest
