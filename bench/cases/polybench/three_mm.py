import numpy as np

from cases import Case, uniform


def case() -> Case:
    ab, cd, g = np.empty((400, 450)), np.empty((450, 550)), np.empty((400, 550))
    peers = {"NumPy": lambda a, b, c, d: np.matmul(np.matmul(a, b, out=ab), np.matmul(c, d, out=cd), out=g)}
    return Case(
        [
            uniform(400, 500, dtype=np.float64),
            uniform(500, 450, dtype=np.float64),
            uniform(450, 600, dtype=np.float64),
            uniform(600, 550, dtype=np.float64),
        ],
        peers,
        tolerance=1e-9,
    )
