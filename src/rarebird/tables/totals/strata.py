"""A stratum of a long table that is the sum of the others, such as every "US" row."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from rarebird.core.arrays import Bools
from rarebird.tables.totals.sums import Amounts
from rarebird.tables.vocabulary import means_total

_EVIDENCE, _NAMED_EVIDENCE = 20.0, 3.0
# A stratum that is named as a total may also hold cases of unknown age, sex or place.
_UNKNOWN_SHARE = 0.2
_SAMPLE_ROWS = 2_000


def total_stratum(
    labels: Sequence[pl.Series], dates: Sequence[pl.Series], numbers: Sequence[pl.Series]
) -> Bools | None:
    """Tell which rows are in a stratum of totals, if there is one. Their order is of no account.

    Such a stratum holds the greatest value and half of the column's sum, which is quick to test.
    """
    columns = [*labels, *dates, *numbers]
    if not labels:
        return None
    samples = None
    if len(labels[0]) > 4 * _SAMPLE_ROWS:
        rows = pl.Series(
            np.sort(np.random.default_rng(0).integers(len(labels[0]), size=_SAMPLE_ROWS))
        )
        samples = [label.gather(rows) for label in labels]
    for measure in numbers:
        if (top := measure.arg_max()) is None or not 0 < measure[top] < np.inf:
            continue
        for at, label in enumerate(labels):
            if label is measure or (
                samples and not _may_hold_half(samples[at], label[top], measure.gather(rows))
            ):
                continue
            members = label.eq_missing(label[top]) if label[top] is not None else label.is_null()
            if not 2 <= members.sum() <= 0.4 * len(label):
                continue
            whole = float(measure.cast(pl.Float64).sum())
            if 0.49 * whole <= measure.filter(members).cast(pl.Float64).sum() <= 0.56 * whole:
                others = [c for c in columns if c is not label and c is not measure]
                named = means_total(str(label[top]))
                if _adds_up(label, members, _keys(others, members), measure, named):
                    return members.to_numpy()
    return None


def _may_hold_half(label: pl.Series, stratum: object, measure: pl.Series) -> bool:
    """Rule out, on a sample of a long table, a stratum whose values are like all the others."""
    members = label.is_null() if stratum is None else label.eq_missing(stratum)
    if not members.any():
        return not label.dtype.is_numeric() and label.n_unique() < len(label) / 2
    return _is_greater(measure.filter(members), measure)


def _keys(columns: Sequence[pl.Series], members: pl.Series) -> list[pl.Series]:
    """Choose the columns that say what a total is of: those with the same values as its parts."""
    keys = []
    for cells in columns:
        ours, theirs = cells.filter(members), cells.filter(~members)
        shared = theirs.is_in(ours.unique().implode()).sum() >= 0.95 * len(theirs)
        # Another count may share its values too, but is greater in the totals.
        if shared and not (cells.dtype.is_numeric() and _is_greater(ours, theirs)):
            keys.append(cells)
    return keys


def _is_greater(ours: pl.Series, theirs: pl.Series) -> bool:
    mine, other = (float(c.cast(pl.Float64).sum()) / len(c) for c in (ours, theirs))
    return mine > 1.2 * other


def _adds_up(
    label: pl.Series, members: pl.Series, keys: Sequence[pl.Series], measure: pl.Series, named: bool
) -> bool:
    if not keys:
        return False
    by = {f"key{at}": cells for at, cells in enumerate(keys)}
    frame = pl.DataFrame({**by, "label": label, "total": members, "x": measure.cast(pl.Float64)})
    total, x = pl.col("total"), pl.col("x")
    groups = frame.group_by(list(by)).agg(
        totals=x.filter(total).sum(),
        sums=x.filter(~total).sum(),
        n_totals=total.sum(),
        n_parts=(~total).sum(),
        n_strata=pl.col("label").filter(~total).n_unique(),
    )
    groups = groups.filter(pl.col("n_totals") > 0, pl.col("totals") != 0)
    if groups.height < 2 or (groups["n_strata"] > 1).sum() < 0.8 * groups.height:
        return False
    totals, sums = groups["totals"].to_numpy(), groups["sums"].to_numpy()
    matches, evidence = Amounts.of(measure).compare(totals, sums, groups["n_parts"].to_numpy())
    if named and np.mean((totals >= sums) & (sums >= (1 - _UNKNOWN_SHARE) * totals)) >= 0.9:
        return True
    return bool(
        matches.mean() >= 0.8 and evidence.sum() >= (_NAMED_EVIDENCE if named else _EVIDENCE)
    )
