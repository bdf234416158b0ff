from typing import Any

import torch

from cases import Array, Case, uniform


def fused(*arrays: Array) -> Any:
    q, k, v, out, lse, dout = (torch.from_numpy(a)[None] for a in arrays)
    gradients = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu_backward(dout, q, k, v, out, lse, 0.0, False)
    return tuple(g[0] for g in gradients)


def case() -> Case:
    heads, tokens, depth = 12, 197, 64
    scale = depth**-0.5
    q, k, v, dout = (uniform(heads, tokens, depth, low=-2, high=2, seed=s) for s in range(4))
    scores = scale * torch.from_numpy(q) @ torch.from_numpy(k).mT
    out = scores.softmax(-1) @ torch.from_numpy(v)
    p, ds = torch.empty_like(scores), torch.empty_like(scores)
    dq, dk, dv = (torch.empty_like(out) for _ in range(3))

    def products(*arrays: Array) -> tuple[torch.Tensor, ...]:
        q, k, v, out, lse, dout = map(torch.from_numpy, arrays)
        p.baddbmm_(q, k.mT, beta=0, alpha=scale).sub_(lse[..., None]).exp_()
        torch.bmm(dout, v.mT, out=ds).sub_((dout * out).sum(-1, keepdim=True)).mul_(p)
        dq.baddbmm_(ds, k, beta=0, alpha=scale)
        dk.baddbmm_(ds.mT, q, beta=0, alpha=scale)
        return dq, dk, torch.bmm(p.mT, dout, out=dv)

    arguments = [q, k, v, out.numpy(), scores.logsumexp(-1).numpy(), dout]
    return Case(arguments, {"PyTorch": fused, "PyTorch bmm": products})
