"""The column of true classes, and which of its values the user means. It is never a feature."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.core.errors import InputError, unknown_name
from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.core.words import counted
from rarebird.evaluation.ranking import Tally
from rarebird.jobs.result import unnamed
from rarebird.tables.table import Table
from rarebird.tables.text import fold

_MAX_VALUES = 50
_MAX_COUNTED = 1_000

# Rows by their label's text, with blanks under None. The counts of chunks add up.
LabelCounts = Counter[str | None]


@dataclass(frozen=True)
class Label:
    """`positive` is the value that marks an anomaly. Rows with a blank label are not `known`.

    In metrics, each known normal row counts `normal_weight` times.
    """

    column: str
    positive: str
    is_anomaly: Bools
    known: Bools
    normal_weight: float = 1.0

    def known_only_at(self, positions: Ints) -> "Label":
        """Return the label with all other rows left out of the metrics.

        The normal rows that remain are weighted so that anomalies keep their share of the whole.
        """
        known = np.zeros_like(self.known)
        known[positions] = True
        normal, anomalies = (
            rows[known].sum() / rows[self.known].sum()
            for rows in (~self.is_anomaly, self.is_anomaly)
        )
        return replace(self, known=known, normal_weight=float(anomalies / normal))

    def tally(self, scores: Floats, *, coarse: bool = False) -> Tally:
        """Tally the known rows, given every row's score."""
        tally = Tally.of(scores[self.known], self.is_anomaly[self.known], coarse=coarse)
        return tally.weighted(self.normal_weight)


def match_label(wanted: object, column: str, *spellings: Sequence[str]) -> int:
    """Return the position of the value that the user means, or raise with the likeliest one.

    Each of `spellings` lists the column's values in the same order. An exact match comes first.

    >>> match_label(1.0, "fraud", ["0", "1"]), match_label(" Yes", "paid", ["yes", "no"])
    (1, 0)
    """
    for spell in (str, fold):
        for known in spellings:
            if (key := spell(str(wanted))) in (keys := list(map(spell, known))):
                return keys.index(key)
    raise unknown_name(f'value of "{column}" spelt', wanted, spellings[0])


def read_label(table: Table, label: str, positive: object, notes: list[Note]) -> Label:
    """Read a whole table's label. Without `positive`, its rarest value marks the anomalies."""
    values = table.values[table.find(label)]
    counts = count_labels(values, positive)
    return mark_label(values, choose_positive(counts, values.name, positive, notes))


def count_labels(values: pl.Series, positive: object) -> LabelCounts:
    """Count a chunk's labels: to bound memory, only the commonest, blanks and `positive`."""
    counts = _as_text(values).alias("value").value_counts()
    if counts.height > _MAX_COUNTED:
        counts = counts.sort("count", "value", descending=True)
        is_wanted = _equals(counts["value"], str(positive)) | counts["value"].is_null()
        counts = counts.filter((pl.int_range(pl.len()) < _MAX_COUNTED) | is_wanted)
    return Counter(dict(sorted(counts.iter_rows(), key=str)))


def choose_positive(counts: LabelCounts, column: str, positive: object, notes: list[Note]) -> str:
    """Return the label's value that marks an anomaly, spelt as in the table."""
    spellings: dict[str, str] = {}
    merged: Counter[str] = Counter()
    for value, count in counts.most_common():
        if value is not None:
            merged[spellings.setdefault(fold(value), value)] += count
    values = sorted(merged)
    if len(values) < 2:
        found = f'only "{values[0]}"' if values else "only blanks"
        raise InputError(f'The label "{column}" holds {found}. It needs two values.')
    if positive is not None:
        chosen = values[match_label(positive, column, values)]
    elif len(values) > _MAX_VALUES:
        raise InputError(
            f'The label "{column}" holds over {_MAX_VALUES} different values. Choose a column that '
            f"says which rows are anomalies, or name the anomalous value with {option('positive')}."
        )
    else:
        # Between equally rare values the later wins: 1 over 0, yes over no, true over false.
        chosen = min(reversed(values), key=merged.__getitem__)
        text = f'"{chosen}", the rarest value of "{column}", marks the anomalies'
        notes.append(Note("positive-chosen", f"{text}; {option('positive')} chooses another."))
    if counts[None]:
        text = f'Metrics leave out {counted(counts[None], "row")} with a blank "{column}".'
        notes.append(Note("blank-labels", text))
    return chosen


def mark_label(values: pl.Series, positive: str) -> Label:
    """Read a chunk's label column, given which value is `positive`."""
    text = _as_text(values)
    is_anomaly = _equals(text, positive).to_numpy()
    return Label(values.name, positive, is_anomaly, text.is_not_null().to_numpy())


def _equals(text: pl.Series, wanted: str) -> pl.Series:
    key = fold(wanted)
    spellings = [value for value in text.drop_nulls().unique() if fold(value) == key]
    return text.is_in(spellings).fill_null(False)


def _as_text(values: pl.Series) -> pl.Series:
    if values.dtype.is_float():
        return unnamed(values).fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return unnamed(values).cast(pl.String)
