import numpy as np
import torch

from cases import Array, Case, uniform


def case() -> Case:
    batch, hidden = 128, 512
    gates = uniform(batch, 4, hidden, low=0.05, high=0.95)
    gates[:, 2] = uniform(batch, hidden, seed=1)
    c_prev = uniform(batch, hidden, seed=2)
    c = gates[:, 1] * c_prev + gates[:, 0] * gates[:, 2]
    dgates = torch.empty(batch, 4, hidden)
    dc_prev, dh_prev, t, total, scratch = (torch.empty(batch, hidden) for _ in range(5))
    sigmoid_backward = torch.ops.aten.sigmoid_backward.grad_input
    tanh_backward = torch.ops.aten.tanh_backward.grad_input
    di, df, dg, do = dgates.unbind(1)

    def pytorch(*arguments: Array) -> tuple[torch.Tensor, ...]:
        dh, dc, gates, c_prev, c, w = map(torch.from_numpy, arguments)
        i, f, g, o = gates.unbind(1)
        torch.tanh(c, out=t)
        tanh_backward(dh, t, grad_input=scratch)
        torch.addcmul(dc, scratch, o, out=total)
        sigmoid_backward(torch.mul(total, g, out=scratch), i, grad_input=di)
        sigmoid_backward(torch.mul(total, c_prev, out=scratch), f, grad_input=df)
        tanh_backward(torch.mul(total, i, out=scratch), g, grad_input=dg)
        sigmoid_backward(torch.mul(dh, t, out=scratch), o, grad_input=do)
        torch.mul(total, f, out=dc_prev)
        torch.mm(dgates.view(batch, -1), w.view(-1, hidden), out=dh_prev)
        return dgates, dc_prev, dh_prev

    flat, previous = np.empty((batch, 4, hidden), np.float32), np.empty((batch, hidden), np.float32)

    def numpy(dh: Array, dc: Array, gates: Array, c_prev: Array, c: Array, w: Array) -> tuple[Array, ...]:
        i, f, g, o = gates.transpose(1, 0, 2)
        t = np.tanh(c)
        total = dc + dh * o * (1 - t * t)
        np.multiply(total * g, i * (1 - i), out=flat[:, 0])
        np.multiply(total * c_prev, f * (1 - f), out=flat[:, 1])
        np.multiply(total * i, 1 - g * g, out=flat[:, 2])
        np.multiply(dh * t, o * (1 - o), out=flat[:, 3])
        return flat, total * f, np.matmul(flat.reshape(batch, -1), w.reshape(-1, hidden), out=previous)

    dh, dc = uniform(batch, hidden, seed=3), uniform(batch, hidden, seed=4)
    w = uniform(4, hidden, hidden, low=-0.05, high=0.05)
    return Case([dh, dc, gates, c_prev, c, w], {"PyTorch": pytorch, "NumPy": numpy})
