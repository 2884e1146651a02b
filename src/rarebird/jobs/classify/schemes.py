"""The ways to split rows, so that a test resembles the use that the model will be put to."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from rarebird.core.arrays import Bools, Ints
from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.core.words import counted, listed
from rarebird.evaluation.splits import (
    UNTESTED,
    Splits,
    forward_folds,
    stratified_folds,
    stratified_holdout,
)
from rarebird.jobs.classify.dependence import Dependence
from rarebird.tables.text import quoted

Kind = Literal["rows", "entity", "time", "periods"]

_FORWARD_FOLDS = 5
# The share of the rows, the earliest, that is only learned from: by default, and at most.
_FIRST_SHARE, _MOST_FIRST_SHARE = 0.4, 0.9
_FEWEST_CLASS_ROWS = 3
_FEW_GROUPS = 10


@dataclass(frozen=True)
class Scheme:
    """Test on other `rows`, a new `entity`, a later `time`, or other `periods` in any order."""

    kind: Kind
    columns: tuple[str, ...] = ()

    @property
    def tested_on(self) -> str:
        """Such as 'new values of "patient"'."""
        names = listed(list(map(quoted, self.columns)))
        return {
            "rows": "other rows",
            "entity": f"new values of {names}",
            "time": f"later periods of {names}",
            "periods": f"other periods of {names}",
        }[self.kind]


def fold_schemes(
    dependence: Dependence,
    codes: Ints,
    names: list[str],
    n_folds: int,
    asked: bool,
    rng: np.random.Generator,
    notes: list[Note],
) -> dict[Scheme, Splits]:
    """Return the folds of each scheme that applies: by entity, by time, both, or else by row."""
    schemes = {}
    if dependence.entities and dependence.groups is not None:
        scheme = Scheme("entity", dependence.entities)
        if _can_group(scheme, dependence.groups, codes, names, notes):
            schemes[scheme] = _grouped(codes, n_folds, rng, dependence.groups)
    if (periods := dependence.periods) is not None:
        scheme, start = Scheme("time", dependence.time), _first_tested(periods, codes, _FIRST_SHARE)
        if start is not None:
            folds = forward_folds(
                periods, start, n_folds if asked else min(n_folds, _FORWARD_FOLDS)
            )
            schemes[scheme] = Splits.forward(folds, codes, rng, dependence.groups)
            notes += _forward_notes(scheme, schemes[scheme], periods, codes, names)
        else:
            scheme, days = Scheme("periods", dependence.time), periods - UNTESTED
            if _can_group(scheme, days, codes, names, notes):
                schemes[scheme] = _grouped(codes, n_folds, rng, days)
                text = (
                    "The earlier or the later periods have too few rows of a class to validate "
                    "forward in time. Whole periods were held out in any order instead, which "
                    "may overstate how well the future is predicted."
                )
                notes.append(Note("not-forward", text, "warning", options=["time"]))
    copies = None if dependence.entities else dependence.groups
    return schemes or {Scheme("rows"): _grouped(codes, n_folds, rng, copies)}


def holdouts(
    dependence: Dependence, codes: Ints, share: float, rng: np.random.Generator, notes: list[Note]
) -> dict[Scheme, Bools]:
    """Mark the rows that each scheme tests on. Where two apply, each has half of the `share`."""
    groups, periods, held = dependence.groups, dependence.periods, {}
    by_entity = bool(dependence.entities) and groups is not None and _are_spread(groups, codes)
    if periods is not None:
        start = _first_tested(periods, codes, 1 - share / (1 + by_entity))
        if start is not None:
            held[Scheme("time", dependence.time)] = periods >= start
        elif not by_entity and _are_spread(periods, codes):
            days = stratified_holdout(codes, share, rng, periods - UNTESTED)
            held[Scheme("periods", dependence.time)] = days
        if start is None:
            text = "The holdout cannot be the latest periods: one side would lack a class."
            notes.append(Note("holdout-not-forward", text, "warning", options=["time"]))
    if by_entity:
        marked = stratified_holdout(codes, share / (1 + len(held)), rng, groups)
        held[Scheme("entity", dependence.entities)] = marked
    copies = None if dependence.entities else groups
    return held or {Scheme("rows"): stratified_holdout(codes, share, rng, copies)}


def inner_groups(scheme: Scheme, dependence: Dependence) -> Ints | None:
    """Return the groups that a method must keep whole when it holds rows out to stop early."""
    periods = dependence.periods
    if scheme.kind in ("time", "periods") and periods is not None and periods.max() >= _FEW_GROUPS:
        return periods - UNTESTED
    return dependence.groups


def _grouped(codes: Ints, n_folds: int, rng: np.random.Generator, groups: Ints | None) -> Splits:
    return Splits.of(stratified_folds(codes, n_folds, rng, groups))


def _main_classes(codes: Ints) -> Ints:
    """Return the two largest classes. Unless both are on either side, a split shows nothing."""
    counts = np.bincount(codes)
    return np.argsort(-counts, kind="stable")[: min(2, np.count_nonzero(counts))]


def _are_spread(groups: Ints, codes: Ints) -> bool:
    return all(np.ptp(groups[codes == code]) > 0 for code in _main_classes(codes))


def _first_tested(periods: Ints, codes: Ints, share: float) -> int | None:
    """Return the period, after about `share` of the rows, that leaves enough on either side."""

    def before(rows: Ints) -> Ints:
        return np.bincount(rows - UNTESTED, minlength=periods.max() + 2).cumsum()[:-1]

    earlier = before(periods) / len(periods)
    usable = earlier <= max(_MOST_FIRST_SHARE, (1 + share) / 2)
    usable[: periods[periods != UNTESTED].min(initial=periods.max()) + 1] = False
    for code in _main_classes(codes):
        own = periods[codes == code]
        usable &= np.minimum(before(own), len(own) - before(own)) >= _FEWEST_CLASS_ROWS
    # Of several starts that are as near, the last is a period that has rows.
    distance = np.where(usable, np.abs(earlier - share), np.inf)[::-1]
    return len(usable) - 1 - int(distance.argmin()) if usable.any() else None


def _can_group(
    scheme: Scheme, groups: Ints, codes: Ints, names: list[str], notes: list[Note]
) -> bool:
    """Tell whether whole groups can be held out, and warn of what that cannot show."""
    part, columns = (
        "entity" if scheme.kind == "entity" else "time",
        listed(list(map(quoted, scheme.columns))),
    )
    own = {code: groups[codes == code] for code in np.unique(codes)}
    lone = listed([names[code] for code, each in own.items() if len(each) > 1 and not np.ptp(each)])
    if not _are_spread(groups, codes):
        text = (
            f"One value of {columns} holds every row of {lone or 'a class'}, so nothing can be "
            f"tested on {scheme.tested_on}. Expect far less there than these figures say."
        )
        notes.append(Note(f"{part}-not-held-out", text, "warning", options=[part]))
        return False
    if lone:
        text = (
            f"One value of {columns} holds every row of {lone}, which therefore cannot be both "
            "learned and tested."
        )
        notes.append(Note("class-in-one-group", text, "warning", options=[part]))
    if (n_groups := len(np.unique(groups))) < _FEW_GROUPS:
        text = f"The figures for {scheme.tested_on} are rough: they rest on {n_groups} of them."
        notes.append(Note("few-groups", text, "warning", options=[part]))
    return True


def _forward_notes(
    scheme: Scheme, splits: Splits, periods: Ints, codes: Ints, names: list[str]
) -> list[Note]:
    notes = []
    if len(np.unique(periods[splits.tested])) == 1:
        text = f"The figures for {scheme.tested_on} are rough: only the last could be tested."
        notes.append(Note("few-periods", text, "warning", options=["time"]))
    if n_blank := int((periods == UNTESTED).sum()):
        text = f"Validation by time never tests the {counted(n_blank, 'row')} with no time."
        notes.append(Note("blank-times", text))
    last = splits.train(splits.n_folds - 1)
    missed = np.setdiff1d(codes, np.intersect1d(codes[last], codes[splits.tested]))
    if len(missed):
        text = (
            f"Validation by time cannot both learn and test {listed([names[c] for c in missed])}, "
            f"whose rows are all early or all late. {option('time', 'none')} turns it off."
        )
        notes.append(Note("class-in-one-period", text, "warning"))
    return notes
