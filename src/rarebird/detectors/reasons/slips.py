"""The cell model's blames as sentences. Each quotes only the row's cells and possible values."""

from rarebird.core.words import counted, listed
from rarebird.detectors.cells.blame import Blame, Cause
from rarebird.detectors.cells.model import CellModel
from rarebird.detectors.reasons.pruning import is_wild
from rarebird.detectors.reasons.texts import CellTexts, ReasonLine

_MAX_CONTEXT = 4
_RARE_SHARE = 0.02
# With no row to fit, a slip is named only this many times beyond the usual range.
_SLIPPED_RATIO = 3


class SlipWriter:
    def __init__(self, texts: CellTexts, model: CellModel) -> None:
        self.texts, self.marginals = texts, model.layout.marginals
        self._spans: dict[int, str] = {}

    def line(self, blame: Blame) -> ReasonLine | None:
        """Return nothing where the evidence can't be put in words that the table bears out."""
        texts, row, column = self.texts, blame.row, blame.column
        value, expected = texts.own(row, column), texts.spelled(column, blame.expected)
        if blame.cause in (Cause.DECIMAL, Cause.DIGITS, Cause.SWAP):
            expected = texts.exact(column, blame.expected)
        if expected == value:
            blame = blame._replace(is_likely=False, cause=Cause.UNKNOWN)
        alone = self._alone(blame, expected)
        # Any row would make a new category or a changed constant look unlikely.
        is_plain = alone and alone[0] in ("new", "changed")
        is_plain = is_plain or (blame.cause is Cause.UNKNOWN and self._is_wild(blame))
        worded = self._by_row(blame, expected) if blame.context and not is_plain else None
        if not (worded := worded or alone):
            return None
        name = texts.encoder.features[column].column
        return ReasonLine(row, name, worded[0], value, expected, blame.evidence, worded[1])

    def _is_wild(self, blame: Blame) -> bool:
        marginal, value = self.marginals[blame.column], self.texts.matrix[blame.row, blame.column]
        low, _, high = marginal.usual
        is_open = marginal.scale is not None and not blame.support
        return is_open and is_wild(value, blame.expected, low, high)

    def _by_row(self, blame: Blame, expected: str) -> tuple[str, str] | None:
        texts, row, column = self.texts, blame.row, blame.column
        start, expected = texts.stated(row, column), texts.quoted(column, expected)
        if blame.cause is Cause.SWAP:
            other = texts.name(blame.context[0])
            return "swapped", f"{start}; {expected} would fit (swapped with {other}?)"
        if blame.cause is Cause.PLACEHOLDER:
            return None
        given = listed([texts.cell(row, at) for at in blame.context], _MAX_CONTEXT)
        by_number = any(self.marginals[at].scale for at in blame.context)
        kind = "pair" if not self.marginals[column].scale else "relation" if by_number else "group"
        if blame.cause is Cause.RECORD:
            others = f"the {blame.support:,} other rows with {given}"
            return kind, f"{start}; {others} have at most {expected}"
        if not blame.is_likely:
            return kind, f"{texts.cell(row, column)} is unusual for {given}"
        if blame.cause is not Cause.UNKNOWN:
            return kind, f"{start}; {expected} would fit {given} ({blame.cause.value}?)"
        if blame.support:
            have = "has" if blame.support == 1 else "have"
            others = counted(blame.support, "other row")
            return kind, f"{start}; {others} with {given} {have} {expected}"
        if kind == "pair":
            return kind, f"{start}; {expected} would fit {given}"
        return kind, f"{start}; about {expected} expected for {given}"

    def _alone(self, blame: Blame, expected: str) -> tuple[str, str] | None:
        texts, row, column = self.texts, blame.row, blame.column
        marginal, value = self.marginals[column], texts.matrix[row, column : column + 1]
        value = marginal.denoised(value)
        start, (low, _, high) = texts.stated(row, column), marginal.usual
        is_named = blame.cause in (Cause.DECIMAL, Cause.DIGITS)
        slip = f" ({blame.cause.value} in {expected}?)" if is_named else ""
        if blame.cause is Cause.PLACEHOLDER:
            slip = " (a placeholder?)"
        if marginal.scale and not low <= value[0] <= high:
            if column not in self._spans:
                ends = dict.fromkeys(texts.spelled(column, end) for end in (low, high))
                self._spans[column] = " to ".join(ends)
            kind, span = "high" if value[0] > high else "low", self._spans[column]
            if low == high:
                how_often = "always" if len(marginal.values) == 1 else "nearly always"
                return "changed", f"{start}; it is otherwise {how_often} {span}{slip}"
            # Just past the range, a true value is as likely as any one slip.
            sizes = sorted((abs(value[0]), abs(high if kind == "high" else low)))
            is_likely = sizes[1] > _SLIPPED_RATIO * sizes[0] and low <= blame.expected <= high
            slip = "" if is_named and not is_likely else slip
            kind = "placeholder" if blame.cause is Cause.PLACEHOLDER else kind
            return kind, f"{start}; nearly all rows have {span}{slip}"
        if marginal.scale and not marginal.on_grid(value)[0]:
            usual = (
                "no decimals" if not marginal.decimals else counted(marginal.decimals, "decimal")
            )
            return "format", f"{start}; nearly all rows have {usual}{slip}"
        counts, total = marginal.padded_counts, marginal.n_known
        count = int(counts[marginal.codes(value)[0]])
        if (
            not len(marginal.values)
            or counts[counts <= max(count, 1)].sum() > _RARE_SHARE * total + 1
        ):
            if is_named:
                return "rare", f"{start}; {expected} would be more usual ({blame.cause.value}?)"
            return None
        cell = texts.cell(row, column)
        if count > 1:
            return "rare", f"{cell} occurs in only {count:,} of {total:,} rows{slip}"
        others = counted(total - count, "other row")
        return "rare" if count else "new", f"{cell} never occurs in {others}{slip}"
