"""The tables that the page and the terminal share."""

import polars as pl

from rarebird.core.words import counted
from rarebird.jobs.forecast.result import Outlook, by_risk
from rarebird.jobs.forecast.skill import Skill
from rarebird.reports.page import Grid

_SCORES = {
    "wis": "WIS",
    "mae": "MAE",
    "mse": "MSE",
    "rmse": "RMSE",
    "correlation": "Correlation",
    "r2": "R²",
    "nse": "NSE",
    "cover80": "In 80% range",
    "cover95": "In 95% range",
    "alarm_precision": "Alarm precision",
    "alarm_recall": "Alarm recall",
    "accuracy": "Accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
}
_SHARES = ("cover80", "cover95", "alarm_precision", "alarm_recall")
_POINT_SCORES = ("mse", "rmse", "correlation", "r2", "nse")


def has_quantiles(result: Outlook) -> bool:
    return not result.rows["q0.5"].has_nulls()


def percent(share: pl.Expr) -> pl.Expr:
    return (share * 100).round().cast(pl.Int64)


def chance() -> pl.Expr:
    """Round down, so that 49.6% does not read as 50% beside a level that needs 50%."""
    return (pl.col("p_outbreak") * 100 + 1e-9).floor().clip(0, 99).cast(pl.Int64)


def period_text(result: Outlook) -> pl.Expr:
    return pl.col("period").dt.strftime(
        "%b %Y" if result.panel.calendar.step.months else "%-d %b %Y"
    )


def ranking(result: Outlook, most: int) -> Grid:
    """Rank the areas by their highest chance of an outbreak."""
    rows = by_risk(result.rows).head(most)
    latest = pl.Series(result.panel.observed()[-1], nan_to_null=True).round().cast(pl.Int64)
    whole = [pl.col(name).cast(pl.Int64) for name in ("q0.5", "q0.1", "q0.9", "threshold")]
    columns: dict[str, pl.Expr | pl.Series] = {
        "Area": result.panel.labelled(rows["area"]),
        "Level": pl.col("level"),
        "Chance, %": chance(),
        "When": period_text(result),
        "Latest": rows["area"].replace_strict(result.panel.areas, latest),
    }
    if has_quantiles(result):
        columns |= {"Forecast": whole[0], "80% range": pl.format("{} to {}", *whole[1:3])}
        if (population := result.panel.population) is not None:
            people = pl.Series(population[-1], nan_to_null=True)
            own = rows["area"].replace_strict(result.panel.areas, people)
            columns["Per 100,000"] = (pl.col("q0.5") / own * 1e5).round(1)
    columns["Threshold"] = whole[3]
    if "drivers" in rows.columns:
        columns["Main drivers"] = pl.col("drivers")
    left = result.panel.n_areas - rows.height
    caption = f"Each area at its riskiest horizon. {result.outbreak_rule}"
    caption += f" {counted(left, 'area')} of lower risk not shown." if left else ""
    marked = tuple((rows["level"] == result.levels[-1]).arg_true())
    return Grid(rows.select(**columns), "Areas by risk", caption, marked)


def skill_overall(result: Outlook, skill: Skill) -> Grid:
    origins = result.backtest["origin"]
    span = f"{counted(origins.n_unique(), 'origin')}, {origins[0]} to {origins[-1]}"
    if skill.score == "f1":
        caption = "Precision, recall and F1 are means over the classes."
    else:
        own = skill.overall.row(0, named=True)
        caption = (
            "WIS is the error of the whole forecast range, in cases; lower is better. An alarm is "
            f"a high level: the model raised {own['alarms']:,}, and {own['outbreaks']:,} of its "
            f"{own['forecasts']:,} forecasts were of periods that had an outbreak."
        )
    caption += " Persistence repeats the last count; seasonal repeats past years."
    return Grid(_scores(result, skill.overall, ["model"]), f"Backtest: {span}", caption)


def skill_by_horizon(result: Outlook, skill: Skill) -> Grid:
    table = skill.by_horizon.sort("horizon", maintain_order=True)
    marked = tuple((table["model"] == skill.model).arg_true())
    return Grid(_scores(result, table, ["horizon", "model"]), "By horizon", marked=marked)


def skill_by_class(result: Outlook, skill: Skill) -> Grid:
    rows = [
        (level, own["model"], *(own[f"{score}_{level}"] for score in ("precision", "recall", "f1")))
        for level in result.levels[::-1]
        for own in skill.overall.to_dicts()
    ]
    table = pl.DataFrame(rows, ["level", "model", "precision", "recall", "f1"], orient="row")
    return Grid(_scores(result, table, ["level", "model"]), "By level")


def skill_by_area(result: Outlook, skill: Skill, most: int) -> Grid:
    """One row for each area, with the areas where a baseline won first."""
    own, *baselines = skill.by_area.partition_by("model")
    scores = _scores(result, own.with_columns(area=result.panel.labelled(own["area"])), ["area"])
    name = _SCORES[skill.score]
    for position, other in enumerate(baselines):
        column = other[skill.score].round(2).alias(f"{other['model'][0].capitalize()} {name}")
        scores.insert_column(scores.columns.index(name) + 1 + position, column)
    losses = pl.DataFrame({t["model"][0]: t[skill.score] for t in (own, *baselines)})
    losses = losses if skill.score == "wis" else losses.select(-pl.all() + 1)
    behind = losses.select(
        (pl.nth(0) + 1e-9) / (pl.min_horizontal(pl.nth(1, 2)) + 1e-9)
    ).to_series()
    order = behind.arg_sort(descending=True).head(most)
    caption = "Weakest first. A baseline did better in any marked area."
    caption += f" The first {most:,} of {len(own):,} areas." if len(own) > most else ""
    return Grid(scores[order], "By area", caption, tuple((behind[order] > 1).arg_true()))


def comparison(result: Outlook, table: pl.DataFrame, most: int) -> Grid:
    shown = table.head(most).with_columns(
        select=pl.col("select").replace_strict({True: "yes", False: "no"})
    )
    scores = _scores(result, shown.drop(_SHARES, strict=False), table.columns[:5], all_scores=True)
    noun = result.panel.calendar.step.noun
    caption = (
        f"{len(shown):,} of {len(table):,} rows, best first. Each is fitted once, at the "
        f"backtest's first origin, and scored {counted(result.horizon, noun)} ahead. The best of "
        "many is flattered by luck."
    )
    return Grid(scores, "Comparison", caption)


def stations(result: Outlook, most: int) -> Grid:
    """List each area's stations. Stand-ins that supplied under 5% of its periods are left out."""
    table = (
        result.stations.filter(
            (pl.col("share") >= 0.05)
            | (pl.col("share") == pl.col("share").max().over("area", "variable"))
        )
        .group_by("area", "station", maintain_order=True)
        .agg(pl.col("km").first(), pl.col("share").mean(), pl.col("variable").str.join(", "))
        .sort("area", "km")
        .select(
            Area="area",
            Station="station",
            **{"Distance, km": pl.col("km").round().cast(pl.Int64)},
            **{"Periods, %": percent(pl.col("share"))},
            Variables="variable",
        )
    )
    caption = "In each period an area takes the nearest station that has a reading."
    caption += f" The first {most:,} of {len(table):,} rows." if len(table) > most else ""
    return Grid(table.head(most), "Stations used", caption)


def _scores(
    result: Outlook, table: pl.DataFrame, keys: list[str], *, all_scores: bool = False
) -> pl.DataFrame:
    hidden = () if all_scores or "predicted" in result.rows.columns else _POINT_SCORES
    scores = {
        f"{label}, %" if name in _SHARES else label: (
            percent(pl.col(name)) if name in _SHARES else pl.col(name).cast(pl.Float64).round(2)
        )
        for name, label in _SCORES.items()
        if name in table.columns and name not in hidden
    }
    return table.select(**{key.capitalize(): key for key in keys}, **scores)
