"""Which columns hold the time, the area and the count: guessed where evident, else asked for."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from rarebird.core.errors import InputError
from rarebird.core.mentions import option
from rarebird.forecasting.geography.names import quoted_list
from rarebird.forecasting.reading.columns import (
    divides_people,
    is_attribute,
    is_key,
    is_rate,
    is_tally,
    names_diseases,
)
from rarebird.forecasting.reading.index import numbers as numbers_of
from rarebird.forecasting.reading.periods import Periods
from rarebird.forecasting.reading.sums import find_sums
from rarebird.tables import vocabulary
from rarebird.tables.table import Table
from rarebird.tables.vocabulary import heading_words, is_named, is_only

_PERSONAL = (*vocabulary.AGE, *vocabulary.SEX)


@dataclass(frozen=True)
class CaseColumns:
    """`wide` lists the count columns of a table that has one for each area.

    With neither `count` nor `wide`, each row is a patient. Without `area`, a long table is all
    about one place.
    """

    time: tuple[str, ...]
    area: str | None = None
    count: str | None = None
    wide: tuple[str, ...] = ()

    @property
    def taken(self) -> tuple[str | None, ...]:
        return *self.time, self.area, self.count, *self.wide


def usable_columns(table: Table, besides: Collection[str | None] = ()) -> list[str]:
    ignored = {column.name for column in table.schema.columns if column.ignored}
    return [name for name in table.values.columns if name not in ignored and name not in besides]


def measurements(table: Table, besides: Collection[str | None]) -> list[str]:
    """Return the number columns that are not part of a date, a code, a position or a person."""
    return [
        name
        for name in usable_columns(table, besides)
        if table.values[name].dtype.is_numeric()
        and not is_only(name, (*vocabulary.CALENDAR, *vocabulary.POSITION, *_PERSONAL))
        and not _is_code(name)
    ]


def find_columns(
    table: Table,
    time: tuple[str, ...],
    periods: Periods,
    area: str | None,
    count: str | None,
    by: str | None = None,
) -> CaseColumns:
    if by is not None:
        table = replace(table, values=table.values.drop(pl.selectors.by_name(by)))
    area, count = (table.find(name) if name else None for name in (area, count))
    numbers = [
        name
        for name in measurements(table, [*time, area])
        if not is_named(name, vocabulary.POPULATION)
    ]
    rates = [name for name in numbers if is_rate(name)]
    one_row_each = _identifies(table, periods, [])
    if one_row_each:
        rates += [name for name in numbers if is_attribute(table, periods, None, name)]
        # Beside one column of whole numbers, fractions are its rates or the weather, not areas.
        fractions = [
            name for name in numbers if 2 * (table.values[name] % 1 != 0).sum() > len(periods.index)
        ]
        if len(set(numbers) - {*rates, *fractions}) == 1:
            rates += [name for name in fractions if not is_named(name, vocabulary.COUNT)]
    numbers = [name for name in numbers if name not in rates]
    named = [name for name in numbers if is_named(name, vocabulary.COUNT) or name.lower() == "n"]
    if (
        one_row_each
        and not (area or count)
        and len(numbers) > 1
        and len(named) in (0, len(numbers))
    ):
        places = [n for n in area_candidates(table, time) if n not in numbers]
        if not places:
            return CaseColumns(time, wide=tuple(_wide_columns(table, (*time, *rates))))
    if not (area or one_row_each) or (not area and not (count or named)):
        area = _find_area(table, periods, [*time, count, *named], optional=one_row_each)
    elif not area:
        area = next((n for n in area_candidates(table, time) if n not in (count, *named)), None)
    numbers = [name for name in numbers if name != area]
    if rates and not (count or numbers) and _identifies(table, periods, [area] if area else []):
        raise _only_rates(table, rates)
    return CaseColumns(time, area, count or _find_count(table, periods, area, numbers, named))


def require_patients(table: Table, layout: CaseColumns) -> None:
    """Ask before counting rows, if some column might be the count and none is about patients."""
    numbers = measurements(table, [*layout.time, layout.area])
    personal = (*_PERSONAL, *vocabulary.CLINICAL)
    if numbers and not any(is_named(name, personal) for name in table.values.columns):
        raise InputError(
            f"{table.name}: the count could be {quoted_list(numbers)}. Name it with "
            f"{option('count')}; or, if each row is a patient, pass {option('period', 'week')} or "
            f"{option('period', 'month')}."
        )


def _whole(table: Table, names: list[str]) -> list[str]:
    return [name for name in names if (table.values[name] % 1 == 0).all()]


def _only_rates(table: Table, names: list[str]) -> InputError:
    return InputError(
        f"{table.name} has no evident count of cases: {quoted_list(names)} may hold rates, "
        "percentages or populations. To forecast one as if it were a count, pass "
        f"{option('count', names[0])}."
    )


def _is_code(name: str) -> bool:
    return bool(heading_words(name)) and heading_words(name)[-1] in vocabulary.CODE


def _wide_columns(table: Table, time: tuple[str, ...]) -> list[str]:
    """An area's column may be empty, or have a name such as "Mon" that means something else."""
    return [
        name
        for name in usable_columns(table, time)
        if (table.values[name].dtype.is_numeric() or table.values[name].is_null().all())
        and name.lower() not in ("", "id", "index", "year", "month", "week")
    ]


def _identifies(table: Table, periods: Periods, names: list[str]) -> bool:
    """Tell whether the period and these columns leave (next to) one row each."""
    keys = [pl.Series(periods.index), *(table.values[name] for name in names)]
    frame = pl.DataFrame({str(i): key for i, key in enumerate(keys)}).filter(periods.dated)
    return frame.n_unique() >= 0.9 * frame.height


def _is_grid(table: Table, periods: Periods, name: str) -> bool:
    return table.values.height > 0.5 * table.values[name].n_unique() * len(np.unique(periods.index))


def area_candidates(table: Table, besides: Collection[str | None]) -> list[str]:
    """Return the columns that are named like an area, the likeliest first."""

    def rank(name: str) -> tuple[int, int]:
        first = min(
            vocabulary.AREA.index(word) for word in heading_words(name) if word in vocabulary.AREA
        )
        return len(heading_words(name)), first

    named = [
        name
        for name in usable_columns(table, besides)
        if is_named(name, vocabulary.AREA)
        and not is_named(name, vocabulary.POPULATION)
        and (table.values[name].dtype == pl.String or table.values[name].dtype.is_integer())
        and not is_key(table, name)
    ]
    return sorted(named, key=rank)


def _find_area(
    table: Table, periods: Periods, besides: list[str | None], *, optional: bool
) -> str | None:
    texts = [
        name
        for name in usable_columns(table, besides)
        if (table.values[name].dtype == pl.String or _is_code(name))
        and 1 < table.values[name].n_unique() < table.values.height
        and not is_key(table, name)
        and not (_is_code(name) and is_named(name, vocabulary.CLINICAL))
        and not divides_people(table, name)
    ]
    texts = [name for name in texts if not names_diseases(table, name)]
    named = area_candidates(table, besides)
    varied = [name for name in named if table.values[name].n_unique() > 1]
    keys = [] if optional else [n for n in named + texts if _identifies(table, periods, [n])]
    # In a line list, any column with many values nearly tells a day's patients apart.
    keys = [name for name in keys if name in named or not varied or _is_grid(table, periods, name)]
    for found in (keys, varied or named, texts):
        sizes = {table.values[name].n_unique() for name in found}
        # Columns that split the rows alike are one area's code and its name.
        if found and sizes == {table.values.select(pl.selectors.by_name(set(found))).n_unique()}:
            return found[0]
        if found:
            raise InputError(
                f"{table.name}: the area could be {quoted_list(list(dict.fromkeys(found)))}. "
                f"Name it with {option('area')}, such as {option('area', found[0])}."
            )
    return None


def _find_count(
    table: Table, periods: Periods, area: str | None, numbers: list[str], named: list[str]
) -> str | None:
    plain = [name for name in named if len(heading_words(name)) == 1]
    if len(named) == 1 or len(plain) == 1:
        return (plain or named)[0]
    new = [name for name in named if not is_named(name, vocabulary.CUMULATIVE)]
    if len(new) == 1:
        return new[0]
    keys = [
        name
        for name in usable_columns(table, numbers)
        if name == area or divides_people(table, name) or names_diseases(table, name)
    ]
    if periods.calendar.step.days == 1:
        places = table.values[area].n_unique() if area else 1
        tabulated = _identifies(table, periods, [area] if area else [])
        tabulated &= table.values.height > 0.5 * places * periods.index.max()
        tabulated = tabulated or (bool(numbers) and is_tally(table, periods, keys))
    else:
        tabulated = _identifies(table, periods, keys)
    if not named and not tabulated and periods.calendar.step.days == 1:
        return None
    whole = [
        name for name in _whole(table, numbers) if not is_attribute(table, periods, area, name)
    ]
    if not named and tabulated and len(whole) == 1:
        return whole[0]
    if tabulated and numbers and not (named or whole):
        raise _only_rates(table, numbers)
    if tabulated and len(candidates := named or whole) > 2:
        sums = find_sums(np.column_stack([numbers_of(table, name) for name in candidates]))
        for total, parts in sums.items():
            if len(parts) + len(sums) == len(candidates):
                return candidates[total]
    if not numbers and (not tabulated or periods.calendar.step.days == 1):
        return None
    choices = (
        f"could be {quoted_list(named or numbers)}" if numbers else "is in no column of numbers"
    )
    raise InputError(
        f"{table.name}: the count {choices}. Name it with {option('count')}; or, if each row is a "
        f"patient, leave those columns out with {option('ignore')}."
    )
