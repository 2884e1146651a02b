"""The finder of `episode` and `gap`, which both need each entity's rows in order of time."""

from collections.abc import Iterator

import polars as pl

from rarebird.core.notes import Note
from rarebird.findings.finders import Context
from rarebird.findings.finding import Finding
from rarebird.findings.series.episode import episode_findings, piece_episodes
from rarebird.findings.series.gap import Gap, gap_findings, piece_gaps
from rarebird.findings.series.logs import FEWEST_ROWS, entity_columns, pieces, ticks
from rarebird.findings.series.silence import piece_blanks, piece_stops
from rarebird.tables.schema import Role
from rarebird.tables.table import Table
from rarebird.tables.text import as_text
from rarebird.tables.times import is_calendar_heading, row_times

_MOST_COLUMNS, _MOST_EPISODES = 50, 200


def select(table: Table, context: Context) -> pl.DataFrame | None:
    structure = context.schema.structure
    times = row_times(table.values, structure) if context.n_rows >= FEWEST_ROWS else None
    if times is None:
        return None
    columns = ticks(times)
    for at, name in enumerate(structure.entities[:2]):
        columns[f"entity{at}"] = as_text(table.values.get_column(name)).fill_null("")
    for at, name in enumerate(_measures(context)[:_MOST_COLUMNS]):
        columns[f"value{at}"] = table.values.get_column(name).cast(pl.Float64, strict=False)
    return pl.DataFrame(columns)


def find(rows: pl.LazyFrame, context: Context) -> Iterator[Finding]:
    rows = rows.drop_nulls("tick")
    if (entities := entity_columns(rows)) is None:
        return
    measures = _measures(context)
    episodes: list[Finding] = []
    gaps: list[Gap] = []
    limits: set[str] = set()
    for piece in pieces(rows, entities, context):
        episodes += piece_episodes(piece, measures[:_MOST_COLUMNS])
        gaps += piece_gaps(piece)
        gaps += piece_blanks(piece, measures[:_MOST_COLUMNS])
        gaps += piece_stops(piece)
        limits |= piece.limits
        if len(measures) > _MOST_COLUMNS:
            limits.add(f"Episodes were sought in the first {_MOST_COLUMNS} columns of numbers.")
    found = episode_findings(episodes)
    yield from found[:_MOST_EPISODES]
    yield from gap_findings(gaps)
    if len(found) > _MOST_EPISODES:
        limits.add(f"Of {len(found):,} episodes, the strongest {_MOST_EPISODES} are listed.")
    if limits:
        context.notes.append(Note("series-bounded", " ".join(sorted(limits)), "info"))


def _measures(context: Context) -> list[str]:
    structure = context.schema.structure
    others = {context.label, structure.key, *structure.time, *structure.entities}
    return [
        column.name
        for column in context.schema.columns
        if column.modelled and column.role == Role.NUMBER and column.name not in others
        if not is_calendar_heading(column.name)
    ]
