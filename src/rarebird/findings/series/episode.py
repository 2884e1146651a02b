"""Episodes as findings: which series to examine, and what to say of each."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from rarebird.core.arrays import Floats, Ints
from rarebird.core.words import cell_text, listed
from rarebird.findings.finding import Finding
from rarebird.findings.series.judge import Episode, episodes
from rarebird.findings.series.logs import DAY, SECOND, Clock, Piece
from rarebird.findings.series.pattern import Pattern, pattern_of
from rarebird.findings.series.timeline import Timeline, outline, plotted, surroundings

_FEWEST_VALUES, _FEWEST_BESIDE = 50, 10
# Of a piece's series, for all columns together, and at least for each.
_MOST_SERIES, _FEWEST_SERIES = 100, 10
_LARGEST, _METER_ROWS = 1e30, 20_000
_YEAR, _SHORTEST_SEASON = 365 * DAY, 14 * DAY
_LEAST_MEMORY, _LEAST_RUN = 0.2, 3


def piece_episodes(piece: Piece, columns: Sequence[str]) -> Iterator[Finding]:
    usable = np.flatnonzero(piece.is_log & (np.diff(piece.bounds) >= _FEWEST_VALUES))
    for at, column in enumerate(columns if len(usable) else ()):
        values, chosen = piece.values(at), usable
        if len(usable) > (most := max(_MOST_SERIES // len(columns), _FEWEST_SERIES)):
            chosen = _most_suspect(piece, values, usable, most)
            piece.limits.add(
                f"Episodes were sought in the {most} series of each column that a quick look "
                "found most uneven."
            )
        for series in chosen.tolist():
            yield from _series_episodes(
                piece, series, column, values, piece.n_series * len(columns)
            )


def episode_findings(found: Sequence[Finding]) -> list[Finding]:
    """Order episodes, and tell as one those of an entity's columns that overlap."""
    by_entity: dict[str | None, list[list[Finding]]] = {}
    for each in sorted(found, key=lambda each: (-each.strength, each.rows[0])):
        groups = by_entity.setdefault(each.entity, [])
        group = next((group for group in groups if _coincide(group[0], each)), None)
        if group is None:
            groups.append([each])
        else:
            group.append(each)
    joined = [_joined(*group) for groups in by_entity.values() for group in groups]
    return sorted(joined, key=lambda each: (-each.strength, each.rows[0]))


def _coincide(one: Finding, other: Finding) -> bool:
    (first, last), (other_first, other_last) = one.detail.span, other.detail.span
    return bool(one.columns != other.columns and first <= other_last and other_first <= last)


def _joined(lead: Finding, *others: Finding) -> Finding:
    if not others:
        return lead
    names = list(dict.fromkeys(each.columns[0] for each in others))
    spans = [each.span for each in (lead, *others) if each.span]
    return replace(
        lead,
        columns=(*lead.columns, *names),
        rows=list(dict.fromkeys(row for each in (lead, *others) for row in each.rows)),
        span=(min(span[0] for span in spans), max(span[1] for span in spans)),
        summary=f"{lead.summary}; {listed(names, 4)} changed then too",
    )


def _most_suspect(piece: Piece, values: Floats, usable: Ints, count: int) -> Ints:
    """Rank series by their range, their largest move and their longest run of one value."""
    starts = piece.bounds[:-1]
    with np.errstate(all="ignore"):
        moves = np.nan_to_num(np.abs(np.diff(values, prepend=0)), posinf=0)
        moves[starts] = 0
        usual = piece.total(moves) / np.diff(piece.bounds)
        ranges = np.fmax.reduceat(values, starts) - np.fmin.reduceat(values, starts)
        signs = ranges / usual, np.maximum.reduceat(moves, starts) / usual, piece.total(moves == 0)
    ranks = [np.argsort(np.argsort(-np.nan_to_num(s[usable]), kind="stable")) for s in signs]
    return usable[np.argsort(np.min(ranks, axis=0), kind="stable")[:count]]


def _series_episodes(
    piece: Piece, series: int, column: str, all_values: Floats, n_series: int
) -> Iterator[Finding]:
    part, clock = piece.part(series), piece.clock
    values, ticks, rows = all_values[part], piece.ticks[part], piece.rows[part]
    if not (is_known := np.abs(values) < _LARGEST).all():
        values, ticks, rows = values[is_known], ticks[is_known], rows[is_known]
    name = column
    if len(values) >= _FEWEST_VALUES and _is_meter(values):
        # What a meter adds over a hole in the times is no spike.
        is_next = np.diff(ticks) <= 1.5 * piece.usual_steps[series]
        # Subtraction leaves a float's last digits as noise.
        rises = np.round(np.diff(values), 12 - math.ceil(math.log10(np.abs(values).max())))
        values, ticks, rows = rises[is_next], ticks[1:][is_next], rows[1:][is_next]
        name = f"the increase in {column}"
    if len(values) < _FEWEST_VALUES:
        return
    pattern = pattern_of(values, ticks / SECOND if clock.is_calendar else None)
    found = episodes(values, pattern, n_series)
    # An episode is told against the rows beside it, so there must be some.
    found = [each for each in found if max(each.start, len(values) - each.stop) >= _FEWEST_BESIDE]
    if found and not piece.is_regular[series] and not _has_memory(values):
        # Answers to a survey have times too. There, a wild value or two is no event.
        found = [each for each in found if _is_a_run(each)]
    if clock.is_calendar and pattern.cycle != "year":
        found = [each for each in found if not _is_a_season(each, values, ticks)]
    if not found:
        return
    times, whose = plotted(ticks, clock), piece.whose(series)
    whole = outline(times, values)
    for each in found:
        near, last = surroundings(each.start, each.stop), each.stop - 1
        level = _level_around(each, values, pattern)
        expected = level + pattern.offsets[near] if pattern.cycle else None
        span = float(times[each.start]), float(times[last])
        close_up = outline(times[near], values[near], expected)
        text = _told(each, values, ticks, pattern, clock)
        yield Finding(
            kind="episode",
            columns=(column,),
            rows=rows[each.start : each.stop].tolist(),
            summary=f"{name}{whose and f' of {whose}'} {text}",
            strength=round(each.strength, 6),
            span=(clock.value(ticks[each.start]), clock.value(ticks[last])),
            entity=piece.entity(series),
            detail=Timeline(name, whose, clock.name, clock.is_calendar, span, whole, close_up),
        )


def _has_memory(values: Floats) -> bool:
    """Tell whether each reading is like the one before, by their rank correlation."""
    ranks = pl.Series(values[:_METER_ROWS]).rank().to_numpy()
    ranks = ranks - ranks.mean()
    return bool(ranks[1:] @ ranks[:-1] > _LEAST_MEMORY * (ranks @ ranks))


def _is_a_run(episode: Episode) -> bool:
    lead = episode.lead
    return "spread" not in lead.shape and lead.stop - lead.start >= _LEAST_RUN


def _is_a_season(episode: Episode, values: Floats, ticks: Ints) -> bool:
    """Tell whether the level moved half as far at the same time of the years on either side."""
    lead = episode.lead
    n_rows = episode.stop - episode.start
    marks = ticks[[max(episode.start - 3 * n_rows, 0), episode.start, episode.stop - 1]]
    if lead.shape not in ("level", "shift") or marks[2] - marks[1] < _SHORTEST_SEASON:
        return False
    moves = []
    for years in (0, -1, 1):
        before, start, last = ticks.searchsorted(marks + years * _YEAR).tolist()
        if before < start and 2 * (last - start) >= n_rows - 1 > 0:
            move = np.median(values[start : last + 1]) - np.median(values[before:start])
            moves.append(lead.sign * move)
    return len(moves) > 1 and bool(min(moves[1:]) >= moves[0] / 2 > 0)


def _is_meter(values: Floats) -> bool:
    """Tell a running total, which mostly rises, and falls only when it is reset."""
    moves = np.diff(values[:_METER_ROWS])
    return bool(np.mean(moves > 0) >= 0.5 and np.sum(moves < 0) <= max(len(moves) / 500, 1))


def _beside(episode: Episode, fewest: int) -> slice:
    """Return the rows just before an episode, or just after one that opens the series."""
    length = max(3 * (episode.stop - episode.start), fewest)
    if episode.start < _FEWEST_BESIDE:
        return slice(episode.stop, episode.stop + length)
    return slice(max(episode.start - length, 0), episode.start)


def _level_around(episode: Episode, values: Floats, pattern: Pattern) -> float:
    beside = _beside(episode, _FEWEST_BESIDE)
    return float(np.median(values[beside] - pattern.offsets[beside]))


def _told(episode: Episode, values: Floats, ticks: Ints, pattern: Pattern, clock: Clock) -> str:
    lead = episode.lead
    own, beside = slice(lead.start, lead.stop), _beside(episode, 100)
    when = clock.when(ticks[episode.start], ticks[episode.stop - 1])
    if lead.shape.endswith("shift"):
        when = f"from {clock.text(ticks[lead.start])} on"
    elif episode.stop == len(values) and episode.stop - episode.start > 1:
        when += ", where the series ends"
    if lead.shape == "stuck":
        when = clock.when(ticks[lead.start], ticks[lead.stop - 1])
        return f"was stuck at {cell_text(float(values[lead.start]))} {when}"
    if lead.shape.startswith("spread"):
        now, was = (float(np.abs(np.diff(values[part])).mean()) for part in (own, beside))
        return (
            f"was {'more erratic' if lead.sign > 0 else 'steadier'} {when}: it moved by about "
            f"{_about(now, now)} from row to row, against {_about(was, was)}"
        )
    level, verb = _level_around(episode, values, pattern), "rose" if lead.sign > 0 else "fell"
    away = lead.sign * (values[own] - pattern.offsets[own] - level)
    peak = lead.start + int(away.argmax())
    middle, high = np.quantile(away, [0.5, 0.9])
    has_peak = away.max() - high > max(3 * (high - middle), 0.3 * middle)
    if lead.shape == "shift" or (len(away) >= 10 and middle >= 0.7 * high and not has_peak):
        now, was = float(np.median(values[own])), level + float(np.median(pattern.offsets[own]))
        reached = f"about {_about(now, now - was)}"
    else:
        now, was = float(values[peak]), level + float(pattern.offsets[peak])
        reached = cell_text(now)
    usual = _about(was, now - was)
    if np.abs(pattern.offsets[own]).max() > 0.1 * abs(now - was):
        state = "high" if lead.sign > 0 else "low"
        return (
            f"was {state} for the time of {pattern.cycle} {when}: {reached}, "
            f"where about {usual} is usual"
        )
    return f"{verb} from about {usual} to {reached} {when}"


def _about(value: float, change: float) -> str:
    """Round to two digits, or to as many as show the change."""
    size = min(abs(value), 3 * abs(change)) or abs(value) or 1
    return cell_text(round(value, 1 - math.floor(math.log10(size))) + 0.0)
