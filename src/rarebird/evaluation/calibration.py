"""Turning scores into probabilities with a fitted sigmoid (Platt 1999)."""

import numpy as np

from rarebird.core.arrays import Bools, Floats

_MAX_STEPS = 50


def sigmoid(scores: Floats) -> Floats:
    """Return 1 / (1 + exp(-scores)), without overflow."""
    odds_against: Floats = np.exp(np.minimum(-scores, 700.0))
    return 1 / (1 + odds_against)


def fit_sigmoid(scores: Floats, positive: Bools, weights: Floats) -> tuple[float, float]:
    """Return the slope and offset for which sigmoid(slope * score + offset) fits `positive`.

    Platt's targets stop short of 0 and 1, which keeps the slope finite when the classes separate.
    """
    n_positive, n_negative = weights[positive].sum(), weights[~positive].sum()
    targets = np.where(positive, (n_positive + 1) / (n_positive + 2), 1 / (n_negative + 2))
    design = np.column_stack([scores, np.ones(len(scores))])

    def loss(line: Floats) -> float:
        logits = design @ line
        return float(weights @ (np.logaddexp(0, logits) - targets * logits))

    line = np.array([0.0, np.log((n_positive + 1) / (n_negative + 1))])
    current = loss(line)
    for _ in range(_MAX_STEPS):
        fitted = sigmoid(design @ line)
        curvature = design.T @ (design * (weights * fitted * (1 - fitted))[:, None])
        gradient = design.T @ (weights * (fitted - targets))
        step = np.linalg.lstsq(curvature, gradient, rcond=1e-12)[0]
        if step @ gradient <= 1e-10 * current:
            break
        while (reached := loss(line - step)) > current:
            step /= 2
        line, current = line - step, reached
    return float(line[0]), float(line[1])


def softmax(scores: Floats) -> Floats:
    """Turn each row of log odds into probabilities."""
    odds: Floats = np.exp(scores - scores.max(axis=1, keepdims=True))
    odds /= odds.sum(axis=1, keepdims=True)
    return odds
