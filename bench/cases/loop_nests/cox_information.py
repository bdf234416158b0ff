import numpy as np

from cases import Array, Case, jit, uniform


@jit
def with_numba(x: Array, died: Array, beta: Array) -> tuple[float, Array, Array]:
    subjects, width = x.shape
    total, likelihood = 0.0, 0.0
    first, mean, score = np.zeros(width), np.zeros(width), np.zeros(width)
    second, information = np.zeros((width, width)), np.zeros((width, width))
    for i in range(subjects - 1, -1, -1):
        predictor = 0.0
        for p in range(width):
            predictor += x[i, p] * beta[p]
        risk = np.exp(predictor)
        total += risk
        for p in range(width):
            weighted = risk * x[i, p]
            first[p] += weighted
            for q in range(width):
                second[p, q] += weighted * x[i, q]
        if died[i]:
            inverse = 1 / total
            likelihood += predictor - np.log(total)
            for p in range(width):
                mean[p] = first[p] * inverse
                score[p] += x[i, p] - mean[p]
            for p in range(width):
                centre = mean[p]
                for q in range(width):
                    information[p, q] += second[p, q] * inverse - centre * mean[q]
    return likelihood, score, information


def with_numpy(x: Array, died: Array, beta: Array) -> tuple[float, Array, Array]:
    predictor = x @ beta
    risk = np.exp(predictor)
    total = np.cumsum(risk[::-1])[::-1]
    mean = np.cumsum((x * risk[:, None])[::-1], 0)[::-1][died] / total[died, None]
    # With the cumulative hazard, the second moments of all risk sets become one matrix product.
    expected = risk * np.cumsum(died / total)
    scaled = x * np.sqrt(expected)[:, None]
    likelihood = float((predictor[died] - np.log(total[died])).sum())
    return likelihood, (died - expected) @ x, scaled.T @ scaled - mean.T @ mean


def case() -> Case:
    subjects, width = 20_000, 32
    x, beta = uniform(subjects, width, dtype=np.float64), uniform(width, dtype=np.float64, low=-0.3, high=0.3)
    return Case([x, uniform(subjects, low=0) < 0.4, beta], {"numba": with_numba, "numpy": with_numpy}, 1e-9)
