"""The tuned numbers that cell checks read when they score. A fitted check keeps its own copy."""

from dataclasses import dataclass

from rarebird.detectors.constants import ScoringConstants


@dataclass(frozen=True)
class SpellingConstants(ScoringConstants):
    # Characters per edit: the least for a typo, where likeness counts for nothing, and the most.
    min_room: float = 2.5
    even_room: float = 6.0
    max_room: float = 20.0
    room_weight: float = 3.0
    # The largest share of a value that a typo changes, and how many near values are compared.
    max_edited: float = 0.4
    n_candidates: int = 4
    # A typo is this many times rarer than its source, and the same slip is seldom made twice.
    min_ratio: int = 4
    repeat_power: float = 1.5
    # The weight of a key that is not the usual spelling's.
    other_key_weight: float = 1.5
    # A value is true if keys leave less than this share of its rows unexplained.
    established_below: float = 0.7
    # Log odds taken from a key's evidence: always; for a loose likeness; for one of a series.
    key_discount: float = 2.0
    loose_discount: float = 1.0
    variant_discount: float = 2.5
    # Characters per edit from which a misspelling is plain, and no exception to its key.
    plain_room: float = 3.7
    word_discount: float = 1.0
    placeholder_strength: float = 3.0
    max_strength: float = 8.0


@dataclass(frozen=True)
class DateConstants(ScoringConstants):
    # A placeholder such as 1970-01-01 is at least this many days outside the other dates.
    placeholder_margin: float = 365.0
    placeholder_strength: float = 6.0
    # Log odds at the limit, and what each factor of e in the distance adds.
    limit_strength: float = 1.0
    distance_weight: float = 3.0
    max_strength: float = 8.0
