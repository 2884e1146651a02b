"""Gaps that leave no hole in the times: a column that goes blank, and a series that stops."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rarebird.core.words import listed
from rarebird.findings.finding import Finding
from rarebird.findings.series.gap import Gap
from rarebird.findings.series.logs import FEWEST_ROWS, Piece
from rarebird.findings.series.scan import runs

_SHORTEST, _LONGER, _FEW = 8, 4, 3
_MOST_SERIES = 200
# The share of series that must last to the end, for one that doesn't to be news.
_MOST_LAST = 0.6
# Columns whose runs of blanks share so much of their rows went blank for one cause.
_SAME_RUN, _MOST_NAMED = 0.8, 4


class _Outage(NamedTuple):
    rows: slice
    columns: list[str]


def piece_blanks(piece: Piece, columns: Sequence[str]) -> Iterator[Gap]:
    """Find runs of blanks far longer than a series' others, once it has begun to have values."""
    outages: dict[int, list[_Outage]] = {}
    for at, column in enumerate(columns if piece.is_log.any() else ()):
        if not piece.has_blanks(at):
            continue
        is_blank = np.isnan(piece.values(at))
        n_blank = piece.total(is_blank)
        n_filled = np.diff(piece.bounds) - n_blank
        suspects = np.flatnonzero(piece.is_log & (n_blank >= _SHORTEST) & (n_filled >= FEWEST_ROWS))
        if len(suspects) > _MOST_SERIES:
            piece.limits.add(f"Runs of blanks were sought in the {_MOST_SERIES} blankest series.")
        for series in suspects[np.argsort(-n_blank[suspects], kind="stable")[:_MOST_SERIES]]:
            part = piece.part(series)
            starts, stops = runs(is_blank[part])
            lengths = stops - starts
            # Nights or weekends off are many runs of one length, which set the bar.
            usual = np.sort(lengths)[:-_FEW].max(initial=_SHORTEST // _LONGER)
            for run in np.flatnonzero((lengths >= _LONGER * usual) & (starts > 0)):
                own = slice(part.start + starts[run], part.start + stops[run])
                known = outages.setdefault(series, [])
                if same := next((each for each in known if _coincide(each.rows, own)), None):
                    same.columns.append(column)
                else:
                    known.append(_Outage(own, [column]))
    for series, known in outages.items():
        for own, names in known:
            when = piece.clock.when(piece.ticks[own][0], piece.ticks[own][-1])
            text = f"{names[0]} is blank in all {own.stop - own.start:,} rows {when}"
            if others := names[1:]:
                text += f"; {listed(others, _MOST_NAMED)} went blank then too"
            yield _gap(piece, series, names, own, text, int(own.stop - own.start))


def _coincide(one: slice, other: slice) -> bool:
    shared = min(one.stop, other.stop) - max(one.start, other.start)
    return bool(shared >= _SAME_RUN * (max(one.stop, other.stop) - min(one.start, other.start)))


def piece_stops(piece: Piece) -> Iterator[Gap]:
    """Find regular series that end early, where most go on to the end of the table."""
    regular = np.flatnonzero(piece.is_log & piece.is_regular)
    if len(regular) < _FEW:
        return
    lasts = piece.ticks[piece.bounds[regular + 1] - 1]
    end = int(np.sort(lasts)[len(lasts) // 2])
    missing = (end - lasts) // piece.usual_steps[regular]
    if np.mean(np.abs(missing) < _SHORTEST) < _MOST_LAST:
        return
    for series, count in zip(regular.tolist(), missing, strict=True):
        if count >= _SHORTEST:
            stop = piece.part(series).stop
            text = (
                f"there is no row after {piece.clock.text(piece.ticks[stop - 1])}, though most "
                f"series go on to {piece.clock.text(end)}"
            )
            yield _gap(piece, series, [piece.clock.name], slice(stop - 1, stop), text, int(count))


def _gap(
    piece: Piece, series: int, columns: list[str], own: slice, text: str, n_missing: int
) -> Gap:
    finding = Finding(
        kind="gap",
        columns=tuple(columns),
        rows=piece.rows[own].tolist(),
        summary=text,
        strength=round(2 + math.log2(1 + n_missing) / 2, 6),
        span=(piece.clock.value(piece.ticks[own][0]), piece.clock.value(piece.ticks[own][-1])),
        entity=piece.entity(series),
    )
    return Gap(finding, piece.whose(series))
