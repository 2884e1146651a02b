"""Strata and areas that are totals, whose cases other rows have counted already."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from math import inf

import numpy as np
import polars as pl

from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.core.errors import InputError
from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.core.words import counted
from rarebird.forecasting.geography.names import as_names, quoted_list
from rarebird.forecasting.panel import fill_nan
from rarebird.forecasting.reading.index import MAX_CELLS, PanelIndex, group_numbers
from rarebird.forecasting.reading.sums import find_sums, upper_level
from rarebird.tables import vocabulary
from rarebird.tables.table import Table

_RANGE = re.compile(r"\D*(\d{1,3})[^\d.,]+(\d{1,3})\D*")
_BOUND = re.compile(r"(\D*)(\d{1,3})(\D*)")
_OLDEST = 99
_MANY_AREAS = 100

Band = tuple[float, float]


def labels_of(table: Table, name: str) -> pl.Series:
    """Return a column as typed, because the reader blanks a "Total" or "0+" among ages."""
    return as_names(table.rows[name]).fill_null("")


def without_double_counts(
    table: Table, strata: Sequence[str], cells: PanelIndex, counts: Floats, notes: list[Note]
) -> tuple[PanelIndex, set[str]]:
    """Where a total stands beside its strata, count only the total. Name the columns that have one.

    The total is kept because it also has the cases of unknown age or sex, or too few to publish.
    """
    totalled = set()
    for name in strata:
        rows = np.flatnonzero(cells.flat >= 0)
        period, area = np.divmod(cells.flat[rows], cells.shape[1])
        others = [labels_of(table, other).gather(rows) for other in strata if other != name]
        groups = group_numbers([*others, pl.Series(area), pl.Series(period)])
        typed = labels_of(table, name).gather(rows)
        labels = typed.unique(maintain_order=True).to_list()
        members = typed.replace_strict(labels, range(len(labels))).to_numpy()
        if (groups.max() + 1) * len(labels) > MAX_CELLS:
            continue
        matrix = np.full((groups.max() + 1, len(labels)), np.nan)
        matrix[groups, members] = counts[rows]
        dropped, totals = np.zeros(len(rows), bool), []
        for total, parts in _totals(labels, matrix):
            is_total = (members == total) & ~dropped
            beside = np.bincount(groups[is_total], minlength=len(matrix))[groups] > 0
            if (repeated := beside & np.isin(members, parts) & ~dropped).any():
                dropped |= repeated
                totals.append(labels[total])
                totalled |= {name} if len(parts) == len(labels) - 1 else set()
        _refuse_overlaps(table, name, labels, groups[~dropped], members[~dropped])
        if totals:
            text = (
                f'Rows with {quoted_list(totals)} in "{name}" are read as totals, so their parts '
                f"({counted(int(dropped.sum()), 'row')}) are not added again."
            )
            notes.append(Note("stratum-totals", text, options=["where"]))
            flat = cells.flat.copy()
            flat[rows[dropped]] = -1
            cells = replace(cells, flat=flat)
    return cells, totalled


def total_areas(
    counts: Floats, names: Sequence[str], order: Ints, notes: list[Note], *, wide: bool
) -> tuple[Bools, frozenset[str]]:
    """Mark the areas that are the sums of others. `order` lists them as the file does.

    Where sums cover few of the areas, they are no level above them but places of their own, such
    as a city made of three districts, and keep their forecasts. Those are returned by name.
    """
    is_label = vocabulary.is_total_heading if wide else vocabulary.means_total
    found = np.array([is_label(name) for name in names])
    order = order[~found[order]]
    while len(order) > _MANY_AREAS:
        # The largest come first, or those listed first or last, or those with the shortest codes.
        places = np.arange(len(order))
        keys = (
            -np.nansum(counts[:, order], axis=0),
            places,
            -places,
            [len(names[at]) for at in order],
        )
        upper = upper_level(counts[:, order], [np.argsort(key, kind="stable") for key in keys])
        if not len(upper):
            break
        found[order[upper]] = True
        order = order[~found[order]]
    sums = find_sums(counts[:, order])
    covered = order[sorted({part for parts in sums.values() for part in parts})]
    overrule, composite = "ignore" if wide else "where", set()
    if 2 * len(covered) >= len(order) - len(sums) or 4 * np.nansum(counts[:, covered]) > np.nansum(
        counts[:, order]
    ):
        found[order[list(sums)]] = True
    else:
        for total, parts in sums.items():
            composite.add(names[order[total]])
            text = (
                f'"{names[order[total]]}" includes the cases of '
                f"{quoted_list([names[at] for at in order[parts]])}. All are forecast. The totals "
                "here count those cases once, but a sum of the rows would count them twice."
            )
            notes.append(Note("overlapping-areas", text, "warning", [overrule]))
    found &= ~found.all()
    if totals := [name for name, is_total in zip(names, found, strict=True) if is_total]:
        verb = "is left out, as a total" if len(totals) == 1 else "are left out, as totals"
        kind, others = ("total-column", "columns") if wide else ("total-area", "areas")
        notes.append(
            Note(kind, f"{quoted_list(totals)} {verb} of other {others}.", options=[overrule])
        )
    return found, frozenset(composite)


def age_band(label: str) -> Band | None:
    """Return the first and last year of a band, in any language that writes it in digits.

    >>> [age_band(label) for label in ("A05-A14", "5 à 14 ans", "00+", "<1", "men")]
    [(5, 14), (5, 14), (0, inf), (0, 0), None]
    """
    if (both := _RANGE.fullmatch(label)) and int(both[1]) <= int(both[2]):
        return int(both[1]), inf if int(both[2]) >= _OLDEST else int(both[2])
    if one := _BOUND.fullmatch(label):
        signs, year = one[1] + one[3], int(one[2])
        if "<" in signs or "≤" in signs:
            return 0, year - ("=" not in signs and "≤" not in signs)
        if "+" in signs or ">" in signs or "≥" in signs:
            return year, inf
    return None


def _totals(labels: list[str], matrix: Floats) -> list[tuple[int, Ints]]:
    """Return each total with the labels that it covers, the widest first."""
    everything = np.arange(len(labels))
    bands = [age_band(label) for label in labels]
    sums = find_sums(matrix)
    covered = {
        total: {*parts, *(inner for inner, own in sums.items() if set(own) <= set(parts))}
        for total, parts in sums.items()
    }
    for at, band in enumerate(bands):
        if vocabulary.means_total(labels[at]) or band == (0, inf):
            covered[at] = set(everything)
        elif band is not None and at not in covered:
            # Labels alone would put "1-11 months" inside "0-14 years", which is right too, but
            # also "1-4 years" inside "0-11 months": so the counts must agree.
            covered[at] = {
                inner
                for inner, other in enumerate(bands)
                if other and band[0] <= other[0] <= other[1] <= band[1]
                if (matrix[:, inner] > matrix[:, at]).mean() <= 0.02
            }
    for total, parts in sums.items():
        # What totals the bands from birth to old age covers any other band as well.
        spans = [band for part in parts if (band := bands[part])]
        if spans and min(spans)[0] == 0 and max(end for _, end in spans) == inf:
            covered[total] |= {at for at, band in enumerate(bands) if band}
    sizes = fill_nan(matrix).sum(axis=0)
    ranked = sorted(covered, key=lambda at: (-len(covered[at]), -sizes[at], labels[at]))
    return [(at, np.array(sorted(covered[at] - {at}), np.int64)) for at in ranked]


def _refuse_overlaps(
    table: Table, name: str, labels: list[str], groups: Ints, members: Ints
) -> None:
    """Bands such as 0-17 and 15-64 share cases, and no choice among the rows is evidently right."""
    fullest = members[groups == np.bincount(groups).argmax()]
    units = [re.sub(r"[\W\d]", "", label)[-3:] for label in labels]
    bands = sorted(
        (units[at], band, labels[at]) for at in fullest if (band := age_band(labels[at]))
    )
    for (unit, band, label), (next_unit, next_band, next_label) in pairwise(bands):
        if unit == next_unit and next_band[0] < band[1] and label != next_label:
            raise InputError(
                f'{table.name}: "{label}" and "{next_label}" in "{name}" overlap, so their sum '
                f"would count cases twice. Leave one out, as with "
                f"{option('where', f'{name}!={next_label}')}, or pass {option('by', name)}."
            )
