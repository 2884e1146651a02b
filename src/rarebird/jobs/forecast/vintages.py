"""The counts as they stood at past origins."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rarebird.core.arrays import Floats, Ints
from rarebird.core.errors import InputError
from rarebird.core.threads import map_threads
from rarebird.forecasting.calendar import Dates
from rarebird.forecasting.geography.names import as_names
from rarebird.forecasting.panel import Panel
from rarebird.forecasting.reading.cases import patients_of, read_cases
from rarebird.forecasting.reading.index import PanelIndex, numbers
from rarebird.forecasting.revisions import LEARNT_FROM, newest, nowcast
from rarebird.jobs.forecast.inputs import CaseTable


@dataclass(frozen=True)
class Vintages:
    """`known` gives the panel of each origin that has a version, and `tails` its newest counts.

    `present` is the latest panel, with its late reports allowed for.
    """

    column: str
    known: Callable[[int], Panel]
    tails: dict[int, Floats]
    present: Panel

    @property
    def latest_total(self) -> float | None:
        """Return the last period's likely total, or None if revisions could not be learnt."""
        if self.present.revision_variance is None:
            return None
        return float(np.nansum(self.present.counts[-1, self.present.in_total]))


def read_vintages(cases: CaseTable, panel: Panel, first_origin: int) -> Vintages | None:
    periods = range(max(first_origin - LEARNT_FROM, 1), panel.n_periods)
    if cases.versions is not None:
        assert cases.versions.dates is not None
        panels = _versions(cases.versions, panel, periods)
        tails = _tails(panels.__getitem__, list(panels))
        return Vintages(
            cases.versions.dates.column, panels.__getitem__, tails, nowcast(panel, tails)
        )
    if cases.dates is None:
        return None
    reports = _Reports.of(cases, panel)
    wait = reports.days.max() - panel.calendar.last_days()[panel.n_periods - 1]
    # A list that was closed long after its last onset says nothing of when forecasts were made.
    soon = min(wait, np.diff(panel.calendar.starts).min() - np.timedelta64(1, "D"))
    known = partial(reports.known, soon)
    tails = _tails(known, list(periods))
    like_now = tails if soon == wait else _tails(partial(reports.known, wait), list(periods))
    return Vintages(cases.dates.column, known, tails, nowcast(panel, like_now))


def _tails(known: Callable[[int], Panel], origins: list[int]) -> dict[int, Floats]:
    panels = zip(origins, map(known, origins), strict=True)
    return {origin: newest(then.observed(), then.calendar.step) for origin, then in panels}


def _until(panel: Panel, origin: int) -> Panel:
    span = slice(origin + 1)
    return replace(
        panel,
        counts=panel.counts[span],
        unlisted=panel.unlisted[span],
        population=None if panel.population is None else panel.population[span],
        climate={name: values[span] for name, values in panel.climate.items()},
    )


@dataclass(frozen=True)
class _Reports:
    """A line list's rows: the cell of the panel, the number of patients, and the day reported.

    They are in order of cell. `latest` is the last day up to each, and `totals` counts them all.
    """

    panel: Panel
    cells: Ints
    patients: Floats
    days: Dates
    latest: Dates
    totals: Floats

    @classmethod
    def of(cls, cases: CaseTable, panel: Panel) -> "_Reports":
        patients = patients_of(cases.table, cases.layout, cases.periods)
        assert cases.dates is not None
        assert patients is not None
        index = PanelIndex.of(cases.table, cases.periods, cases.layout.area)
        onset = cases.periods.calendar.starts[cases.periods.index]
        # A blank date, or one before the onset, is taken as no delay.
        days, periods = np.fmax(cases.dates.since, onset), panel.calendar.locate(onset)
        areas = np.array([panel.names.index(name) for name in index.names])
        cells = periods * panel.n_areas + areas[index.flat % len(areas)]
        kept = np.flatnonzero((index.flat >= 0) & (periods >= 0))
        kept = kept[np.argsort(cells[kept], kind="stable")]
        cells, patients, days = cells[kept], patients[kept], days[kept]
        totals = np.bincount(cells, patients, panel.counts.size).astype(np.float64)
        return cls(panel, cells, patients, days, np.maximum.accumulate(days), totals)

    def known(self, wait: np.timedelta64, origin: int) -> Panel:
        then = _until(self.panel, origin)
        day, size = then.calendar.last_days()[origin] + wait, then.counts.size
        # Only the newest rows can still be unreported, so the rest are not counted again.
        recent = slice(self.latest.searchsorted(day, "right"), self.cells.searchsorted(size))
        late = np.bincount(
            self.cells[recent], self.patients[recent] * (self.days[recent] > day), size
        )
        sums = (self.totals[:size] - late).reshape(then.counts.shape)
        unlisted = ~np.logical_or.accumulate(sums > 0)
        counts = np.where(unlisted | np.isnan(then.counts), np.nan, sums)
        return replace(then, counts=counts, unlisted=unlisted)


def _versions(every: CaseTable, panel: Panel, periods: range) -> dict[int, Panel]:
    """Read, for each origin, the version that ended there and was about as fresh as the latest."""
    assert every.dates is not None
    days, at = np.unique(every.dates.since, return_inverse=True)
    counted = every.periods.dated
    if every.layout.count:
        counted = counted & np.isfinite(numbers(every.table, every.layout.count))
    reach = np.zeros(len(days), np.int64)
    np.maximum.at(reach, at[counted], every.periods.index[counted])
    ends = panel.calendar.last_days()
    reached = every.periods.calendar.last_days()[np.maximum.accumulate(reach)]
    origins = np.searchsorted(ends, reached, side="right") - 1
    wait, dates = days[-1] - ends[panel.n_periods - 1], every.dates

    def read_at(origin: int) -> Panel | None:
        if len(own := days[origins == origin]):
            day = own[own <= ends[origin] + wait].max(initial=own[0])
            version = every.only(dates.current(day))
            rules = replace(version.rules, n_periods=0, keep_totals=True)
            # An early version may be too short to read.
            with suppress(InputError):
                read = read_cases(version.table, version.layout, version.periods, rules, [])
                return _aligned(read.panel, _until(panel, origin))
        return None

    panels = zip(periods, [*map_threads(read_at, periods[:-1]), panel], strict=True)
    return {origin: then for origin, then in panels if then is not None}


def _aligned(version: Panel, frame: Panel) -> Panel:
    """Put a version's counts and covariates in the periods and areas of `frame`."""
    periods = frame.calendar.locate(version.calendar.starts[: version.n_periods])
    places = as_names(version.areas).replace_strict(frame.names, range(frame.n_areas), default=-1)
    areas = places.to_numpy()
    rows, columns = (periods >= 0) & (periods < frame.n_periods), areas >= 0

    def placed(values: Floats) -> Floats:
        found = np.full(frame.counts.shape, np.nan)
        found[np.ix_(periods[rows], areas[columns])] = values[np.ix_(rows, columns)]
        return found

    own = {name: placed(each) for name, each in version.climate.items() if name in frame.climate}
    return replace(frame, counts=placed(version.counts), climate=frame.climate | own)
