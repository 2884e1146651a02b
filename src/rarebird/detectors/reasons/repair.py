"""A greedy counterfactual search: the few cells that, changed, make a row score as ordinary."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.core.checks import require
from rarebird.detectors.expectations import Expectations, Rule
from rarebird.detectors.expectations.single import RarityRule

_MAX_REPAIRS = 5
_CANDIDATES = 8
_LATER_CANDIDATES = 4
_MAX_DEPENDENTS = 3
# A cell follows a repair that leaves it this surprising, as a tax follows its amount.
_BROKEN = 8.0
_SUSPECT = 5.0
# Of two repairs that do about as well, the one that changes fewer cells is better.
_CELL_COST = 0.25
# A repair is also better if its first cell is itself surprising.
_SURPRISE_WORTH = 0.3
# Later columns are usually worked out from earlier ones, so the reverse costs a little.
_ORDER_COST = 0.08
# A further repair must remove this share of what still sets the row above the median one.
_LEAST_GAIN = 0.04
# It must also be to a cell this surprising.
_NOTABLE = 2.0

Scorer = Callable[[Floats], Floats]


class UsualScores(NamedTuple):
    """A detector's median score, and the highest that counts as ordinary."""

    median: float
    ordinary: float

    @classmethod
    def of(cls, scores: Floats, threshold: float) -> Self:
        median, high = np.quantile(scores, [0.5, 0.95], method="lower").tolist()
        return cls(median, high).below(threshold)

    def below(self, threshold: float) -> Self:
        return self._replace(ordinary=max(min(self.ordinary, threshold), self.median))

    def check(self) -> None:
        require(-np.inf < self.median <= self.ordinary < np.inf, "the usual scores")


class Repair(NamedTuple):
    """The rule's cell in `row` was put right, giving `cells`, and the score fell by `gain`."""

    row: int
    rule: Rule
    cells: Floats
    gain: float


class _CellSurprises(NamedTuple):
    """Each cell's greatest surprise (-1 if no rule would change it), by which of the `rules`.

    `own` is its greatest surprise by the rules that read no other measurement.
    """

    surprises: Floats
    rules: Ints
    expected: Floats
    own: Floats


class _Trials(NamedTuple):
    """Copies of the rows `owners`. `rules` lists those that changed each, padded with -1, and
    `surprises` has that of the first cell changed."""

    owners: Ints
    matrix: Floats
    rules: Ints
    surprises: Floats


@dataclass(frozen=True)
class Repairer:
    """Changes rows toward what is expected, a cell at a time, until they score as ordinary."""

    expectations: Expectations
    score: Scorer
    usual: UsualScores

    def repairs(self, table: Floats, scored: Floats, at: Ints) -> list[Repair]:
        """Return the repairs of the rows `at`, in the order made. A row may have none."""
        matrix, scores = table[at], scored[at]
        rules, changed = self.expectations.rules, np.zeros(matrix.shape, dtype=np.bool_)
        active, repairs = np.arange(len(matrix)), []
        for step in range(_MAX_REPAIRS):
            trials = self._trials(matrix[active], changed[active], first=not step)
            if not len(trials.owners):
                break
            outcomes = self.score(trials.matrix)
            best = self._best(trials, outcomes)
            rows = active[trials.owners[best]]
            gains = scores[rows] - outcomes[best]
            helps = gains > (_LEAST_GAIN * (scores[rows] - self.usual.median) if step else 0)
            if not step:
                # A row that is strange in many ways can be no better for any one repair.
                helps |= scores[rows] > self.usual.ordinary
            best, rows, gains = best[helps], rows[helps], gains[helps].clip(0)
            scores[rows] = outcomes[best]
            for row, trial, gain in zip(rows.tolist(), best, gains.tolist(), strict=True):
                used = [rules[place] for place in trials.rules[trial] if place >= 0]
                for rule in used:
                    cell = row, rule.column
                    matrix[cell], changed[cell] = trials.matrix[trial, rule.column], True
                    repairs.append(Repair(int(at[row]), rule, matrix[row].copy(), gain / len(used)))
            unfinished = scores[rows] > self.usual.ordinary
            active = rows[unfinished & (changed[rows].sum(axis=1) < _MAX_REPAIRS)]
            if not len(active):
                break
        return repairs

    def _trials(self, matrix: Floats, changed: Bools, *, first: bool) -> _Trials:
        """Try each of the most surprising cells: alone, and with the cells that depend on it."""
        found = self._cell_surprises(matrix, changed)
        n_tried = _CANDIDATES if first else _LATER_CANDIDATES
        ranked = np.argsort(-found.surprises, axis=1, kind="stable")[:, :n_tried]
        greatest = np.take_along_axis(found.surprises, ranked, axis=1)
        least = (greatest[:, :1] / 2).clip(0, _NOTABLE) if first else _NOTABLE
        owners, places = np.nonzero(greatest >= least)
        columns, each = ranked[owners, places], np.arange(len(owners))
        alone, rules = matrix[owners], np.full((len(owners), 1 + _MAX_DEPENDENTS), -1)
        alone[each, columns] = found.expected[owners, columns]
        rules[:, 0] = found.rules[owners, columns]
        lone = _Trials(owners, alone, rules, found.surprises[owners, columns])
        done = changed[owners]
        done[each, columns] = True
        extended = self._with_dependents(lone, done, found)
        parts = zip(lone, extended, *self._other_categories(lone), strict=True)
        return _Trials(*map(np.concatenate, parts))

    def _other_categories(self, lone: _Trials) -> Iterator[_Trials]:
        """For a rare category try other common ones, as the commonest may not suit the row."""
        for at in np.unique(lone.rules[:, 0]):
            rule = self.expectations.rules[at]
            tried = (lone.rules[:, 0] == at) & (lone.surprises > _NOTABLE)
            if isinstance(rule, RarityRule) and tried.any():
                for code in np.argsort(-rule.counts[:-1], kind="stable")[1:_CANDIDATES]:
                    trials = _Trials(*(part[tried] for part in lone))
                    trials.matrix[:, rule.column] = code
                    yield trials

    def _with_dependents(self, lone: _Trials, done: Bools, before: _CellSurprises) -> _Trials:
        """Mend what each repair broke, starting with the cell strangest in its own right."""
        matrix, rules = lone.matrix.copy(), lone.rules.copy()
        pending = np.arange(len(matrix) if self.expectations.conditional else 0)
        for place in range(1, 1 + _MAX_DEPENDENTS):
            if not len(pending):
                break
            broken = self._broken(matrix[pending], before.surprises[lone.owners[pending]])
            broken &= ~done[pending]
            pending, broken = pending[broken.any(axis=1)], broken[broken.any(axis=1)]
            if not len(pending):
                break
            own = before.own[lone.owners[pending]]
            columns = np.where(broken, own, -np.inf).argmax(axis=1)
            suspects = (own > _SUSPECT) & ~done[pending]
            used, values = self._mend(matrix[pending], columns, suspects)
            pending, columns = pending[used >= 0], columns[used >= 0]
            matrix[pending, columns], rules[pending, place] = values[used >= 0], used[used >= 0]
            done[pending, columns] = True
        kept = rules[:, 1] >= 0
        return _Trials(lone.owners[kept], matrix[kept], rules[kept], lone.surprises[kept])

    def _mend(self, matrix: Floats, columns: Ints, suspects: Bools) -> tuple[Ints, Floats]:
        """Return the conditional rule (or -1) and the value that mend one cell of each row."""
        cells = np.arange(len(matrix)), columns
        others = columns[:, None] != np.arange(matrix.shape[1])
        # A value worked out from a cell that is still wrong would be wrong too.
        found = self._cell_surprises(matrix, others, suspects)
        used, values = found.rules[cells], found.expected[cells]
        if suspects[stuck := used < 0].any():
            trusting = np.zeros_like(suspects[stuck])
            used[stuck], values[stuck] = self._mend(matrix[stuck], columns[stuck], trusting)
        return used, values

    def _broken(self, matrix: Floats, before: Floats) -> Bools:
        """Mark cells that a conditional rule finds very surprising, and more so than `before`."""
        cells, bars = self.expectations.cells(matrix), np.maximum(before + 1, _BROKEN).T.copy()
        broken = np.zeros(bars.shape, dtype=np.bool_)
        for rule in self.expectations.conditional:
            broken[rule.column] |= rule.surprise(cells) > bars[rule.column]
        return broken.T

    def _cell_surprises(
        self, matrix: Floats, changed: Bools, suspects: Bools | None = None
    ) -> _CellSurprises:
        """Judge unchanged cells by every rule, or by conditional ones that read no `suspects`."""
        expectations, shape = self.expectations, matrix.T.shape
        cells, filled = expectations.cells(matrix), np.zeros(shape, dtype=np.bool_)
        surprises, deciders = np.full(shape, -1.0), np.full(shape, -1)
        expected, own = np.zeros((2, *shape))
        if suspects is None:
            alone, usual = expectations.marginal_surprises(cells), expectations.marginal_expected
            usable = (np.isfinite(usual) & ~changed).T
            decides = usable & (alone > surprises) & (usual != matrix).T
            surprises[decides], deciders[decides] = alone[decides], decides.nonzero()[0]
            np.copyto(expected, usual[:, None], where=decides | usable & cells.is_blank)
            np.fmax(own, alone, out=own)
        for at, rule in enumerate(expectations.conditional, len(expectations.marginal)):
            column = rule.column
            if changed[:, column].all():
                continue
            surprise = expectations.surprise(rule, cells)
            values = expectations.as_written(column, rule.expected(cells))
            usable = np.isfinite(values) & ~changed[:, column]
            if suspects is not None:
                usable &= ~suspects[:, list(rule.context)].any(axis=1)
            decides = usable & (surprise > surprises[column]) & (values != matrix[:, column])
            surprises[column, decides], deciders[column, decides] = surprise[decides], at
            # A blank is filled by the column's best relation that can tell, which comes first.
            fills = usable & np.isnan(matrix[:, column]) & ~filled[column]
            expected[column, decides | fills] = values[decides | fills]
            filled[column] |= fills
            if all(map(expectations.scales.is_discrete, rule.context)):
                np.fmax(own[column], surprise, out=own[column])
        return _CellSurprises(surprises.T, deciders.T, expected.T, own.T)

    def _best(self, trials: _Trials, outcomes: Floats) -> Ints:
        """Pick each row's best trial. Lowering a score that is already ordinary counts little."""
        median, ordinary = self.usual
        unit = max(ordinary - median, 1e-9 * abs(median), 1e-12)
        with np.errstate(over="ignore"):
            excess = np.arcsinh((outcomes - ordinary) / unit)
        costs = np.maximum(excess, excess / 20) + _CELL_COST * (trials.rules >= 0).sum(axis=1)
        costs -= _SURPRISE_WORTH * np.log1p(np.minimum(trials.surprises, _BROKEN))
        backward = [rule.column < max(rule.context, default=0) for rule in self.expectations.rules]
        # The entry at the end serves the padding in `trials.rules`.
        costs += _ORDER_COST * np.array([*backward, False])[trials.rules].any(axis=1)
        # Rounding keeps the last digits, which vary with the batch, from settling a tie.
        order = np.lexsort((costs.round(6), trials.owners))
        return order[np.unique(trials.owners[order], return_index=True)[1]]
