"""PyTorch's tensors on the CPU. These need only PyTorch, which is too large to install for `make test`."""

from pathlib import Path

import plait
import pytest
import torch

MATMUL = plait.load(Path(__file__).parents[2] / "examples/matmul.plait").matmul


def test_a_tensor_is_used_in_place():
    a, b, out = torch.ones(4, 5), torch.arange(15.0).reshape(3, 5).T, torch.zeros(4, 3)
    assert MATMUL(a, b, out=out) is out and torch.equal(out, a @ b)
    # Only the tensor's own memory can overlap.
    with pytest.raises(plait.Error, match="C is written, and overlaps A"):
        MATMUL(a, b, out=a[:, :3])
    with pytest.raises(plait.Error, match="A requires a gradient"):
        MATMUL(a.clone().requires_grad_(), b)
    twice = plait.parse("kernel twice(x: bf16[N]) -> (y: bf16[N]) { y[i] = x[i] + x[i] }").twice
    x = torch.arange(5).bfloat16()
    assert torch.equal(twice(x, out=torch.empty_like(x)), x + x)


def test_a_lazily_negated_tensor_has_its_sign():
    add = plait.parse("kernel add(x: f32[N], inout y: f32[N]) { y[i] += x[i] }").add
    x, y = (torch.complex(torch.zeros(3), torch.arange(3.0) + start).conj().imag for start in (1, 10))
    assert x.is_neg() and y.is_neg()
    add(x, y)
    assert y.tolist() == [-11, -13, -15]
