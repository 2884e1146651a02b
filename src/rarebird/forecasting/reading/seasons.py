"""Seasons such as 2020-21, whose weeks or months fall in two calendar years."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from rarebird.core.arrays import Ints
from rarebird.core.errors import InputError
from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.tables.periods import parse_season


def holds_seasons(cells: pl.Series) -> bool:
    if cells.dtype != pl.String or not parse_season("".join(cells.drop_nulls().head(1))):
        return False
    return all(map(parse_season, cells.drop_nulls().unique()))


def calendar_years(
    source: str, time: Sequence[str], seasons: pl.Series, numbers: pl.Series, notes: list[Note]
) -> pl.Series:
    """Return each row's year, from its season and the number of its week or month."""
    years = seasons.replace_strict(
        {text: parse_season(text) for text in seasons.drop_nulls().unique()},
        default=None,
        return_dtype=pl.Int64,
    )
    pairs = pl.DataFrame({"year": years, "number": numbers}).drop_nulls().to_numpy()
    start = (_start_by_order(pairs) or _start_by_span(pairs)) if len(pairs) else None
    if start is None:
        raise InputError(
            f'{source}: "{time[0]}" holds seasons, but nothing shows at which "{time[1]}" they '
            f"start. Put the rows in order of time; or add a column of calendar years or dates, "
            f"and name it with {option('time')}."
        )
    text = (
        f'"{time[0]}" holds seasons that start at "{time[1]}" {start}: lower numbers are in the '
        "season's second year."
    )
    notes.append(Note("seasons", text, options=["time"]))
    return years + (numbers < start).cast(pl.Int64)


def _start_by_order(pairs: Ints) -> int | None:
    """Find the start under which successive rows are most often successive periods.

    A start at the lowest number is no answer: the rows may merely be sorted by number.
    """
    keys = pairs[:, 0] * 100 + pairs[:, 1]
    distinct, rows = np.unique(keys, return_inverse=True)
    before, after = np.divmod(np.unique(rows[:-1] * len(distinct) + rows[1:]), len(distinct))
    starts = np.unique(pairs[:, 1])
    scores = []
    for start in starts:
        rank = (distinct + 100 * (distinct % 100 < start)).argsort().argsort()
        steps = rank[after] - rank[before]
        scores.append(max((steps == 1).sum(), (steps == -1).sum()))
    best = np.flatnonzero(scores == np.max(scores))
    # Shuffled rows pass from each period to many others.
    ordered = np.max(scores) > 0.4 * (before != after).sum()
    return int(starts[best[0]]) if ordered and len(best) == 1 and best[0] else None


def _start_by_span(pairs: Ints) -> int | None:
    """Find the start that packs the periods closest, if a season is short or unfinished."""
    length = 52 if pairs[:, 1].max() > 12 else 12
    years, numbers = pairs[:, 0], np.minimum(pairs[:, 1], length)
    starts = np.unique(numbers)
    spans = np.array([np.ptp((years + (numbers < s)) * length + numbers) for s in starts])
    best = np.flatnonzero(spans == spans.min())
    clear = len(best) == 1 and np.ptp(spans) >= length / 6 and starts[best[0]] > 1
    return int(starts[best[0]]) if clear else None
