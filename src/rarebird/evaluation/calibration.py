"""Turning scores into probabilities that come true as often as they say."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.core.checks import require
from rarebird.evaluation.splits import stratified_subsample

_MAX_STEPS = 50
# Precisions of the normal priors that hold the power at 1 and each class's shift at 0. A class with
# too few rows to measure keeps its prior correction.
_POWER_PRECISION, _SHIFT_PRECISION, _UNMEASURED_PRECISION = 4.0, 0.25, 100.0
_FEWEST_ROWS = 3
# Above zero, so that the order of the rows survives even where it tells nothing.
_POWERS = (0.05, 10.0)
_FITTED_CELLS, _FEWEST_FITTED_ROWS = 100_000, 5_000
_NEAR_ZERO, _FLOOR_ROWS = 1e-6, 100


@dataclass(frozen=True)
class Calibrator:
    """Temperature scaling (Guo et al. 2017) with a bias for each class; Platt scaling for two.

    For a method's probabilities `p`, and so in SQL:

        score[c] = multipliers[c] * POWER(p[c] + floor, power)
        calibrated[c] = score[c] / SUM(score)

    With two classes it never changes the order of the rows.
    """

    power: float
    multipliers: Floats
    floor: float

    @classmethod
    def fit(cls, probabilities: Floats, codes: Ints, tilt: Floats) -> Self:
        """Fit to out-of-fold predictions. Rebalancing multiplied each class's prior by its `tilt`.

        With few rows the result stays near the plain prior correction, `probabilities / tilt`.
        """
        n_rows, n_classes = probabilities.shape
        counts = np.bincount(codes, minlength=n_classes)
        # The floor is about how often a class that was given no chance turned up.
        ruled_out = probabilities < _NEAR_ZERO
        floor = (ruled_out[np.arange(n_rows), codes].sum() + 0.5) / max(
            ruled_out.sum() + n_rows, _FLOOR_ROWS
        )
        limit = max(_FITTED_CELLS // n_classes, _FEWEST_FITTED_ROWS)
        rows, weights = stratified_subsample(codes, limit, np.random.default_rng(0))
        rates = (counts + 0.5) / (n_rows + 0.5 * n_classes)
        # Measured from the base rates, so that a smaller power falls back on them.
        centre = np.log(rates * tilt / (rates @ tilt))
        precisions = np.where(counts < _FEWEST_ROWS, _UNMEASURED_PRECISION, _SHIFT_PRECISION)
        power, shifts = _fit_power(
            np.log(probabilities[rows] + floor) - centre,
            np.log(rates),
            codes[rows],
            weights * n_rows / max(len(rows), 1),
            np.append(_POWER_PRECISION, precisions),
        )
        scores = np.log(rates) + shifts - power * centre
        return cls(power, np.exp(scores - scores.max()), float(floor))

    def transform(self, probabilities: Floats) -> Floats:
        scores: Floats = self.multipliers * (probabilities + self.floor) ** self.power
        scores /= scores.sum(axis=1, keepdims=True)
        return scores

    def calibrated(self, probability: float, code: int) -> float:
        """Calibrate one probability of the class `code`, of two."""
        pair = np.where(np.arange(2) == code, probability, 1 - probability)
        return float(self.transform(pair[None])[0, code])

    def uncalibrated(self, probability: float, code: int) -> float:
        """Invert `calibrated`. The result is outside 0 to 1 if no row can reach `probability`."""
        pair = np.where(np.arange(2) == code, probability, 1 - probability)
        shares = softmax(np.log(pair / self.multipliers + 1e-300)[None] / self.power)
        return float(shares[0, code] * (1 + 2 * self.floor) - self.floor)

    def check(self) -> None:
        sound = (
            self.multipliers.ndim == 1 and ((self.multipliers > 0) & (self.multipliers <= 1)).all()
        )
        in_range = _POWERS[0] <= self.power <= _POWERS[1] and 1e-15 < self.floor <= 1
        require(sound and in_range, "the calibration")


def _fit_power(
    logs: Floats, offsets: Floats, codes: Ints, weights: Floats, precisions: Floats
) -> tuple[float, Floats]:
    """Fit softmax(offsets + power * logs + shifts) by Newton's method, with normal priors."""
    rows, start = np.arange(len(codes)), np.append(1.0, np.zeros(len(offsets)))
    observed = np.append(weights @ logs[rows, codes], np.bincount(codes, weights, len(offsets)))

    def evaluate(point: Floats) -> tuple[float, Floats]:
        fitted = softmax(point[0] * logs + (offsets + point[1:]))
        loss = -weights @ np.log(fitted[rows, codes] + 1e-300)
        return float(loss + precisions @ np.square(point - start) / 2), fitted

    point, (loss, fitted) = start, evaluate(start)
    for _ in range(_MAX_STEPS):
        weighted = fitted * weights[:, None]
        means = np.einsum("rc,rc->r", fitted, logs)
        deviations = logs - means[:, None]
        hessian = np.diag(precisions + np.append(0, weighted.sum(axis=0)))
        hessian[1:, 1:] -= weighted.T @ fitted
        hessian[0, 1:] = hessian[1:, 0] = np.einsum("rc,rc->c", weighted, deviations)
        hessian[0, 0] += np.einsum("rc,rc,rc->", weighted, deviations, deviations)
        gradient = np.append(weights @ means, weighted.sum(axis=0)) - observed
        gradient += precisions * (point - start)
        step = np.linalg.solve(hessian, gradient)
        if not _POWERS[0] <= point[0] - step[0] <= _POWERS[1]:
            bounded = point[0] - np.clip(point[0] - step[0], *_POWERS)
            rest = np.linalg.solve(hessian[1:, 1:], gradient[1:] - hessian[1:, 0] * bounded)
            step = np.append(bounded, rest)
        if step @ gradient < 1e-3:
            break
        while (reached := evaluate(point - step))[0] > loss:
            step /= 2
        point, (loss, fitted) = point - step, reached
    return float(np.clip(point[0], *_POWERS)), point[1:]


def sigmoid(scores: Floats) -> Floats:
    """Return 1 / (1 + exp(-scores)), without overflow."""
    odds_against: Floats = np.exp(np.minimum(-scores, 700.0))
    return 1 / (1 + odds_against)


def fit_sigmoid(scores: Floats, positive: Bools, weights: Floats) -> tuple[float, float]:
    """Return the slope and offset for which sigmoid(slope * score + offset) fits `positive`.

    The targets of Platt (1999) stop short of 0 and 1, so the slope is finite if classes separate.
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
