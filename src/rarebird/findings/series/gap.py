"""Holes in a regular series, repeated times, and time that steps back."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.core.words import cell_text, counted
from rarebird.findings.finding import Finding
from rarebird.findings.series.logs import DAY, HOUR, SECOND, Clock, Piece
from rarebird.findings.series.schedule import is_repeated_hour, missing_rows

_MOST_SERIES, _TOLD_APART, _MOST_LISTED = 200, 5, 15
# A fault in more rows than this share, and more than a few, is a habit of the log.
_RARE, _FEW = 0.01, 3
_EVIDENCE = 3.0
_UNITS = {
    "year": 365 * DAY,
    "month": 30 * DAY,
    "week": 7 * DAY,
    "day": DAY,
    "hour": HOUR,
    "minute": 60 * SECOND,
    "second": SECOND,
}


class Fault(NamedTuple):
    """`places` are positions in the series, in order of time."""

    places: Ints
    text: str
    strength: float


class Gap(NamedTuple):
    """A finding, without the words for `whose` it is: many entities may share it."""

    finding: Finding
    whose: str


def piece_gaps(piece: Piece) -> Iterator[Gap]:
    lengths, steps, starts = np.diff(piece.bounds), piece.steps, piece.bounds[:-1]
    longest = np.maximum.reduceat(steps, starts) / piece.usual_steps
    is_uneven = piece.is_regular & ((longest > 1.5) | (piece.total(steps == 0) > 0))
    n_back = piece.total((np.diff(piece.rows, prepend=0) < 0) & (steps > 0))
    n_against = np.minimum(n_back, piece.total(steps > 0) - n_back)
    is_disordered = (n_against > 0) & (n_against <= np.maximum(2 * _RARE * lengths, _FEW))
    suspects = np.flatnonzero(piece.is_log & (is_uneven | is_disordered))
    if not len(suspects):
        return
    # Series with the very same times are examined once.
    sums = np.add.reduceat(piece.ticks, starts)
    known: dict[tuple[int, int, int], list[Fault]] = {}
    for series in suspects[np.argsort(-longest[suspects], kind="stable")]:
        part = piece.part(series)
        ticks, rows = piece.ticks[part], piece.rows[part]
        key = int(sums[series]), len(ticks), int(series) if is_disordered[series] else -1
        if key not in known:
            if len(known) == _MOST_SERIES:
                piece.limits.add(f"Gaps were sought in the {_MOST_SERIES} least regular series.")
                continue
            step = int(piece.usual_steps[series])
            known[key] = _faults(ticks, rows, step, bool(piece.is_regular[series]), piece.clock)
        for places, text, strength in known[key]:
            finding = Finding(
                kind="gap",
                columns=(piece.clock.name,),
                rows=rows[places].tolist(),
                summary=text,
                strength=round(strength, 6),
                span=(
                    piece.clock.value(ticks[places].min()),
                    piece.clock.value(ticks[places].max()),
                ),
                entity=piece.entity(series),
            )
            yield Gap(finding, piece.whose(series))


def gap_findings(gaps: Sequence[Gap]) -> list[Finding]:
    """Order gaps, and tell once a gap that several entities share."""
    shared: dict[str, list[Gap]] = {}
    for gap in sorted(gaps, key=lambda gap: (-gap.finding.strength, gap.finding.rows[0])):
        shared.setdefault(gap.finding.summary, []).append(gap)
    findings = []
    for text, ((first, whose), *others) in shared.items():
        more = f" and {counted(len(others), 'other')}" if others else ""
        rows = [*first.rows, *(row for gap in others for row in gap.finding.rows)]
        summary = f"for {whose}{more}, {text}" if whose else text
        entity = None if others else first.entity
        findings.append(replace(first, summary=summary, rows=rows, entity=entity))
    listed, rest = findings[:_MOST_LISTED], findings[_MOST_LISTED:]
    if len(rest) > 1:
        rows = list(dict.fromkeys(row for each in rest for row in each.rows))
        text = f"there are {len(rest):,} smaller gaps. The largest: {rest[0].summary}"
        rest = [replace(rest[0], summary=text, rows=rows, entity=None, span=None)]
    return listed + rest


def _faults(ticks: Ints, rows: Ints, step: int, is_regular: bool, clock: Clock) -> list[Fault]:
    is_repeat = np.diff(ticks, prepend=ticks[0] - 1) == 0
    is_hourly = clock.is_calendar and step <= 1.1 * HOUR
    if is_hourly and len(again := ticks[is_repeat]):
        is_twice = np.searchsorted(ticks, again, "right") - np.searchsorted(ticks, again) == 2
        is_repeat[is_repeat] = ~(is_twice & is_repeated_hour(again))
    faults: list[Fault] = []
    # Dated records that come now and then may be sorted by anything.
    if is_regular or is_hourly:
        faults += _steps_back(ticks, rows, is_repeat, is_hourly, clock)
    if is_regular:
        faults += [*_holes(ticks, step, clock), *_repeats(ticks, is_repeat, clock)]
    return faults


def _holes(ticks: Ints, step: int, clock: Clock) -> Iterator[Fault]:
    steps = np.diff(ticks)
    holes = np.flatnonzero(steps > 1.5 * step)
    if not len(holes):
        return
    missing = np.round(steps[holes] / step) - 1
    if clock.is_calendar:
        missing = missing_rows(ticks, holes, step)
    holes, missing = holes[missing > 0], missing[missing > 0]
    if len(holes) > max(_RARE * len(ticks), _FEW):
        is_long = _beyond_habit(missing)
        holes, missing = holes[is_long], missing[is_long]
    order = np.argsort(-missing, kind="stable")
    n_apart = len(order) if len(order) <= _TOLD_APART + 1 else _TOLD_APART
    every = f"every {_duration(step)}" if clock.is_calendar else ""
    every = every.replace(" 1 ", " ") or f"at steps of {cell_text(step / SECOND)}"
    for at, count in zip(holes[order[:n_apart]], missing[order[:n_apart]], strict=True):
        text = (
            f"there is no row {clock.when(ticks[at], ticks[at + 1])}, though one comes "
            f"{every}: {int(count):,} {'is' if count == 1 else 'are'} missing"
        )
        yield Fault(np.array([at, at + 1]), text, 2 + math.log2(1 + count) / 2)
    if len(rest := np.sort(holes[order[n_apart:]])):
        text = (
            f"{len(rest):,} shorter holes {clock.when(ticks[rest[0]], ticks[rest[-1] + 1])} "
            f"lack {int(missing[order[n_apart:]].sum()):,} rows in all"
        )
        yield Fault(np.union1d(rest, rest + 1), text, 2.0)


def _beyond_habit(missing: Floats) -> Bools:
    """Where rows often drop out, keep the holes too long for a geometric run of drop-outs."""
    others = np.sort(missing)[: -max(len(missing) // 20, 1)]
    goes_on = 1 - len(others) / (others.sum() + 2)
    surprise = -(missing - 1) * math.log10(goes_on) - math.log10(len(missing))
    is_long: Bools = (surprise >= _EVIDENCE) & (missing >= 4 * others[-1])
    return is_long


def _repeats(ticks: Ints, is_repeat: Bools, clock: Clock) -> Iterator[Fault]:
    if not len(times := np.unique(ticks[is_repeat])):
        return
    places = np.flatnonzero(np.isin(ticks, times))
    text = f"{len(places):,} rows have the same time, {clock.text(times[0])}"
    if len(times) > 1:
        text = f"{len(times):,} times {clock.when(times[0], times[-1])} have more than one row"
    yield Fault(places, text, 2 + math.log2(1 + len(times)) / 2)


def _steps_back(
    ticks: Ints, rows: Ints, is_repeat: Bools, is_hourly: bool, clock: Clock
) -> Iterator[Fault]:
    """Tell of rows out of order, and clear from `is_repeat` the times that a step back repeats."""
    in_file = np.argsort(rows, kind="stable")
    moves = np.diff(ticks[in_file])
    is_newest_first = np.sum(moves < 0) > np.sum(moves > 0)
    backs = np.flatnonzero(moves > 0 if is_newest_first else moves < 0)
    if len(backs) > max(_RARE * len(ticks), 1 + (len(ticks) >= 50)):
        return
    if is_hourly:
        backs = backs[~(is_repeated_hour(ticks[in_file[backs]]) & (np.abs(moves[backs]) <= HOUR))]
    if not len(backs):
        return
    before, after = in_file[backs], in_file[backs + 1]
    way = "forward" if is_newest_first else "back"
    text = f"time steps {way} from {clock.text(ticks[before[0]])} to {clock.text(ticks[after[0]])}"
    if len(backs) > 1:
        text += f", and in {counted(len(backs) - 1, 'more place')}"
    else:
        low, high = sorted((ticks[before[0]], ticks[after[0]]))
        covered = is_repeat[np.searchsorted(ticks, low) : np.searchsorted(ticks, high, "right")]
        if covered.sum() >= max(len(covered) // 2, 2):
            text += f", so that {covered.sum():,} times come twice"
            covered[:] = False
    yield Fault(np.column_stack([before, after]).ravel(), text, _EVIDENCE)


def _duration(step: int) -> str:
    for name, unit in _UNITS.items():
        if (count := round(step / unit)) and abs(step / unit - count) <= 0.04 * count:
            return counted(count, name)
    return f"{cell_text(step / SECOND)} seconds"
