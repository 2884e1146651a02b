"""The charts of a classification."""

from dataclasses import asdict, replace

import altair as alt
import polars as pl

from rarebird.evaluation.reliability import reliability
from rarebird.jobs.classify.result import ClassifyResult
from rarebird.reports.charts import (
    BLUE,
    GREY,
    PALETTE,
    chart,
    data,
    either,
    precision_recall_chart,
    roc_chart,
)
from rarebird.reports.classify.brief import IMPORTANCE_CAPTION, IMPORTANCE_TITLE
from rarebird.reports.page import Chart
from rarebird.tables.text import quoted

_MOST_BARS = 10
_BAR_HEIGHT = 22
_ROOT_TICKS = (0, 0.01, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1)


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


def reliability_chart(result: ClassifyResult) -> Chart:
    """Draw how often the class of interest turned up, against its predicted probability."""
    tested, code = result.evaluations[0], result.objective.positive
    points = pl.DataFrame(
        map(asdict, reliability(tested.probabilities[:, code], tested.codes == code))
    )
    top = min(1.05 * float(points.select("predicted", "high").to_numpy().max()), 1)
    # Square roots spread out the small probabilities, where most rows of a rare class lie.
    scale = alt.Scale(
        domain=[0, top], type="sqrt" if result.objective.focused else "linear", nice=False
    )
    ticks = [tick for tick in _ROOT_TICKS if tick <= top]
    is_uneven = result.objective.focused and top > 0.1
    axis = alt.Axis(format="~%", minExtent=34, values=ticks if is_uneven else alt.Undefined)
    x = alt.X("predicted:Q", title="Predicted probability", scale=scale, axis=axis)

    def y(name: str) -> alt.Y:
        return alt.Y(f"{name}:Q", title="Share that came true", scale=scale, axis=axis)

    diagonal = alt.Chart(data(pl.DataFrame({"predicted": [0.0, top]})))
    base = alt.Chart(data(points)).encode(x)
    tips = [alt.Tooltip(f"{name}:Q", format=".2%") for name in ("predicted", "observed")]
    drawn = (
        diagonal.mark_line(color=GREY, strokeDash=[4, 4]).encode(x, y("predicted"))
        + base.mark_rule(opacity=0.5).encode(y("low"), alt.Y2("high:Q"))
        + base.mark_circle(size=50, opacity=1).encode(y("observed"), tooltip=[*tips, "rows:Q"])
    )
    caption = (
        f"Rows grouped by their probability of {quoted(result.class_names[code])}, with 95% "
        "intervals. On the dashed line, a probability means what it says."
    )
    return chart("Reliability", drawn, caption)


def comparison_chart(result: ClassifyResult) -> Chart:
    """Draw each method by the figure that they are ranked on."""
    comparison = result.comparison
    figure, title, form = comparison["log_loss"], "Log loss", ".3g"
    if result.objective.costs is not None:
        figure, title = comparison["cost_per_row"], "Cost per row"
    bars = _bars(comparison["method"], figure, comparison["kept"], title, form)
    caption = "In cross-validation; lower is better. The blue method is the one that predicts."
    return chart(
        "How the methods compare", bars, caption, wide=True, height=_height(len(comparison))
    )


def importance_chart(result: ClassifyResult) -> Chart:
    """Draw the columns that the model relies on most."""
    top, caption = result.importance.head(_MOST_BARS), IMPORTANCE_CAPTION
    bars = _bars(top["column"], top["importance"], top["importance"] > 0, "Importance", ".1%")
    if len(top) < len(result.importance):
        caption += f" These are the first {len(top)} of {len(result.importance):,}."
    return chart(IMPORTANCE_TITLE, bars, caption, wide=True, height=_height(len(top)))


def _bars(names: pl.Series, values: pl.Series, lit: pl.Series, title: str, form: str) -> object:
    frame = pl.DataFrame({"name": names, "value": values, "lit": lit})
    axis = alt.Axis(ticks=False, domain=False, labelLimit=180, labelPadding=6)
    base = alt.Chart(data(frame)).encode(
        alt.X(
            "value:Q", title=title, axis=alt.Axis(tickCount=5, format="%" if "%" in form else "~g")
        ),
        alt.Y("name:N", title=None, sort=None, axis=axis),
    )
    colour = either(alt.ColorValue, "datum.lit", BLUE, GREY)
    labels = base.mark_text(align="left", dx=4, color="#52606d").encode(
        alt.Text("value:Q", format=form)
    )
    return base.mark_bar().encode(color=colour) + labels


def _height(n_bars: int) -> int:
    return _BAR_HEIGHT * max(n_bars, 7) + 40
