"""The search for the few cells that drive a score. It asks the detector itself about each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.core.checks import require
from rarebird.detectors.expectations import Expectations, Rule
from rarebird.detectors.expectations.single import Rarity

MAX_REPAIRS = 5
_CANDIDATES = 8
_MAX_FOLLOWERS = 2
# A cell follows a repair that leaves it this surprising, as a tax follows its amount.
_BROKEN = 8.0
# Of two repairs that do about as well, the one that changes fewer cells is better.
_CELL_COST = 0.25
# So is that which starts from a cell that is itself surprising.
_SURPRISE_WORTH = 0.3
# Next, that is better which takes later columns to be worked out from earlier ones.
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
        return cls(median, max(min(high, threshold), median))

    def check(self) -> None:
        require(-np.inf < self.median <= self.ordinary < np.inf, "the usual scores")


class Repair(NamedTuple):
    """The rule's cell in `row` was put right, giving `cells`, and the score fell by `gain`."""

    row: int
    rule: Rule
    cells: Floats
    gain: float


class _Verdicts(NamedTuple):
    """For each cell: its greatest surprise (-1 if no rule would change it), by which rule, and the
    value which that rule expects."""

    surprises: Floats
    rules: Ints
    expected: Floats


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

    def repairs(self, matrix: Floats) -> list[Repair]:
        """Return each row's repairs, in the order made. A row that none helps may have none."""
        matrix, scores = matrix.copy(), np.array(self.score(matrix))
        rules, changed = self.expectations.rules, np.zeros(matrix.shape, dtype=np.bool_)
        active, repairs = np.arange(len(matrix)), []
        for step in range(MAX_REPAIRS):
            trials = self._trials(matrix[active], changed[active], _NOTABLE if step else 0)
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
                used = [rules[at] for at in trials.rules[trial] if at >= 0]
                for rule in used:
                    cell = row, rule.column
                    matrix[cell], changed[cell] = trials.matrix[trial, rule.column], True
                    repairs.append(Repair(row, rule, matrix[row].copy(), gain / len(used)))
            unfinished = scores[rows] > self.usual.ordinary
            active = rows[unfinished & (changed[rows].sum(axis=1) < MAX_REPAIRS)]
            if not len(active):
                break
        return repairs

    def _trials(self, matrix: Floats, changed: Bools, least: float) -> _Trials:
        """Try each of the most surprising cells: alone, and with the cells that depend on it."""
        verdicts = self._judge(matrix, changed, 0)
        ranked = np.argsort(-verdicts.surprises, axis=1, kind="stable")[:, :_CANDIDATES]
        owners, places = np.nonzero(np.take_along_axis(verdicts.surprises, ranked, 1) >= least)
        columns, each = ranked[owners, places], np.arange(len(owners))
        alone, rules = matrix[owners], np.full((len(owners), 1 + _MAX_FOLLOWERS), -1)
        alone[each, columns] = verdicts.expected[owners, columns]
        rules[:, 0] = verdicts.rules[owners, columns]
        lone = _Trials(owners, alone, rules, verdicts.surprises[owners, columns])
        done = changed[owners]
        done[each, columns] = True
        followed = self._followed(lone, done, verdicts.surprises[owners])
        parts = zip(lone, followed, *self._other_categories(lone), strict=True)
        return _Trials(*map(np.concatenate, parts))

    def _other_categories(self, lone: _Trials) -> Iterator[_Trials]:
        """For a rare category try other common ones, as the commonest may not suit the row."""
        for at in np.unique(lone.rules[:, 0]):
            rule = self.expectations.rules[at]
            tried = (lone.rules[:, 0] == at) & (lone.surprises > _NOTABLE)
            if isinstance(rule, Rarity) and tried.any():
                for code in np.argsort(-rule.counts[:-1], kind="stable")[1:_CANDIDATES]:
                    trials = _Trials(*(part[tried] for part in lone))
                    trials.matrix[:, rule.column] = code
                    yield trials

    def _followed(self, lone: _Trials, done: Bools, before: Floats) -> _Trials:
        """Mend what each repair broke, starting with the cell that was strangest before it."""
        matrix, rules = lone.matrix.copy(), lone.rules.copy()
        pending = np.arange(len(matrix) if self.expectations.joint else 0)
        for place in range(1, 1 + _MAX_FOLLOWERS):
            if not len(pending):
                break
            verdicts = self._judge(matrix[pending], done[pending], len(self.expectations.singles))
            broken = verdicts.surprises > np.maximum(before[pending] + 1, _BROKEN)
            hit = np.flatnonzero(broken.any(axis=1))
            columns = np.where(broken, before[pending], -np.inf)[hit].argmax(axis=1)
            pending = pending[hit]
            matrix[pending, columns] = verdicts.expected[hit, columns]
            rules[pending, place], done[pending, columns] = verdicts.rules[hit, columns], True
        kept = rules[:, 1] >= 0
        return _Trials(lone.owners[kept], matrix[kept], rules[kept], lone.surprises[kept])

    def _judge(self, matrix: Floats, changed: Bools, first_rule: int) -> _Verdicts:
        expectations, shape = self.expectations, matrix.T.shape
        cells = expectations.cells(matrix)
        surprises, deciders, expected = np.full(shape, -1.0), np.full(shape, -1), np.zeros(shape)
        rules, filled = expectations.rules, np.zeros(shape, dtype=np.bool_)
        for at in range(first_rule, len(rules)):
            rule, column = rules[at], rules[at].column
            surprise = expectations.surprise(rule, cells)
            values = expectations.as_written(column, rule.expected(cells))
            decides = (surprise > surprises[column]) & (values != matrix[:, column])
            decides &= np.isfinite(values) & ~changed[:, column]
            surprises[column, decides], deciders[column, decides] = surprise[decides], at
            # A blank is filled by the column's best relation that can tell, which comes first.
            unfilled = np.isnan(matrix[:, column]) & ~filled[column] & np.isfinite(values)
            expected[column, decides | unfilled] = values[decides | unfilled]
            filled[column] |= unfilled & bool(rule.context)
        return _Verdicts(surprises.T, deciders.T, expected.T)

    def _best(self, trials: _Trials, outcomes: Floats) -> Ints:
        """Pick each row's best trial. Once a row is ordinary, more hardly counts."""
        median, ordinary = self.usual
        unit = max(ordinary - median, 1e-9 * abs(median), 1e-12)
        with np.errstate(over="ignore"):
            excess = np.arcsinh((outcomes - ordinary) / unit)
        costs = np.maximum(excess, excess / 20) + _CELL_COST * (trials.rules >= 0).sum(axis=1)
        costs -= _SURPRISE_WORTH * np.log1p(np.minimum(trials.surprises, _BROKEN))
        # The entry at the end serves the padding in `trials.rules`.
        backward = [
            *(rule.column < max(rule.context, default=0) for rule in self.expectations.rules),
            False,
        ]
        costs += _ORDER_COST * np.array(backward)[trials.rules].any(axis=1)
        # Rounding keeps the last digits, which vary with the batch, from settling a tie.
        order = np.lexsort((costs.round(6), trials.owners))
        return order[np.unique(trials.owners[order], return_index=True)[1]]
