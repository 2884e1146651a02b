"""A lag model's features, coefficients or tree, and its confusion matrix."""

import polars as pl

from rarebird.core.words import counted
from rarebird.jobs.forecast.result import Outlook
from rarebird.jobs.forecast.study import POOLED, LagStudy
from rarebird.reports.page import Block, Grid, Text

_TREES = 3
_TREE_LINES = 60
_HEADINGS = {"mae": "MAE", "rmse": "RMSE", "f1": "F1"}


def model_blocks(result: Outlook, most: int) -> list[Block]:
    if (study := result.study) is None:
        return []
    blocks: list[Block] = [terms_grid(result, study, most)]
    trees = [(area, text) for (area, horizon), text in study.trees.items() if horizon == 1]
    for area, text in trees[:_TREES]:
        lines = text.strip().splitlines()
        rest = [f"... and {counted(len(lines) - _TREE_LINES, 'more line')}"]
        shown = lines[:_TREE_LINES] + rest * (len(lines) > _TREE_LINES)
        whose = "all areas" if area == POOLED else area
        lead = f"The tree for {whose}, {_ahead(result)}. Its leaves count rebalanced rows."
        blocks += [Text(lead), Text("\n".join(shown), code=True)]
    if len(trees) > _TREES:
        blocks.append(Text(f"{counted(len(trees) - _TREES, 'more tree')} not shown."))
    if study.selection is not None:
        blocks.append(_selection_grid(study.selection, most))
    return blocks


def terms_grid(result: Outlook, study: LagStudy, most: int) -> Grid:
    terms = study.terms.filter(horizon=1)
    shown = terms.head(most)
    columns = {
        "Correlation": _texts(shown["correlation"], ".2f"),
        "p": _texts(shown["p_value"], ".3f").replace("0.000", "<0.001"),
    }
    caption = "The features that vary in the training periods."
    if study.level is not None:
        caption = f"The features whose correlation with the target has p ≤ {study.level:g}."
    caption += " Neighbouring periods are not independent, so p-values overstate the evidence."
    if shown["coefficient"].count():
        columns["Coefficient"] = _texts(shown["coefficient"], ".4g")
        caption += " Coefficients are per unit of each feature"
        caption += ", with counts as log(1 + count)." if result.method == "log-linear" else "."
    caption += f" The first {most:,} of {len(terms):,} rows." if len(terms) > most else ""
    frame = shown.select(Area="area", Feature="feature", **columns)
    return Grid(frame, f"The model's features, {_ahead(result)}", caption, figures=tuple(columns))


def confusion_grids(result: Outlook) -> list[Grid]:
    if result.skill is None or (confusion := result.skill.confusion) is None:
        return []
    headings = {"observed": "Observed"} | {name: f"Forecast {name}" for name in result.levels}
    return [Grid(confusion.rename(headings), "Confusion matrix", "All horizons.", grouped=True)]


def _selection_grid(scores: pl.DataFrame, most: int) -> Grid:
    kept, every = scores.columns[1:3]
    better = (
        scores[kept] < scores[every] if kept.startswith("mae") else scores[kept] > scores[every]
    )
    headings = {"area": "Area"}
    for name in scores.columns[1:]:
        score, which = name.split("_")
        headings[name] = f"{_HEADINGS.get(score, score.capitalize())}, {which}"
    shown = scores.head(most).with_columns(pl.selectors.float().round(2)).rename(headings)
    caption = (
        "The backtest with the selected features and with all. Selection did better in "
        f"{better.sum():,} of {counted(len(scores), 'area')}, which are marked."
    )
    return Grid(shown, "With and without selection", caption, tuple(better.head(most).arg_true()))


def _ahead(result: Outlook) -> str:
    return f"{counted(1, result.panel.calendar.step.noun)} ahead"


def _texts(values: pl.Series, form: str) -> pl.Series:
    return pl.Series(
        ["" if value is None else format(value, form) for value in values], dtype=pl.String
    )
