"""The report of a sweep."""

from dataclasses import replace

import altair as alt
import polars as pl

from rarebird.core.words import figure_text
from rarebird.jobs.sweep.options import PROTOCOLS
from rarebird.jobs.sweep.result import StudyResult, SweepResult
from rarebird.reports.charts import PALETTE, chart, data, roc_chart
from rarebird.reports.contrast import contrast_blocks
from rarebird.reports.page import Block, Chart, Page, Section, Text
from rarebird.reports.sweep.brief import auc_grid, best_grid, deciles_grid


def page(result: SweepResult) -> Page:
    studies = result.findings
    overview: list[Block] = [best_grid(studies), curves_chart(studies), deciles_grid(studies)]
    sections = [Section("Side by side" if len(studies) > 1 else "At its best", overview)]
    sections += map(_section, studies)
    return Page(f"Sweep of {result.source_name}", result.summary, sections, result.notes)


def _section(study: StudyResult) -> Section:
    file, method, protocol = study.study
    blocks: list[Block] = [
        Text(f'{method} on {file}. Protocol "{protocol}": {PROTOCOLS[protocol]}.')
    ]
    if study.is_forest:
        blocks += [heat_map(study), trees_chart(study), auc_grid(study)]
    return Section(study.name, blocks + contrast_blocks(study.contrast, study.k))


def curves_chart(studies: list[StudyResult]) -> Chart:
    """Draw every study's ROC curve at its best setting."""
    drawn = roc_chart({f"{one.name} ({figure_text(one.best['auc'])})": one.roc for one in studies})
    if len(studies) == 1:
        return drawn
    config = drawn.spec["config"]
    if len(studies) > len(PALETTE):
        config = config | {"range": {"category": {"scheme": "tableau20"}}}
    return replace(drawn, spec=drawn.spec | {"height": 420, "config": config}, wide=True)


def heat_map(study: StudyResult) -> Chart:
    """Shade the grid by mean AUC, with the best pair outlined."""
    x = alt.X("trees:O", title="Trees", axis=alt.Axis(labelAngle=0))
    y = alt.Y("sample_size:O", title="Rows per tree")
    colour = alt.Color("auc:Q", title="Mean AUC", scale=alt.Scale(scheme="blues"))
    cells = alt.Chart(data(study.grid)).mark_rect().encode(x, y, colour, tooltip=_tooltip())
    best = alt.Chart(data(pl.DataFrame([study.best]))).encode(x, y)
    outline = best.mark_rect(filled=False, stroke=PALETTE[1], strokeWidth=3)
    return chart("The grid", cells + outline, "The outline marks the best pair, with hindsight.")


def trees_chart(study: StudyResult) -> Chart:
    """Draw AUC against the number of trees, with a line and a band for each sample size."""
    auc, spread = pl.col("auc"), pl.col("auc_sd")
    points = study.grid.with_columns(low=auc - spread, high=(auc + spread).clip(upper_bound=1))
    colour = alt.Color("sample_size:N", title="Rows per tree", legend=alt.Legend(symbolOpacity=1))
    base = alt.Chart(data(points)).encode(alt.X("trees:Q", title="Trees"), colour)
    scale = alt.Scale(zero=False)
    bands = base.mark_area(opacity=0.1).encode(
        alt.Y("low:Q", title="AUC", scale=scale), alt.Y2("high:Q")
    )
    lines = base.mark_line(point=True).encode(alt.Y("auc:Q", title="AUC"), tooltip=_tooltip())
    caption = "Lines are means over the runs, and bands one standard deviation."
    return chart("AUC as trees are added", bands + lines, caption)


def _tooltip() -> list[alt.Tooltip]:
    return [
        alt.Tooltip("trees:Q", title="Trees"),
        alt.Tooltip("sample_size:Q", title="Rows per tree"),
        alt.Tooltip("auc:Q", title="Mean AUC", format=".3f"),
        alt.Tooltip("auc_sd:Q", title="Standard deviation", format=".3f"),
    ]
