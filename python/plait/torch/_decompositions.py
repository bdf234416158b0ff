"""How PyTorch is to rewrite the operators that Plait lacks with those that it has."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from plait.torch._graph import operator_for

# PyTorch counts these as core operators, but can also write them with others.
_ALSO_DECOMPOSED = """
    _native_batch_norm_legit _native_batch_norm_legit_functional native_batch_norm _batch_norm_no_update
    upsample_nearest1d upsample_nearest2d upsample_nearest3d _upsample_nearest_exact1d _upsample_nearest_exact2d
    _upsample_nearest_exact3d adaptive_max_pool2d pixel_shuffle pixel_unshuffle col2im addbmm std_mean round.decimals
"""
_MASK_OF_KEYS = 1


def _multi_head_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    width: int,
    heads: int,
    qkv_weight: Tensor,
    qkv_bias: Tensor,
    weight: Tensor,
    bias: Tensor,
    mask: Tensor | None = None,
    need_weights: bool = True,
    averages: bool = True,
    mask_type: int | None = None,
) -> tuple[Tensor, Tensor]:
    parts = map(functional.linear, (query, key, value), qkv_weight.chunk(3), qkv_bias.chunk(3))
    q, k, v = (own.unflatten(-1, (heads, width // heads)).transpose(1, 2) for own in parts)
    scores = q @ k.mT / math.sqrt(width // heads)
    if mask is not None:
        scores = scores.masked_fill((mask[:, None, None] if mask_type == _MASK_OF_KEYS else mask).bool(), -math.inf)
    shares = scores.softmax(-1)
    result = functional.linear((shares @ v).transpose(1, 2).flatten(2), weight, bias)
    return result, query.new_zeros(0) if not need_weights else shares.mean(1) if averages else shares


def _encoder_layer(x: Tensor, *arguments: Any) -> Tensor:
    use_gelu, norm_first, eps = arguments[6:9]
    norms, dense = arguments[9:13], arguments[13:17]
    mask, mask_type = (*arguments[17:], None, None)[:2]

    def attend(own: Tensor) -> Tensor:
        return _multi_head_attention(*[own] * 3, *arguments[:6], *[mask, False, False, mask_type])[0]

    def feed_forward(own: Tensor) -> Tensor:
        activation = functional.gelu if use_gelu else functional.relu
        return functional.linear(activation(functional.linear(own, *dense[:2])), *dense[2:])

    for block, (weight, bias) in (attend, norms[:2]), (feed_forward, norms[2:]):
        norm = functools.partial(
            functional.layer_norm, normalized_shape=weight.shape, weight=weight, bias=bias, eps=eps
        )
        x = x + block(norm(x)) if norm_first else norm(x + block(x))
    return x


@functools.cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    aten = torch.ops.aten
    more = [functools.reduce(getattr, name.split("."), aten) for name in _ALSO_DECOMPOSED.split()]
    table = dict(torch._decomp.core_aten_decompositions()) | torch._decomp.get_decompositions(more)
    table[aten._native_multi_head_attention.default] = _multi_head_attention
    table[aten._transformer_encoder_layer_fwd.default] = _encoder_layer
    return {target: rule for target, rule in table.items() if operator_for(target) is None}
