"""Scores corrected by a person's verdicts, through a Gaussian process.

The regression is sparse (subset of regressors), and its kernel has automatic relevance
determination (ARD), with relevances set by a formula and not by the marginal likelihood.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rarebird.compute.hashing import find_hashes
from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.core.checks import require
from rarebird.detectors.auto.components import Component, ComponentScores
from rarebird.detectors.constants import FeedbackConstants

# Keeps rounding from lifting the highest held row over the threshold.
_MARGIN = 1 + 1e-6


@dataclass(frozen=True)
class ArdKernel:
    """The similarity of rows, by their standardised features times the relevance `weights`.

    Each 0/1 feature in `indicators` is a line of `ComponentScores.compressed` and a category code.
    """

    n_numeric: int
    indicators: Ints
    centre: Floats
    spread: Floats
    weights: Floats
    constants: FeedbackConstants

    @classmethod
    def fit(
        cls,
        table: ComponentScores,
        marked: ComponentScores,
        is_anomaly: Bools,
        n_numeric: int,
        tuned: FeedbackConstants,
    ) -> Self:
        """Weigh up the features in which the anomalies agree, and differ from the table."""
        anomalies_first = np.argsort(~is_anomaly, kind="stable")
        codes = marked.compressed[n_numeric:, anomalies_first].T.astype(np.int64)
        pairs = dict.fromkeys(pair for row in codes.tolist() for pair in enumerate(row, n_numeric))
        indicators = np.array(list(pairs)[: tuned.max_indicators], dtype=np.int64).reshape(-1, 2)
        usual = _features(table, n_numeric, indicators)
        centre, spread = usual.mean(axis=0), np.maximum(usual.std(axis=0), 0.1)
        found = (_features(marked, n_numeric, indicators)[is_anomaly] - centre) / spread
        found, count = found.clip(-tuned.max_feature, tuned.max_feature), len(found)
        relevance = np.ones(len(centre))
        if count:
            relevance = ((found**2).mean(axis=0) + 1) / (found.var(axis=0) * count + 3)
        sizes = np.array([Component.STRONGEST_RULE, len(centre) - Component.STRONGEST_RULE])
        shares = np.repeat(np.array([tuned.component_weight**2, 1]) / sizes, sizes)
        weights = np.sqrt(shares * relevance / relevance.mean())
        return cls(n_numeric, indicators, centre, spread, weights, tuned)

    def points(self, scored: ComponentScores) -> Floats:
        points = _features(scored, self.n_numeric, self.indicators)
        points -= self.centre
        points /= self.spread
        limit, length_scale = self.constants.max_feature, self.constants.length_scale
        return np.asarray(points.clip(-limit, limit) * (self.weights / length_scale))

    def __call__(self, points: Floats, others: Floats) -> Floats:
        """Return 1 / (1 + distance / 2)^2 for each pair: much like exp(-distance), but quicker."""
        values = points @ (-others.T / 2)
        values += (points * points).sum(axis=1, keepdims=True) / 4
        values += (others * others).sum(axis=1) / 4 + self.constants.smoothing
        np.sqrt(values, out=values)
        values += 1
        values *= values
        return np.asarray(np.reciprocal(values, out=values))

    def check_against(self, n_lines: int) -> None:
        pairs = self.indicators
        require(0 <= self.n_numeric <= n_lines and pairs.shape[1:] == (2,), "the feedback")
        require(((pairs >= 0) & (pairs < [n_lines, 1 << 31])).all(), "its categories")
        size = Component.STRONGEST_RULE + self.n_numeric + len(self.indicators)
        for part in (self.centre, self.spread, self.weights):
            require(part.shape == (size,) and np.abs(part).max() < 1e30, "the feedback's scales")
        require(self.spread.min() > 1e-9, "the feedback's scales")


@dataclass(frozen=True)
class Feedback:
    """Adds the posterior mean to scores: the kernel at `inducing_points`, by `dual_coefficients`.

    The marked rows, known by their sorted `hashes`, always fall on their own side of `threshold`.
    The confirmed anomalies lie at the points `examples`, and have the row `numbers`.
    A row that was not flagged is divided by `damping`, so that ordinary rows stay unflagged.
    """

    kernel: ArdKernel
    inducing_points: Floats
    dual_coefficients: Floats
    hashes: Ints
    is_anomaly: Bools
    threshold: float
    examples: Floats
    numbers: Ints
    damping: float = 1.0

    @classmethod
    def fit(
        cls,
        table: ComponentScores,
        marked: ComponentScores,
        scores: Floats,
        is_anomaly: Bools,
        numbers: Ints,
        n_numeric: int,
        threshold: float,
        tuned: FeedbackConstants,
    ) -> Self:
        """Learn from the `marked` rows and their present `scores`; a later verdict prevails."""
        hashes, latest = np.unique(marked.hashes[::-1], return_index=True)
        rows = len(scores) - 1 - latest
        # Hashes are in random order, so the first so many are a fair sample.
        fitted = rows[: tuned.max_verdicts]
        marked, verdicts = marked.take(fitted), is_anomaly[fitted]
        kernel = ArdKernel.fit(table, marked, verdicts, n_numeric, tuned)
        unmarked = np.flatnonzero(~np.isin(table.hashes, hashes))
        unmarked = np.random.default_rng(0).permutation(unmarked)
        anchors = kernel.points(table.take(unmarked[: min(tuned.n_anchors, len(unmarked) // 4)]))
        points = kernel.points(marked)
        # A row is then flagged where the verdicts around it are about evenly split.
        targets = np.where(verdicts, tuned.anomaly_factor * threshold, 0)
        targets -= np.minimum(scores[fitted], tuned.consensus_cap)
        # The two kinds of verdict take turns, so that the rarer one is not crowded out.
        rarer = verdicts == (verdicts.mean() < 0.5)
        turns = np.where(rarer, np.cumsum(rarer), np.cumsum(~rarer))
        chosen = np.argsort(turns, kind="stable")[: tuned.max_inducing_points]
        inducing_points = np.vstack([points[chosen], anchors])
        to_marked, to_anchors = kernel(points, inducing_points), kernel(anchors, inducing_points)
        gram = to_marked.T @ to_marked / tuned.verdict_noise
        gram += to_anchors.T @ to_anchors / tuned.anchor_noise
        gram += kernel(inducing_points, inducing_points) + 1e-5 * np.eye(len(inducing_points))
        moments = to_marked.T @ targets / tuned.verdict_noise
        dual_coefficients = np.asarray(np.linalg.solve(gram, moments), dtype=np.float64)
        marks = hashes, is_anomaly[rows], threshold, points[verdicts], numbers[fitted][verdicts]
        return cls(kernel, inducing_points, dual_coefficients, *marks)

    def damped(self, sample: ComponentScores, scores: Floats, n_rows: int) -> Self:
        """Limit the new flags in a table of `n_rows`, going by a `sample` and its `scores`.

        What is wrong with a duplicate is not in its cells, which thousands of rows may resemble.
        They may rise in the ranking, but only a few are flagged, and no ordinary one.
        """
        tuned, is_marked = self.kernel.constants, find_hashes(self.hashes, sample.hashes)[1]
        rows = np.flatnonzero(~is_marked & (scores <= self.threshold))
        if not (len(rows) and self.threshold > 0):
            return self
        rows = rows[np.argsort(scores[rows], kind="stable")]
        moved = self.corrected(scores[rows], sample.take(rows))
        n_allowed = int(tuned.flags_per_anomaly * self.is_anomaly.sum() * len(scores) / n_rows)
        held = moved[: int(tuned.ordinary_share * len(rows))], np.sort(moved)[::-1][n_allowed:]
        highest = float(np.concatenate(held).max(initial=0))
        return replace(self, damping=max(highest / self.threshold * _MARGIN, 1.0))

    def resemblances(self, scored: ComponentScores) -> tuple[Ints, Ints]:
        """Return the number of the confirmed anomaly nearest to each row, and what they most share.

        That is a line of `ComponentScores.compressed`, or -1 if the row is that anomaly.
        """
        kernel, points = self.kernel, self.kernel.points(scored)
        nearest = kernel(points, self.examples).round(9).argmax(axis=1)
        shared = (points * self.examples[nearest])[:, Component.STRONGEST_RULE :].argmax(axis=1)
        lines = np.append(np.arange(kernel.n_numeric), kernel.indicators[:, 0])[shared]
        is_marked = find_hashes(self.hashes, scored.hashes)[1]
        return self.numbers[nearest], np.where(is_marked, -1, lines)

    def corrected(self, scores: Floats, scored: ComponentScores) -> Floats:
        tuned, points = self.kernel.constants, self.kernel.points(scored)
        corrections = self.kernel(points, self.inducing_points) @ self.dual_coefficients
        capped = np.minimum(scores, tuned.consensus_cap)
        kept = np.clip(tuned.cancel_rate * (1 + corrections / tuned.consensus_cap), 0, 1)
        moved = capped + corrections + kept * (scores - capped)
        damped = np.minimum(moved, np.maximum(moved / self.damping, scores))
        scores = np.where(scores > self.threshold, moved, damped)
        nearest, found = find_hashes(self.hashes, scored.hashes)
        own = np.flatnonzero(found)
        raised = np.maximum(scores[own], tuned.anomaly_factor * self.threshold)
        scores[own] = np.where(self.is_anomaly[nearest[own]], raised, np.minimum(scores[own], 0))
        return np.asarray(scores)

    def check_against(self, n_lines: int) -> None:
        self.kernel.check_against(n_lines)
        points, coefficients = self.inducing_points, self.dual_coefficients
        shape = (coefficients.size, len(self.kernel.centre))
        require(coefficients.ndim == 1 and points.shape == shape, "the verdicts' rows")
        require(self.hashes.size and self.hashes.ndim == 1, "the verdicts")
        require(self.hashes.shape == self.is_anomaly.shape, "the verdicts")
        require(1 <= self.damping < 1e30, "the verdicts' damping")
        examples, shape = self.examples, (self.numbers.size, shape[1])
        require(self.numbers.ndim == 1 and examples.shape == shape, "the confirmed anomalies")
        numbers = np.concatenate([points.ravel(), examples.ravel(), coefficients, [self.threshold]])
        require(np.abs(numbers).max() < 1e30, "the verdicts' weights")


def _features(scored: ComponentScores, n_numeric: int, indicators: Ints) -> Floats:
    numbers = scored.values[: Component.STRONGEST_RULE], scored.compressed[:n_numeric]
    return np.vstack([*numbers, scored.compressed[indicators[:, 0]] == indicators[:, 1:]]).T
