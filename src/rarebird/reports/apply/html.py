"""The report of a classifier's predictions for new rows."""

import altair as alt
import polars as pl

from rarebird.jobs.apply.classes import ApplyResult
from rarebird.model.explanation import REASONS
from rarebird.reports.apply.brief import judgement_figures
from rarebird.reports.charts import chart, data
from rarebird.reports.confusion import confusion_chart
from rarebird.reports.findings import findings_grid
from rarebird.reports.likeliest import likeliest_grid
from rarebird.reports.page import Block, Figures, Grid, Page, Section


def page(result: ApplyResult) -> Page:
    counts = result.metrics["predicted"]
    bars = alt.Chart(data(pl.DataFrame({"name": list(counts), "rows": list(counts.values())})))
    drawn = bars.mark_bar().encode(
        alt.X("rows:Q", title="Rows"),
        alt.Y("name:N", title=None, sort=list(counts)),
        tooltip="rows:Q",
    )
    overview: list[Block] = [
        Figures({"Rows": f"{result.metrics['rows']:,}", "Method": result.model.method}),
        chart("Predicted classes", drawn, wide=True, height=30 * len(counts) + 50),
    ]
    likeliest = likeliest_grid(result.likeliest, result.model, result.positive, result.lines)
    whole = Grid(result.likeliest.drop(REASONS), "The same rows in full", role="rows")
    sections = [Section("", [*findings_grid(result), *overview])]
    if judged := result.judgement:
        confusion = confusion_chart(judged.assessment.confusion, judged.class_names)
        sections.append(Section(f"Against {judged.label}", [judgement_figures(judged), confusion]))
    sections.append(Section("Rows to look at", [likeliest, whole]))
    return Page(f"Predictions for {result.source_name}", result.summary, sections, result.notes)
