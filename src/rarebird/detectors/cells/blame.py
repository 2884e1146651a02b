"""Which of a suspect row's cells is the wrong one, and what it should hold.

One wrong cell makes those that it predicts look wrong too. So the likeliest few are each put right
in turn, and the one is blamed that has strong evidence and leaves little against the others.
"""

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

import numpy as np

from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.detectors.cells.column import Judge, Masses
from rarebird.detectors.cells.model import CellEvidence, CellModel
from rarebird.detectors.cells.rows import CellRows
from rarebird.detectors.cells.slips import Slip, explanations

_MAX_CELLS = 3
_CANDIDATES = 3
_FEW_CELLS, _PLAINLY_WRONG = 5, 50.0
_SWAP_PRIOR, _SWAP_GAIN = 0.03, 3.0
_EVIDENCE_WEIGHT, _NAMED_MERIT, _COMMONER_WEIGHT = 0.25, 1.5, 0.5
_TOTAL_MERIT, _WILD_CONTEXT = 1.5, 5.0
# A value is wild so many widths beyond its column's usual range.
_WILD = 1.0
# A slip is named if it has this share of the evidence, and its value is no surprise for the row.
_NAMED_SHARE, _NAMED_RATIO = 0.5, 5.0
# The rest of the row is quoted if it makes the value this many times less likely.
_ROW_MATTERS = 4.0
# From this much evidence, a slip that mends a cell is named in any column.
SURE = 8.0


class Cause(Enum):
    UNKNOWN = ""
    DECIMAL = "a slipped decimal point"
    DIGITS = "swapped digits"
    PLACEHOLDER = "a placeholder"
    SWAP = "swapped columns"
    # Then `expected` is the largest value among the `support` other rows of the entity.
    RECORD = "far above the rest"
    # Then another row has the same cell and the same `context`, which together are a key.
    REPEAT = "a repeated key"


_CAUSES = np.array([Cause.UNKNOWN] * 2 + [Cause.PLACEHOLDER, Cause.DIGITS, Cause.DECIMAL])


class Blame(NamedTuple):
    """A wrong cell, the log likelihood ratio against it, and the value that would fit.

    `context` has the columns that expect that value: none if the cell is odd in any row, and the
    other column after a swap. If one of them is a key, `support` other rows agree on the value.
    `is_likely` says that the value is more than a best guess among many. `row_evidence` is
    that of a slip anywhere in the row, which an alien lacks. `sides` has the values above and
    below the cell, if they say more against it than its row does. `estimate` is what the row
    expects, whatever the slip.
    """

    row: int
    column: int
    evidence: float
    expected: float
    cause: Cause
    context: tuple[int, ...]
    support: int = 0
    is_likely: bool = True
    row_evidence: float = -np.inf
    sides: tuple[float, ...] = ()
    estimate: float = np.nan


@dataclass(frozen=True)
class Blamer:
    """Blames a row's first cell if the evidence passes `least`, and more if past `further`.

    A row with many wrong cells is an alien, and no slip. Its oddest are named if `of_aliens`.
    """

    model: CellModel
    least: float
    further: float
    of_aliens: bool

    def may_blame(self, row_evidence: Floats) -> Bools:
        """Mark the rows that may have a blame, given the log of their cells' mean ratio."""
        of_an_alien = np.log(_FEW_CELLS * _PLAINLY_WRONG / len(self.model.columns))
        return np.asarray(row_evidence > min(self.least, of_an_alien) - 1e-6)

    def blames(self, matrix: Floats) -> list[Blame]:
        """Return each row's blames, the strongest first."""
        model, n_columns = self.model, matrix.shape[1]
        found = model.evidence(CellRows(model.layout, matrix))
        ceilings, repaired = found.ratios / n_columns, matrix.copy()
        totals = np.log(ceilings.sum(axis=0) + 1e-300).tolist()
        is_alien = np.count_nonzero(found.ratios > _PLAINLY_WRONG, axis=0) > _FEW_CELLS
        # One wrong key is at odds with every cell that goes with it.
        is_alien &= not model.has_keys
        blames = self._oddest(matrix, found, np.flatnonzero(is_alien)) if self.of_aliens else []
        active = np.flatnonzero(~is_alien)
        found = CellEvidence(*(part[:, active] for part in found))
        for step in range(_MAX_CELLS):
            least = np.exp(self.further if step else self.least)
            ratios = np.minimum(found.ratios / n_columns, ceilings[:, active])
            kept = np.flatnonzero((ratios.max(axis=0) if step else ratios.sum(axis=0)) > least)
            if not len(kept):
                break
            active, found = active[kept], CellEvidence(*(part[:, kept] for part in found))
            chosen, found = self._choose(repaired[active], matrix[active], found, ratios[:, kept])
            for blame in chosen:
                row = int(active[blame.row])
                blames.append(blame._replace(row=row, row_evidence=totals[row]))
                repaired[row, blame.column] = blame.expected
                # What a wrong cell predicts, or is predicted by, can no longer be judged.
                ceilings[model.linked[blame.column], row] = ceilings[list(blame.context), row] = 0
        return blames

    def _oddest(self, matrix: Floats, found: CellEvidence, rows: Ints) -> list[Blame]:
        """Name the cells that lie furthest beyond their columns' usual ranges."""
        beyond, medians = self._beyond(matrix[rows]), self._usual[:, 1]
        ranked = np.argsort(-beyond.round(6), axis=1, kind="stable")[:, :_MAX_CELLS]
        return [
            Blame(
                row,
                at,
                float(np.log(found.ratios[:, row].mean())),
                medians[at],
                Cause.UNKNOWN,
                (),
            )
            for row, own, columns in zip(rows.tolist(), beyond, ranked.tolist(), strict=True)
            for at in columns
            if own[at] > 0
        ]

    def _beyond(self, matrix: Floats) -> Floats:
        """Return how far each number lies outside its column's usual range, in widths of it."""
        low, _, high = self._usual.T
        with np.errstate(over="ignore"):
            beyond = np.maximum(low - matrix, matrix - high) / (high - low + 1e-300)
        return np.asarray(np.nan_to_num(beyond))

    @property
    def _usual(self) -> Floats:
        marginals = self.model.layout.marginals
        return np.array([each.usual if each.scale else (np.nan,) * 3 for each in marginals])

    def _choose(
        self, matrix: Floats, original: Floats, found: CellEvidence, ratios: Floats
    ) -> tuple[list[Blame], CellEvidence]:
        """Return a blame for each row (two for a swap), and the evidence once it is put right."""
        layout, each = self.model.layout, np.arange(len(matrix))
        # Rounding keeps the last digits, which vary with the batch, from settling a tie.
        logs = np.log(ratios + 1e-300).round(6)
        # Copies of a wild value weaken the evidence against it, yet it must be tried.
        claims = logs + _WILD_CONTEXT * ((self._beyond(matrix).T > _WILD) & (logs > 0))
        ranked = np.argsort(-claims, axis=0, kind="stable")[:_CANDIDATES]
        least = np.minimum(logs.max(axis=0) / 3 - 2, logs.max(axis=0) - 1)
        places, owners = np.nonzero(claims[ranked, each] > least)
        columns, rows = ranked[places, owners], CellRows(layout, matrix, CellRows(layout, original))
        options: list[tuple[Blame, ...]] = []
        for column in np.unique(columns).tolist():
            at = np.sort(owners[columns == column])
            own = Masses(found.given[column, at], found.alone[column, at])
            judge = Judge(self.model.columns[column], rows)
            options += [(blame,) for blame in self._mend(judge, at, own, logs[column, at])]
        options += self._swaps(matrix, ranked, logs)
        owners = np.array([option[0].row for option in options])
        trials, changed = matrix[owners], np.zeros((matrix.shape[1], len(owners)), dtype=np.bool_)
        for trial, option in enumerate(options):
            for blame in option:
                trials[trial, blame.column], changed[blame.column, trial] = blame.expected, True
        after = self.model.evidence(CellRows(layout, trials, CellRows(layout, original[owners])))
        merits = np.array([option[0].evidence for option in options])
        gains = np.where(changed, np.log(after.given / found.given[:, owners]), 0)
        is_swap = changed.sum(axis=0) > 1
        # A swap must mend both cells, and leave neither suspect.
        # Faint evidence is little cause to give up a common value for a rarer one.
        is_rarer = (changed & (after.alone < found.alone[:, owners])).any(axis=0)
        is_doubted = is_rarer & (merits < SURE)
        mends = ((gains >= _SWAP_GAIN * (1 + is_doubted)) | ~changed).all(axis=0)
        mends &= (after.ratios * changed).max(axis=0) < _NAMED_RATIO
        swapped = gains.sum(axis=0) + np.log(_SWAP_PRIOR / matrix.shape[1])
        merits[is_swap] = np.where(mends, swapped, -np.inf)[is_swap]
        # Cells in a broken relation all have strong evidence, whose size says little of which is
        # wrong. That a known slip gives just the value needed says more, as does a value
        # that becomes commoner.
        is_named = np.array([option[0].cause is not Cause.UNKNOWN for option in options])
        merits = _EVIDENCE_WEIGHT * merits + _NAMED_MERIT * is_named
        # That includes the new value, which may be out of place itself.
        merits -= np.log1p(after.ratios / len(changed)).sum(axis=0)
        commoner = np.where(changed, np.log(after.alone / found.alone[:, owners]), 0).sum(axis=0)
        merits += _COMMONER_WEIGHT * commoner.clip(-20, 4)
        merits += self._plausibility(matrix, options)
        order = np.lexsort((-merits.round(6), owners))
        best = order[np.unique(owners[order], return_index=True)[1]]
        chosen = [blame for trial in best for blame in options[trial]]
        return chosen, CellEvidence(*(part[:, best] for part in after))

    def _plausibility(self, matrix: Floats, options: list[tuple[Blame, ...]]) -> Floats:
        """Favour a total over its parts, and trust no value that is expected from a wild cell."""
        columns, beyond, merits = self.model.columns, self._beyond(matrix), np.zeros(len(options))
        for at, (blame, *swapped) in enumerate(options):
            if blame.cause is Cause.UNKNOWN and blame.context:
                merits[at] = _TOTAL_MERIT * columns[blame.column].is_total
            given = beyond[blame.row, list(blame.context)].max(initial=0)
            if not swapped and given > _WILD > 2 * beyond[blame.row, blame.column]:
                merits[at] -= _WILD_CONTEXT
        return merits

    def _swaps(self, matrix: Floats, ranked: Ints, logs: Floats) -> list[tuple[Blame, ...]]:
        """Exchange the most suspect number with each runner-up that would be in its usual range."""
        usual, swaps = self._usual, []
        margins = (usual[:, 2] - usual[:, 0]) / 2
        # Just past midnight, a time looks like any small number.
        margins[[each.is_clock for each in self.model.layout.marginals]] = np.nan
        lows, highs, first = usual[:, 0] - margins, usual[:, 2] + margins, ranked[0]
        # Among many computed columns, some two of a strange row's would fit by chance.
        is_typed = np.array([each.is_typed for each in self.model.layout.marginals])
        is_credible = is_typed[first] | (logs.max(axis=0) >= SURE)
        for second in ranked[1:]:
            a, b = np.take_along_axis(matrix.T, np.array([first, second]), axis=0)
            fits = (
                (lows[first] <= b)
                & (b <= highs[first])
                & (lows[second] <= a)
                & (a <= highs[second])
            )
            for row in np.flatnonzero(fits & (a != b) & (is_credible | is_typed[second])).tolist():
                i, j, evidence = int(first[row]), int(second[row]), float(logs[first[row], row])
                ends = (i, b[row], j), (j, a[row], i)
                swaps.append(
                    tuple(Blame(row, x, evidence, v, Cause.SWAP, (y,)) for x, v, y in ends)
                )
        return swaps

    def _mend(self, judge: Judge, at: Ints, own: Masses, logs: Floats) -> list[Blame]:
        """Find the likeliest value and slip for one column's cells in the rows `at`."""
        expected = estimates = judge.likeliest(at)
        causes = np.full(len(at), Cause.UNKNOWN)
        if judge.marginal.scale:
            ratios, values = explanations(judge, at, own, self.model.priors)
            best, each = ratios.argmax(axis=0), np.arange(len(at))
            truths = np.where(best >= Slip.DIGITS, values[best, each], expected)
            tried = judge.tried(at, truths)
            named = (ratios[best, each] > _NAMED_SHARE * ratios.sum(axis=0)) & (best > Slip.WILD)
            low, _, high = judge.marginal.usual
            is_usual = ((low <= truths) & (truths <= high)) | (tried.given > 10 * tried.alone)
            named &= (best == Slip.PLACEHOLDER) | is_usual & (
                tried.alone < _NAMED_RATIO * tried.given
            )
            named &= (best == Slip.PLACEHOLDER) | (not judge.marginal.is_clock)
            if (
                judge.model.succession or judge.model.needed_histories
            ) and not judge.model.is_exact:
                # A series moves on from its history, and a swap of its digits often leads back.
                named &= (best != Slip.DIGITS) | judge.rows.in_training[at]
            expected = np.where(named, truths, expected)
            causes[named] = _CAUSES[np.minimum(best, Slip.DECIMAL)][named]
        mended = judge.tried(at, expected)
        matters = own.alone * mended.given > _ROW_MATTERS * own.given * mended.alone
        matters |= own.alone > _ROW_MATTERS * own.given
        contexts, supports = judge.contexts(at, expected)
        contexts = [each if quoted else () for each, quoted in zip(contexts, matters, strict=True)]
        is_measured = judge.model.numbers is not None and not judge.marginal.is_clock
        likely = (mended.given > 0.5) | is_measured | (causes != Cause.UNKNOWN)
        parts = logs.tolist(), expected.tolist(), causes, contexts, supports, likely.tolist()
        blames = [
            Blame(row, judge.column, *rest)._replace(estimate=estimate)
            for row, estimate, *rest in zip(at.tolist(), estimates.tolist(), *parts, strict=True)
        ]
        self._name_repeats(judge, at, blames)
        _name_sides(judge, at, np.log(mended.given / own.given), blames)
        for records in self.model.records:
            if records.column == judge.column:
                ratios, counts, largest = (part[at] for part in records.evidence(judge.rows))
                for place in np.flatnonzero(2 * ratios > np.exp(logs) * len(judge.rows.values)):
                    record = blames[place]._replace(
                        expected=largest[place], cause=Cause.RECORD, sides=()
                    )
                    blames[place] = record._replace(
                        context=(records.entity,), support=int(counts[place]), is_likely=False
                    )
        return blames

    def _name_repeats(self, judge: Judge, at: Ints, blames: list[Blame]) -> None:
        """Put the blames down to a repeated key, where that is most of their evidence."""
        for repeats in self.model.repeats:
            if judge.column not in repeats.columns:
                continue
            key = tuple(each for each in repeats.columns if each != judge.column)
            for row, factor in zip(*repeats.evidence(judge.rows), strict=True):
                for place in np.flatnonzero(at == row):
                    if blames[place].evidence < np.log(factor):
                        blames[place] = blames[place]._replace(
                            cause=Cause.REPEAT, context=key, support=0, is_likely=False
                        )


def _name_sides(judge: Judge, at: Ints, gains: Floats, blames: list[Blame]) -> None:
    """Quote the neighbours, where they give most of the log likelihood that a repair `gains`.

    Any real part of it is enough if the expected value is theirs, and not the row's.
    """
    if not (succession := judge.model.succession):
        return
    unordered, expected = judge.without_order(), np.array([blame.expected for blame in blames])
    values = np.append(expected, judge.values[at])
    mended, own = unordered.tried(np.tile(at, 2), values).given.reshape(2, -1)
    is_guess = np.array([blame.cause is Cause.UNKNOWN and not blame.support for blame in blames])
    is_theirs = is_guess & (expected != unordered.likeliest(at))
    by_row, sides = np.log(mended / own), succession.sides(judge.rows.positions[at])
    by_order = (gains - by_row).round(6) > np.maximum(by_row * ~is_theirs, np.log(_ROW_MATTERS))
    for place in np.flatnonzero(by_order):
        if blames[place].cause not in (Cause.PLACEHOLDER, Cause.REPEAT):
            blames[place] = blames[place]._replace(
                context=(), sides=tuple(sides[:, place].tolist())
            )
