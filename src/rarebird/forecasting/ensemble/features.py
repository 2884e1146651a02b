"""The default model's features at each origin, computed once for the whole panel.

Most features are differences of log counts, so that one set of coefficients suits areas of every
size, and zero means "nothing to add to the recent level". None looks past its own period.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from rarebird.core.arrays import Floats, Floats32, Ints
from rarebird.core.progress import Progress, silent
from rarebird.forecasting.calendar import DAY, YEAR_DAYS
from rarebird.forecasting.ensemble.imputation import filled_logs
from rarebird.forecasting.ensemble.trend import DampedTrend, TrendErrors, fit_trend
from rarebird.forecasting.ensemble.weekdays import week_means, weekday_factors, without_weekdays
from rarebird.forecasting.panel import Panel, fill_nan, nan_mean, ratio
from rarebird.forecasting.smoothing import lagged, last_known, seasonal, smoothed

TREND, USUAL, SEASON = "its recent trend", "its usual level", "the season"
NEIGHBOURS, EVERYWHERE, SIZE = "neighbouring areas", "the trend across all areas", ""
WEEKDAY = "the day of the week"

Mean = Callable[[Floats], Floats]


class FeatureSpec(NamedTuple):
    """`driver` names it for readers. A `basic` one also serves the log-growth regression.

    One that `interacts` gets an interaction term for low counts, where it is mostly noise.
    """

    driver: str
    basic: bool = False
    interacts: bool = True
    penalty: float = 12


@dataclass(frozen=True)
class EnsembleFeatures:
    """Every array is (period, area), or one column if it is the same for all areas.

    `specs` covers `values` and then `season_paths`. The `season_` arrays run on past the data.
    Daily counts have `weekdays` factors, which the other arrays are free of.
    """

    specs: list[FeatureSpec]
    values: list[Floats32]
    volatility: list[Floats32]
    season_paths: list[Floats32]
    season_volatility: list[Floats32]
    season_reach: int
    year: int
    level: Floats
    anomaly: Floats
    imputation_variance: Floats
    weekdays: Floats | None
    trend: DampedTrend
    trend_errors: TrendErrors

    def weekday_factor(self, periods: Ints, areas: Ints, horizon: int) -> Floats | None:
        """Return the factor of the latest known day that is on the target's weekday."""
        if self.weekdays is None:
            return None
        return self.weekdays[np.maximum(periods - -horizon % 7, 0), areas]

    def at(self, periods: Ints, areas: Ints, horizon: int) -> tuple[list[Floats32], list[Floats32]]:
        """Return the features of the count and those of its scale, at these origins and areas."""
        while horizon > self.season_reach:
            horizon -= self.year
        now, then = (self._reader(np.maximum(at, 0), areas) for at in (periods, periods + horizon))
        return (
            [*map(now, self.values), *(then(path) - now(path) for path in self.season_paths)],
            [*map(now, self.volatility), *map(then, self.season_volatility)],
        )

    def _reader(self, periods: Ints, areas: Ints) -> Callable[[Floats32], Floats32]:
        cells = periods * self.level.shape[1] + areas
        return lambda values: values.take(cells if values.shape[1] > 1 else periods)


class _LogCounts(NamedTuple):
    """`logs` is log(1 + count), NaN where unknown; the next four are imputed."""

    logs: Floats
    filled: Floats
    counts: Floats
    level: Floats
    anomaly: Floats
    entry_mask: Floats


def build_features(panel: Panel, horizon: int, progress: Progress = silent) -> EnsembleFeatures:
    step = panel.calendar.step
    weekdays = weekday_factors(panel.counts) if step == DAY else None
    if weekdays is not None:
        panel = replace(panel, counts=without_weekdays(panel.counts, weekdays))
    filled, imputation_variance = filled_logs(panel)
    series = _series(panel, filled)
    trend = fit_trend(panel, series.level)
    if panel.revision_variance is not None:
        imputation_variance += panel.revision_variance
    sources = [
        _own(panel, series),
        _spatial(panel, series, NEIGHBOURS, panel.neighbour_mean, 0.3),
        _spatial(panel, series, EVERYWHERE, _overall_mean, 0.03),
        _harmonics(panel),
        *([_weekly_trends(series)] if step == DAY else []),
        *(
            _weather(panel, series.entry_mask, name, values)
            for name, values in panel.climate.items()
        ),
    ]
    specs, columns = [], []
    for done, source in enumerate(sources):
        progress("Reading the history", done / len(sources))
        for feature, values in source:
            specs.append(feature)
            columns.append(_compact(values))
    paths, season_volatility = _seasons(panel, series, horizon)
    return EnsembleFeatures(
        specs=specs + [FeatureSpec(SEASON)] * len(paths),
        values=columns,
        volatility=[*map(_compact, _volatility(panel, series))],
        season_paths=[*map(_compact, paths)],
        season_volatility=[*map(_compact, season_volatility)],
        season_reach=max(int(step.per_year) - step.spanning(31), 0),
        year=max(int(step.per_year), 1),
        level=series.level,
        anomaly=series.anomaly,
        imputation_variance=imputation_variance,
        weekdays=weekdays,
        trend=trend,
        trend_errors=TrendErrors.of(trend, panel.counts, horizon),
    )


def _compact(values: Floats) -> Floats32:
    """Store a feature in single precision, with 0 where it is unknown."""
    compact = values.astype(np.float32, order="C")
    compact[np.isnan(compact)] = 0
    return compact


def _overall_mean(values: Floats) -> Floats:
    """Average all areas, as one column. One area alone has no others to learn from."""
    several = np.isfinite(values).sum(axis=1) > 1
    return np.where(several, nan_mean(values, axis=1), np.nan)[:, None]


def _series(panel: Panel, filled: Floats) -> _LogCounts:
    logs, counts = np.log1p(panel.counts), np.expm1(filled)
    level = np.log1p(smoothed(counts, 0.5))
    norm, years = seasonal(level + 0 * logs, panel.calendar, panel.calendar.step.spanning(10))
    anomaly = fill_nan(level - norm) * _shrinkage(years)
    return _LogCounts(logs, filled, counts, level, anomaly, panel.entry_mask())


def _shrinkage(years: Floats) -> Floats:
    """Return the weight that shrinks a mean of few past seasons towards zero."""
    return years / (years + 1.5)


def _own(panel: Panel, series: _LogCounts) -> Iterator[tuple[FeatureSpec, Floats]]:
    logs, filled, counts, level, anomaly, _ = series
    year = panel.calendar.step.per_year
    for lag in range(3):
        yield FeatureSpec(TREND, basic=True), lagged(filled, lag) - level
    yield FeatureSpec(TREND, basic=True), smoothed(filled, 3) - level
    yield FeatureSpec(TREND), np.log1p(smoothed(counts, 3)) - level
    yield FeatureSpec(TREND), anomaly - lagged(anomaly)
    yield FeatureSpec(USUAL, basic=True), smoothed(logs, 3 * year) - level
    # Slow features have few independent swings to learn from, however many rows there are.
    slow = FeatureSpec(USUAL, penalty=1000)
    yield slow, smoothed(logs, year / 2) - level
    yield slow, np.log1p(smoothed(counts, year)) - level
    for departure in (anomaly, smoothed(anomaly, 3), smoothed(anomaly, year / 2)):
        yield slow, departure
    # The noisier an area's reports, the less its latest swing should be believed.
    noise = _log_spread(smoothed(np.abs(filled - lagged(level)), year / 4))
    yield FeatureSpec(SIZE, interacts=False), noise / 2
    yield FeatureSpec(TREND, interacts=False), noise * (filled - level)
    yield FeatureSpec(TREND, interacts=False), noise * (level - smoothed(filled, 3))
    yield FeatureSpec(USUAL, interacts=False), noise * anomaly
    usual_jump, years = seasonal(logs - level, panel.calendar, 0)
    yield FeatureSpec(SEASON), usual_jump * _shrinkage(years)
    yield FeatureSpec(SEASON), _overall_mean(usual_jump * _shrinkage(years))
    # Log(1 + count) cannot tell a rate of 0.3 from 0.003, which matters when cases are rare.
    rarity = np.exp(-level / 2)
    for half_life, floor in ((3, 0.05), (year, 0.02)):
        yield (
            FeatureSpec(SIZE, interacts=False),
            np.log(smoothed(counts, half_life) + floor) * rarity / 2,
        )
    for shape in (level / 2, rarity, rarity**2):
        yield FeatureSpec(SIZE, basic=True, interacts=False), shape


def _weekly_trends(series: _LogCounts) -> Iterator[tuple[FeatureSpec, Floats]]:
    """A few days are too noisy to show a trend, so daily counts are compared by the week too."""
    week = np.log1p(week_means(series.counts))
    yield FeatureSpec(TREND, basic=True), week - series.level
    yield FeatureSpec(TREND, basic=True), week - lagged(week, 7)
    yield FeatureSpec(TREND), np.log1p(smoothed(series.counts, 14)) - series.level
    yield FeatureSpec(EVERYWHERE), _overall_mean(week - lagged(week, 7) + series.entry_mask)


def _spatial(
    panel: Panel, series: _LogCounts, driver: str, mean: Mean, floor: float
) -> Iterator[tuple[FeatureSpec, Floats]]:
    """Features from other areas. Only areas that have had a count by then take part."""
    _, filled, counts, level, anomaly, entry_mask = series
    year = panel.calendar.step.per_year
    feature = FeatureSpec(driver)

    def others(values: Floats) -> Floats:
        return mean(values + entry_mask)

    their_counts = others(counts)
    their_logs = np.log(their_counts + floor)
    yield feature, their_logs - lagged(their_logs)
    yield feature, their_logs - smoothed(their_logs, 2)
    yield feature, others(filled - lagged(filled))
    yield feature, others(level - smoothed(filled, 3))
    yield feature, others(level - smoothed(series.logs, year / 2))
    yield feature, others(anomaly)
    yield feature, others(anomaly - lagged(anomaly))
    # The area's usual share of the others' cases is a steadier guide than its own small count.
    recent = smoothed(their_counts, 0.5)
    for half_life, least in ((3, 0.1), (year, 0.02)):
        own = smoothed(counts, half_life)
        yield feature, np.log1p(recent * (own + least) / (others(own) + least)) - level
    yield FeatureSpec(SIZE, interacts=False), np.log(recent + floor) * np.exp(-level / 2) / 2


def _harmonics(panel: Panel) -> Iterator[tuple[FeatureSpec, Floats]]:
    days = panel.calendar.starts[: panel.n_periods, None].astype(np.int64)
    # Within the first year a wave would fit the trend, and extrapolate it as a cycle.
    seen = np.clip((days - days[0]) / YEAR_DAYS - 0.5, 0, 1)
    for cycles in (1, 2):
        for wave in (np.sin, np.cos):
            yield (
                FeatureSpec(SEASON, basic=True),
                seen * wave(2 * np.pi * cycles * days / YEAR_DAYS),
            )


def _seasons(panel: Panel, series: _LogCounts, horizon: int) -> tuple[list[Floats], list[Floats]]:
    """Return paths whose rise from origin to target is past years' growth, and its spread."""
    step = panel.calendar.step
    change = series.logs - lagged(series.filled)
    change[0] = np.nan
    norm = partial(seasonal, calendar=panel.calendar, ahead=horizon)
    exact, narrow, wide = (
        mean * _shrinkage(years)
        for mean, years in (norm(change, width=step.spanning(days)) for days in (0, 10, 31))
    )
    growths = [narrow, wide, panel.neighbour_mean(narrow), *map(_overall_mean, (narrow, exact))]
    residual = np.abs(series.logs - lagged(series.level) - fill_nan(narrow[: panel.n_periods]))
    usual = norm(residual, width=step.spanning(31))[0]
    volatility = [_log_spread(spread) for spread in (usual, _overall_mean(usual))]
    return [np.cumsum(fill_nan(growth), axis=0) for growth in growths], volatility


def _weather(
    panel: Panel, entry_mask: Floats, name: str, values: Floats
) -> Iterator[tuple[FeatureSpec, Floats]]:
    """Weather against the season's norm, and against the year's. A blank is taken as normal."""
    step = panel.calendar.step
    feature = FeatureSpec(f"recent {name}", interacts=False)
    norm = seasonal(values, panel.calendar, step.spanning(17))[0]

    def standardised(departure: Floats) -> Floats:
        # The second term keeps rounding errors in a constant from being blown up into a feature.
        spread = np.sqrt(smoothed(departure**2, 5 * step.per_year)) + 1e-9 * np.abs(values)
        return fill_nan(np.clip(ratio(departure, last_known(spread)[0]), -3, 3))

    unusual = standardised(values - norm)
    yield feature, 0.2 * unusual
    yield feature, 0.3 * smoothed(unusual, 2)
    yield feature, 0.5 * smoothed(unusual, step.per_year / 2)
    yield feature, 0.3 * _overall_mean(unusual + 0 * values + entry_mask)
    current = standardised(fill_nan(values, norm) - smoothed(values, 3 * step.per_year))
    yield feature, 0.2 * current
    yield feature, 0.2 * lagged(current)


def _volatility(panel: Panel, series: _LogCounts) -> Iterator[Floats]:
    """Features of the forecast's scale: chiefly, the recent absolute changes in log counts."""
    jump = np.abs(series.logs - lagged(series.level))
    jump[0] = np.nan
    lately = smoothed(jump, 3)
    long_run = smoothed(jump, panel.calendar.step.per_year)
    for spread in (long_run, lately, panel.neighbour_mean(lately), _overall_mean(lately)):
        yield _log_spread(fill_nan(spread, lately))
    yield from (series.anomaly, np.abs(series.anomaly))


def _log_spread(spread: Floats) -> Floats:
    return np.log((spread + 0.1) / 0.5)
