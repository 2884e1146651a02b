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
from rarebird.findings.finding import Finding
from rarebird.model.detector import VERDICT
from rarebird.tables.frames import all_null
from rarebird.tables.options import ReadOptions
from rarebird.tables.read import load_table
from rarebird.tables.schema import Role, Schema
from rarebird.tables.widen import stacked

# For a table that has a column "row" of its own.
ROW_NUMBER = "anomaly_row"

_VERDICT_COLUMNS = ("verdict", VERDICT, "is_anomaly", "anomaly")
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
    """Verdicts as given. `keys` names rows by columns of the table, or else by row number.

    Beside keys, row `numbers` tell apart the rows that share one. 0 stands for none.
    """

    name: str
    keys: pl.DataFrame
    by_number: bool
    is_anomaly: Bools
    numbers: Ints | None = None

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
        if self.numbers is not None:
            is_exact = self.numbers[lines] == positions + 1
            is_meant = is_exact | ~np.isin(lines, lines[is_exact])
            latest_first = latest_first[is_meant[latest_first]]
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
    table = load_table(source, ReadOptions(header=True, keep_totals=True), schema=schema)
    own = {column.name: column for column in schema.columns}
    others = {name.lower(): name for name in table.values.columns if name not in own}
    # Names match whatever their case, but "row" spelled so is not the table's own "Row".
    spelled = dict(zip(table.rows.columns, table.values.columns, strict=True))
    numbered = others.get(ROW_NUMBER) or others.get("row")
    numbered = numbered or (None if "row" in own else spelled.get("row"))
    column = next((others[name] for name in _VERDICT_COLUMNS if name in others), None)
    known = [name for name in table.values.columns if name in own and name != numbered]
    if column is None or not (known or numbered):
        raise InputError(
            f'{table.name} needs a column "verdict" that says anomaly or fine, and either a column '
            '"row" with row numbers from 1, or columns of the table that identify each row.'
        )
    places = range(1, table.values.height + 1)
    marks_given = _marks(table.values[column], table.name, places)
    if VERDICT in others:
        # New verdicts beside an output's earlier ones add to them.
        marks_given = marks_given.fill_null(
            _marks(table.values[others[VERDICT]], table.name, places)
        )
    identifiers = [name for name in known if own[name].role is Role.IDENTIFIER]
    marked = table.values.filter(marks_given.is_not_null())
    is_anomaly = marks_given.drop_nulls().to_numpy()
    if numbered and not identifiers:
        return VerdictList(table.name, marked[[numbered]], True, is_anomaly)
    keys = marked[_key_columns(known, identifiers, schema)]
    row_numbers = marked[numbered].cast(pl.Int64, strict=False).fill_null(0) if numbered else None
    return VerdictList(
        table.name, keys, False, is_anomaly, None if row_numbers is None else row_numbers.to_numpy()
    )


def verdicts_table(
    verdicts: Mapping[int, bool], schema: Schema, keys: pl.Series | None
) -> pl.DataFrame:
    """Return what `read_verdicts` reads back as these verdicts, given every row's key."""
    taken = {column.name.casefold() for column in schema.columns}
    numbers = np.array(sorted(verdicts), np.int64)
    return pl.DataFrame(
        [
            pl.Series(ROW_NUMBER if "row" in taken else "row", numbers),
            *([] if keys is None else [keys[numbers - 1]]),
            verdict_column(marks_at(verdicts, numbers - 1)).alias(
                VERDICT if "verdict" in taken else "verdict"
            ),
        ]
    )


def marks_at(verdicts: Mapping[int, bool], positions: Ints) -> pl.Series:
    """Return whether each row, by its position from 0, is marked as an anomaly, or else null."""
    if not verdicts:
        return all_null(len(positions), pl.Boolean)
    return pl.Series(positions + 1).replace_strict(verdicts, default=None, return_dtype=pl.Boolean)


def overruled(flags: Bools, marks: pl.Series) -> Bools:
    """A verdict decides its row's flag, whatever the score and the threshold."""
    return marks.fill_null(pl.Series(flags)).to_numpy() if marks.count() else flags


def verdict_column(marks: pl.Series) -> pl.Series:
    words = {True: "anomaly", False: "fine"}
    return marks.replace_strict(words, default=None, return_dtype=pl.String).alias(VERDICT)


def unresolved(findings: Sequence[Finding], verdicts: Mapping[int, bool]) -> list[Finding]:
    """Leave out the findings whose rows are all marked as fine."""
    fine = {row for row, is_anomaly in verdicts.items() if not is_anomaly}
    return [each for each in findings if not (len(each.rows) and fine.issuperset(each.rows))]


def refined(detector: Detector, verdicts: Verdicts, notes: list[Note]) -> Detector:
    """Return a copy of `detector` that has learned from the verdicts, if it can."""
    notes += verdict_notes(detector, verdicts.is_anomaly.tolist())
    if not (detector.learns_from_verdicts and len(verdicts.is_anomaly)):
        return detector
    # Copies of a row share a score, which the last verdict sets: an anomaly must stay in sight.
    order = np.argsort(verdicts.is_anomaly, kind="stable")
    return copy.deepcopy(detector).refine(
        verdicts.features[order], verdicts.is_anomaly[order], verdicts.positions[order] + 1
    )


def verdict_notes(detector: Detector, is_anomaly: list[bool]) -> list[Note]:
    n_marked, n_anomalies = len(is_anomaly), sum(is_anomaly)
    counts = (
        f"{counted(n_marked, 'verdict')}: "
        f"{counted(n_anomalies, 'anomaly', 'anomalies')} and {n_marked - n_anomalies:,} fine."
    )
    text = f"The ranking and the flags follow {counts}"
    if not detector.learns_from_verdicts:
        text = (
            f"The flags follow {counts} Only {option('method', 'auto')}, without "
            f"{option('reduce')}, also ranks the other rows again."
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
    """Cast keys so that equal cells match, whichever type each file gave their column.

    A leading apostrophe is what CSV output puts before text that looks like a formula.
    """
    return pl.DataFrame(
        key.alias(f"key{i}").cast(pl.String).str.strip_suffix(".0").str.strip_prefix("'")
        for i, key in enumerate(keys)
    )
