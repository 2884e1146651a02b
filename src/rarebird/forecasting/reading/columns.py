"""What a column of a table of cases is, going by its cells first and its heading second."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from rarebird.forecasting.reading.index import group_numbers
from rarebird.forecasting.reading.index import numbers as numbers_of
from rarebird.forecasting.reading.periods import Periods
from rarebird.forecasting.reading.totals import age_band
from rarebird.tables import vocabulary
from rarebird.tables.frames import frame_of
from rarebird.tables.table import Table
from rarebird.tables.text import unaccented
from rarebird.tables.vocabulary import heading_words, is_named


def divides_people(table: Table, name: str) -> bool:
    """Tell whether a column holds ages, sexes or the like, by its cells or else by its heading."""
    if is_named(name, vocabulary.DEMOGRAPHIC):
        return True
    labels = _labels(table, name)
    banded = sum(age_band(label) is not None for label in labels)
    sexes = sum(label in vocabulary.SEXES for label in labels)
    return banded >= max(2, len(labels) / 2) or (sexes >= 2 and len(labels) <= 5)


def names_diseases(table: Table, name: str) -> bool:
    column = table.values[name]
    if column.drop_nulls().n_unique() < 2 or column.dtype.is_float():
        return False
    informative = [word for word in heading_words(name) if word not in ("name", *vocabulary.CODE)]
    if len(informative) == 1 and informative[0] in vocabulary.DISEASE:
        return True
    labels = _labels(table, name)
    found = [match[0] for label in labels if (match := vocabulary.DISEASE_NAME.search(label))]
    return len(set(found)) > 1 and len(found) >= len(labels) / 3


def is_key(table: Table, name: str) -> bool:
    """A key names its row, though a few of its values may repeat."""
    distinct = table.values[name].n_unique()
    return name == table.schema.structure.key or distinct > max(12, table.values.height / 2)


def is_attribute(table: Table, periods: Periods, area: str | None, name: str) -> bool:
    """Tell whether numbers describe the area: its code, or a population that seldom changes."""
    areas = group_numbers([table.values[area]]) if area else np.zeros(len(periods.index))
    order = np.lexsort([periods.index, areas])
    values = numbers_of(table, name)[order]
    is_same = (np.diff(values) == 0)[np.diff(areas[order]) == 0]
    if not len(is_same):
        return False
    is_code = area is not None and is_same.all() and np.ptp(values) > 0
    # A running total also stands still once its outbreak is over, but not before it has grown.
    is_steady = area is not None or not (values > 3 * np.fmin.reduce(values)).any()
    return bool(is_code or (is_steady and (values >= 500).mean() > 0.9 and is_same.mean() > 0.8))


def with_codes_as_counts(table: Table, periods: Periods, besides: Collection[str]) -> Table:
    """With one row a period, numbers under "Zone 3" are that area's counts, not codes of zones."""
    dated = periods.index[periods.dated]
    if len(np.unique(dated)) < 0.9 * len(dated):
        return table
    columns = []
    for read in table.values:
        is_text = read.dtype == pl.String and read.name not in besides
        whole = read.alias("").cast(pl.Int64, strict=False) if is_text else read
        varies = whole.null_count() == read.null_count() and whole.n_unique() > 1
        columns.append(whole if is_text and varies else read)
    return replace(table, values=frame_of(table.values.columns, columns))


def is_tally(table: Table, periods: Periods, names: Sequence[str]) -> bool:
    """Tell whether no two rows share a day and these labels, as patients would by chance."""
    labels = [table.rows[name] for name in names]
    shuffled = np.random.default_rng(0).permutation(periods.index)
    repeats, by_chance = (
        len(days) - 1 - group_numbers([pl.Series(days), *labels]).max()
        for days in (periods.index, shuffled)
    )
    return bool(by_chance >= 10 and repeats <= 0.1 * by_chance)


def _labels(table: Table, name: str) -> list[str]:
    """Return the first few distinct texts of a column, in lower case and without accents."""
    cells = table.rows[name].alias("")
    if cells.dtype.is_numeric() or cells.dtype.is_temporal() or cells.dtype.is_nested():
        return []
    labels = cells.drop_nulls().unique(maintain_order=True).head(100).cast(pl.String)
    return [unaccented(label).strip().casefold() for label in labels]


def is_rate(name: str) -> bool:
    words = heading_words(name)
    is_per_head = bool(re.search(r"10[05]?[ ,._]?(?:000|k\b)|1e5|%|‰", name.lower()))
    return (is_per_head and bool(words)) or any(word in vocabulary.RATE for word in words)
