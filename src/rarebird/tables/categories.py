"""One spelling for each category, and the words that stand for no category at all."""

import re
from collections import Counter
from collections.abc import Collection

import polars as pl

from rarebird.tables.text import FEW_CELLS, MISSING, distinct_values, fold, tidy

_SHORT_CODE = re.compile(r"[A-Z]{2,5}")
_ANSWERS = {"YES", "NO", "OK", "TRUE", "FALSE", "ON", "OFF"}
_GRADES = frozenset(
    {"low", "medium", "high", "mild", "moderate", "severe", "minor", "major", "light", "heavy"}
    | {"some", "few", "many", "all", "both", "one", "partial", "full", "basic", "primary"}
)


def ranked_counts(text: pl.Series) -> dict[str, int]:
    """Count the distinct cells of nameless text, commonest first and then in order."""
    filled = text.drop_nulls()
    short = len(filled) <= FEW_CELLS
    counts = Counter(filled.to_list()).items() if short else filled.value_counts().rows()
    return dict(sorted(counts, key=lambda pair: (-pair[1], pair[0])))


def missing_words(categories: Collection[str]) -> frozenset[str]:
    """Return the words that mean "missing" beside these values.

    NA is a value among codes such as EU and US, and None among grades such as Mild and Severe.
    """
    values = set(categories) - MISSING
    codes = [value for value in values - _ANSWERS if _SHORT_CODE.fullmatch(value)]
    real: set[str] = set()
    if len(codes) > len(values) / 2 and any(len(code) == 2 for code in codes):
        real |= {"NA", "na"}
    if any(value.lower() in _GRADES for value in values):
        real.add("None")
    return MISSING - real


def canonical_spellings(
    found: Collection[str], known: Collection[str] = ()
) -> dict[str, str | None]:
    """Map each spelling `found` to its category, or to None if it stands for a missing value.

    A category is spelled as in `known`, or else as the first of its spellings in `found`.
    """
    exact = set(known)
    tidied = {spelling: spelling if spelling in exact else tidy(spelling) for spelling in found}
    if exact.issuperset(tidied.values()):
        return dict(tidied)
    missing = missing_words(known or tidied.values())
    by_key = {fold(category): category for category in reversed(list(known))}

    def category(word: str) -> str | None:
        if word in exact:
            return word
        return None if word in missing else by_key.setdefault(fold(word), word)

    return {spelling: category(word) for spelling, word in tidied.items()}


def canonicalised(text: pl.Series, known: Collection[str]) -> pl.Series:
    """Give each category in nameless text one spelling, and turn missing words into null."""
    if set(known).issuperset(distinct_values(text)):
        return text
    meanings = canonical_spellings(ranked_counts(text), known)
    changed = {old: new for old, new in meanings.items() if new != old}
    return text.replace(changed) if changed else text
