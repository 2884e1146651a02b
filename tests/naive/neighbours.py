"""Nearest neighbours and the local outlier factor, from a full matrix of distances."""

import numpy as np


def distances(rows, points):
    return np.array([np.sqrt(((points - row) ** 2).sum(axis=1)) for row in rows])


def local_outlier_factors(rows, k):
    """Identical rows are one neighbour, whose density is multiplied by 1 + log(copies)."""
    points, which, copies = np.unique(rows, axis=0, return_inverse=True, return_counts=True)
    apart = distances(points, points)
    near = [np.argsort(line)[1 : k + 1] for line in apart]
    radius = [apart[at, others[-1]] for at, others in enumerate(near)]
    reach = [
        np.mean([max(radius[other], apart[at, other]) for other in others])
        for at, others in enumerate(near)
    ]
    density = (1 + np.log(copies)) / reach
    return np.array([density[others].mean() for others in near])[which] / density[which]
