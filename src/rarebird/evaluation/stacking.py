"""Stacking (Wolpert 1992) with non-negative weights (Breiman 1996), on log probabilities."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rarebird.core.arrays import Floats, Ints
from rarebird.evaluation.calibration import softmax

# Precisions of normal priors: each weight about the mean weight, their sum about 1, and each
# intercept about 0. Members are much alike, so without the first, weights would be mostly luck.
_EVENNESS, _UNIT_SUM, _NO_SHIFT = 8.0, 4.0, 0.1
_MOST_STEPS = 30
_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Stack:
    """A class's score is its intercept plus the sum of `weights` times log(probability + floor)."""

    weights: Floats
    intercepts: Floats
    floor: float

    @classmethod
    def fit(cls, members: Floats, codes: Ints, row_weights: Floats, floor: float) -> Self:
        """Minimise the log loss by projected Newton steps. `members` is [member, row, class]."""
        n_members, n_rows, n_classes = members.shape
        logs, rows = np.log(members + floor), np.arange(n_rows)
        centre = np.append(np.full(n_members, 1 / n_members), np.zeros(n_classes))
        prior = np.diag(np.append(np.full(n_members, _EVENNESS), np.full(n_classes, _NO_SHIFT)))
        prior[:n_members, :n_members] += _UNIT_SUM - _EVENNESS / n_members
        observed = np.append(
            logs[:, rows, codes] @ row_weights, np.bincount(codes, row_weights, n_classes)
        )

        def evaluate(point: Floats) -> tuple[float, Floats]:
            fitted = softmax(np.tensordot(point[:n_members], logs, 1) + point[n_members:])
            loss = -row_weights @ np.log(fitted[rows, codes] + 1e-300)
            return float(loss + (point - centre) @ prior @ (point - centre) / 2), fitted

        point, (loss, fitted) = centre, evaluate(centre)
        for _ in range(_MOST_STEPS):
            expected, covariance = _moments(logs, fitted, row_weights)
            gradient = expected - observed + prior @ (point - centre)
            step = _bounded_step(covariance + prior, gradient, point[:n_members])
            if step @ gradient < _TOLERANCE:
                break
            while (reached := evaluate(point - step))[0] > loss:
                step /= 2
            point, (loss, fitted) = point - step, reached
        return cls(np.maximum(point[:n_members], 0), point[n_members:], floor)

    def probabilities(self, members: Floats) -> Floats:
        return softmax(
            np.tensordot(self.weights, np.log(members + self.floor), 1) + self.intercepts
        )


def _moments(logs: Floats, fitted: Floats, row_weights: Floats) -> tuple[Floats, Floats]:
    """Sum over rows the mean and covariance, under `fitted`, of the logs and class indicators."""
    weighted = fitted * row_weights[:, None]
    means = np.hstack([np.einsum("mrc,rc->rm", logs, fitted), fitted])
    products = logs * weighted
    among = products.reshape(len(logs), -1) @ logs.reshape(len(logs), -1).T
    across = np.ones(len(fitted)) @ products
    second = np.block([[among, across], [across.T, np.diag(weighted.sum(axis=0))]])
    return row_weights @ means, second - means.T @ (means * row_weights[:, None])


def _bounded_step(hessian: Floats, gradient: Floats, weights: Floats) -> Floats:
    """Return the Newton step to subtract, such that no weight falls below zero (an active set)."""
    limit = np.append(weights, np.full(len(gradient) - len(weights), np.inf))
    step, free = np.zeros(len(gradient)), (limit > 0) | (gradient < 0)
    while True:
        move = np.zeros(len(gradient))
        move[free] = np.linalg.solve(hessian[np.ix_(free, free)], (gradient - hessian @ step)[free])
        room = np.divide(limit - step, move, out=np.full(len(move), np.inf), where=move > 0)
        if room[blocked := room.argmin()] >= 1:
            return step + move
        step += room[blocked] * move
        step[blocked], free[blocked] = limit[blocked], False
