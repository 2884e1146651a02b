"""A frame of reasons: each repair as a sentence, in the table's own names and units."""

import math
from collections.abc import Mapping
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from rarebird.compute.blas import one_blas_thread
from rarebird.core.threads import map_ranges
from rarebird.core.words import counted, listed
from rarebird.detectors.expectations import Expectations
from rarebird.detectors.expectations.pairs import PairRule
from rarebird.detectors.expectations.relation import RelationRule
from rarebird.detectors.expectations.single import RangeRule, RarityRule
from rarebird.detectors.reasons.repair import Repair, Repairer, Scorer, UsualScores
from rarebird.tables.durations import duration_text
from rarebird.tables.encode import Encoder
from rarebird.tables.frames import Rows, as_frame
from rarebird.tables.schema import DurationForm
from rarebird.tables.text import as_text, match_names, quoted

_MAX_CONTEXT = 4
_RARE_SHARE = 0.05
# Each row is tried in about ten forms at once.
_BLOCK_CELLS = 24_000
_BLOCK_ROWS = 32


class ReasonLine(NamedTuple):
    """One line of the frame that `explain` returns."""

    row: int
    column: str
    kind: str
    value: str
    expected: str
    weight: float
    reason: str


def explain_rows(
    rows: Rows,
    encoder: Encoder,
    expectations: Expectations,
    score: Scorer,
    usual: UsualScores,
    durations: Mapping[str, DurationForm],
) -> pl.DataFrame:
    """Return at least one line for each row, in row order and then strongest first."""
    writer = ReasonWriter(rows, encoder, expectations, durations)
    repair_block = partial(Repairer(expectations, score, usual).repairs, writer.matrix)
    step = max(_BLOCK_CELLS // len(encoder.features), _BLOCK_ROWS)
    with one_blas_thread():
        blocks = map_ranges(repair_block, len(rows), step)
    found: list[list[ReasonLine]] = [[] for _ in range(len(rows))]
    for repair in chain.from_iterable(blocks):
        found[repair.row].append(writer.line(repair))
    lines = []
    for row, own in enumerate(found):
        lines += _weighed(own) or [ReasonLine(row, "", "none", "", "", 0.0, "no cell stands out")]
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

    def __init__(
        self,
        rows: Rows,
        encoder: Encoder,
        expectations: Expectations,
        durations: Mapping[str, DurationForm],
    ) -> None:
        self.durations = [durations.get(feature.column, "") for feature in encoder.features]
        self.rows, self.encoder, self.expectations = rows, encoder, expectations
        self.matrix = encoder.transform(rows)
        self.cells = expectations.cells(self.matrix)
        self._texts: dict[str, pl.Series] = {}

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
        value, expected = self._own(row, column), self._text(column, repair.cells[column])
        name = self.encoder.features[column].column
        return ReasonLine(row, name, kind, value, expected, repair.gain, reason)

    def _blank(self, column: int) -> tuple[str, str]:
        count, total = int(self.expectations.n_blanks[column]), self.expectations.n_rows
        how_often = f"as in only {count:,} of" if count else "unlike all"
        return "blank", f"{self._name(column)} is blank, {how_often} {self._rows(total)}"

    def _range(self, rule: RangeRule, row: int) -> tuple[str, str]:
        column, value = rule.column, self.matrix[row, rule.column]
        low, middle, high = self.expectations.as_written(column, np.array(rule.usual))
        start = f"{self._name(column)} is {self._own(row, column)}"
        if low == high:
            constant = self.expectations.scales.scaling.constant[column]
            how_often = "always" if constant else "nearly always"
            return "changed", f"{start}; it is otherwise {how_often} {self._text(column, low)}"
        kind = "high" if value > middle else "low"
        if low <= value <= high:
            return kind, f"{start}; about {self._text(column, middle)} is typical"
        span = f"{self._text(column, low)} to {self._text(column, high)}"
        return kind, f"{start}; nearly all rows have {span}"

    def _rarity(self, rule: RarityRule, row: int) -> tuple[str, str]:
        code, total = int(self.matrix[row, rule.column]), int(rule.counts.sum())
        cell, count = self._cell(row, rule.column), int(rule.counts[code])
        own = int(count == 1 and self.cells.in_training[row])
        if count == own:
            others = self._rows(total - own, "other")
            return "rare" if own else "new", f"{cell} never occurs in {others}"
        only = "only " if count < _RARE_SHARE * total else ""
        return "rare", f"{cell} occurs in {only}{count:,} of {self._rows(total)}"

    def _pairing(self, rule: PairRule, repair: Repair) -> tuple[str, str]:
        row, partner, scales = repair.row, rule.partner, self.expectations.scales
        if repair.cells[partner] != self.matrix[row, partner]:
            return self._follower(rule, repair)
        own_bin, other_bin = self.cells.bins(rule.column)[row], self.cells.bins(partner)[row]
        count, total = int(rule.counts[own_bin, other_bin]), int(rule.counts[:, other_bin].sum())
        own = int(count > 0 and self.cells.in_training[row])
        cell, other = self._cell(row, rule.column), self._cell(row, partner)
        if not scales.is_discrete(partner):
            other = f"{self._name(partner)} near {self._own(row, partner)}"
        others = self._rows(total - own, "other")
        if count == own:
            return "pair", f"{cell} never occurs with {other} in {others}"
        return "pair", f"{cell} occurs with {other} in only {count - own:,} of {others}"

    def _relation(self, rule: RelationRule, repair: Repair) -> tuple[str, str]:
        row, context = repair.row, list(rule.context)
        if (repair.cells[context] != self.matrix[row, context]).any():
            return self._follower(rule, repair)
        kind = "group" if all(map(self.expectations.scales.is_discrete, context)) else "relation"
        given = listed([self._cell(row, at) for at in context], _MAX_CONTEXT)
        expected = self._text(rule.column, repair.cells[rule.column])
        start = f"{self._name(rule.column)} is {self._own(row, rule.column)}"
        return kind, f"{start}; about {expected} expected for {given}"

    def _follower(self, rule: RelationRule | PairRule, repair: Repair) -> tuple[str, str]:
        """Word a cell that must change because an earlier repair changed what it depends on."""
        column, cells = rule.column, repair.cells
        shown = {at: self._quoted(at, self._text(at, cells[at])) for at in (column, *rule.context)}
        given, expected = [f"{self._name(at)} {shown[at]}" for at in rule.context], shown[column]
        about = "about " if isinstance(rule, RelationRule) else ""
        start = f"{self._name(column)} is {self._quoted(column, self._own(repair.row, column))}"
        return "follows", f"{start}; {about}{expected} would go with {listed(given, _MAX_CONTEXT)}"

    def _rows(self, count: int, adjective: str = "") -> str:
        words = [adjective, "sampled" if self.expectations.sampled else "", "row"]
        return counted(count, " ".join(filter(None, words)))

    def _name(self, column: int) -> str:
        return self.encoder.features[column].name

    def _cell(self, row: int, column: int) -> str:
        return f"{self._name(column)} {self._quoted(column, self._own(row, column))}"

    def _quoted(self, column: int, text: str) -> str:
        return quoted(text) if self.encoder.n_categories[column] else text

    def _own(self, row: int, column: int) -> str:
        """Spell a cell of the row, with more decimals than its column's if it has them."""
        value, size = float(self.matrix[row, column]), self.encoder.n_categories[column]
        if size and value == size:
            return self._new_category(row, self.encoder.features[column].column)
        text = self._text(column, value)
        if size or self.durations[column] or not math.isfinite(value) or float(text) == value:
            return text
        scaling = self.expectations.scales.scaling
        exact = self.expectations.decimals[column] >= 0 or scaling.constant[column]
        return f"{value:.12g}" if exact else text

    def _new_category(self, row: int, name: str) -> str:
        if name not in self._texts:
            frame, names = as_frame(self.rows), self.encoder.columns
            found = match_names(names, frame.columns).get(name) or frame.columns[names.index(name)]
            self._texts[name] = as_text(frame[found])
        return str(self._texts[name][row])

    def _text(self, column: int, value: float) -> str:
        categories, value = self.encoder.features[column].categories, float(value)
        if math.isnan(value):
            return ""
        if categories:
            return categories[int(value)] if value < len(categories) else "a new one"
        decimals = int(self.expectations.decimals[column])
        if form := self.durations[column]:
            return duration_text(round(value, decimals) if decimals >= 0 else value, form)
        if decimals < 0:
            # Enough to show four digits of the column's spread.
            spread = self.expectations.scales.scaling.spread[column]
            decimals = max(3 - math.floor(math.log10(spread)), 0)
        plain = decimals < 10 and abs(value) < 1e16
        return f"{value + 0.0:.{decimals}f}" if plain else f"{value:.5g}"
