"""Matching place names across files: exactly first, then folded, and always one to one."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from rarebird.core.errors import InputError
from rarebird.core.words import listed
from rarebird.tables.text import decomposed, is_accent, quoted, unaccented

_NEAR_SCORE, _MOST_SUGGESTED = 70, 50
# Words for a kind of place, with the kinds that each may stand for.
_KINDS = {
    "quan": {"urban district"},
    "huyen": {"rural district"},
    "district": {"urban district", "rural district"},
    "thi xa": {"town"},
    "tx": {"town"},
    "town": {"town"},
    "thanh pho": {"city"},
    "tp": {"city"},
    "city": {"city"},
    "tinh": {"province"},
    "province": {"province"},
} | {
    word: {word}
    for word in ("county", "department", "municipality", "region", "state", "township", "lk", "sk")
}


@dataclass(frozen=True)
class NameMatching:
    """`pairs` maps our names to theirs. `ambiguous` describes a name with two likely partners."""

    pairs: dict[str, str]
    ours_left: list[str]
    theirs_left: list[str]
    ambiguous: str = ""

    def refuse_ambiguity(self, file: str) -> None:
        if self.ambiguous:
            raise InputError(f"{file}: {self.ambiguous}. Spell the names alike in both files.")

    def near_pairs(self) -> dict[str, str]:
        """Suggest partners among the leftovers, the likeliest first. Numbers must agree."""
        from rapidfuzz import fuzz, process

        scored = [
            (score, name, partner)
            for name in self.ours_left[:_MOST_SUGGESTED]
            for partner, score, _ in process.extract(
                name,
                self.theirs_left,
                scorer=fuzz.WRatio,
                processor=lambda text: unaccented(decomposed(text).casefold()),
                score_cutoff=_NEAR_SCORE,
            )
            if re.findall(r"[1-9]\d*", name) == re.findall(r"[1-9]\d*", partner)
        ]
        near: dict[str, str] = {}
        for _, name, partner in sorted(scored, reverse=True):
            if name not in near and partner not in near.values():
                near[name] = partner
        return near

    def unmatched(self, file: str, what: str = "areas") -> InputError:
        """Build the error that lists the leftovers of both sides."""
        theirs = quoted_list(self.theirs_left, 12) or "none"
        return InputError(
            f"These {what} are not in {file}: {quoted_list(self.ours_left, 12)}. Names there that "
            f"match nothing: {theirs}. Spell them alike in both files, or remove their rows."
        )


class _NameKey(NamedTuple):
    letters: str
    accents: str
    kinds: frozenset[str]


def match_places(ours: Sequence[str], theirs: Sequence[str]) -> NameMatching:
    """Pair two lists of distinct names.

    Case, spacing and punctuation never matter. Accents, and a word such as "district", may be
    missing on one side; where both sides have them and they differ, the places differ.
    """
    pairs = {name: name for name in set(ours) & set(theirs)}
    candidates = _candidates(
        [name for name in ours if name not in pairs], [name for name in theirs if name not in pairs]
    )
    ambiguous = ""
    for distance in sorted(candidates):
        taken = set(pairs.values())
        free = sorted((a, b) for a, b in candidates[distance] if a not in pairs and b not in taken)
        ambiguous = ambiguous or _ambiguity(free) or _ambiguity([(b, a) for a, b in free])
        pairs |= dict(free)
    taken = set(pairs.values())
    return NameMatching(
        pairs,
        [name for name in ours if name not in pairs],
        [name for name in theirs if name not in taken],
        ambiguous,
    )


def quoted_list(names: Sequence[str], limit: int = 6) -> str:
    return listed([quoted(name) for name in names], limit)


def is_code(name: str) -> bool:
    """Tell a code from a name.

    >>> [is_code(name) for name in ("VN-13", "42", "AL", "Quận 1", "DURANGO", "北京")]
    [True, True, True, False, False, False]
    """
    return bool(re.fullmatch(r"[A-Z]{1,3}|[A-Z]{2}[-_.][A-Z]{1,3}|(?=.*\d)[!-~]+", name))


def as_names(cells: pl.Series) -> pl.Series:
    """Return a column of names or codes as trimmed text, in which 12.0 is "12"."""
    text = cells.alias("").cast(pl.String).str.strip_chars()
    if (is_blank := text == "").any():
        text = text.set(is_blank, None)
    return text.str.strip_suffix(".0") if cells.dtype.is_float() else text


def _candidates(ours: list[str], theirs: list[str]) -> dict[int, set[tuple[str, str]]]:
    """Group the possible pairs by how much one side had to leave out."""
    by_letters = defaultdict(list)
    for name in theirs if ours else ():
        for key in _keys(name):
            by_letters[key.letters].append((name, key))
    found = defaultdict(set)
    for name in ours:
        for own in _keys(name):
            for partner, other in by_letters[own.letters]:
                same_accents, same_kind = own.accents == other.accents, own.kinds & other.kinds
                if own.accents and other.accents and not same_accents:
                    continue
                if own.kinds and other.kinds and not same_kind:
                    continue
                distance = (not same_accents) + (bool(own.kinds) != bool(other.kinds))
                found[distance].add((name, partner))
    return found


def _keys(name: str) -> Iterator[_NameKey]:
    """Read a name whole, and without its kind: "Quan Hoa" is not a district called Hoa."""
    text = decomposed(name).casefold()
    parts = "".join(" " if unicodedata.category(c)[0] in "PZSC" else c for c in text).split()
    yield _key(parts, set())
    for size in range(1, min(len(parts), 3)):
        for kind, rest in ((parts[:size], parts[size:]), (parts[-size:], parts[:-size])):
            if kinds := _KINDS.get(unaccented(" ".join(kind))):
                yield _key(rest, kinds)


def _key(parts: list[str], kinds: set[str]) -> _NameKey:
    # Codes lose their leading zeros in spreadsheets, and "1.11" is not "11.1".
    letters = "".join(re.sub(r"0*(\d+)", r"\1.", unaccented(part)) for part in parts)
    # Hoà and Hòa are one word, so accents are compared by word and not by letter.
    accents = " ".join("".join(sorted(filter(is_accent, part))) for part in parts)
    return _NameKey(letters, accents if accents.strip() else "", frozenset(kinds))


def _ambiguity(pairs: list[tuple[str, str]]) -> str:
    partners: dict[str, str] = {}
    for name, partner in pairs:
        if partners.setdefault(name, partner) != partner:
            return f'"{name}" could be "{partners[name]}" or "{partner}"'
    return ""
