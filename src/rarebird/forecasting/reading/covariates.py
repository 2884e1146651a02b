"""The population and the other measurements that a table of cases carries."""

from dataclasses import replace

import numpy as np

from rarebird.core.arrays import Floats
from rarebird.core.notes import Note
from rarebird.forecasting.panel import Panel, nan_mean, ratio
from rarebird.forecasting.reading.columns import is_rate
from rarebird.forecasting.reading.index import PanelIndex, in_periods, is_summed, numbers
from rarebird.forecasting.reading.layout import CaseColumns, measurements
from rarebird.forecasting.smoothing import last_known
from rarebird.tables import vocabulary
from rarebird.tables.table import Table


def with_covariates(
    panel: Panel, table: Table, layout: CaseColumns, cells: PanelIndex, notes: list[Note]
) -> Panel:
    def by_period(values: Floats, *, summed: bool = False) -> Floats:
        return in_periods(values, cells.calendar, panel.calendar, panel.n_periods, summed=summed)

    names = measurements(table, [*layout.time, layout.area, layout.count])
    people = [name for name in names if vocabulary.is_named(name, vocabulary.POPULATION)]
    people = sorted((n for n in people if not vocabulary.is_named(n, ("density",))), key=len)
    climate = {}
    for name in (name for name in names if name not in people):
        values = cells.mean(numbers(table, name))
        if is_rate(name) and _follows(values, cells.total(numbers(table, layout.count or name))):
            continue
        if (np.abs(values - nan_mean(values, axis=0)) > 1e-12 * np.abs(values)).any():
            climate[name] = by_period(values, summed=is_summed(name))
    if not people:
        return replace(panel, climate=climate)
    each = numbers(table, people[0])
    mean = cells.mean(each)
    # Strata carry either their own populations, or each the whole area's.
    own = cells.mean(each**2) > mean**2 * (1 + 1e-9)
    population = by_period(np.where(own, cells.total(each), mean))
    population = last_known(np.where(population > 0, population, np.nan))[0]
    return replace(panel, climate=climate, population=population)


def _follows(rates: Floats, counts: Floats) -> bool:
    """Tell whether a rate is just the count over a population, and so no covariate."""
    per_case = ratio(rates, counts)
    spread = np.abs(ratio(per_case, nan_mean(per_case, axis=0)) - 1)
    return bool((spread < 0.1).sum() > 0.8 * np.isfinite(spread).sum())
