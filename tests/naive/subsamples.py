import numpy as np


def mean_nearest_distance(rows, points, weights, n_coded):
    """Each row's mean weighted distance to its nearest point per subsample, one copy aside."""
    n_numeric = rows.shape[1] - n_coded
    means = []
    for row in rows.astype(float):
        found = []
        for sample, sample_weights in zip(points.astype(float), weights, strict=True):
            squares = ((sample - row)[:, :n_numeric] ** 2).sum(axis=1)
            squares += (sample != row)[:, n_numeric:].sum(axis=1)
            ordered = np.sort(squares)
            square = ordered[0] or ordered[1]
            found.append(np.sqrt(square) * sample_weights[squares.argmin()])
        means.append(np.mean(found))
    return np.array(means)
