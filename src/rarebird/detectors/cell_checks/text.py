"""Typos, stray text, odd formats and placeholders in one column of text."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from rarebird.core.arrays import Ints
from rarebird.core.checks import require
from rarebird.core.words import counted
from rarebird.detectors.cell_checks.constants import SpellingConstants
from rarebird.detectors.cell_checks.dependencies import Dependency
from rarebird.detectors.cell_checks.edits import WORD, difference
from rarebird.detectors.cell_checks.formats import FILLER, NO_NAME, Format, most_repeats
from rarebird.detectors.cell_checks.lexicon import Lexicon, Match, tally_of
from rarebird.detectors.cell_checks.suspect import Suspect
from rarebird.tables.text import quoted

RARE, BLANK = np.int64(-1), np.int64(-2)
_MANY_NAMES = 20
_MOST_PHRASES, _MOST_WORDS = 5_000, 300


@dataclass(frozen=True)
class CodedText:
    """A column's cells, and each one's place in its lexicon: `RARE` or `BLANK` if it has none."""

    text: pl.Series
    codes: Ints

    @classmethod
    def of(cls, text: pl.Series, lexicon: Lexicon) -> Self:
        places = text.cast(lexicon.enum, strict=False).to_physical().to_numpy()
        codes = np.where(np.isnan(places), RARE, places).astype(np.int64)
        if text.has_nulls():
            codes[text.is_null().to_numpy()] = BLANK
        return cls(text, codes)


@dataclass(frozen=True)
class TextCheck:
    """`words` is a lexicon of the words within values, where those are few enough to be known.

    A value is lone if it has at most `most_repeats` rows. `placeholders` says which words are
    placeholders when lone: those that stand for no name too, if `has_names`.
    """

    column: str
    lexicon: Lexicon
    words: Lexicon | None
    format: Format | None
    has_names: bool
    most_repeats: int
    keys: tuple[Dependency, ...] = ()

    @classmethod
    def fit(cls, column: str, text: pl.Series) -> Self:
        tally = tally_of(text)
        # A fixed order makes the samples that are drawn from it the same every time.
        tally = tally.sort("value")
        lone = most_repeats(text.count())
        names = tally.height >= _MANY_NAMES
        return cls(column, Lexicon.fit(tally), _words(tally), Format.fit(tally), names, lone)

    def suspects(self, coded: Mapping[str, CodedText]) -> Iterator[Suspect]:
        """Yield what each check says of this column, given the table's other columns."""
        cells = coded[self.column]
        keys = [(key, coded[key.key]) for key in self.keys if key.key in coded]
        against_keys = (each for key in keys for each in self._against_key(cells, *key))
        is_tried = (cells.codes >= self._n_common) | (cells.codes == RARE)
        if not is_tried.any():
            yield from against_keys
            return
        rows, text = np.flatnonzero(is_tried), cells.text.filter(pl.Series(is_tried))
        distinct = text.unique() if len(text) > 1 else text
        listed = distinct.to_list() if self.lexicon.n_targets or self.words else []
        matches = self.lexicon.matches(listed)
        for row, value in _rows_with(matches, text, rows):
            if not self._is_established(value):
                suspect = self._near_spelling(row, value, matches[value], keys)
                # A word that many rows have is a word of its own, unless the odds are against it.
                if suspect.strength > 0 or self.lexicon.count(value) <= self.most_repeats:
                    yield suspect
        yield from against_keys
        alone = self._misspelt_words(listed)
        alone |= self._odd_formats(distinct, alone) | self._placeholders(distinct)
        for row, value in _rows_with(alone, text, rows):
            yield alone[value]._replace(row=row)

    def check(self) -> None:
        sizes = {len(key.unexplained) for key in self.keys}
        require(sizes <= {len(self.lexicon.values)}, "a dependency")

    @property
    def _tuned(self) -> SpellingConstants:
        return self.lexicon.constants

    @cached_property
    def _n_common(self) -> int:
        """Count the leading values, which have too many rows to be suspect but against a key."""
        most = max(self.most_repeats, self.lexicon.most_misspelt)
        return max(int(np.count_nonzero(self.lexicon.counts > most)), 1)

    def _suspect(
        self, row: int, kind: str, value: str, meant: str | None, why: str, strength: float
    ) -> Suspect:
        reason = f"{self.column} is {quoted(value)}{why}"
        return Suspect(row, self.column, kind, value, meant, reason, strength)

    def _near_spelling(
        self, row: int, value: str, match: Match, keys: list[tuple[Dependency, CodedText]]
    ) -> Suspect:
        # A name with a vendor number of its own is another vendor, however alike the two are.
        shares = [
            1.0 if _fixed(key, cells.codes[row]) == match.target else key.unexplained[match.target]
            for key, cells in keys
            if cells.codes[row] != BLANK
        ]
        strength = match.strength + self._tuned.other_key_weight * math.log(max(shares, default=1))
        meant, count = self.lexicon.values[match.target], self.lexicon.counts[match.target]
        why = f"; {counted(int(count), 'row')} have {quoted(meant)} (a typo?)"
        return self._suspect(row, "typo", value, meant, why, strength)

    def _is_established(self, value: str) -> bool:
        """Tell whether some key accounts for a good part of the value's rows."""
        place = self.lexicon.places.get(value)
        most = self._tuned.established_below
        return place is not None and any(key.unexplained[place] < most for key in self.keys)

    def _against_key(
        self,
        cells: CodedText,
        key: Dependency,
        key_cells: CodedText,
    ) -> Iterator[Suspect]:
        """Yield the cells that are nearly, but not quite, what the key fixes."""
        tuned, fixed = self._tuned, np.append(key.fixed, [-1, -1])[key_cells.codes]
        differs = (fixed >= 0) & (cells.codes != fixed) & (cells.codes != BLANK)
        for row in np.flatnonzero(differs).tolist():
            value, meant = cells.text[row], self.lexicon.values[fixed[row]]
            if self._is_established(value) or value.lower() == meant.lower():
                continue
            change = difference(value, meant)
            has_stray_text = len(meant) > 3 and change.edits > 1 and meant.lower() in value.lower()
            is_other_word = change.edits > 1 and change.room < 2
            if not has_stray_text and (is_other_word or change.edits > len(meant) / 2):
                continue
            support = int(key.support[key_cells.codes[row]])
            strength = math.log(support * key.purity / (1 - key.purity)) - tuned.key_discount
            # Where the key has true exceptions, only a plain misspelling is not one of them.
            doubt = math.log1p(key.exceptions)
            if has_stray_text or (
                not change.variant and change.room >= tuned.plain_room and change.edits < 3
            ):
                strength -= (doubt + math.log(self.lexicon.count(value))) / 2
            else:
                strength -= 1.5 * doubt
                strength -= tuned.variant_discount if change.variant else tuned.loose_discount
            if change.variant and re.sub(r"\d", "", value) == re.sub(r"\d", "", meant):
                # Another number that recurs is a school's second class or a vendor's other site.
                strength -= tuned.repeat_power * math.log(self.lexicon.count(value))
            kind, slip = ("format", "stray text") if has_stray_text else ("typo", "a typo")
            why = (
                f"; {counted(support, 'row')} with {key.key} {quoted(key_cells.text[row])} "
                f"have {quoted(meant)} ({slip}?)"
            )
            yield self._suspect(row, kind, value, meant, why, min(strength, tuned.max_strength))

    def _misspelt_words(self, values: list[str]) -> dict[str, Suspect]:
        if self.words is None:
            return {}
        lone = [value for value in values if self.lexicon.count(value) <= self.most_repeats]
        matches = self.words.matches(sorted({w for value in lone for w in WORD.findall(value)}))
        meant = {word: self.words.values[match.target] for word, match in matches.items()}
        found = {}
        for value in lone if matches else ():
            if wrong := [word for word in WORD.findall(value) if word in matches]:
                word = max(wrong, key=lambda word: matches[word].strength)
                why = f"; other rows have {quoted(meant[word])} for {quoted(word)} (a typo?)"
                mended = re.sub(rf"(?<![^\W\d_]){word}(?![^\W\d_])", meant[word], value)
                strength = matches[word].strength - self._tuned.word_discount
                found[value] = self._suspect(0, "typo", value, mended, why, strength)
        return found

    def _odd_formats(self, distinct: pl.Series, known: Mapping[str, Suspect]) -> dict[str, Suspect]:
        if (usual := self.format) is None:
            return {}
        why = f", where {math.floor(100 * min(usual.share, 0.99))}% of rows {usual.described}"
        return {
            value: self._suspect(0, "format", value, None, why, usual.strength)
            for value in distinct.filter(~usual.fits(distinct))
            if self.lexicon.count(value) <= self.most_repeats
            and not self._is_established(value)
            and not (value in known and known[value].strength > 0)
        }

    def _placeholders(self, distinct: pl.Series) -> dict[str, Suspect]:
        found = distinct.filter(distinct.str.contains(NO_NAME if self.has_names else FILLER))
        why = ", which looks like a placeholder"
        return {
            value: self._suspect(
                0, "placeholder", value, None, why, self._tuned.placeholder_strength
            )
            for value in found
            if len(value.encode()) < 20
            and self.lexicon.count(value) <= self.most_repeats
            and not self._is_serial(value)
        }

    def _is_serial(self, value: str) -> bool:
        """Tell whether 9999 may be just the number after 9998."""
        return value.isdigit() and len(value) < 7 and value[0] != "0"


def _fixed(key: Dependency, code: int) -> int:
    return int(key.fixed[code]) if code >= 0 else -1


def _rows_with(
    wanted: Mapping[str, object], text: pl.Series, rows: Ints
) -> Iterator[tuple[int, str]]:
    if wanted:
        at = text.is_in(list(wanted)).arg_true()
        yield from zip(rows[at.to_numpy()].tolist(), text.gather(at), strict=True)


def _words(tally: pl.DataFrame) -> Lexicon | None:
    """Learn the words of values such as "12 patients", each counted once for each value."""
    if not _MANY_NAMES <= tally.height <= _MOST_PHRASES:
        return None
    words = tally_of(tally["value"].str.extract_all(WORD.pattern).explode())
    lexicon = Lexicon.fit(words) if words.height <= _MOST_WORDS else None
    return lexicon if lexicon and lexicon.n_targets else None
