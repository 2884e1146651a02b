"""The tables that the page and the terminal share."""

import polars as pl

from rarebird.core.words import counted
from rarebird.forecasting.calendar import QUARTER, YEAR
from rarebird.jobs.forecast.excess import SILENT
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
    "weighted_precision": "Weighted precision",
    "weighted_recall": "Weighted recall",
    "weighted_f1": "Weighted F1",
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


def whole(column: str | pl.Expr) -> pl.Expr:
    return (pl.col(column) if isinstance(column, str) else column).round().cast(pl.Int64)


def period_text(result: Outlook, column: str = "period") -> pl.Expr:
    step = result.panel.calendar.step
    shown = {YEAR: "%Y", QUARTER: "Q%q %Y"}.get(step, "%b %Y" if step.months else "%-d %b %Y")
    return pl.col(column).dt.strftime(shown)


def ranking(result: Outlook, most: int, *, brief: bool = False) -> Grid:
    """Rank the areas by their highest chance of an outbreak. `brief` suits a bulletin."""
    rows = by_risk(result.rows).head(most)
    columns: dict[str, pl.Expr | pl.Series] = {
        "Area": result.panel.labelled(rows["area"]),
        "Level": pl.col("level"),
        "Chance, %": pl.when(pl.col("level") != SILENT).then(chance()),
        "When": period_text(result),
    }
    if brief or "drivers" not in rows.columns:
        latest = pl.Series(result.panel.observed()[-1], nan_to_null=True)
        columns["Latest"] = whole(pl.col("area").replace_strict(result.panel.areas, latest))
    if has_quantiles(result):
        ranges = [f"{low:,.0f} to {high:,.0f}" for low, high in rows["q0.1", "q0.9"].rows()]
        columns |= {"Forecast": whole("q0.5"), "80% range": pl.Series(ranges)}
        if (population := result.panel.population) is not None and not brief:
            people = pl.Series(population[-1], nan_to_null=True)
            own = rows["area"].replace_strict(result.panel.areas, people)
            columns["Per 100,000"] = (pl.col("q0.5") / own * 1e5).round(1)
    columns["Threshold"] = whole(pl.col("threshold").floor())
    if "drivers" in rows.columns and not brief:
        columns["Main drivers"] = pl.col("drivers")
    marked = tuple((rows["level"] == result.levels[-1]).arg_true())
    if brief:
        span = counted(result.horizon, result.panel.calendar.step.noun).removeprefix("1 ")
        title = f"The highest chances of an outbreak in the next {span}"
        return Grid(rows.select(**columns), title, marked=marked, grouped=True)
    left = result.panel.n_areas - rows.height
    caption = f"Each area at its riskiest horizon. {result.outbreak_rule}"
    caption += f" {counted(left, 'area')} of lower risk not shown." if left else ""
    return Grid(rows.select(**columns), "Areas by risk", caption, marked, grouped=True)


def skill_overall(result: Outlook, skill: Skill) -> Grid:
    origins = result.backtest["origin"]
    span = f"{counted(origins.n_unique(), 'origin')}, {origins[0]} to {origins[-1]}"
    if skill.score == "f1":
        caption = (
            "Precision, recall and F1 are means over the classes, plain or weighted by how often "
            "each occurred. MAE and RMSE are those of the probabilities."
        )
    else:
        own = skill.overall.row(0, named=True)
        caption = (
            "WIS is the error of the whole forecast range, in cases; lower is better. An alarm "
            f"here is a high level: the model raised {own['alarms']:,}, and "
            f"{own['outbreaks']:,} of its {own['forecasts']:,} forecasts were of periods that "
            "had an outbreak."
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
    caption += " All use the latest counts, not those known at the time." * bool(result.as_of)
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
    in_full = all_scores or "predicted" in result.rows.columns or not has_quantiles(result)
    hidden = () if in_full else _POINT_SCORES
    scores = {
        f"{label}, %" if name in _SHARES else label: (
            percent(pl.col(name)) if name in _SHARES else pl.col(name).cast(pl.Float64).round(2)
        )
        for name, label in _SCORES.items()
        if name in table.columns and name not in hidden
    }
    return table.select(**{key.capitalize(): key for key in keys}, **scores)
