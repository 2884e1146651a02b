"""The user's own thresholds: a count, a rate, or a column of the table."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rarebird.core.arrays import Floats
from rarebird.core.checks import check_number
from rarebird.core.errors import InputError
from rarebird.core.mentions import option
from rarebird.core.options import read_number
from rarebird.forecasting.panel import Panel, fill_nan
from rarebird.forecasting.reading.cases import patients_of
from rarebird.forecasting.reading.index import PanelIndex, in_periods, numbers
from rarebird.forecasting.reading.layout import CaseColumns
from rarebird.forecasting.reading.periods import Periods
from rarebird.forecasting.smoothing import last_known
from rarebird.tables.table import Table
from rarebird.tables.text import match_names

_RATE = re.compile(r"([\d.,]+)\s*(?:/|per)\s*(1[0, ]*0|1e\d)\s*(k?)", re.IGNORECASE)


class Rate(NamedTuple):
    cases: float
    people: float


def read_threshold(value: float | str | None) -> float | Rate | str | None:
    """Return a count, a rate, or the name of a column.

    >>> [read_threshold(text) for text in ("20", "2.5 per 100,000", "5/100k", "limit")]
    [20.0, Rate(cases=2.5, people=100000.0), Rate(cases=5.0, people=100000.0), 'limit']
    """
    if value is None:
        return None
    if not isinstance(value, str):
        return _count(value)
    if rate := _RATE.fullmatch(value.strip().replace("%", "/100")):
        people = float(re.sub("[, ]", "", rate[2])) * (1000 if rate[3] else 1)
        return Rate(_count(read_number(rate[1])), people)
    number = read_number(value)
    return number if isinstance(number, str) else _count(number)


def with_threshold_aside(table: Table, threshold: float | str | None) -> Table:
    """Keep a column of thresholds from being taken for the count, an area or a covariate."""
    if not isinstance(name := read_threshold(threshold), str):
        return table
    if not (found := match_names([name], table.values.columns)):
        raise InputError(
            f"{option('threshold')} takes a count, a rate such as 10/100000, or a column, and "
            f'{table.name} has no column "{name}".'
        )
    columns = [
        replace(column, ignored=True) if column.name in found.values() else column
        for column in table.schema.columns
    ]
    return replace(table, schema=replace(table.schema, columns=tuple(columns)))


def column_thresholds(
    table: Table, name: str, layout: CaseColumns, periods: Periods, panel: Panel, horizon: int
) -> Floats:
    """Return a column by (period, area), running on past the counts by `horizon`.

    A period with none takes the last one given; or that of a year before, if the area's thresholds
    have changed more than once in that year and so follow the season.
    """
    name = table.find(name)
    where = f'{table.name}, column "{name}"'
    if not table.values[name].dtype.is_numeric() or not (numbers(table, name) >= 0).any():
        raise InputError(f"{where} must hold numbers of cases, to serve as {option('threshold')}.")
    values, cells = numbers(table, name), PanelIndex.of(table, periods, layout.area)
    if (values < 0).any():
        raise InputError(f"{where} has negative thresholds, such as {np.nanmin(values):g}.")
    means = cells.mean(values)
    if (cells.mean(values**2) > means**2 * (1 + 1e-9)).any():
        raise InputError(f"{where} gives one area several thresholds for the same period.")
    is_tally = patients_of(table, layout, periods) is None
    n_periods = panel.n_periods + horizon
    means = in_periods(means, cells.calendar, panel.calendar, n_periods, summed=is_tally)
    places = {place: at for at, place in enumerate(cells.names)}
    own = [places.get(area, -1) if layout.area else 0 for area in panel.names]
    given: Floats = np.pad(means, ((0, 0), (0, 1)), constant_values=np.nan)[:, own].round(6)
    carried, year = last_known(given)[0], round(panel.calendar.step.per_year)
    for period in range(max(panel.n_periods, year), n_periods):
        changes = np.abs(np.diff(carried[period - year : period], axis=0)) > 0
        seasonal = np.where(changes.sum(axis=0) > 1, carried[period - year], carried[period])
        given[period] = fill_nan(given[period], seasonal)
    return fill_nan(given, carried)


def _count(value: object) -> float:
    check_number(option("threshold"), value, 0, 1e12, whole=False)
    return float(value)  # type: ignore[arg-type]
