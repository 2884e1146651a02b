"""The column that says which rows really are anomalies. It judges a detector, and is no feature."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from rarebird.core.arrays import Bools, Ints
from rarebird.core.errors import InputError, unknown_name
from rarebird.core.words import counted
from rarebird.jobs.result import unnamed
from rarebird.tables.table import Table

MOST_VALUES = 50


@dataclass(frozen=True)
class Label:
    """`positive` is the value that marks an anomaly. Rows with a blank label are not `known`."""

    column: str
    positive: str
    is_anomaly: Bools
    known: Bools

    def at(self, positions: Ints) -> "Label":
        """Return the label of some rows."""
        return replace(self, is_anomaly=self.is_anomaly[positions], known=self.known[positions])

    def known_only_at(self, positions: Ints) -> "Label":
        """Return the label with all other rows left out of the metrics."""
        known = np.zeros_like(self.known)
        known[positions] = True
        return replace(self, known=known)


def read_label(table: Table, label: str, positive: object, notes: list[str]) -> Label:
    """Read the label column. Without `positive`, its rarest value marks the anomalies."""
    column = table.find(label)
    found = mark_label(table.values[column], choose_positive(table.values[column], positive, notes))
    if blanks := int((~found.known).sum()):
        notes.append(f'Metrics leave out {counted(blanks, "row")} with a blank "{column}".')
    return found


def mark_label(values: pl.Series, positive: str) -> Label:
    """Read a chunk's label column, once it is settled which value is `positive`."""
    text = _as_text(values)
    is_anomaly = text.str.to_lowercase().eq_missing(positive.lower())
    return Label(values.name, positive, is_anomaly.to_numpy(), text.is_not_null().to_numpy())


def choose_positive(values: pl.Series, positive: object, notes: list[str]) -> str:
    """Return the label's value that marks an anomaly, spelt as in the table."""
    counts = dict(_as_text(values).drop_nulls().alias("value").value_counts().iter_rows())
    if len(counts) < 2:
        found = f'only "{next(iter(counts))}"' if counts else "only blanks"
        raise InputError(f'The label "{values.name}" holds {found}. It needs two values.')
    if positive is not None:
        return _matching(str(positive), sorted(counts), values.name)
    if len(counts) > MOST_VALUES:
        raise InputError(
            f'The label "{values.name}" holds {len(counts):,} different values. Choose a column '
            "that says which rows are anomalies, or name the anomalous value with --positive."
        )
    # Between equally rare values the later wins: 1 over 0, yes over no, true over false.
    rarest: str = min(sorted(counts, reverse=True), key=counts.__getitem__)
    notes.append(
        f'"{rarest}", the rarest value of "{values.name}", marks the anomalies; '
        "--positive chooses another."
    )
    return rarest


def _as_text(values: pl.Series) -> pl.Series:
    if values.dtype.is_float():
        return unnamed(values).fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return unnamed(values).cast(pl.String)


def _matching(wanted: str, known: list[str], column: str) -> str:
    spellings = {wanted.strip().lower(), wanted.strip().removesuffix(".0")}
    for value in known:
        if value.lower() in spellings:
            return value
    raise unknown_name(f'value of "{column}" spelt', wanted, known)
