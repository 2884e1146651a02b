"""The report of a detection."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from markupsafe import Markup

from rarebird.evaluation.ranking import Tally
from rarebird.jobs.contrast import contrast
from rarebird.jobs.detect.result import DetectResult
from rarebird.jobs.detect.summary import ScoredRows
from rarebird.model.detector import FLAG, RANK, REASON_BREAK
from rarebird.reports.charts import precision_recall_chart, roc_chart
from rarebird.reports.confusion import confusion_chart
from rarebird.reports.contrast import contrast_blocks
from rarebird.reports.detect.brief import CLASSES, label_figures, ranked_grid
from rarebird.reports.detect.charts import scatter_chart, score_chart
from rarebird.reports.detect.findings import findings_blocks, leading_columns
from rarebird.reports.detect.places import places
from rarebird.reports.detect.timeline import timeline_charts
from rarebird.reports.page import Block, Drawing, Figures, Grid, Page, Section, Text
from rarebird.tables.schema import DurationForm

_DRAWN_ROWS = 100
_DRAWN_COLUMNS = 4
_OPEN_ROWS = 3
_TABLE_COLUMNS = 60


def page(result: DetectResult) -> Page:
    summary, title = result.score_summary, f"Unusual rows in {result.source_name}"
    if not summary.n_rows:
        return Page(title, result.summary, [], result.notes)
    explained = _explained_rows(result)
    reasons = result.model.explain(explained.features)
    k = max(min(result.top, summary.n_rows // 2), 1)
    differences = contrast(
        summary.top.features[:k], summary.bottom.features[:k], _population(result)
    )
    blamed = reasons.filter(pl.col("row") < result.top)["column"].unique(maintain_order=True)
    ordered = leading_columns(result, blamed.to_list(), summary.top.rows.columns)
    columns = list(ordered.values())[:_TABLE_COLUMNS]
    sections = [
        Section("", [_figures(result)]),
        Section("Findings", findings_blocks(result)),
        Section("Timeline", list(timeline_charts(result.ranked_findings))),
        Section("", _overview(result, reasons, differences)),
        Section("The most unusual rows", [ranked_grid(result, summary.top[: result.top], columns)]),
        Section("Why they are unusual", _explanations(result, explained, reasons)),
        *_label_sections(result),
        Section("The strangest beside the most ordinary", contrast_blocks(differences, k)),
        Section(
            "The most ordinary rows", [ranked_grid(result, summary.bottom[:10], columns, why=False)]
        ),
    ]
    return Page(title, result.summary, [s for s in sections if s.blocks], result.notes)


def _explained_rows(result: DetectResult) -> ScoredRows:
    """Return the top rows, and further flagged ones up to a limit."""
    count = max(min(result.score_summary.n_flagged, _DRAWN_ROWS), result.top)
    return (result.scored or result.score_summary.top).top(count)


def _population(result: DetectResult) -> pl.DataFrame:
    """Return all rows where that is quick, so that a rare category shows its true share."""
    small = result.scored is not None and len(result.scored) <= 50_000
    rows = result.scored if small and result.scored else result.score_summary.sample
    return rows.features.drop(result.model.schema.unmodelled, strict=False)


def _figures(result: DetectResult) -> Figures:
    return Figures(
        {
            "Rows": f"{result.score_summary.n_rows:,}",
            "Findings": f"{len(result.ranked_findings):,}",
            "Flagged": f"{result.score_summary.n_flagged:,}",
            "Columns used": f"{len(result.model.columns):,}",
            "Method": result.model.method,
        },
        role="flag-count",
    )


def _overview(
    result: DetectResult, reasons: pl.DataFrame, differences: pl.DataFrame
) -> list[Block]:
    share = pl.col("weight") / pl.col("weight").sum().over("row")
    weights = reasons.with_columns(share.fill_nan(0)).group_by("column").agg(pl.col("weight").sum())
    by_reasons = weights.sort("weight", "column", descending=True)["column"]
    dtypes = result.score_summary.top.features.schema
    informative = [
        name
        for name in dict.fromkeys([*by_reasons, *differences["column"]])
        if name in dtypes and not dtypes[name].is_temporal()
    ]
    informative.sort(key=lambda name: not dtypes[name].is_numeric())
    if not informative:
        return [score_chart(result)]
    return [score_chart(result), scatter_chart(result, informative[0], [*informative, None][1])]


def _explanations(
    result: DetectResult, explained: ScoredRows, reasons: pl.DataFrame
) -> list[Block]:
    by_row = reasons.partition_by("row", as_dict=True)
    population, n_flagged = _population(result), result.score_summary.n_flagged
    cards = [
        _row_card(
            explained[row : row + 1], lines, population, row < _OPEN_ROWS, result.model.durations
        )
        for (row,), lines in sorted(by_row.items())[: min(n_flagged or result.top, _DRAWN_ROWS)]
    ]
    which = "flagged row" if explained.added[FLAG].any() else "top row"
    caption = "Open a row to see its cells, in orange, among their columns' values."
    if len(cards) < n_flagged:
        caption += f" These are the first {len(cards)} of {n_flagged:,} flagged rows."
    drawing = Drawing(
        f"Each {which} against its columns", Markup().join(cards), caption, role="rows"
    )
    return [drawing]


def _row_card(
    row: ScoredRows,
    lines: pl.DataFrame,
    population: pl.DataFrame,
    is_open: bool,
    durations: Mapping[str, DurationForm],
) -> Markup:
    reason = REASON_BREAK.join(lines["reason"])
    named = [name for name in lines["column"] if name in population.columns]
    mentioned = [name for name in population.columns if f" {name} " in reason]
    shown = list(dict.fromkeys([*named, *mentioned, *population.columns]))
    template = Markup(
        '<details class="row"{}>'
        "<summary><b>{}.</b> <strong>Row {}</strong> {}</summary>{}</details>"
    )
    return template.format(
        Markup(" open" * is_open),
        row.added[RANK][0],
        row.positions[0] + 1,
        reason,
        places(row.features, population, shown[: max(len(named), _DRAWN_COLUMNS)], durations),
    )


def _label_sections(result: DetectResult) -> list[Section]:
    evaluation = result.score_summary.evaluation
    if evaluation is None:
        return []
    tally, weighted = evaluation.tally, evaluation.normal_weight != 1
    blocks: list[Block] = [
        Text(
            f"{np.sum(tally.positives):,} of the {np.sum(tally.rows):,} rows judged have "
            f"{evaluation.column} = {evaluation.positive}. The label was not a feature."
            + weighted
            * " Normal test rows are weighted to their share of the file."
        ),
        label_figures(result),
    ]
    if tally.has_both_classes:
        method = result.model.method
        blocks.append(roc_chart({method: tally.roc_curve()}))
        blocks.append(
            precision_recall_chart({method: tally.precision_recall_curve()}, tally.prevalence)
        )
    blocks.append(confusion_chart(evaluation.confusion.counts, CLASSES))
    if tally.has_both_classes:
        blocks.append(_review_effort(tally))
    return [Section("Against the label", blocks)]


def _review_effort(tally: Tally) -> Grid:
    n_rows, n_anomalies = int(tally.rows.sum()), int(tally.positives.sum())
    sizes = sorted(
        {max(round(n_rows * share), 1) for share in (0.001, 0.005, 0.01, 0.02, 0.05, 0.1)}
    )
    found = [tally.precision_at(size) * size for size in sizes]
    frame = pl.DataFrame(
        {
            "top rows": sizes,
            "anomalies found": [round(count) for count in found],
            "precision": [round(count / size, 3) for count, size in zip(found, sizes, strict=True)],
            "recall": [round(count / n_anomalies, 3) for count in found],
        }
    )
    return Grid(frame, "What reviewing from the top would find", wide=False)
