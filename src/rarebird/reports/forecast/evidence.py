"""Charts of what lies behind a forecast: its track record, the climate and the patients."""

import altair as alt
import polars as pl

from rarebird.core.words import counted
from rarebird.forecasting.lags.features import climate_correlations
from rarebird.forecasting.panel import Panel
from rarebird.jobs.forecast.result import Outlook
from rarebird.jobs.forecast.skill import Skill
from rarebird.reports.charts import BLUE, GREY, ORANGE, PALETTE, chart, data
from rarebird.reports.forecast.fans import INK, period_axis
from rarebird.reports.page import Chart


def skill_chart(skill: Skill, noun: str) -> Chart:
    models = skill.overall["model"].to_list()
    title = "WIS (lower is better)" if skill.score == "wis" else "F1 (higher is better)"
    drawn = (
        alt.Chart(data(skill.by_horizon.select("model", "horizon", score=skill.score)))
        .mark_bar()
        .encode(
            alt.X("horizon:O", title=f"{noun.capitalize()}s ahead", axis=alt.Axis(labelAngle=0)),
            alt.Y("score:Q", title=title),
            alt.XOffset("model:N", sort=models),
            alt.Color(
                "model:N", title=None, scale=alt.Scale(domain=models, range=[BLUE, GREY, "#cfd6dd"])
            ),
            tooltip=["model:N", alt.Tooltip("score:Q", format=".3~r")],
        )
    )
    return chart("The model beside the baselines", drawn)


def track_record(result: Outlook) -> Chart:
    """Plot the forecasts one period ahead against the observed counts, summed over the areas."""
    noun = result.panel.calendar.step.noun
    summed = result.panel.areas.filter(result.panel.in_total)
    totals = (
        result.backtest.filter(pl.col("area").is_in(summed.to_list()), horizon=1)
        .drop_nulls("observed")
        .group_by("period")
        .agg(observed=pl.col("observed").sum(), forecast=pl.col("q0.5").sum())
        .unpivot(index="period", variable_name="series", value_name="cases")
        .sort("series", "period")
    )
    colours = alt.Scale(domain=["observed", "forecast"], range=[INK, BLUE])
    drawn = (
        alt.Chart(data(totals))
        .mark_line(point=True)
        .encode(
            period_axis(totals["period"]),
            alt.Y("cases:Q", title="Cases, all areas"),
            alt.Color("series:N", title=None, scale=colours),
            tooltip=["series:N", "cases:Q"],
        )
    )
    caption = "The sum of the areas' medians, which tends to fall below the total."
    return chart(f"Forecasts made {counted(1, noun)} ahead", drawn, caption)


def climate_chart(panel: Panel) -> Chart:
    step = panel.calendar.step
    table = climate_correlations(panel, 6 if step.months else 12)
    base = alt.Chart(data(table.with_columns(pl.col("correlation").round(2) + 0.0))).encode(
        alt.X("lag:O", title=f"{step.noun.capitalize()}s earlier", axis=alt.Axis(labelAngle=0)),
        alt.Y("variable:N", title=None, sort=list(panel.climate), axis=alt.Axis(labelLimit=260)),
    )
    scale = alt.Scale(domain=[-1, 0, 1], range=[BLUE, "#ffffff", ORANGE], interpolate="rgb")
    cells = base.mark_rect(stroke="white").encode(
        alt.Color("correlation:Q", scale=scale, legend=None)
    )
    labels = base.mark_text(color=INK).encode(alt.Text("correlation:Q", format=".2f"))
    caption = (
        "Correlation of log cases with each variable, within areas. It includes the seasonal cycle "
        "that they share, so it shows timing rather than cause."
    )
    height = 30 * len(panel.climate)
    return chart("Cases and earlier climate", cells + labels, caption, wide=True, height=height)


def patients_chart(patients: pl.DataFrame) -> Chart:
    ages = patients["age"].unique(maintain_order=True).to_list()
    drawn = (
        alt.Chart(data(patients))
        .mark_bar()
        .encode(
            alt.X(
                "age:N", title="Age", sort=ages, axis=alt.Axis(labelAngle=-45, labelOverlap=True)
            ),
            alt.Y("cases:Q", title="Cases"),
            alt.XOffset("sex:N"),
            alt.Color(
                "sex:N", title="Sex", scale=alt.Scale(range=[*PALETTE[:2], GREY, *PALETTE[2:]])
            ),
            tooltip=["age:N", "sex:N", "cases:Q"],
        )
    )
    return chart("Cases by age and sex", drawn)
