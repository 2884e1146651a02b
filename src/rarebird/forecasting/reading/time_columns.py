"""Which columns hold the time: guessed where evident, else asked for."""

from collections.abc import Sequence

import polars as pl

from rarebird.core.errors import InputError
from rarebird.forecasting.geography.names import quoted
from rarebird.forecasting.reading.layout import usable_columns
from rarebird.forecasting.reading.periods import reads_as_periods
from rarebird.tables import vocabulary
from rarebird.tables.table import Table
from rarebird.tables.vocabulary import heading_words, is_named, is_only


def find_time(table: Table, given: Sequence[str] | None, advice: str) -> tuple[str, ...]:
    names = usable_columns(table)
    years = [name for name in names if is_only(name, vocabulary.YEARS)]
    if given:
        given = [p for i in given for p in ([i] if i in table.rows.columns else i.split(","))]
        chosen = [table.find(name.strip()) for name in given]
        chosen.sort(key=lambda name: name not in years)
        if len(chosen) == 1 and years and _is_part_of_year(table, chosen[0]):
            return (years[0], chosen[0])
        return tuple(chosen)
    dated = [name for name in names if reads_as_periods(table.values[name])]
    dated = [name for name in dated if table.values[name].n_unique() > 1] or dated
    if dated:
        return (_preferred_date(table, dated, advice),)
    for parts in (
        [vocabulary.WEEKS],
        [vocabulary.MONTHS, ("day",)],
        [vocabulary.MONTHS],
        [("quarter",)],
    ):
        found = [[name for name in names if is_only(name, part)] for part in parts]
        if years and all(each and _is_part_of_year(table, each[0]) for each in found):
            return (years[0], *(each[0] for each in found))
    named = [name for name in names if is_only(name, vocabulary.TIME)] or years
    if len(named) != 1:
        raise InputError(f"{table.name} has no evident time column among {quoted(names)}. {advice}")
    return (named[0],)


def _is_part_of_year(table: Table, name: str) -> bool:
    parts = (*vocabulary.WEEKS, *vocabulary.MONTHS, *vocabulary.QUARTERS, "day")
    return (
        is_named(name, parts) and not table.rows[name].cast(pl.String).str.contains(r"\d{4}").any()
    )


def _preferred_date(table: Table, dated: list[str], advice: str) -> str:
    for significant in ((), ("onset",), ("start", "begin", "from")):
        found = [name for name in dated if not significant or is_named(name, significant)]
        if len(found) == 1:
            return found[0]
    plain = [name for name in dated if heading_words(name) in (["date"], ["period"])]
    if len(plain) != 1:
        raise InputError(f"{table.name} could be timed by {quoted(dated)}. {advice}")
    return plain[0]
