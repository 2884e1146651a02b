"""The cell model's blames as sentences. Each quotes only the row's cells and possible values."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from rarebird.core.arrays import Bools, Floats
from rarebird.core.words import counted, listed
from rarebird.detectors.cells.blame import SURE, Blame, Cause
from rarebird.detectors.cells.model import CellModel
from rarebird.detectors.expectations.cells import ScaledCells
from rarebird.detectors.reasons.pruning import is_rare, is_wild, says_little
from rarebird.detectors.reasons.texts import CellTexts, ReasonLine

_MAX_CONTEXT, _FEW_NUMBERS = 4, 30
# A slip is named this many times beyond the usual range, or from sure evidence in its row.
_SLIPPED_RATIO, _OTHER_ORDER = 3, 10
# With this share of its key's other rows, a value is said to be theirs.
_NEARLY_ALL = 0.98
_SKEWED, _FAR_WIDTHS = 2, 1.0
# A rule is plainly broken from this surprise. It says more than a slip this far short of a flag.
_BROKEN, _FAINT = 12.0, 3.0
# So many other rows of a key make as good a reason as any rule.
_WELL_SUPPORTED = 5
_NAMED = (Cause.DECIMAL, Cause.DIGITS)


class _Words(NamedTuple):
    """A reason `suggests` the expected value if it offers it as the cell's true one."""

    kind: str
    reason: str
    suggests: bool = False


class SlipWriter:
    def __init__(self, texts: CellTexts, model: CellModel, flagged: float) -> None:
        """A blame with the evidence `flagged` always gets a line, as it flags its row."""
        self.texts, self.marginals = texts, model.layout.marginals
        self.model, self.linked, self.flagged = model, model.linked, flagged
        self._far: dict[int, Bools] = {}
        self._spans: dict[int, tuple[float, float]] = {}

    def line(self, blame: Blame) -> tuple[ReasonLine, str | None] | None:
        """Return a line and its suggestion, or nothing if the table bears out no words for it."""
        texts, row, column = self.texts, blame.row, blame.column
        value, expected = texts.own(row, column), texts.spelled(column, blame.expected)
        if blame.cause in (Cause.DECIMAL, Cause.DIGITS, Cause.SWAP):
            expected = texts.exact(column, blame.expected)
        is_unshown = blame.cause in _NAMED and not self._shows_slip(blame)
        if is_unshown:
            blame = blame._replace(expected=blame.estimate)
            expected = texts.spelled(column, blame.expected)
        if expected == value or is_unshown:
            blame = blame._replace(is_likely=False, cause=Cause.UNKNOWN)
        is_estimate = blame.cause is Cause.UNKNOWN and not (blame.support or blame.sides)
        if is_estimate and self.marginals[column].scale and not self._is_exact(column):
            expected = texts.roughly(row, column, blame.expected)
        if self._is_overruled(blame):
            return None
        alone = self._alone(blame, expected)
        is_plain = alone and self._needs_no_context(blame, alone.kind)
        if alone and blame.cause is Cause.UNKNOWN and (witness := self._witness(blame)) is not None:
            reason = f"{alone.reason}, and {witness} is just as extreme"
            alone, is_plain = _Words(alone.kind, reason), True
        worded = self._by_row(blame, expected) if blame.context and not is_plain else None
        if blame.sides and not (alone and self._needs_no_context(blame, alone.kind)):
            worded = self._by_order(blame, expected)
        if not (worded := worded or alone):
            if blame.evidence < self.flagged:
                return None
            worded = _Words(
                "rare", f"{texts.cell(row, column)} is unlike the column's other values"
            )
        name = texts.encoder.features[column].column
        suggestion = expected if worded.suggests else None
        if (
            worded.kind in ("relation", "group", "pair", "order")
            and blame.cause is not Cause.RECORD
        ):
            expected = suggestion or ""
        line = ReasonLine(row, name, worded.kind, value, expected, blame.evidence, worded.reason)
        return line, suggestion

    def _is_overruled(self, blame: Blame) -> bool:
        """Tell whether a faint slip would stand in for a broken rule, which flags the row."""
        if blame.evidence > self.flagged - _FAINT or blame.cause is not Cause.UNKNOWN:
            return False
        # That others were paid the same amount is no cause to doubt whose row this is.
        is_entity = any(entity.column == blame.column for entity in self.model.layout.entities)
        if is_entity and any(self.marginals[at].scale for at in blame.context):
            return True
        if blame.context and (blame.support >= _WELL_SUPPORTED or self._is_exact(blame.column)):
            return False
        return bool(self._strongest_rules[blame.row] > _BROKEN)

    def _is_exact(self, column: int) -> bool:
        return self.model.columns[column].is_exact

    @cached_property
    def _cells(self) -> ScaledCells:
        expectations = self.texts.expectations
        return expectations.cells(self.texts.matrix[:, : len(expectations.marginal)])

    @cached_property
    def _strongest_rules(self) -> Floats:
        """Each row's greatest surprise by a rule that reads other cells."""
        expectations, strongest = self.texts.expectations, np.zeros(len(self.texts.matrix))
        for rule in expectations.conditional:
            np.fmax(strongest, expectations.surprise(rule, self._cells), out=strongest)
        return strongest

    def _is_out_of_range(self, blame: Blame) -> bool:
        """Tell a far value, even one that so many rows share that it is a percentile."""
        if blame.column not in self._far:
            expectations = self.texts.expectations
            rule = expectations.marginal[blame.column]
            self._far[blame.column] = expectations.surprise(rule, self._cells) > _BROKEN
        return bool(self._far[blame.column][blame.row])

    def _needs_no_context(self, blame: Blame, kind: str) -> bool:
        """Tell whether the value would look as wrong in any other row."""
        marginal = self.marginals[blame.column]
        if kind in ("new", "changed") or blame.cause is not Cause.UNKNOWN:
            return kind in ("new", "changed")
        if not marginal.scale:
            return not blame.support or self._is_split(blame)
        value, middle = self.texts.matrix[blame.row, blame.column], marginal.usual[1]
        is_idle = not blame.is_likely or says_little(value, blame.expected, middle)
        is_idle = is_idle and kind in ("high", "low")
        if blame.support:
            return is_idle and blame.expected == 0
        if kind == "format" and not self._is_exact(blame.column):
            return True
        is_own = any(entity.column in blame.context for entity in self.model.layout.entities)
        is_idle = is_idle and not (is_own or self._is_exact(blame.column))
        return is_idle or is_wild(value, blame.expected, *marginal.usual[::2])

    def _shows_slip(self, blame: Blame) -> bool:
        """Tell a slip from a true value, of which some tenth or other is always ordinary."""
        # A column that is mostly 0 has no usual size.
        marginal = self.marginals[blame.column]
        if not marginal.is_typed or marginal.usual[:2] == (0, 0):
            return self._is_exact(blame.column) or self._is_far(blame, _OTHER_ORDER)
        return self._is_far(blame) or blame.evidence >= SURE or self._has_undue_decimals(blame)

    def _has_undue_decimals(self, blame: Blame) -> bool:
        marginal = self.marginals[blame.column]
        value = marginal.denoised(self.texts.matrix[blame.row, blame.column : blame.column + 1])
        return marginal.is_typed and not marginal.on_grid(value)[0]

    def _is_far(self, blame: Blame, ratio: float = _SLIPPED_RATIO) -> bool:
        """Just past the range, a true value is as likely as any one slip."""
        marginal, value = self.marginals[blame.column], self.texts.matrix[blame.row, blame.column]
        low, _, high = marginal.usual
        if low <= value <= high or not low <= blame.expected <= high:
            return False
        least, most = sorted((abs(value), abs(high if value > high else low)))
        return bool(most > ratio * least)

    def _ends_a_tail(self, column: int, value: float) -> bool:
        """In a column with a long tail, a true value may be ten times the usual range."""
        low, middle, high = self.marginals[column].usual
        is_near = value <= _OTHER_ORDER * high or not self.marginals[column].is_typed
        return bool(high - middle > _SKEWED * (middle - low) and high < value and is_near)

    def _is_split(self, blame: Blame) -> bool:
        """Tell whether the rows of the key that expects a value have others too."""
        if not (blame.support and blame.context):
            return False
        key, cell = self.marginals[blame.context[0]], self.texts.matrix[blame.row, blame.context[0]]
        n_rows = key.padded_counts[key.codes(key.denoised(np.array([cell])))[0]]
        return bool(blame.support < _NEARLY_ALL * (n_rows - 1))

    def _witness(self, blame: Blame) -> str | None:
        """Name a related cell that is about as extreme, and so bears this one out."""
        row, own = blame.row, self._beyond(blame.row, blame.column)
        others = np.flatnonzero(self.linked[blame.column]).tolist() if own > _FAR_WIDTHS else []
        for at in others:
            if at != blame.column and own / 2 <= self._beyond(row, at) <= 2 * own:
                return self.texts.cell(row, at)
        return None

    def _beyond(self, row: int, column: int) -> float:
        """Return how far a number lies outside its usual range, in widths of it."""
        (low, _, high), value = self.marginals[column].usual, float(self.texts.matrix[row, column])
        return max(low - value, value - high) / (high - low) if high > low else 0.0

    def _by_order(self, blame: Blame, expected: str) -> _Words:
        texts, column, is_named = self.texts, blame.column, blame.cause in _NAMED
        sides = dict.fromkeys(texts.quoted(column, texts.spelled(column, v)) for v in blame.sides)
        slip = f" ({blame.cause.value} in {expected}?)" if is_named else ""
        others = f"the rows above and below have {' and '.join(sides)}{slip}"
        suggests = is_named or blame.sides == (blame.expected,) * 2
        return _Words("order", f"{texts.stated(blame.row, column)}; {others}", suggests)

    def _by_row(self, blame: Blame, expected: str) -> _Words | None:
        texts, row, column = self.texts, blame.row, blame.column
        start, expected = texts.stated(row, column), texts.quoted(column, expected)
        if blame.cause is Cause.SWAP:
            other = texts.name(blame.context[0])
            return _Words("swapped", f"{start}; {expected} would fit (swapped with {other}?)", True)
        if blame.cause is Cause.PLACEHOLDER:
            return None
        given = listed([texts.cell(row, at) for at in blame.context], _MAX_CONTEXT)
        by_number = any(self.marginals[at].scale for at in blame.context)
        kind = "pair" if not self.marginals[column].scale else "relation" if by_number else "group"
        if blame.cause is Cause.REPEAT:
            return _Words("pair", f"{start}, as in another row with {given} (a repeated key?)")
        if blame.cause is Cause.RECORD:
            others = f"the {blame.support:,} other rows with {given}"
            return _Words(kind, f"{start}; {others} have at most {expected}")
        marginal, is_split = self.marginals[column], self._is_split(blame)
        # That most rows have 0 is no reason for this one to.
        is_idle = is_split and marginal.scale and blame.expected == 0
        if not blame.is_likely or (is_idle and blame.cause is Cause.UNKNOWN):
            how, has_direction = "unusual", marginal.scale and not (marginal.is_clock or is_idle)
            if has_direction and expected != texts.own(row, column):
                how = "high" if texts.matrix[row, column] > blame.expected else "low"
            return _Words(kind, f"{texts.cell(row, column)} is {how} for {given}")
        if blame.cause is not Cause.UNKNOWN:
            return _Words(
                kind, f"{start}; {expected} would fit {given} ({blame.cause.value}?)", True
            )
        if blame.support:
            have = "has" if blame.support == 1 and not is_split else "have"
            others = "most rows" if is_split else counted(blame.support, "other row")
            return _Words(kind, f"{start}; {others} with {given} {have} {expected}", True)
        if kind == "pair":
            return _Words(kind, f"{start}; {expected} would fit {given}", True)
        return _Words(kind, f"{start}; about {expected} expected for {given}", True)

    def _alone(self, blame: Blame, expected: str) -> _Words | None:
        texts, row, column = self.texts, blame.row, blame.column
        marginal, value = self.marginals[column], texts.matrix[row, column : column + 1]
        value = marginal.denoised(value)
        start, (low, _, high) = texts.stated(row, column), marginal.usual
        is_named = blame.cause in _NAMED
        slip = f" ({blame.cause.value} in {expected}?)" if is_named else ""
        if blame.cause is Cause.PLACEHOLDER:
            slip = " (a placeholder?)"
        if marginal.scale and not low <= value[0] <= high:
            if column not in self._spans:
                self._spans[column] = texts.usual_range(column)
            # The rules' range is from another sample, and one result should quote one range.
            ends = self._spans[column]
            span = texts.span(column, *ends)
            if low == high or ends[0] <= value[0] <= ends[1]:
                span = " to ".join(dict.fromkeys(texts.exact(column, end) for end in (low, high)))
            kind = "high" if value[0] > high else "low"
            if low == high:
                how_often = "always" if len(marginal.values) == 1 else "nearly always"
                return _Words(
                    "changed", f"{start}; it is otherwise {how_often} {span}{slip}", is_named
                )
            is_shown = self._is_far(blame) and blame.evidence > self.flagged - _FAINT
            if is_named and (not is_shown or self._ends_a_tail(column, value[0])):
                is_named, slip = False, ""
            kind = "placeholder" if blame.cause is Cause.PLACEHOLDER else kind
            return _Words(kind, f"{start}; nearly all rows have {span}{slip}", is_named)
        if marginal.scale and self._is_out_of_range(blame):
            kind = "high" if value[0] > marginal.usual[1] else "low"
            return _Words(kind, f"{start}; {texts.most_rows(column)}")
        if marginal.scale and self._has_undue_decimals(blame):
            usual = (
                "no decimals" if not marginal.decimals else counted(marginal.decimals, "decimal")
            )
            return _Words("format", f"{start}; nearly all rows have {usual}{slip}", is_named)
        counts, total = marginal.padded_counts, marginal.n_known
        count = int(counts[marginal.codes(value)[0]])
        # Among many numbers, nobody expects each to have been seen.
        is_measured = marginal.scale and not 0 < len(marginal.values) <= _FEW_NUMBERS
        if is_measured or not is_rare(count, marginal.counts):
            n_meant = int(counts[marginal.codes(np.array([blame.expected]))[0]])
            if is_named and n_meant > count:
                others = f"{counted(n_meant, 'row')} {'has' if n_meant == 1 else 'have'}"
                return _Words("rare", f"{start}; {others} {expected} ({blame.cause.value}?)", True)
            return None
        cell = texts.cell(row, column)
        if count > 1:
            return _Words(
                "rare", f"{cell} occurs in only {count:,} of {total:,} rows{slip}", is_named
            )
        others = counted(total - count, "other row")
        return _Words(
            "rare" if count else "new", f"{cell} never occurs in {others}{slip}", is_named
        )
