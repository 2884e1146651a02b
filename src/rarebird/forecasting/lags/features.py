"""Lags of cases and climate, an area's own and its neighbours'."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from rarebird.core.arrays import Floats
from rarebird.core.errors import InputError
from rarebird.core.mentions import option
from rarebird.forecasting.calendar import DAY
from rarebird.forecasting.panel import Panel, nan_mean

GROUPS = ("cases", "neighbour-cases", "climate", "neighbour-climate")


def default_lags(panel: Panel) -> tuple[int, ...]:
    """Daily counts take a whole week, so that the target's weekday is among the lags."""
    return tuple(range(1, 8 if panel.calendar.step == DAY else 3))


@dataclass(frozen=True)
class LagFeatures:
    """`values` is (origin, area, feature). Lag 1 is the origin itself: the latest known period."""

    names: list[str]
    is_count: list[bool]
    is_own: list[bool]
    values: Floats

    @classmethod
    def of(cls, panel: Panel, groups: Sequence[str] | None, lags: Sequence[int] | None) -> Self:
        """Without `groups`, take all that have data."""
        available = available_groups(panel)
        for group in groups or ():
            if group not in available:
                wanted = f"{option('map')} or {option('neighbours')}"
                wanted = wanted if panel.climate or "cases" in group else option("climate")
                raise InputError(f'There is no data for the features "{group}". Add {wanted}.')
        columns = [
            (f"{name}_lag{lag}", group, shifted(values, lag - 1))
            for group in groups or available
            for name, values in _series(panel, group).items()
            for lag in lags or default_lags(panel)
        ]
        return cls(
            [name for name, _, _ in columns],
            [group.endswith("cases") for _, group, _ in columns],
            [not group.startswith("neighbour") for _, group, _ in columns],
            np.stack([values for _, _, values in columns], axis=-1),
        )

    def table(self, panel: Panel, horizon: int) -> pl.DataFrame:
        """Return a row for each origin and area, with the counts to predict as `target_h1`, ..."""
        columns = dict(zip(self.names, np.moveaxis(self.values, -1, 0), strict=True))
        observed = panel.observed()
        columns |= {f"target_h{h}": shifted(observed, -h) for h in range(1, horizon + 1)}
        periods, areas = np.divmod(np.arange(observed.size), panel.n_areas)
        keys = {"origin": panel.calendar.dates[periods], "area": panel.areas.gather(areas)}
        flat = {name: values.ravel() for name, values in columns.items()}
        return pl.DataFrame(keys | flat, nan_to_null=True)


def _series(panel: Panel, group: str) -> dict[str, Floats]:
    if not group.startswith("neighbour"):
        return panel.climate if group == "climate" else {"cases": panel.observed()}
    own = panel.climate if group.endswith("climate") else {"cases": panel.counts}
    return {f"neighbour_{n}": panel.neighbour_mean(own[n] + panel.entry_mask()) for n in own}


def available_groups(panel: Panel) -> list[str]:
    return [
        group
        for group in GROUPS
        if (len(panel.borders) or not group.startswith("neighbour"))
        and (panel.climate or not group.endswith("climate"))
    ]


def shifted(values: Floats, periods: int) -> Floats:
    """Move rows down by `periods`, or up if that is negative, leaving NaN."""
    sources = np.arange(len(values)) - periods
    inside = (sources >= 0) & (sources < len(values))
    return np.where(inside[:, None], values[sources * inside], np.nan)


def correlations(features: Floats, target: Floats) -> tuple[Floats, Floats]:
    """Return each column's Pearson correlation with `target`, and its two-sided p-value.

    Each uses the rows where both are known. A constant column has correlation 0 and p-value 1.
    """
    from scipy.special import betainc

    known = np.isfinite(features) & np.isfinite(target)[:, None]
    size = known.sum(axis=0)

    def centred(values: Floats) -> Floats:
        values = np.where(known, values, 0)
        departures = (values - values.sum(axis=0) / np.maximum(size, 1)) * known
        return np.where(np.abs(departures) > 1e-12 * np.abs(values), departures, 0)

    x, y = centred(features), centred(target[:, None])
    scale = np.sqrt((x**2).sum(axis=0) * (y**2).sum(axis=0))
    r = np.clip((x * y).sum(axis=0) / np.where(scale > 0, scale, np.inf), -1, 1)
    return r, np.where(size > 2, betainc(np.maximum(size - 2, 1) / 2, 0.5, 1 - r**2), 1.0)


def climate_correlations(panel: Panel, most_lag: int) -> pl.DataFrame:
    """Correlate log cases with each variable `lag` periods earlier, within areas."""

    def within(values: Floats) -> Floats:
        return values - nan_mean(values, axis=0)

    cases = within(np.log1p(panel.observed())).ravel()
    rows = [
        (name, lag, float(correlations(shifted(centred, lag).reshape(-1, 1), cases)[0][0]))
        for name, values in panel.climate.items()
        for centred in [within(values)]
        for lag in range(most_lag + 1)
    ]
    return pl.DataFrame(rows, ["variable", "lag", "correlation"], orient="row")
