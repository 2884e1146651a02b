"""A frame of reasons: each repair as a sentence, in the table's own names and units."""

import math
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from itertools import chain

import numpy as np
import polars as pl

from rarebird.compute.blas import one_blas_thread
from rarebird.core.arrays import Floats, Ints
from rarebird.core.threads import map_ranges
from rarebird.core.words import counted, listed
from rarebird.detectors.expectations.pairs import PairRule
from rarebird.detectors.expectations.relation import RelationRule
from rarebird.detectors.expectations.single import RangeRule, RarityRule
from rarebird.detectors.reasons.pruning import MAX_CLAUSES, RepairPruner
from rarebird.detectors.reasons.repair import Repair, Repairer, Scorer, UsualScores
from rarebird.detectors.reasons.texts import CellTexts, ReasonLine

_MAX_CONTEXT = 4
_RARE_SHARE = 0.05
# The surprise of a value that about one row in seven matches or passes.
_UNCOMMON = 2.0
_PLAINLY_BROKEN = 10.0
# Each row is tried in about ten forms at once.
_BLOCK_CELLS = 24_000
_BLOCK_ROWS = 32


def repair_reasons(
    texts: CellTexts, rows: Ints, score: Scorer, usual: UsualScores, scores: Floats | None = None
) -> dict[int, list[ReasonLine]]:
    """Return the lines of those of the `rows` that have any, strongest first.

    Their `scores`, if known, save working them out again.
    """
    expectations = texts.expectations
    matrix = np.ascontiguousarray(texts.matrix[rows, : len(expectations.marginal)])
    if not len(matrix):
        return {}
    repairer, pruner = Repairer(expectations, score, usual), RepairPruner(matrix, expectations)
    odd, step = (
        np.flatnonzero(pruner.has_odd_cell),
        max(_BLOCK_CELLS // matrix.shape[1], _BLOCK_ROWS),
    )
    with one_blas_thread():
        if scores is None:
            scores = np.concatenate(map_ranges(lambda a, b: score(matrix[a:b]), len(rows), step))
        blocks = map_ranges(lambda a, b: repairer.repairs(matrix, scores, odd[a:b]), len(odd), step)
    writer, found = ReasonWriter(texts), defaultdict(list)
    for repair in pruner.pruned(chain.from_iterable(blocks)):
        line = writer.line(repair._replace(row=int(rows[repair.row])))
        if line.value != line.expected:
            found[line.row].append(line)
    for row in rows[scores > usual.ordinary].tolist():
        if row not in found:
            found[row] = writer.broken_rule(row) or writer.combination(row)
    return {row: _weighed(own) for row, own in found.items()}


def reasons_frame(found: Mapping[int, list[ReasonLine]], n_rows: int) -> pl.DataFrame:
    """Return at least one line for each row, in row order."""
    lines = []
    for row in range(n_rows):
        lines += found.get(row) or [ReasonLine(row, "", "none", "", "", 0.0, "no cell stands out")]
    return pl.DataFrame(lines, schema=ReasonLine.__annotations__, orient="row")


def _weighed(lines: list[ReasonLine]) -> list[ReasonLine]:
    """Pool adjacent violators, so that a repair shares its gain with weaker ones before it."""
    weights: list[float] = []
    for line in lines:
        pooled = [line.weight]
        while weights and weights[-1] < sum(pooled) / len(pooled):
            pooled.append(weights.pop())
        weights += [sum(pooled) / len(pooled)] * len(pooled)
    return [line._replace(weight=weight) for line, weight in zip(lines, weights, strict=True)]


class ReasonWriter:
    """Words the repairs of some rows."""

    def __init__(self, texts: CellTexts) -> None:
        self.texts, self.expectations = texts, texts.expectations
        self.matrix = texts.matrix[:, : len(self.expectations.marginal)]
        self.cells = self.expectations.cells(self.matrix)

    def line(self, repair: Repair) -> ReasonLine:
        row, rule, column = repair.row, repair.rule, repair.rule.column
        if math.isnan(self.matrix[row, column]):
            kind, reason = self._blank(column)
        elif isinstance(rule, RangeRule):
            kind, reason = self._range(rule, row)
        elif isinstance(rule, RarityRule):
            kind, reason = self._rarity(rule, row)
        elif isinstance(rule, PairRule):
            kind, reason = self._pairing(rule, repair)
        else:
            kind, reason = self._relation(rule, repair)
        value, expected = (
            self.texts.own(row, column),
            self.texts.spelled(column, repair.cells[column]),
        )
        if isinstance(rule, RelationRule):
            expected = self.texts.roughly(row, column, repair.cells[column])
        feature = self.texts.encoder.features[column]
        if feature.part:
            # An hour or a weekday is no value for a column of dates.
            expected = ""
        return ReasonLine(row, feature.column, kind, value, expected, repair.gain, reason)

    def broken_rule(self, row: int) -> list[ReasonLine]:
        """Name a relation that the row plainly breaks, where no possible value would mend it."""
        if not self._relations:
            return []
        rule, surprises = max(self._relations, key=lambda each: each[1][row])
        if surprises[row] < _PLAINLY_BROKEN:
            return []
        cells = self.matrix[row].copy()
        cells[rule.column] = np.nan
        return [self.line(Repair(row, rule, cells, 0.0))]

    @cached_property
    def _relations(self) -> list[tuple[RelationRule, Floats]]:
        return [
            (rule, np.nan_to_num(self.expectations.surprise(rule, self.cells)).round(6))
            for rule in self.expectations.conditional
            if isinstance(rule, RelationRule)
        ]

    def combination(self, row: int) -> list[ReasonLine]:
        """Name the least common cells of a row that is unusual, though no one of them is."""
        texts, surprises = self.texts, self._surprises[:, row]
        ranked = np.argsort(-surprises, kind="stable")[:MAX_CLAUSES].tolist()
        if not (columns := [at for at in ranked if surprises[at] > _UNCOMMON]):
            return []
        first, cells = columns[0], [texts.cell(row, at) for at in columns]
        reason = f"{cells[0]} is the least common of this row's values"
        if len(cells) > 1:
            reason = f"{listed(cells)} are each uncommon, and together make the row unusual"
        name, value = texts.encoder.features[first].column, texts.own(row, first)
        return [ReasonLine(row, name, "combination", value, "", 0.0, reason)]

    @cached_property
    def _surprises(self) -> Floats:
        """(column, row): how surprising each cell is alone, or 0 for a blank."""
        surprises = [self.expectations.surprise(r, self.cells) for r in self.expectations.marginal]
        return np.where(np.isnan(self.matrix.T), 0, surprises).round(6)

    def _blank(self, column: int) -> tuple[str, str]:
        count, total = int(self.expectations.n_blanks[column]), self.expectations.n_rows
        how_often = f"as in only {count:,} of" if count else "unlike all"
        return "blank", f"{self.texts.name(column)} is blank, {how_often} {self._rows(total)}"

    def _range(self, rule: RangeRule, row: int) -> tuple[str, str]:
        column, value = rule.column, self.matrix[row, rule.column]
        low, middle, high = self.expectations.as_written(column, np.array(rule.usual))
        start = f"{self.texts.name(column)} is {self.texts.own(row, column)}"
        if low == high:
            constant = self.expectations.scales.scaling.constant[column]
            how_often = "always" if constant else "nearly always"
            return (
                "changed",
                f"{start}; it is otherwise {how_often} {self.texts.spelled(column, low)}",
            )
        kind = "high" if value > middle else "low"
        if low <= value <= high:
            return kind, f"{start}; {self.texts.most_rows(column)}"
        return kind, f"{start}; nearly all rows have {self.texts.span(column, low, high)}"

    def _rarity(self, rule: RarityRule, row: int) -> tuple[str, str]:
        code, total = int(self.matrix[row, rule.column]), int(rule.counts.sum())
        cell, count = self.texts.cell(row, rule.column), int(rule.counts[code])
        own = int(count == 1 and self.cells.in_training[row])
        if count == own:
            others = self._rows(total - own, "other")
            return "rare" if own else "new", f"{cell} never occurs in {others}"
        only = "only " if count < _RARE_SHARE * total else ""
        return "rare", f"{cell} occurs in {only}{count:,} of {self._rows(total)}"

    def _pairing(self, rule: PairRule, repair: Repair) -> tuple[str, str]:
        row, partner, scales = repair.row, rule.partner, self.expectations.scales
        own_bin, other_bin = self.cells.bins(rule.column)[row], self.cells.bins(partner)[row]
        count, total = int(rule.counts[own_bin, other_bin]), int(rule.counts[:, other_bin].sum())
        own = int(count > 0 and self.cells.in_training[row])
        cell, other = self.texts.cell(row, rule.column), self.texts.cell(row, partner)
        if not scales.is_discrete(partner):
            other = f"{self.texts.name(partner)} near {self.texts.own(row, partner)}"
        if count == own:
            return "pair", f"{cell} never occurs with {other} in {self._rows(total - own, 'other')}"
        return "pair", f"{cell} occurs in only {count:,} of the {self._rows(total)} with {other}"

    def _relation(self, rule: RelationRule, repair: Repair) -> tuple[str, str]:
        row, context = repair.row, rule.inputs
        kind = "group" if all(map(self.expectations.scales.is_discrete, context)) else "relation"
        given = listed([self.texts.cell(row, at) for at in context], _MAX_CONTEXT)
        expected = self.texts.roughly(row, rule.column, repair.cells[rule.column])
        # Hours go round the clock, which a straight line can't follow.
        if self.texts.encoder.features[rule.column].part or not expected:
            return kind, f"{self.texts.cell(row, rule.column)} is unusual for {given}"
        start = f"{self.texts.name(rule.column)} is {self.texts.own(row, rule.column)}"
        return kind, f"{start}; about {expected} expected for {given}"

    def _rows(self, count: int, adjective: str = "") -> str:
        words = [adjective, "sampled" if self.expectations.sampled else "", "row"]
        return counted(count, " ".join(filter(None, words)))
