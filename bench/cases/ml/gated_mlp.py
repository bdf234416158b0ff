import torch
from torch.nn import functional

from cases import Array, Case, uniform


def case() -> Case:
    gate, up, y = torch.empty(150, 1536), torch.empty(150, 1536), torch.empty(150, 576)

    def library(*arrays: Array) -> torch.Tensor:
        x, w_gate, w_up, w_down = map(torch.from_numpy, arrays)
        torch.mm(x, w_gate.T, out=gate)
        torch.mm(x, w_up.T, out=up)
        return torch.mm(functional.silu(gate, inplace=True).mul_(up), w_down.T, out=y)

    def onednn(*arrays: Array) -> torch.Tensor:
        x, w_gate, w_up, w_down = map(torch.from_numpy, arrays)
        linear = torch.ops.mkldnn._linear_pointwise
        hidden = linear(x, w_gate, None, "swish", [], "").mul_(linear(x, w_up, None, "none", [], ""))
        result: torch.Tensor = linear(hidden, w_down, None, "none", [], "")
        return result

    weights = [uniform(1536, 576) / 8, uniform(1536, 576, seed=1) / 8, uniform(576, 1536) / 8]
    return Case([uniform(150, 576), *weights], {"PyTorch": library, "PyTorch oneDNN": onednn})
