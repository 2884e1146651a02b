"""A run's results as files: written by a worker, and read back by the server."""

import re
import threading
from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from rarebird.core.arrays import Ints
from rarebird.core.notes import Note
from rarebird.findings.cells import NO_CELLS
from rarebird.model.base import Model
from rarebird.model.classifier import RULE
from rarebird.model.detector import FLAG, RANK, REASONS, SCORE, VERDICT, DetectorModel
from rarebird.model.file import load
from rarebird.tables import schema
from rarebird.tables.text import match_names
from rarebird.workbench.format1 import migrate_result
from rarebird.workbench.records import Run
from rarebird.workbench.rows import Column, RowIndex, prepared
from rarebird.workbench.workspace import VERSION, read_json, write_json

_FACTS, ROWS, MODEL = "result.json", "rows.parquet", "model.rbm"
SECTIONS, REPORT, BULLETIN = "sections.html", "report.html", "bulletin.html"

# Where a stored reason or finding names other rows of its table, by their numbers from 1.
_MARKED_ROW = re.compile(r"(?<=this row resembles )row ([\d,]+)(?=, which was marked)")
_CREDIT_ROWS = re.compile(r"(; a credit reverses one|; credits reverse \d+ of them) \(row(.*)\)$")
_NOTE_KEYS = ("notes", "model_notes")
_MOST_CACHED = 3


@dataclass(frozen=True, kw_only=True)
class Facts:
    """The content of `result.json`. Its `kind` is the job whose view shows it.

    `n_input` of the rows' columns came from the input. `details` belongs to the kind's view.
    """

    kind: str
    summary: str
    metrics: dict[str, Any]
    notes: list[Note]
    model_notes: list[Note]
    n_input: int
    details: dict[str, Any]

    @classmethod
    def read(cls, folder: Path) -> Self:
        stored = read_json(folder / _FACTS)
        if stored.pop("version", 1) == 1:
            stored = migrate_result(stored)
        notes = {key: [Note(**record) for record in stored[key]] for key in _NOTE_KEYS}
        return cls(**stored | notes)

    def write(self, folder: Path) -> None:
        notes = {key: [note.record() for note in getattr(self, key)] for key in _NOTE_KEYS}
        write_json(folder / _FACTS, {"version": VERSION} | vars(self) | notes)


class StoredResults:
    """One revision's folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.facts = Facts.read(folder)
        self._frames: dict[str, pl.DataFrame] = {}
        self.frame = self.table("rows")
        self.input_columns = self.frame.get_columns()[: self.facts.n_input]

    @property
    def has_model(self) -> bool:
        return (self.folder / MODEL).exists()

    @cached_property
    def model(self) -> Model:
        return load(self.folder / MODEL)

    @property
    def detector(self) -> DetectorModel:
        assert isinstance(self.model, DetectorModel)
        return self.model

    @property
    def model_columns(self) -> list[schema.Column]:
        """The columns that the model reads, in the file's order."""
        used = set(self.model.columns)
        return [column for column in self.model.schema.columns if column.name in used]

    @cached_property
    def lines(self) -> pl.Series:
        """Each row's place in the file, as a result has it, or else its number."""
        if self.has_table("lines"):
            return self.table("lines").to_series()
        return pl.Series("row", np.arange(1, self.frame.height + 1))

    @property
    def cells(self) -> pl.DataFrame:
        return self.table("cells") if self.has_table("cells") else NO_CELLS

    def has_table(self, name: str) -> bool:
        return name in self._frames or (self.folder / f"{name}.parquet").exists()

    def table(self, name: str) -> pl.DataFrame:
        if name not in self._frames:
            stored = pl.read_parquet(self.folder / f"{name}.parquet", glob=False)
            self._frames[name] = stored.rechunk()
        return self._frames[name]


class Results(StoredResults):
    """Results with their rows ready to sort and search.

    Revisions of a run have the same input, so those of an `earlier` one are reused.
    """

    def __init__(self, folder: Path, earlier: "Results | None") -> None:
        super().__init__(folder)
        read = self.model.schema.columns if self.has_model else ()
        self._own_names = match_names([each.name for each in read], self._input_names)
        readings = {self._own_names[c.name]: c for c in read if c.name in self._own_names}
        own = earlier.rows.own if earlier else prepared(self.input_columns, readings)
        self.rows: RowIndex = _as_shown(self, own)
        key = self.model.schema.structure.key if self.has_model else None
        self._key = self.indexes([] if key is None else [key])

    @property
    def _input_names(self) -> list[str]:
        return self.frame.columns[: self.facts.n_input]

    @property
    def is_ranked(self) -> bool:
        return self.facts.kind == "detect"

    @property
    def is_predicted(self) -> bool:
        return self.facts.kind in ("classify", "apply")

    @property
    def keys(self) -> pl.Series | None:
        return next((self.rows.columns[index].cells for index in self._key), None)

    @property
    def naming_columns(self) -> list[int]:
        """The indexes, among `rows.columns`, of the line and the key."""
        return [int(self.is_ranked), *self._key] if self.rows.added else []

    @cached_property
    def findings(self) -> pl.DataFrame | None:
        """The stored findings, numbered. Drift comes first, as it bears on all the others."""
        if not self.has_table("findings"):
            return None
        ordered = self.table("findings").sort(pl.col("kind") != "drift", maintain_order=True)
        return ordered.with_row_index("number", 1)

    @property
    def shows_findings(self) -> bool:
        return self.is_ranked or (self.findings is not None and not self.findings.is_empty())

    def indexes(self, names: Iterable[str]) -> list[int]:
        """Return where in `rows.columns` the columns are that the model knows by these names."""
        places = {name: at for at, name in enumerate(self._input_names, len(self.rows.added))}
        return [places[self._own_names[name]] for name in names if name in self._own_names]

    def suspects(self, positions: Ints) -> pl.DataFrame:
        return self.cells.filter(pl.col("row").is_in((positions + 1).tolist()))

    def row_name(self, row: int) -> str:
        """Name a row, from 1, as its file does."""
        name = f"{self.lines.name.capitalize()} {self.lines[row - 1]}"
        key = None if self.keys is None else self.keys[row - 1]
        return name if key is None else f"{name} ({key})"

    def with_lines(self, text: str, run: Run) -> str:
        """Name the other rows that a reason or a finding cites as the table of rows does."""
        label = self.lines.name.lower()

        def line(number: re.Match[str]) -> str:
            return str(self.lines[int(number[0].replace(",", "")) - 1])

        def marked(match: re.Match[str]) -> str:
            if run.job == "apply":
                return f"training {match[0]}"
            return label + " " + re.sub(r"[\d,]+", line, match[1])

        def credits(match: re.Match[str]) -> str:
            rows = re.sub(r"\b\d+\b(?![\d,]* more)", line, match[2])
            return f"{match[1]} ({label}{rows})"

        return _CREDIT_ROWS.sub(credits, _MARKED_ROW.sub(marked, text))


class ResultCache:
    """The results of the runs looked at last, so that paging never waits for the disk."""

    def __init__(self) -> None:
        self._kept: OrderedDict[Path, Results] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, folder: Path) -> Results:
        # Loading happens outside the lock, so that a large result holds up no other page.
        results = self._kept.get(folder.parent)
        if results is None or results.folder != folder:
            results = Results(folder, results)
        with self._lock:
            self._kept[folder.parent] = results
            self._kept.move_to_end(folder.parent)
            if len(self._kept) > _MOST_CACHED:
                self._kept.popitem(last=False)
        return results

    def forget_deleted(self) -> None:
        with self._lock:
            self._kept = OrderedDict(item for item in self._kept.items() if item[0].exists())


def _as_shown(results: Results, own: list[Column]) -> RowIndex:
    """Put what the job added first, and a detector's rows in the order of their ranks."""
    frame = results.frame
    added = frame.get_columns()[len(own) :]
    if results.is_predicted:
        # A tested row's rule is from its fold's tree. Its reasons give the saved tree's instead.
        added = [each for each in added if each.name != RULE]
    order = np.arange(frame.height)
    lead = [results.lines.alias(results.lines.name.capitalize()), *added] if added else []
    if results.facts.kind == "detect":
        rest = [each for each in added if each.name not in (RANK, SCORE, FLAG, REASONS, VERDICT)]
        named = {RANK: "Rank", SCORE: "Score", REASONS: "Why"}
        rank, score, why = (frame[name].alias(label) for name, label in named.items())
        lead = [rank, lead[0], score, why, *rest]
        order = np.argsort(-score.to_numpy(), kind="stable")
    return RowIndex(prepared(lead), own, order)
