"""The first pass over a table, or its chunks: draw the rows to fit on, and find the verdicts'."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from rarebird.core.arrays import Ints
from rarebird.core.limits import FIT_CELLS, FIT_ROWS
from rarebird.core.notes import Note
from rarebird.core.sampling import likely_lowest_hashed, lowest_hashed
from rarebird.core.words import listed
from rarebird.findings.finders import FINDERS, Context
from rarebird.jobs.detect.options import DetectOptions
from rarebird.jobs.detect.verdicts import VerdictList, VerdictMatches, Verdicts, read_verdicts
from rarebird.jobs.labels import Label, LabelCounts, choose_positive, count_labels, mark_label
from rarebird.model.detector import FLAG, P_VALUE, RANK, REASONS, SCORE, VERDICT, DetectorModel
from rarebird.model.registry import method_class
from rarebird.tables.baseline import Baseline
from rarebird.tables.frames import take_rows
from rarebird.tables.options import ReadOptions
from rarebird.tables.read import load_table
from rarebird.tables.schema import Role, Schema
from rarebird.tables.table import Table
from rarebird.tables.text import fold, quoted
from rarebird.tables.times import period_columns
from rarebird.tables.widen import stacked


@dataclass(frozen=True)
class TrainingSample:
    """The rows that a job may learn from, and their `positions` among the table's `n_rows`."""

    schema: Schema
    features: pl.DataFrame
    positions: Ints
    label: Label | None
    n_rows: int

    @cached_property
    def baseline(self) -> Baseline:
        return Baseline.of(self.features.drop(self.schema.unmodelled, strict=False))


class ChunkSample(NamedTuple):
    """A chunk's candidates for the sample. `label_counts` and `matches` cover all of its rows."""

    positions: Ints
    values: pl.DataFrame
    label_counts: LabelCounts
    matches: VerdictMatches | None


@dataclass(frozen=True)
class RowSampler:
    """Draws by a hash of each row's position, so that any chunking gives the same sample."""

    schema: Schema
    features: list[str]
    label: str | None
    verdicts: VerdictList | None
    n_rows: int
    options: DetectOptions
    is_stored: bool

    @classmethod
    def of(
        cls,
        table: Table,
        n_rows: int,
        options: DetectOptions,
        notes: list[Note],
        stored: DetectorModel | None = None,
    ) -> Self:
        """Take the columns from a table's first chunk, or those of a `stored` model."""
        label = None if options.label is None else table.find(options.label)
        features = stored.features(table) if stored else choose_features(table, label, notes)
        schema, names = (stored or table).schema, features.columns
        if not stored and options.reduce is None and method_class(options.method).reads_names:
            names += sorted(_naming_columns(table, label), key=_natural_order)
        verdicts = read_verdicts(options.verdicts, schema)
        return cls(schema, names, label, verdicts, n_rows, options, stored is not None)

    @property
    def size(self) -> int:
        """Wide tables get fewer rows, to bound memory."""
        return min(FIT_ROWS, max(FIT_CELLS // len(self.features), FIT_ROWS // 30))

    def context(self, notes: list[Note]) -> Context:
        """Describe the table to the finders of rows together, which add to `notes`."""
        return Context(
            finders=FINDERS,
            schema=self.schema,
            n_rows=self.n_rows,
            label=self.label,
            limit=self.options.limit,
            notes=notes,
        )

    def draw(self, values: pl.DataFrame, first_row: int = 0) -> ChunkSample:
        positions = np.arange(first_row, first_row + values.height)
        kept = likely_lowest_hashed(positions, self.size, self.options.seed, self.n_rows)
        wanted = values[self.features]
        matches = self.verdicts.find(values, wanted, first_row) if self.verdicts else None
        counts = LabelCounts()
        if self.label is not None:
            counts = count_labels(values[self.label], self.options.positive)
            wanted = wanted.hstack([values[self.label]])
        return ChunkSample(positions[kept], take_rows(wanted, kept), counts, matches)

    def join(
        self, parts: list[ChunkSample], notes: list[Note]
    ) -> tuple[TrainingSample, Verdicts | None]:
        positions = np.concatenate([part.positions for part in parts])
        picked = lowest_hashed(positions, self.size, self.options.seed)
        values = take_rows(stacked([part.values for part in parts]), picked)
        features, label = values[self.features], None
        if self.label is not None:
            counts = sum((part.label_counts for part in parts), LabelCounts())
            positive = choose_positive(counts, self.label, self.options.positive, notes)
            label = mark_label(values[self.label], positive)
        text = [name for name, dtype in features.schema.items() if dtype == pl.String]
        if text and len(parts) > 1:
            # A category that first appears late may be spelt differently in two chunks.
            features = features.with_columns(
                load_table(features[text], ReadOptions(keep_totals=True), schema=self.schema).values
            )
        periods = [] if self.is_stored else period_columns(features, self.schema.structure)
        if 0 < len(periods) < len(set(features.columns) - set(self.schema.unmodelled)):
            names = listed(list(map(quoted, periods)))
            said = f"Left out of the model, as they only say which period this is: {names}."
            notes.append(Note("period-ignored", said))
            features = features[[name for name in features.columns if name not in periods]]
        matches = [part.matches for part in parts if part.matches]
        sample = TrainingSample(self.schema, features, positions[picked], label, self.n_rows)
        return sample, self.verdicts.resolve(matches) if self.verdicts else None


def choose_features(table: Table, label: str | None, notes: list[Note]) -> pl.DataFrame:
    """Return the columns to learn from: not the label, nor the scores of an earlier run.

    They come in order of name, so that moving a column in the file changes no random draw.
    """
    features = table.features(without=label)
    added = (SCORE, RANK, FLAG, REASONS, P_VALUE, VERDICT)
    earlier = [name for name in features.columns if name in added]
    if 0 < len(earlier) < features.width:
        text = f"Left out of the model, as the output of an earlier run: {listed(earlier)}."
        notes.append(Note("earlier-output-ignored", text))
        features = features.drop(earlier)
    return features[sorted(features.columns, key=_natural_order)]


def _naming_columns(table: Table, label: str | None) -> list[str]:
    """Return the columns of codes, names and free text, but for an earlier run's reasons."""
    roles = (Role.CODE, Role.IDENTIFIER, Role.TEXT)
    names = [c.name for c in table.schema.columns if c.role in roles and not c.ignored]
    return [name for name in names if name in table.values.columns and name not in (label, REASONS)]


def _natural_order(name: str) -> str:
    """Sort "v2" before "v10", which leaves an array's columns as they are."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), fold(name))
