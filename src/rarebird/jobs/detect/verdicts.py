"""Rows that a person has marked as anomalies or as fine."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from rarebird.core.arrays import Bools, Ints
from rarebird.core.errors import InputError
from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.core.words import counted, listed
from rarebird.detectors.base import Detector
from rarebird.tables.options import ReadOptions
from rarebird.tables.read import load_table
from rarebird.tables.schema import Role, Schema
from rarebird.tables.widen import stacked

_VERDICT_COLUMNS = ("verdict", "is_anomaly", "anomaly")
_ANOMALY = ("anomaly", "anomalous", "outlier", "yes", "y", "true", "1")
_FINE = ("fine", "normal", "ok", "no", "n", "false", "0")
_WORDS = dict.fromkeys(_ANOMALY, True) | dict.fromkeys(_FINE, False)
# Each could be said of the row or of its flag, with opposite meanings.
_AMBIGUOUS = ("right", "wrong", "correct", "incorrect", "good", "bad", "valid", "invalid", "error")


@dataclass(frozen=True)
class Verdicts:
    """The marked rows of the table: their `positions` from 0, their `features`, and the marks."""

    positions: Ints
    features: pl.DataFrame
    is_anomaly: Bools

    @property
    def by_row_number(self) -> dict[int, bool]:
        return dict(zip((self.positions + 1).tolist(), self.is_anomaly.tolist(), strict=True))


@dataclass(frozen=True)
class VerdictMatches:
    """Rows of a chunk that a verdict list names; `lines` are positions in that list."""

    lines: Ints
    positions: Ints
    features: pl.DataFrame


@dataclass(frozen=True)
class VerdictList:
    """Verdicts as given. `keys` names rows by columns of the table, or else by row number."""

    name: str
    keys: pl.DataFrame
    by_number: bool
    is_anomaly: Bools

    def find(
        self, values: pl.DataFrame, features: pl.DataFrame, first_row: int = 0
    ) -> VerdictMatches:
        """Look the listed rows up in one chunk of the table."""
        positions = np.arange(first_row, first_row + features.height)
        own = pl.DataFrame([positions + 1]) if self.by_number else values[self.keys.columns]
        wanted, present = _comparable(self.keys), _comparable(own)
        pairs = present.with_row_index("row").join(
            wanted.with_row_index("line"),
            on=wanted.columns,
            nulls_equal=True,
            maintain_order="left",
        )
        rows, lines = (pairs[name].cast(pl.Int64).to_numpy() for name in ("row", "line"))
        return VerdictMatches(lines, positions[rows], features[rows])

    def resolve(self, matches: list[VerdictMatches]) -> Verdicts:
        """Join the chunks' matches. Where a row is listed twice, the later verdict stands."""
        lines = np.concatenate([part.lines for part in matches])
        missing = np.setdiff1d(np.arange(len(self.is_anomaly)), lines)
        if len(missing):
            cells = self.keys.row(int(missing[0]), named=True).items()
            raise InputError(
                f"{self.name} has a verdict on {listed([f'{k} {v}' for k, v in cells])}, "
                "but the table has no such row."
            )
        positions = np.concatenate([part.positions for part in matches])
        latest_first = np.argsort(-lines, kind="stable")
        kept = latest_first[np.unique(positions[latest_first], return_index=True)[1]]
        features = stacked([part.features for part in matches])
        return Verdicts(positions[kept], features[kept], self.is_anomaly[lines[kept]])


def read_verdicts(source: Any, schema: Schema) -> VerdictList | None:
    """Read a table of verdicts, or take a mapping from row numbers to "is an anomaly"."""
    if source is None:
        return None
    if isinstance(source, Mapping):
        # Read as words: as a truth value, "fine" would mean an anomaly.
        name, given = "The list of verdicts", [str(mark) for mark in source.values()]
        marks = _marks(pl.Series(given, dtype=pl.String), name, list(source)).to_numpy()
        numbers = pl.DataFrame({"row": list(source)}, schema={"row": pl.Int64})
        return VerdictList(name, numbers, True, marks)
    table = load_table(source, ReadOptions(header=True), schema=schema)
    own = {column.name: column for column in schema.columns}
    others = {name.lower(): name for name in table.values.columns if name not in own}
    column = next((others[name] for name in _VERDICT_COLUMNS if name in others), None)
    known = [name for name in table.values.columns if name in own]
    if column is None or not (known or "row" in others):
        raise InputError(
            f'{table.name} needs a column "verdict" that says anomaly or fine, and either a column '
            '"row" with row numbers from 1, or columns of the table that identify each row.'
        )
    marks_given = _marks(table.values[column], table.name, range(1, table.values.height + 1))
    identifiers = [name for name in known if own[name].role is Role.IDENTIFIER]
    by_number = "row" in others and not identifiers
    keys = table.values[[others["row"]] if by_number else _key_columns(known, identifiers, schema)]
    is_anomaly = marks_given.drop_nulls().to_numpy()
    return VerdictList(table.name, keys.filter(marks_given.is_not_null()), by_number, is_anomaly)


def check_refinable(detector: Detector) -> None:
    """Refuse verdicts for a detector that can't learn from them."""
    if not detector.learns_from_verdicts:
        raise InputError(
            f"Only {option('method', 'auto')}, without {option('reduce')}, learns from verdicts."
        )


def refined(detector: Detector, verdicts: Verdicts, notes: list[Note]) -> Detector:
    """Return a copy of `detector` that has learned from the verdicts."""
    check_refinable(detector)
    if not len(verdicts.is_anomaly):
        return detector
    notes += verdict_notes(verdicts.is_anomaly.tolist())
    numbers = verdicts.positions + 1
    return copy.deepcopy(detector).refine(verdicts.features, verdicts.is_anomaly, numbers)


def verdict_notes(is_anomaly: list[bool]) -> list[Note]:
    n_marked, n_anomalies = len(is_anomaly), sum(is_anomaly)
    text = (
        f"The ranking follows {counted(n_marked, 'verdict')}: "
        f"{counted(n_anomalies, 'anomaly', 'anomalies')} and {n_marked - n_anomalies:,} fine."
    )
    return [Note("verdicts", text, options=["verdicts"])] if n_marked else []


def _key_columns(known: list[str], identifiers: list[str], schema: Schema) -> list[str]:
    """Prefer identifiers: a spreadsheet may have rounded or reformatted the other cells."""
    modelled = {column.name for column in schema.columns if column.modelled}
    return identifiers or [name for name in known if name in modelled] or known


def _marks(cells: pl.Series, source_name: str, numbers: Sequence[int]) -> pl.Series:
    words = cells.cast(pl.String).str.strip_chars().str.to_lowercase().str.strip_suffix(".0")
    marks = words.replace_strict(_WORDS, default=None, return_dtype=pl.Boolean)
    unread = (marks.is_null() & words.is_not_null()).arg_true()
    if len(unread):
        first = unread[0]
        fault = (
            'could describe the row or its flag. Write "anomaly" or "fine"'
            if words[first] in _AMBIGUOUS
            else 'is neither "anomaly" nor "fine"'
        )
        where = f"{source_name}, row {numbers[first]}"
        raise InputError(f'{where}: the verdict "{cells[first]}" {fault}.')
    return marks


def _comparable(keys: pl.DataFrame) -> pl.DataFrame:
    """Cast keys so that equal cells match, whichever type each file gave their column."""
    return pl.DataFrame(
        key.alias(f"key{i}").cast(pl.String).str.strip_suffix(".0") for i, key in enumerate(keys)
    )
