"""The charts of a classification."""

from dataclasses import replace

import altair as alt
import polars as pl

from rarebird.jobs.classify.result import ClassifyResult
from rarebird.reports.charts import (
    BLUE,
    GREY,
    PALETTE,
    chart,
    data,
    precision_recall_chart,
    roc_chart,
)
from rarebird.reports.page import Chart
from rarebird.tables.text import quoted

_MOST_BARS = 10
_BAR_HEIGHT = 22


def curve_charts(result: ClassifyResult) -> list[Chart]:
    """Draw the ROC and precision-recall curves of the class of interest, or of each of several."""
    assessment, positive = result.assessment, result.objective.positive
    # The largest class comes first, as in the tree, so that a class has one colour on the page.
    codes = sorted(assessment.roc_curves, key=lambda code: -assessment.classes[code].rows)
    if len(result.class_names) == 2:
        codes = [code for code in codes if code == positive]
    elif positive in codes[len(PALETTE) :]:
        codes[len(PALETTE) - 1] = positive
    names = {result.class_names[code]: code for code in codes[: len(PALETTE)]}
    if not names:
        return []
    prevalence = assessment.classes[positive].rows / assessment.n_rows
    roc = roc_chart({name: assessment.roc_curves[code] for name, code in names.items()})
    pr = precision_recall_chart({n: assessment.pr_curves[c] for n, c in names.items()}, prevalence)
    whose = quoted(result.class_names[positive])
    return [roc, replace(pr, caption=f"{pr.caption.removesuffix('.')} for {whose}.")]


def comparison_chart(result: ClassifyResult) -> Chart:
    """Draw each method by the figure that they are ranked on."""
    comparison, title, form = result.comparison, "Accuracy", ".1%"
    figure = comparison["accuracy"]
    if result.objective.costs is not None:
        figure, title, form = comparison["cost_per_row"], "Cost per row", ".3g"
    elif result.objective.focused:
        figure = (comparison["f1"] + comparison["pr_area"]) / 2
        title, form = "Mean of F1 and PR area", ".3f"
    bars = _bars(comparison["method"], figure, comparison["kept"], title, form)
    caption = "In cross-validation. The blue method is the one that predicts."
    return chart(
        "How the methods compare", bars, caption, wide=True, height=_height(len(comparison))
    )


def ranking_chart(result: ClassifyResult) -> Chart:
    """Draw the columns with the highest gain ratios."""
    top = result.ranking.head(_MOST_BARS)
    bars = _bars(top["column"], top["gain_ratio"], top["used"], "Gain ratio", ".3f")
    caption = "How much each column, on its own, tells about the target."
    if len(top) < len(result.ranking):
        caption += f" These are the first {len(top)} of {len(result.ranking):,}."
    if not top["used"].all():
        caption += " Grey ones were not selected."
    return chart("Most telling columns", bars, caption, height=_height(len(top)))


def _bars(names: pl.Series, values: pl.Series, lit: pl.Series, title: str, form: str) -> object:
    frame = pl.DataFrame({"name": names, "value": values, "lit": lit})
    axis = alt.Axis(ticks=False, domain=False, labelLimit=180, labelPadding=6)
    base = alt.Chart(data(frame)).encode(
        alt.X(
            "value:Q", title=title, axis=alt.Axis(tickCount=5, format="%" if "%" in form else "~g")
        ),
        alt.Y("name:N", title=None, sort=None, axis=axis),
    )
    colour = alt.condition("datum.lit", alt.value(BLUE), alt.value(GREY))
    labels = base.mark_text(align="left", dx=4, color="#52606d").encode(
        alt.Text("value:Q", format=form)
    )
    return base.mark_bar().encode(color=colour) + labels


def _height(n_bars: int) -> int:
    return _BAR_HEIGHT * max(n_bars, 7) + 40
