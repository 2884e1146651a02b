"""How two spellings differ: by a slip of the hand, or as two members of a series do."""

import math
import re
from itertools import takewhile
from typing import NamedTuple

from rapidfuzz.distance import OSA

from rarebird.detectors.cell_checks.constants import SpellingConstants

_TOKEN = re.compile(r"[^\W\d_]+|\d+|.", re.DOTALL)
WORD = re.compile(r"[^\W\d_]{3,}")
_ROMAN = re.compile(r"x{0,3}(?:ix|iv|v?i{0,3})[abc]?")
# Words that differ by these are opposites or neighbours, however alike they look.
_CONTRASTS = (
    {"east", "west"},
    {"north", "south"},
    {"min", "max"},
    {"in", "de"},
    {"in", "ex"},
    {"im", "ex"},
    {"in", "out"},
    {"hyper", "hypo"},
    {"inter", "intra"},
    {"micro", "macro"},
    {"man", "men"},
)


class Difference(NamedTuple):
    """`room` is characters per edit, in the words that differ.

    A `variant` differs as true values do: AMI-1 and AMI-2, grade A and B, male and female.
    """

    edits: int
    room: float
    variant: bool

    def closeness(self, tuned: SpellingConstants) -> float:
        """The log odds that this likeness adds: 0 for one edit in a word of six letters."""
        # Two edits in a short word make another word: Austria and Australia.
        if self.variant or self.room < (tuned.min_room if self.edits == 1 else tuned.even_room):
            return -math.inf
        room = min(self.room, tuned.max_room) / tuned.even_room
        return tuned.room_weight * math.log(room) - min(self.edits - 1, 2)


def difference(value: str, usual: str) -> Difference:
    """Compare a value with the one that it may be a misspelling of.

    >>> [difference(*pair).variant for pair in [("AMI-2", "AMI-1"), ("Lodnon", "London")]]
    [True, False]
    """
    value, usual = value.lower(), usual.lower()
    edits = max(OSA.distance(value, usual), 1)
    ours, theirs = _differing(_TOKEN.findall(value), _TOKEN.findall(usual))
    a, b = "".join(ours), "".join(theirs)
    room = (len(b) + min((len(usual) - len(b)) / 4, 2)) / edits
    if not any(WORD.match(token) and not _ROMAN.fullmatch(token) for token in ours + theirs):
        # Only a letter in the place of a digit or a sign, or the reverse, is no part of a series.
        is_substitution = len(a) == len(b) and _classes(ours) != _classes(theirs)
        return Difference(edits, room, not is_substitution)
    # Whole short words and numbers tell things apart, even where the rest is the same.
    has_other_number = _classes(ours) == _classes(theirs) and any(
        x != y and x.isdigit() for x, y in zip(ours, theirs, strict=True)
    )
    is_affixed = edits > 1 and (a in b or b in a)
    is_contrast = any(
        a.replace(x, y) == b or a.replace(y, x) == b for x, y in map(sorted, _CONTRASTS)
    )
    return Difference(edits, room, has_other_number or is_affixed or is_contrast)


def _differing(ours: list[str], theirs: list[str]) -> tuple[list[str], list[str]]:
    """Drop the tokens that both start with, and those that both end with."""
    for _ in range(2):
        shared = sum(takewhile(bool, map(str.__eq__, ours, theirs)))
        ours, theirs = ours[shared:][::-1], theirs[shared:][::-1]
    return ours, theirs


def _classes(tokens: list[str]) -> list[tuple[bool, bool]]:
    return [(token.isalpha(), token.isdigit()) for token in tokens]
