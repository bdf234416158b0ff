import numpy as np
import torch
from numba import prange

from cases import Array, Case, parallel_jit, uniform


@parallel_jit
def loops(student: Array, teacher: Array, temperature: np.float32, loss: Array, grad: Array) -> tuple[Array, Array]:
    rows, classes = student.shape
    scale = np.float32(1) / temperature
    for b in prange(rows):
        p = np.empty(classes, np.float32)
        peak_q, peak_p = student[b, 0], teacher[b, 0]
        for v in range(classes):
            peak_q, peak_p = max(peak_q, student[b, v]), max(peak_p, teacher[b, v])
        total_q = total_p = gap = np.float32(0)
        for v in range(classes):
            s, t = (student[b, v] - peak_q) * scale, (teacher[b, v] - peak_p) * scale
            grad[b, v], p[v] = np.exp(s), np.exp(t)
            total_q += grad[b, v]
            total_p += p[v]
            gap += p[v] * (t - s)
        loss[b] = temperature * temperature * (gap / total_p + np.log(total_q / total_p))
        for v in range(classes):
            grad[b, v] = temperature * (grad[b, v] / total_q - p[v] / total_p)
    return loss, grad


def case() -> Case:
    student, teacher = uniform(1024, 1000, low=-8, high=8), uniform(1024, 1000, low=-8, high=8, seed=1)
    loss, grad = np.empty(1024, np.float32), np.empty_like(student)
    log_p, log_q, p = (torch.empty(student.shape) for _ in range(3))

    def with_torch(student: Array, teacher: Array, temperature: float) -> tuple[torch.Tensor, torch.Tensor]:
        torch.log_softmax(torch.mul(torch.from_numpy(student), 1 / temperature, out=p), 1, out=log_q)
        torch.log_softmax(torch.mul(torch.from_numpy(teacher), 1 / temperature, out=p), 1, out=log_p)
        torch.exp(log_p, out=p)
        gradient = torch.exp(log_q, out=torch.from_numpy(grad)).sub_(p).mul_(temperature)
        return log_p.sub_(log_q).mul_(p).sum(1).mul_(temperature**2), gradient

    peers = {"PyTorch": with_torch, "Numba": lambda s, t, heat: loops(s, t, np.float32(heat), loss, grad)}
    return Case([student, teacher, 4.0], peers)
