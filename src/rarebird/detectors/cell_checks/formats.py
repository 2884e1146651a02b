"""The patterns of letters, digits and signs in which a column is written, and placeholders."""

import math
import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from rarebird.core.checks import require
from rarebird.core.words import counted

_SCREENED = 2_000
_LEAST_DISTINCT, _MOST_PATTERNS = 10, 4
_LEAST_SHARE, _CONVENTION = 0.04, 0.04
_FILLERS = r"x{3,}|z{3,}|\?{2,}|\*{3,}|#{3,}|-{2,}|\.{3,}|asdf\w*|qwerty|dummy|tb[acd]|todo"
_NO_NAMES = r"unknown|missing|test|blank|not known|no name|-?9{4,}|0{4,}|[-.]"
# The second kind are ordinary answers among a few categories, and placeholders among names.
FILLER, NO_NAME = f"(?i)^(?:{_FILLERS})$", f"(?i)^(?:{_FILLERS}|{_NO_NAMES})$"
_LETTERS = r"[\p{L}\p{M}]+"


@dataclass(frozen=True)
class Format:
    """The `patterns` that nearly all of a column's values have, and the log odds against others.

    In a pattern, "a" is a run of letters, "9" a run of digits, "0" one digit, and "*" any text with
    a letter in it. `share` of the rows have one of them.
    """

    patterns: tuple[str, ...]
    share: float
    strength: float

    @classmethod
    def fit(cls, tally: pl.DataFrame) -> Self | None:
        """Return the strictest format that holds, given distinct `value`s and their `count`s."""
        if tally.height < _LEAST_DISTINCT:
            return None
        text = pl.col("value").str.replace_all(_LETTERS, "a")
        sample = tally.gather_every(tally.height // _SCREENED + 1)
        formats = [
            cls._measured(_usual(sample, text.str.replace_all(digits, sign)), tally)
            for digits, sign in (("[0-9]", "0"), ("[0-9]+", "9"))
        ]
        strict, loose = formats
        # Numbers that run from 1 to 12,000 have no fixed length.
        is_fixed = strict and loose and len(strict.patterns) == len(loose.patterns)
        if strict and is_fixed and strict.strength > 1 and not _counts_up(tally, strict):
            return strict
        are_words = tally.height > 30 and sample["value"].str.contains("[0-9]").sum() <= 2
        return loose or (cls._measured(("*",), tally) if are_words else None)

    @classmethod
    def _measured(cls, patterns: tuple[str, ...], tally: pl.DataFrame) -> Self | None:
        if not patterns:
            return None
        n_rows = int(tally["count"].sum())
        odd = tally.filter(~cls(patterns, 1, 0).fits(tally["value"]))["count"]
        # A word that many rows have, such as "pending", is part of the format.
        n_odd = max(int(odd.filter(odd < max(_CONVENTION * n_rows, 3)).sum()), 1)
        share = 1 - int(odd.sum()) / n_rows
        strength = math.log(n_rows / (n_odd * len(patterns)) ** 1.5) - 1.5
        return cls(patterns, share, min(strength, 4.0)) if strength > -1 and share > 0.6 else None

    def fits(self, text: pl.Series) -> pl.Series:
        if self.patterns == ("*",):
            return text.str.contains(r"\p{L}")
        meanings = {"a": _LETTERS, "9": "[0-9]+", "0": "[0-9]"}
        choices = (
            "".join(meanings.get(sign, f"\\x{{{ord(sign):x}}}") for sign in pattern)
            for pattern in self.patterns
        )
        return text.str.contains(f"^(?:{'|'.join(choices)})$")

    @property
    def described(self) -> str:
        """Say what the values are like, without quoting one."""
        if self.patterns == ("*",):
            return "have letters"
        if self.patterns == ("9",):
            return "are digits alone"
        if len(self.patterns) == 1 and set(self.patterns[0]) == {"0"}:
            return f"are {len(self.patterns[0])} digits"
        simplest = re.sub("a|9|0+", _run_in_words, min(self.patterns, key=len))
        return f"have {'the form' if len(self.patterns) == 1 else 'a form such as'} {simplest}"

    def check(self) -> None:
        require(0 < len(self.patterns) <= _MOST_PATTERNS, "a format")
        require(all(0 < len(p) <= 40 and p.isprintable() for p in self.patterns), "a format")
        require(math.isfinite(self.strength) and 0 <= self.share <= 1, "a format")


def most_repeats(n_rows: int) -> int:
    """Return how many rows may share an odd value before it counts as a convention."""
    return 2 + int(math.sqrt(n_rows) / 10)


def _run_in_words(run: re.Match[str]) -> str:
    words = {"a": "letters", "9": "digits"}.get(run[0]) or counted(len(run[0]), "digit")
    return f"<{words}>"


def _usual(tally: pl.DataFrame, pattern: pl.Expr) -> tuple[str, ...]:
    """Return the patterns that many values share, if all have digits: words have no format."""
    groups = tally.group_by(pattern).agg(pl.col("count").sum(), pl.len())
    least = _LEAST_SHARE * int(tally["count"].sum())
    usual = groups.filter(pl.col("count") >= least, pl.col("len") >= 3).sort("value")
    patterns = tuple(p for p in usual["value"] if len(p) <= 40 and p.isprintable())
    is_coded = all("0" in pattern or "9" in pattern for pattern in patterns)
    is_shown = usual["len"].sum() >= _LEAST_DISTINCT
    return patterns if is_coded and is_shown and len(patterns) <= _MOST_PATTERNS else ()


def _counts_up(tally: pl.DataFrame, strict: Format) -> bool:
    """Tell whether codes are serial numbers or quantities, which may gain or lose a digit."""
    runs = [len(run) for pattern in strict.patterns for run in re.findall("0+", pattern)]
    if max(runs) < 4:
        return True
    numbers = tally["value"].str.extract("([0-9]+)[^0-9]*$")
    lengths = numbers.str.len_bytes().drop_nulls().to_numpy()
    is_padded = numbers.str.starts_with("0").any()
    return bool(not is_padded and np.median(lengths) < 7 and np.ptp(lengths) > 0)
