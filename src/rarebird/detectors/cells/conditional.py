"""A column given the rest of its row: which common value it holds, or else about what number."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from rarebird.core.arrays import Bools, Floats, Floats32, Ints
from rarebird.core.checks import require
from rarebird.detectors.cells.boosting import N_FOLDS, BinnedRows, BoostingSchedule, FoldedTrees
from rarebird.detectors.cells.formulas import ExactFormula
from rarebird.detectors.cells.marginal import normal_density
from rarebird.detectors.cells.rows import CellRows, Layout

_CLASS_SCHEDULE = BoostingSchedule(24, 0.7, 1.0, relative=False)
_MEAN_SCHEDULE = BoostingSchedule(24, 0.5, 8.0)
_SPREAD_SCHEDULE = BoostingSchedule(8, 0.6, 25.0)
_DEGREES = (3.0, 5.0, 9.0, 21.0)
_LEAST_SPREAD = 0.004
# A part of a mixture that far fewer rows than this share need is taken to be slips.
SLIP_SHARE = 0.01


@dataclass(frozen=True)
class ClassModel:
    """Boosted softmax over a column's common values and, last, any other.

    A share `stray` of the rows follow the `shares` of the whole column, whatever else they hold.
    """

    shares: Floats
    trees: FoldedTrees
    stray: float

    @classmethod
    def fit(cls, rows: BinnedRows, classes: Ints, shares: Floats, gains: Floats) -> Self:
        members = (classes == np.arange(len(shares))[:, None]).astype(np.float32)

        def loss(logits: Floats32) -> tuple[Floats32, Floats32]:
            chances = np.exp(logits.clip(-40, 40))
            chances /= chances.sum(axis=1, keepdims=True)
            return members - chances, chances * (1 - chances)

        start = np.broadcast_to(np.log(shares)[:, None], (N_FOLDS, *members.shape))
        # Each of two classes moves as far as the gap between them should.
        rate = _CLASS_SCHEDULE.learning_rate * (0.6 if np.sort(shares)[-2:].sum() > 0.9 else 1)
        trees = FoldedTrees.fit(
            rows, start, loss, _CLASS_SCHEDULE._replace(learning_rate=rate), gains
        )
        own = cls(shares, trees, 0.0).chances(rows)[classes, np.arange(len(classes))]
        return cls(shares, trees, float(_mixture(np.array([own, shares[classes]]))[0][1]))

    def chances(self, rows: CellRows | BinnedRows) -> Floats:
        """Return (class, row)."""
        logits = self.trees.predict(rows.bins, rows.folds).clip(-60, 60)
        chances = np.exp(logits, order="C") * self.shares[:, None]
        chances *= (1 - self.stray) / chances.sum(axis=0)
        return np.asarray(chances + self.stray * self.shares[:, None])

    def check_against(self, layout: Layout, n_classes: int) -> None:
        require(self.shares.shape == (n_classes,) and 0 <= self.stray <= 1, "a column's classes")
        require(((self.shares > 1e-30) & (self.shares <= 1)).all(), "a column's classes")
        self.trees.check_against(layout.n_lines, n_classes)


class Forecast(NamedTuple):
    """Each row's centre and spread: as a normal score, and by the formula (or NaN)."""

    means: Floats
    spreads: Floats
    exact: Floats
    errors: Floats

    def take(self, at: Ints | slice) -> "Forecast":
        return Forecast(*(part[at] for part in self))


@dataclass(frozen=True)
class NumberModel:
    """A mixture, by `weights`, of a regression, the column's marginal, and a formula if it has one.

    The regression is on normal scores, for the related column `line`: a ridge whose `slopes` are
    (fold, term), then boosted trees for the mean and for the log of the `spread`. Its errors
    follow Student's t with so many `degrees` of freedom.
    """

    line: int
    slopes: Floats
    mean_trees: FoldedTrees
    spread_trees: FoldedTrees
    spread: float
    degrees: float
    formula: ExactFormula | None
    weights: Floats
    least_spread: float = _LEAST_SPREAD
    end_doubt: float = 0.3

    @classmethod
    def fit(cls, sample: CellRows, line: int, used: Bools, rows: BinnedRows, gains: Floats) -> Self:
        """Fit the regression to the rows `used`, which `rows` holds binned."""
        scores = sample.scores(int(sample.layout.related[line]))[0][used]
        limit = sample.layout.constants.max_own_score
        design, target = sample.design[:, used], scores.clip(-limit, limit)
        design[1 + line] = 0
        slopes, n_related = _ridge(design, target, rows.folds), len(sample.layout.related)
        # Where each entity has every day once, its other rows give this one's away, by a negative
        # slope that no new row would follow.
        own_means = np.arange(1 + line + n_related, len(design), n_related)
        while (leaks := own_means[slopes[:, own_means].mean(axis=0) < 0]).size:
            design[leaks] = 0
            slopes = _ridge(design, target, rows.folds)
        linear, each = (slopes @ design)[:, None], (rows.folds, 0, np.arange(len(target)))
        centre = np.zeros(sample.n_rows)
        centre[used] = linear[each]
        rows.bins[n_related:] = sample.own_bins(line, centre)[:, used]
        rows = rows._replace(columns=np.append(rows.columns, n_related))
        narrow = target.astype(np.float32)
        _credit_slopes(design, slopes.mean(axis=0), n_related, gains)

        def huber(means: Floats32) -> tuple[Floats32, Floats32]:
            errors = narrow - means
            limit = 3 * float(np.abs(errors[0]).mean()) + _LEAST_SPREAD
            errors = errors.clip(-limit, limit)
            precision = np.float32(1 / (np.square(errors[0]).mean() + _LEAST_SPREAD**2))
            return errors * precision, np.full_like(errors, precision)

        explained = np.zeros_like(gains)
        mean_trees = FoldedTrees.fit(rows, linear, huber, _MEAN_SCHEDULE, explained)
        errors = target - linear[each] - mean_trees.predict(rows.bins, rows.folds)[0]
        gains += explained * np.mean(errors**2)
        squares = (errors**2 + _LEAST_SPREAD**2).astype(np.float32)
        spread = float(np.sqrt(squares).mean())

        def student(logs: Floats32) -> tuple[Floats32, Floats32]:
            ratios = squares * np.exp(-2 * logs)
            return 5 * ratios / (4 + ratios) - 1, np.full_like(logs, 8 / 7)

        rows = rows._replace(columns=np.r_[rows.columns, n_related + 1 : len(rows.bins)])
        start = np.full(linear.shape, math.log(spread))
        spread_trees = FoldedTrees.fit(rows, start, student, _SPREAD_SCHEDULE, explained)
        weights = np.array([1.0, 0, 0])
        return cls(line, slopes, mean_trees, spread_trees, spread, _DEGREES[0], None, weights)

    def calibrated(self, sample: CellRows, used: Bools, formulas: list[ExactFormula]) -> Self:
        """Choose the errors' tail, the formula and the weights that fit the rows `used` best."""
        column, at = int(sample.layout.related[self.line]), np.flatnonzero(used)
        step, values = sample.layout.marginals[column].step, sample.values[column, at]
        scores, slopes = (part[at] for part in sample.scores(column))
        forecast, trials = self.forecast(sample).take(at), []
        errors, marginal = scores - forecast.means, normal_density(scores)
        for degrees in _DEGREES:
            squares, factor = (errors / forecast.spreads) ** 2, 1.0
            for _ in range(3):
                factor = (
                    float(np.mean((degrees + 1) * squares / (degrees + squares / factor))) + 1e-9
                )
            spreads = np.hypot(forecast.spreads * math.sqrt(factor), 0.3 * step * slopes)
            regression = student_density(errors, spreads, degrees)
            fit = np.log(regression + 1e-3 * marginal).sum()
            trials.append((fit, degrees, self.spread * math.sqrt(factor), regression))
        _, degrees, spread, regression = max(trials, key=lambda trial: trial[0])
        weights, best = _mixture(np.array([regression, marginal]))
        model = replace(self, spread=spread, degrees=degrees, weights=np.append(weights, 0))
        best += 0.1
        for formula in formulas:
            exact, sizes = (part[at] for part in formula.predict(sample))
            by_formula = _formula_density(values - exact, sizes, step) / slopes
            by_formula = np.where(np.isnan(by_formula), regression, by_formula)
            weights, fit = _mixture(np.array([regression, marginal, by_formula]))
            if fit > best:
                model, best = replace(model, formula=formula, weights=weights), fit
        return model

    def forecast(self, rows: CellRows) -> Forecast:
        means = np.take_along_axis(self.slopes @ rows.design, rows.folds[None], axis=0)[0]
        spreads = np.full(rows.n_rows, self.spread)
        if len(self.mean_trees.values) or len(self.spread_trees.values):
            bins = rows.bins.copy() if rows.is_shared else rows.bins
            bins[len(rows.layout.related) :] = rows.own_bins(self.line, means)
            means += self.mean_trees.predict(bins, rows.folds)[0]
            spreads *= np.exp(self.spread_trees.predict(bins, rows.folds)[0].clip(-20, 20))
        if rows.blanks is not None:
            # A blank predictor is read as average, give or take its whole spread.
            slopes = self.slopes[0, 1 : 1 + len(rows.blanks)]
            spreads = np.maximum(spreads, np.sqrt(slopes**2 @ rows.blanks) / 2)
        exact = self.formula.predict(rows) if self.formula else (means * np.nan,) * 2
        # Few rows lie at the ends of the scale, so little is known there.
        doubt = self.least_spread + self.end_doubt * np.maximum(np.abs(means) - 2, 0)
        return Forecast(means, np.maximum(spreads, doubt), *exact)

    def density(
        self,
        forecast: Forecast,
        values: Floats,
        scored: tuple[Floats, Floats],
        marginal: Floats,
        step: float,
    ) -> Floats:
        """Return the density at `values`, given their `marginal` one, their scores and slopes."""
        scores, slopes = scored
        spreads = np.sqrt(forecast.spreads**2 + np.minimum(0.3 * step * slopes, 1e3) ** 2)
        regression = student_density(scores - forecast.means, spreads, self.degrees) * slopes
        density = self.weights[0] * regression + self.weights[1] * marginal
        if self.formula:
            by_formula = _formula_density(values - forecast.exact, forecast.errors, step)
            density += self.weights[2] * np.where(np.isnan(by_formula), regression, by_formula)
        return np.asarray(density)

    def check_against(self, layout: Layout) -> None:
        require(0 <= self.line < len(layout.related), "a regression's column")
        require(self.slopes.shape == (N_FOLDS, layout.n_terms), "a regression's slopes")
        require(np.abs(self.slopes).max() < 1e9 and 1 < self.degrees < 1e3, "a regression")
        require(0 < self.spread < 1e9 and 1e-9 < self.least_spread < 1e9, "a regression's spread")
        weighed = self.weights.shape == (3,) and ((self.weights >= 0) & (self.weights <= 1)).all()
        require(weighed, "a mixture's weights")
        for trees in (self.mean_trees, self.spread_trees):
            trees.check_against(layout.n_lines, 1)
        if self.formula:
            self.formula.check_against(len(layout.marginals))


def student_density(errors: Floats, spreads: Floats, degrees: float) -> Floats:
    constant = math.exp(math.lgamma((degrees + 1) / 2) - math.lgamma(degrees / 2))
    with np.errstate(over="ignore"):
        base = 1 / (1 + (errors / spreads) ** 2 / degrees)
    # The degrees are odd, so the power is whole, and products are quicker.
    density = base * (constant / math.sqrt(degrees * math.pi)) / spreads
    for _ in range(int(degrees) // 2):
        density *= base
    return np.asarray(density)


def _formula_density(errors: Floats, sizes: Floats, step: float) -> Floats:
    return student_density(errors, np.maximum(sizes, 0.4 * step), 3)


def _mixture(densities: Floats) -> tuple[Floats, float]:
    """Weigh the lines of `densities` by expectation maximisation. Also return the mean log."""
    densities = densities + 1e-200
    weights = np.full(len(densities), 0.02)
    weights[np.log(densities).clip(-10).sum(axis=1).argmax()] = 1
    for _ in range(12):
        weights *= densities @ (1 / (weights @ densities)) / densities.shape[1]
    fit = float(np.log(weights @ densities).mean())
    weights *= (weights / (weights + SLIP_SHARE)) ** 2
    return weights / weights.sum(), fit


def _ridge(design: Floats, target: Floats, folds: np.typing.NDArray[np.uint8]) -> Floats:
    """Return (fold, term), each fitted to the other folds, under the penalty that does best."""
    lines = np.vstack([design, target])
    parts = np.array([(part := lines[:, folds == fold]) @ part.T for fold in range(N_FOLDS)])
    others, best = parts.sum(axis=0) - parts, (np.inf, np.zeros((N_FOLDS, len(design))))
    for penalty in (0.3, 10.0, 300.0, 1e5):
        ridge = np.diag([1e-3, *[penalty] * (len(design) - 1)])
        slopes = np.linalg.solve(others[:, :-1, :-1] + ridge, others[:, :-1, -1:])[:, :, 0]
        residual = np.hstack([slopes, -np.ones((N_FOLDS, 1))])
        error = float(np.einsum("fi,fij,fj->", residual, parts, residual))
        best = min(best, (error, slopes), key=lambda trial: trial[0])
    return best[1]


def _credit_slopes(design: Floats, slopes: Floats, n_related: int, gains: Floats) -> None:
    """Add the sum of squares that each column's slope explains, and each entity's, to `gains`."""
    parts = (slopes[1:, None] * design[1:]).reshape(-1, n_related, design.shape[1])
    gains[:n_related] += parts[0].var(axis=1) * design.shape[1]
    gains[n_related + 1 :: 2] += parts[1:].sum(axis=1).var(axis=1) * design.shape[1]
