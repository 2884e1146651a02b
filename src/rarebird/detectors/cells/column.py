"""The probability of any value in one column, alone and given the rest of its row."""

from copy import copy
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.core.cached import cached
from rarebird.core.checks import require
from rarebird.detectors.cells.boosting import BinnedRows
from rarebird.detectors.cells.conditional import ClassModel, Forecast, NumberModel
from rarebird.detectors.cells.formulas import MIN_ROWS, FormulaSearch
from rarebird.detectors.cells.lookups import Lookup, LookupSearch
from rarebird.detectors.cells.marginal import Marginal, normal_density
from rarebird.detectors.cells.rows import CellRows, Layout
from rarebird.detectors.cells.succession import PlacedCells, Succession, seems_ordered
from rarebird.detectors.expectations.scopes import Scope

_MAX_CATEGORIES, _MAX_NUMBERS = 16, 8
_LEAST_CLASS_ROWS = 8
_CONCENTRATIONS = 10.0 ** np.arange(-0.5, 7, 0.5)
_MAX_CONTEXT = 3
# A formula that holds in this share of the rows may expect a value beyond any yet seen.
_IDENTITY = 0.995
_SELDOM = 0.05
# No regression follows a time past midnight, so this share of times may be anything.
_PAST_MIDNIGHT = 0.1
TINY = 1e-200


class Masses(NamedTuple):
    """Some values' probabilities, given their rows and alone. NaN for a blank."""

    given: Floats
    alone: Floats


@dataclass(frozen=True)
class ColumnModel:
    """A column's `common` values, by their codes, are classes. Its other numbers have a density.

    A Dirichlet process around that density, of the given `concentration`, favours values that have
    been seen. `lookups` then favour those seen with the row's keys, and a `succession` those near
    the next rows'. `context` has the columns that say most about this one, strongest first.
    Those `needed` were too seldom blank to learn what to expect without them, and so were the
    `needed_histories`, by their places among the entities, unless nothing says more than they do.
    """

    column: int
    common: Ints
    concentration: float
    classes: ClassModel | None = None
    numbers: NumberModel | None = None
    lookups: tuple[Lookup, ...] = ()
    context: tuple[int, ...] = ()
    needed: tuple[int, ...] = ()
    needed_histories: tuple[int, ...] = ()
    scopes: tuple[Scope, ...] = ()
    succession: Succession | None = None

    @classmethod
    def alone(cls, sample: CellRows, column: int) -> Self:
        """Model a column without the others."""
        marginal = sample.layout.marginals[column]
        model = cls(column, _common_codes(marginal), float(_CONCENTRATIONS[-1]))
        if not marginal.scale:
            # The Good-Turing estimate of the chance of a new category.
            return replace(model, concentration=np.count_nonzero(marginal.counts == 1) + 0.3)
        judge = Judge(model, sample)
        rest = (judge.class_of[sample.codes(column)] == len(model.common)) & ~judge.blank
        if not len(marginal.values):
            return model
        counts = marginal.padded_counts[sample.codes(column)[rest]] - 1
        smooth, grid = judge.smooth(sample.scores(column))[rest], _CONCENTRATIONS[:, None]
        smooth *= marginal.widths(judge.values[rest])
        fits = np.log((counts + grid * smooth.clip(1e-15, 1)) / (judge.n_rest + grid)).sum(axis=1)
        return replace(model, concentration=float(_CONCENTRATIONS[fits.argmax()]))

    def given_others(self, sample: CellRows, formulas: FormulaSearch, keys: LookupSearch) -> Self:
        """Learn how a related column depends on the others."""
        layout, judge, model = sample.layout, Judge(self, sample), self
        line = layout.related.tolist().index(self.column)
        classes, gains = judge.class_of[sample.codes(self.column)], np.zeros(layout.n_lines)
        others = np.delete(np.arange(len(layout.related)), line)
        unordered = np.zeros(layout.n_lines, dtype=np.bool_)
        unordered[: len(layout.related)] = [not layout.marginals[at].scale for at in layout.related]

        def binned(used: Bools) -> BinnedRows:
            return BinnedRows(
                sample.bins.compress(used, axis=1), sample.folds[used], others, unordered
            )

        known, rest = ~judge.blank, ~judge.blank & (classes == len(self.common))
        if len(self.common) and known.sum() >= MIN_ROWS:
            fitted = ClassModel.fit(binned(known), classes[known], judge.shares, gains)
            model = replace(model, classes=fitted if len(fitted.trees.values) else None)
        if judge.marginal.scale and rest.sum() >= MIN_ROWS:
            numbers = NumberModel.fit(sample, line, rest, binned(rest), gains)
            numbers = numbers.calibrated(sample, rest, formulas.formulas(self.column))
            if judge.marginal.is_clock:
                weights = (1 - _PAST_MIDNIGHT) * numbers.weights + [0, _PAST_MIDNIGHT, 0]
                numbers = replace(numbers, weights=weights)
            model = replace(model, numbers=numbers)
        judge = Judge(model, sample)
        # The judge's forecasts are kept, as they don't depend on the lookups.
        judge.model = model = replace(model, lookups=keys.lookups(self.column, *judge.own()))
        if seems_ordered(keys.table, sample, self.column):
            cells = judge.placed(slice(None), judge.values, judge.own(), judge.own_scores)
            in_order = keys.table.values[self.column]
            model = replace(model, succession=Succession.fit(in_order, judge.marginal, cells))
        context = _strongest(gains, sample, self.column)
        blanks = np.isnan(sample.values[list(context)]).mean(axis=1)
        needed = tuple(at for at, share in zip(context, blanks, strict=True) if share < _SELDOM)
        histories = tuple(
            at
            for at, entity in enumerate(layout.entities if model.numbers else ())
            if entity.column in context[:1]
            or (
                entity.column in context
                and np.mean(sample.histories[at].counts[line, known] < 1) < _SELDOM
            )
        )
        return replace(model, context=context, needed=needed, needed_histories=histories)

    @property
    def predictors(self) -> list[int]:
        """The columns that say most about this one, in any way."""
        formula = self.numbers.formula if self.numbers else None
        keys = [lookup.key for lookup in self.lookups]
        return [*self.context, *keys, *(formula.context if formula else ())]

    @property
    def is_exact(self) -> bool:
        """Whether a formula gives most of the column's numbers."""
        return bool(self.numbers and self.numbers.weights[2] > 0.5)

    @property
    def is_total(self) -> bool:
        """Whether the column is the sum or the product of others."""
        formula = self.numbers.formula if self.numbers and self.is_exact else None
        if formula is None or len(formula.context) < 2:
            return False
        return bool(formula.slopes[1:].min() > -0.01 * formula.slopes[1:].max())

    def check_against(self, layout: Layout) -> None:
        sizes = [len(marginal.values) for marginal in layout.marginals]
        require(
            all(0 <= at < len(sizes) for at in (self.column, *self.context, *self.needed)),
            "a column",
        )
        require(all(scope.is_within(len(sizes)) for scope in self.scopes), "a column's scope")
        entities = range(len(layout.entities) if self.numbers else 0)
        require(set(self.needed_histories) <= set(entities), "a column's histories")
        inside = (self.common >= 0) & (self.common < sizes[self.column])
        require(self.common.ndim == 1 and inside.all(), "a column's common values")
        require(1e-9 < self.concentration < 1e15, "a column's concentration")
        if self.classes:
            self.classes.check_against(layout, len(self.common) + 1)
        if self.numbers:
            require(layout.marginals[self.column].scale, "a regression's scale")
            self.numbers.check_against(layout)
        for lookup in self.lookups:
            lookup.check_against(sizes, self.column)
        if self.succession:
            self.succession.check_against(layout.positions)


class Judge:
    """One column's model, applied to some rows. Any value can be tried in a row's cell."""

    def __init__(self, model: ColumnModel, rows: CellRows) -> None:
        self.model, self.rows, self.column = model, rows, model.column
        self.marginal = marginal = rows.layout.marginals[model.column]
        self.values: Floats = rows.values[model.column]
        self.blank = np.isnan(self.values)
        counts = marginal.counts[model.common]
        self.n_rest = max(marginal.n_known - int(counts.sum()), 0)
        self.shares = np.append(counts, self.n_rest + 0.3) / (marginal.n_known + 0.3)
        self.class_of = np.full(len(marginal.values) + 1, len(counts), dtype=np.uint8)
        self.class_of[model.common] = np.arange(len(counts))

    @cached
    def chances(self) -> Floats | None:
        return self.model.classes.chances(self.rows) if self.model.classes else None

    @cached
    def forecast(self) -> Forecast | None:
        return self.model.numbers.forecast(self.rows) if self.model.numbers else None

    @cached
    def unpredictable(self) -> Bools | None:
        """Mark the rows that lack a needed cell or history, if any is needed."""
        model, rows = self.model, self.rows
        marks = [np.isnan(rows.values[column]) for column in model.needed]
        if model.numbers:
            line = model.numbers.line
            marks += [rows.histories[at].counts[line] < 1 for at in model.needed_histories]
        return np.asarray(np.any(marks, axis=0)) if marks else None

    @property
    def own_scores(self) -> tuple[Floats, Floats] | None:
        return self.rows.scores(self.column) if self.marginal.scale else None

    def own(self) -> Masses:
        """Judge the values that the rows hold."""
        codes = self.rows.codes(self.column)
        masses = self._masses(slice(None), self.values, codes, self.own_scores)
        masses.given[self.blank] = masses.alone[self.blank] = np.nan
        return masses

    def tried(self, at: Ints, values: Floats) -> Masses:
        """Judge other `values` in the rows `at`."""
        scored = self.marginal.scale(values) if self.marginal.scale else None
        return self._masses(at, values, self.marginal.codes(values), scored)

    def likeliest(self, at: Ints) -> Floats:
        """Return a likely value for each row: one that most such rows have, or else a median."""
        marginal, model = self.marginal, self.model
        options = [np.full(len(at), value) for value in marginal.values[model.common]]
        for lookup in model.lookups:
            codes = lookup.commonest(self.rows.codes(lookup.key)[at])
            options.append(marginal.values[codes])
        median = np.full(len(at), marginal.usual[1] if marginal.scale else marginal.counts.argmax())
        if model.numbers and self.forecast and marginal.scale:
            forecast = self.forecast.take(at)
            median = marginal.scale.values(forecast.means).clip(*marginal.bounds)
            if model.is_exact:
                low, high = marginal.bounds
                if model.numbers.weights[2] > _IDENTITY:
                    low, high = (0 if low >= 0 else -np.inf), np.inf
                is_possible = (low <= forecast.exact) & (forecast.exact <= high)
                median = np.where(is_possible, forecast.exact, median)
            median = marginal.rounded(median)
        if model.succession:
            sides = model.succession.sides(self.rows.positions[at])
            sides = np.where(np.isnan(sides), median, sides)
            options += list(sides)
            if model.numbers:
                both = np.array([median, marginal.rounded(sides.mean(axis=0))])
                given, alone = self.tried(np.tile(at, 2), both.ravel())
                lifts = (given / alone).reshape(2, -1).round(6)
                median = np.where(lifts[1] > lifts[0], both[1], median)
        if not options:
            return median.astype(np.float64)
        tried = np.array(options)
        masses = self.tried(np.tile(at, len(tried)), tried.ravel()).given.reshape(tried.shape)
        masses[tried == self.values[at]] = 0
        best = np.take_along_axis(tried, masses.round(9).argmax(axis=0)[None], axis=0)[0]
        return np.where((masses.max(axis=0) > 0.3) | (model.numbers is None), best, median)

    def contexts(self, at: Ints, values: Floats) -> tuple[list[tuple[int, ...]], list[int]]:
        """Return the columns that expect `values` in the rows `at`.

        Where that is one key, also return how many other rows with that key agree; otherwise 0.
        """
        model, rows, known = self.model, self.rows, ~np.isnan(self.rows.values[:, at])
        for column in model.context:
            marginal = rows.layout.marginals[column]
            if not marginal.scale:
                # A category that no other row has expects nothing.
                counts = marginal.padded_counts[rows.codes(column)[at]]
                known[column] &= counts > rows.in_training[at]
        formula = model.numbers.formula if model.numbers and model.is_exact else None
        contexts = [tuple(c for c in model.context if known[c, place]) for place in range(len(at))]
        supports, codes = [0] * len(at), self.marginal.codes(values)
        for lookup in reversed(model.lookups):
            same, total, _ = lookup.tallies(self.rows, self.column, at, codes)
            for place in np.flatnonzero(same > np.maximum(0.6 * (total + lookup.concentration), 1)):
                contexts[place], supports[place] = (lookup.key,), int(same[place])
        if formula and self.forecast:
            for place in np.flatnonzero(~np.isnan(self.forecast.exact[at])):
                contexts[place], supports[place] = formula.context, 0
        return contexts, supports

    def without_order(self) -> "Judge":
        judge = copy(self)
        judge.model = replace(self.model, succession=None)
        return judge

    def others_with(self, at: Ints | slice, codes: Ints) -> Floats:
        """Count the other rows that hold each of `codes`."""
        own = self.rows.in_training[at] & (codes == self.rows.origin.codes(self.column)[at])
        return np.asarray(np.maximum(self.marginal.padded_counts[codes] - own, 0))

    def smooth(self, scored: tuple[Floats, Floats]) -> Floats:
        """Return the density of the numbers that are not common, from scores and their slopes."""
        assert self.marginal.scale is not None
        factor = self.marginal.scale.share / self.shares[-1]
        return np.asarray(normal_density(scored[0]) * scored[1] * factor + TINY)

    def placed(
        self, at: Ints | slice, values: Floats, masses: Masses, scored: tuple[Floats, Floats] | None
    ) -> PlacedCells:
        """Give `values` the places that the rows `at` had in the training table."""
        places = widths = np.zeros(len(values))
        if scored and self.marginal.scale:
            is_rest = self.class_of[self.marginal.codes(values)] == len(self.model.common)
            places, slopes = self.marginal.scale.places(values)
            widths = is_rest * masses.alone / (self.smooth(scored) * self.shares[-1]) * slopes
        return PlacedCells(self.rows.positions[at], values, *masses, places, widths)

    def _masses(
        self, at: Ints | slice, values: Floats, codes: Ints, scored: tuple[Floats, Floats] | None
    ) -> Masses:
        model = self.model
        if scored:
            given, alone = self._number_masses(at, values, codes, scored)
        else:
            counts = self.others_with(at, codes)
            alone = np.where(counts > 0, counts, model.concentration)
            given = alone = alone / (self.n_rest + model.concentration)
        if len(model.common):
            classes = self.class_of[codes]
            is_rest, shares = classes == len(model.common), self.shares[classes]
            chances = shares
            if self.chances is not None:
                chances = self.chances[classes, np.arange(self.rows.n_rows)[at]]
            given = np.where(is_rest, np.minimum(given, 1), 1) * chances
            alone = np.where(is_rest, np.minimum(alone, 1), 1) * shares
        if self.unpredictable is not None:
            given = np.where(self.unpredictable[at], alone, given)
        for lookup in model.lookups:
            tallies = lookup.tallies(self.rows, self.column, at, codes)
            if scored:
                tallies[0] *= self._natural_copies(at, values, codes) > 0
            given = lookup.updated(given, tallies, ~self.rows.in_training[at])
        if model.succession:
            cells = self.placed(at, values, Masses(given, alone), scored)
            given = model.succession.updated(self.marginal, cells)
        for scope in model.scopes:
            given = np.where(scope.excludes(self.rows.values)[at], alone, given)
        return Masses(given.clip(TINY, 1), alone.clip(TINY, 1))

    def _number_masses(
        self, at: Ints | slice, values: Floats, codes: Ints, scored: tuple[Floats, Floats]
    ) -> Masses:
        """A value's mass is the density there, times the width of the range that it stands for."""
        marginal, numbers, step = self.marginal, self.model.numbers, self.marginal.step
        given = alone = self.smooth(scored)
        if numbers and self.forecast:
            given = numbers.density(self.forecast.take(at), values, scored, alone, step)
        widths = marginal.widths(values)
        if len(marginal.values):
            counts, fitted = self._natural_copies(at, values, codes), self.model.concentration
            # As with a lookup, a new patient brings a new weight however often the others recur.
            implied = len(marginal.values) / np.log(marginal.n_known + 2)
            by_keys = (lookup.odds_of_new * self.n_rest for lookup in self.model.lookups)
            weight = np.where(self.rows.in_training[at], fitted, max(fitted, implied, *by_keys))
            widths = (counts / alone + weight * widths) / (self.n_rest + weight)
        return Masses(given * widths, alone * widths)

    def _natural_copies(self, at: Ints | slice, values: Floats, codes: Ints) -> Floats:
        """A wild value is no more natural for having been entered twice."""
        (low, middle, high), tuned = self.marginal.usual, self.rows.layout.constants
        is_near = np.abs(values - middle) < tuned.wild_ranges * (high - low + self.marginal.step)
        counts = self.others_with(at, codes)
        # Among many values, some repair or other will match one, which may be a slip itself.
        counts = counts * ((counts > 1) | (values == self.values[at]))
        return np.asarray(counts * (is_near | (counts > tuned.wild_copies)))


def _common_codes(marginal: Marginal) -> Ints:
    """Choose the values that are predicted as classes."""
    order = np.argsort(-marginal.counts, kind="stable")
    order = order[: _MAX_NUMBERS if marginal.scale else _MAX_CATEGORIES]
    order = order[marginal.counts[order] >= _LEAST_CLASS_ROWS]
    counts, total = marginal.counts[order], marginal.n_known
    if counts.sum() >= (0.97 if marginal.scale else 0.3) * total:
        return order
    return order[counts > 0.15 * total]


def _strongest(gains: Floats, sample: CellRows, column: int) -> tuple[int, ...]:
    layout = sample.layout
    totals, n_related = np.zeros(len(layout.marginals)), len(layout.related)
    totals[layout.related] = gains[:n_related]
    for entity, gain in zip(layout.entities, gains[n_related + 1 :: 2], strict=True):
        totals[entity.column] += gain
    totals[column] = 0
    ranked = np.argsort(-totals, kind="stable")[:_MAX_CONTEXT]
    return tuple(
        ranked[totals[ranked] > max(0.15 * totals.max(), 0.01 * sample.n_rows, 8)].tolist()
    )
