"""What a lag model learnt: its features, its coefficients or rules, and what selection gained."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from rarebird.forecasting.lags.base import LagDataset, LagForecaster
from rarebird.forecasting.lags.features import correlations
from rarebird.forecasting.panel import Panel
from rarebird.forecasting.schedule import cutoffs, refits
from rarebird.jobs.forecast.skill import Skill

POOLED, INTERCEPT = "(pooled)", "(intercept)"

_TERMS = {"feature": pl.String} | dict.fromkeys(
    ("correlation", "p_value", "coefficient"), pl.Float64
)


@dataclass(frozen=True)
class LagStudy:
    """The models behind the latest forecast, by `area` (or "(pooled)") and `horizon`.

    `terms` has each feature that a model kept, with its correlation with the target, the p-value
    of that, and a linear model's coefficient. `rules` has the leaves of C4.5's trees, and `trees`
    their text. `level` is the p-value that selection went by, and `selection` each area's backtest
    scores with it and without.
    """

    terms: pl.DataFrame
    rules: pl.DataFrame
    trees: dict[tuple[str, int], str]
    level: float | None
    selection: pl.DataFrame | None

    @classmethod
    def of(cls, model: LagForecaster, horizon: int, selection: pl.DataFrame | None) -> Self:
        latest = np.array([model.panel.n_periods - 1])
        terms, rules, trees = [], [], {}
        for refit in refits(latest, cutoffs(model.panel.calendar, latest), range(1, horizon + 1)):
            for dataset in model.datasets(refit):
                area = POOLED if dataset.area is None else model.panel.labels[dataset.area]
                keys = {"area": pl.lit(area), "horizon": pl.lit(refit.horizon, pl.Int64)}
                own = _terms(model, dataset)
                terms.append(own.with_columns(**keys).select(*keys, *own.columns))
                if (tree := model.tree(dataset, refit)) is not None:
                    trees[area, refit.horizon], leaves = tree
                    rules.append(leaves.with_columns(**keys).select(*keys, *leaves.columns))
        every = pl.concat(rules) if rules else pl.DataFrame(schema={"area": pl.String})
        return cls(pl.concat(terms), every, trees, model.select, selection)


def _terms(model: LagForecaster, dataset: LagDataset) -> pl.DataFrame:
    r, p = correlations(dataset.unfilled, dataset.target)
    line = model.coefficients(dataset) if len(dataset.target) else None
    slopes = [None] * len(r) if line is None else line[1:].tolist()
    rows = list(zip(dataset.names, r.tolist(), p.tolist(), slopes, strict=True))
    rows.sort(key=lambda row: -abs(row[1]))
    intercept = [] if line is None else [(INTERCEPT, None, None, float(line[0]))]
    return pl.DataFrame([*rows, *intercept], _TERMS, orient="row")


def selection_scores(selected: Skill, unselected: Skill, panel: Panel) -> pl.DataFrame:
    """Return each area's scores with selection, beside the same with every feature."""
    names = ("mae", "rmse", "correlation") if selected.score == "wis" else ("f1", "accuracy")
    kept, every = (skill.by_area.filter(model=skill.model) for skill in (selected, unselected))
    columns = [
        table[name].alias(f"{name}_{which}")
        for name in names
        for which, table in (("selected", kept), ("all", every))
    ]
    return pl.DataFrame([panel.labelled(kept["area"]).alias("area"), *columns])
