"""Element gradients and assembled residual of anisotropic heat conduction on a triangle mesh."""

from __future__ import annotations

from typing import Any

import numpy as np

Array = Any


def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    n = 300
    nodes = np.ascontiguousarray(np.indices((n, n)).reshape(2, -1).T + rng.uniform(-0.2, 0.2, (n * n, 2)))
    c = np.arange(n * n).reshape(n, n)[:-1, :-1].ravel()
    tris = np.vstack([np.column_stack([c, c + n, c + 1]), np.column_stack([c + n, c + n + 1, c + 1])])
    return nodes, tris, rng.uniform(280, 320, n * n), np.array([[2.0, 0.3], [0.3, 1.0]])


def program(nodes: Array, tris: Array, temp: Array, conductivity: Array) -> tuple[Array, Array]:
    p = nodes[tris]
    edge = p[:, [2, 0, 1]] - p[:, [1, 2, 0]]
    area = 0.5 * (edge[:, 0, 0] * edge[:, 1, 1] - edge[:, 0, 1] * edge[:, 1, 0])
    basis = np.stack([-edge[..., 1], edge[..., 0]], axis=-1) / (2 * area[:, None, None])
    grad = np.einsum("eid,ei->ed", basis, temp[tris])
    local = np.einsum("e,eid,ed->ei", area, basis, grad @ conductivity.T)
    return grad, np.bincount(tris.ravel(), weights=local.ravel(), minlength=len(nodes))


def for_numba(nodes: Array, tris: Array, temp: Array, conductivity: Array) -> tuple[Array, Array]:
    grad = np.empty((len(tris), 2))
    residual = np.zeros(len(nodes))
    for e in range(len(tris)):
        a, b, c = tris[e, 0], tris[e, 1], tris[e, 2]
        x0, y0 = nodes[c, 0] - nodes[b, 0], nodes[c, 1] - nodes[b, 1]
        x1, y1 = nodes[a, 0] - nodes[c, 0], nodes[a, 1] - nodes[c, 1]
        x2, y2 = nodes[b, 0] - nodes[a, 0], nodes[b, 1] - nodes[a, 1]
        inv = 1.0 / (x0 * y1 - y0 * x1)
        gx = -(y0 * temp[a] + y1 * temp[b] + y2 * temp[c]) * inv
        gy = (x0 * temp[a] + x1 * temp[b] + x2 * temp[c]) * inv
        grad[e, 0], grad[e, 1] = gx, gy
        qx = 0.5 * (conductivity[0, 0] * gx + conductivity[0, 1] * gy)
        qy = 0.5 * (conductivity[1, 0] * gx + conductivity[1, 1] * gy)
        residual[a] += x0 * qy - y0 * qx
        residual[b] += x1 * qy - y1 * qx
        residual[c] += x2 * qy - y2 * qx
    return grad, residual
