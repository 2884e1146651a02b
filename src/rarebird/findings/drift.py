"""Columns of new rows that no longer look as they did in training, each told once.

A change must be large to count, since in a big file every difference is significant. It must also
be beyond chance, since in a small one large differences come by themselves.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from rarebird.core.arrays import Floats
from rarebird.core.notes import Note
from rarebird.core.sampling import likely_lowest_hashed
from rarebird.core.words import cell_text, listed
from rarebird.findings.finders import Context
from rarebird.findings.finding import Finding
from rarebird.tables.baseline import SAMPLE_ROWS, Baseline, ColumnBaseline
from rarebird.tables.table import Table
from rarebird.tables.text import as_text, fold, quoted, recode
from rarebird.tables.times import is_calendar_heading

FEWEST_ROWS = 20
# Minus log10 of the chance of a false report, for one check of one column.
_EVIDENCE = 4.5
# The least change, as a share of the rows.
_LARGE, MANY_NEW, _COMMON = 0.25, 0.1, 0.05
_UNITS = {
    1.609: ("miles", "kilometres"),
    2.205: ("kilograms", "pounds"),
    2.54: ("inches", "centimetres"),
    3.281: ("metres", "feet"),
    3.785: ("gallons", "litres"),
    60: ("minutes", "seconds"),
}

Change = Literal["blank", "stuck", "unit", "shift", "categories", "period"]


@dataclass(frozen=True)
class ColumnDrift:
    """A drift finding's `detail`: what changed, and the column before and now."""

    change: Change
    before: ColumnBaseline
    now: ColumnBaseline

    def excused(self, cells: pl.Series) -> pl.Series:
        """Blank the cells that the drift explains. One that is odd among the new rows too stays."""
        if cells.dtype.is_numeric() and len(self.now.quantiles):
            low, high = self.now.quantiles[[0, -1]]
            is_usual = cells.is_between(2 * low - high, 2 * high - low)
        else:
            known = set() if self.change == "stuck" else set(map(fold, self.before.shares))
            is_usual = recode(as_text(cells), lambda text: fold(text) not in known, pl.Boolean)
        return cells.set(is_usual.fill_null(False), None)


def select(table: Table, context: Context) -> pl.DataFrame | None:
    """Keep the cells of a sample chosen by position."""
    if context.model.baseline is None or context.n_rows < FEWEST_ROWS:
        return None
    features = table.values[list(context.model.baseline.columns)]
    positions = np.arange(context.first_row, context.first_row + features.height)
    kept = likely_lowest_hashed(positions, SAMPLE_ROWS, 0, context.n_rows)
    sampled = {str(at): cells for at, cells in enumerate(features[kept])}
    return pl.DataFrame({"row": positions[kept] + 1, **sampled})


def find(rows: pl.LazyFrame, context: Context) -> list[Finding]:
    baseline: Baseline = context.model.baseline
    sample = rows.collect(engine="streaming")
    findings = []
    for at, (name, before) in enumerate(baseline.columns.items()):
        now = ColumnBaseline.of(sample[str(at)])
        if found := next(_changes(before, now), None):
            change, strength, text = found
            # That time has passed is no news, but it must not count against the rows either.
            is_time = name in context.schema.structure.time or is_calendar_heading(name)
            change = "period" if is_time and change != "blank" else change
            findings.append(
                Finding(
                    kind="drift",
                    columns=(name,),
                    rows=(),
                    summary=f"{name} {text}",
                    strength=strength,
                    detail=ColumnDrift(change, before, now),
                )
            )
    return findings


def set_aside(
    findings: list[Finding], notes: list[Note]
) -> tuple[list[Finding], dict[str, ColumnDrift]]:
    """Return the findings worth telling, and the drift of each column that can sway a flag."""
    drifted = sorted((f for f in findings if f.kind == "drift"), key=lambda f: -f.strength)
    findings = drifted + [f for f in findings if f.kind != "drift"]
    drifts = {f.columns[0]: f.detail for f in findings if isinstance(f.detail, ColumnDrift)}
    periods = {(name,) for name, drift in drifts.items() if drift.change == "period"}
    if changed := [name for name in drifts if (name,) not in periods]:
        text = (
            "These rows differ from those that the model learned from, in "
            f"{listed(list(map(quoted, changed)))}. "
            "Correct the data or train again: until then its results are less sure."
        )
        notes.append(Note("drift", text, "warning"))
    told = [f for f in findings if f.kind != "drift" or f.columns not in periods]
    return told, {name: drift for name, drift in drifts.items() if drift.change != "blank"}


def excused(table: Table, drifts: Mapping[str, ColumnDrift]) -> Table:
    """Return the table without the cells that its columns' drifts explain."""
    columns = (
        drifts[cells.name].excused(cells.alias("")).alias(cells.name)
        if cells.name in drifts
        else cells
        for cells in table.values
    )
    return replace(table, values=pl.DataFrame(list(columns)))


def _changes(before: ColumnBaseline, now: ColumnBaseline) -> Iterator[tuple[Change, float, str]]:
    """Yield each change with its strength and its wording, the most specific first."""
    was, is_now = before.blank_share, now.blank_share
    strength = _surprise(was, before.n_rows, is_now, now.n_rows)
    if is_now - was >= min(_LARGE, (1 - was) / 2) and strength >= _EVIDENCE:
        yield (
            "blank",
            strength,
            f"is blank in {share_text(is_now)}, against {share_text(was)} in training",
        )
    if len(before.quantiles) and len(now.quantiles):
        yield from _number_changes(before, now)
    elif before.shares and now.shares:
        yield from _category_changes(before, now)


def _number_changes(
    before: ColumnBaseline, now: ColumnBaseline
) -> Iterator[tuple[Change, float, str]]:
    old, new = before.quantiles, now.quantiles
    # The two-sample Kolmogorov-Smirnov statistic, and its tail bound.
    distance = _distance(old, new)
    n_effective = 1 / (1 / before.n_filled + 1 / now.n_filled)
    strength = (2 * n_effective * distance**2 - math.log(2)) / math.log(10)
    if strength < _EVIDENCE:
        return
    middle, was_middle = float(new[len(new) // 2]), float(old[len(old) // 2])
    share, was = float(np.mean(new == middle)), float(np.mean(old == middle))
    if share >= 0.9 and share - was >= _LARGE:
        yield "stuck", strength, _stuck(cell_text(middle), share, was)
    medians = f"its median is {cell_text(middle)}, against {cell_text(was_middle)} in training"
    if distance >= 0.1 and (factor := _factor(old, new)):
        times = cell_text(float(f"{max(factor, 1 / factor):.3g}"))
        size = f"{times} times {'as large' if factor > 1 else 'smaller'}"
        yield "unit", strength, f"is about {size}: {medians} ({_unit_guess(factor)}?)"
    if distance >= _LARGE:
        spans = [" to ".join(cell_text(float(v)) for v in each[[5, -6]]) for each in (new, old)]
        text = f"has shifted: nine rows in ten have {spans[0]}, against {spans[1]} in training"
        yield "shift", strength, text


def _distance(old: Floats, new: Floats) -> float:
    points = np.append(old, new)
    below = [np.searchsorted(each, points, "right") / len(each) for each in (old, new)]
    return float(np.abs(below[0] - below[1]).max())


def _factor(old: Floats, new: Floats) -> float | None:
    """Return the one factor that takes the old values to the new, if there is one."""
    body = slice(5, -5)
    usable = old[body] * new[body] > 0
    if usable.sum() < 0.6 * np.count_nonzero(old[body]) or usable.sum() < 10:
        return None
    logs = np.log(new[body][usable] / old[body][usable])
    size = float(np.median(logs))
    spreads = np.ptp(new[body]), np.ptp(old[body])
    if abs(size) < math.log(1.4) or min(spreads) == 0:
        return None
    # Adding a constant also multiplies the values, but leaves their spread as it was.
    misfit = max(np.median(np.abs(logs - size)), abs(math.log(spreads[0] / spreads[1]) - size) / 2)
    return math.exp(size) if misfit <= 0.2 * abs(size) else None


def _unit_guess(factor: float) -> str:
    for ratio, (large, small) in _UNITS.items():
        if abs(abs(math.log(factor)) - math.log(ratio)) < 0.04:
            return f"{small} for {large}" if factor > 1 else f"{large} for {small}"
    return "another unit"


def _category_changes(
    before: ColumnBaseline, now: ColumnBaseline
) -> Iterator[tuple[Change, float, str]]:
    old, new = _folded(before.shares), _folded(now.shares)

    def surprise(was: float, share: float) -> float:
        return _surprise(was, before.n_filled, share, now.n_filled)

    commonest, share = next(iter(now.shares.items()))
    was = old.get(fold(commonest), 0.0)
    if share >= 0.98 and share - was >= _LARGE and surprise(was, share) >= _EVIDENCE:
        yield "stuck", surprise(was, share), _stuck(quoted(commonest), share, was)
    clauses = {}
    gone = {
        name: was
        for name, was in before.shares.items()
        if was >= _COMMON
        and (left := new.get(fold(name), 0.0)) <= was / 50
        and surprise(was, left) >= _EVIDENCE
    }
    if gone:
        lost, left = sum(gone.values()), sum(new.get(fold(name), 0.0) for name in gone)
        lead = "hardly ever has" if left else "no longer has"
        clauses[f"{lead} {_names(gone)} ({share_text(lost)} in training)"] = surprise(lost, left)
    unseen = {name: share for name, share in now.shares.items() if fold(name) not in old}
    share, was = sum(unseen.values()), before.novelty
    if share - was >= MANY_NEW and surprise(was, share) >= _EVIDENCE:
        clauses[f"has new values in {share_text(share)}: {_names(unseen)}"] = surprise(was, share)
    if clauses:
        yield "categories", max(clauses.values()), ", and ".join(clauses)
    # Half the total variation over the common categories: the rest come and go by chance.
    moved = {
        name: change
        for name, was in before.shares.items()
        if (change := abs(new.get(fold(name), 0.0) - was)) >= _COMMON
        and surprise(was, new.get(fold(name), 0.0)) >= _EVIDENCE
    }
    if moved and max(*moved.values(), sum(moved.values()) / 2) >= _LARGE:
        name = max(moved, key=moved.__getitem__)
        was, share = before.shares[name], new.get(fold(name), 0.0)
        yield "shift", surprise(was, share), f"has shifted: it {_stuck(quoted(name), share, was)}"


def _surprise(was: float, n_before: int, share: float, n_now: int) -> float:
    """Return minus log10 of the chance of two shares this far apart, by the G-test's bound."""
    pooled = (was * n_before + share * n_now) / (n_before + n_now)
    nats = sum(
        n_rows * part * math.log(part / whole)
        for n_rows, own in ((n_before, was), (n_now, share))
        for part, whole in ((own, pooled), (1 - own, 1 - pooled))
        if min(part, whole) > 1e-12
    )
    return nats / math.log(10)


def _folded(shares: dict[str, float]) -> dict[str, float]:
    return {fold(name): share for name, share in shares.items()}


def _stuck(value: str, share: float, was: float) -> str:
    return f"is {value} in {share_text(share)}, against {share_text(was)} in training"


def _names(shares: dict[str, float]) -> str:
    return listed(list(map(quoted, shares)), 3)


def share_text(share: float) -> str:
    if share < 1e-9 or share > 1 - 1e-9:
        return "no row" if share < 0.5 else "every row"
    return f"{min(max(share, 0.01), 0.99):.0%} of rows"
