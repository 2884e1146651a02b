"""A detection in tables and figures, for the terminal and the report alike."""

import polars as pl

from rarebird.core.words import figure_text
from rarebird.jobs.detect.result import DetectResult
from rarebird.jobs.detect.summary import ScoredRows
from rarebird.model.detector import FLAG, RANK, REASONS, SCORE
from rarebird.reports.confusion import confusion_grid
from rarebird.reports.findings import findings_grid
from rarebird.reports.page import Block, Figures, Grid
from rarebird.tables.schema import Role
from rarebird.tables.text import match_names

CLASSES = ("anomaly", "normal")


def brief(result: DetectResult) -> list[Block]:
    evaluation = result.score_summary.evaluation
    shown = result.score_summary.top[: result.top]
    findings = findings_grid(result)
    schema = result.model.schema
    identifiers = [column.name for column in schema.columns if column.role is Role.IDENTIFIER]
    parts = schema.structure.parts
    naming = [*parts.get("key", ()), *parts.get("entity", ()), *identifiers][:1]
    columns = [*naming, *([evaluation.column] if evaluation else [])]
    blocks: list[Block] = [
        *findings,
        ranked_grid(
            result, shown, list(dict.fromkeys(columns)), "The most unusual rows" if findings else ""
        ),
    ]
    if result.fit is not None and result.fit.options.tune:
        names = {"Tuned threshold": "threshold", "Tuned epsilon": "epsilon"}
        metrics = result.metrics
        blocks.append(Figures({n: f"{metrics[k]:.6g}" for n, k in names.items() if k in metrics}))
    if evaluation is not None:
        counts = evaluation.confusion.counts
        blocks += [label_figures(result), confusion_grid(counts, CLASSES)]
    return blocks


def ranked_grid(
    result: DetectResult,
    shown: ScoredRows,
    columns: list[str],
    title: str = "",
    *,
    why: bool = True,
) -> Grid:
    """Tabulate rows by rank, with `columns` of the input. Rows are numbered from 1."""
    flags = shown.added[FLAG]
    lead = {"rank": shown.added[RANK], "row": shown.positions + 1}
    if shown.lines.null_count() < len(shown):
        lead[result.score_summary.line_label] = shown.lines
    lead["score"] = shown.added[SCORE]
    if why:
        lead["flag"] = flags.replace_strict({True: "yes", False: ""}, return_dtype=pl.String)
    own = pl.DataFrame([shown.rows[name] for name in columns if name in shown.rows.columns])
    reasons = {"why": shown.added[REASONS]} if why else {}
    # Reasons lead a wide table and end a narrow one, so that they never need scrolling to.
    parts = (lead | reasons, own) if own.width > 2 else (lead, own, reasons)
    series = []
    for part in parts:
        for column in pl.DataFrame(part):
            clashes = part is not own and column.name in own.columns
            series.append(column.alias(f"({column.name})") if clashes else column)
    places = {int(position) + 1: place for place, position in enumerate(shown.positions)}
    cells = result.cells.filter(pl.col("row").is_in(list(places)))["row", "column"]
    names = match_names(cells["column"].unique(), own.columns)
    suspect = frozenset((places[row], names[name]) for row, name in cells.rows() if name in names)
    marked = tuple(flags.arg_true())
    return Grid(pl.DataFrame(series), title, marked=marked, suspect=suspect, role="rows")


def label_figures(result: DetectResult) -> Figures:
    """Show how the ranking and the flags compare with the label."""
    metrics = result.metrics
    names = {
        "AUROC": "auroc",
        "Average precision": "average_precision",
        f"Precision at {metrics['k']:,}": "precision_at_k",
        "Precision of flags": "precision",
        "Recall of flags": "recall",
        "F1 of flags": "f1",
    }
    return Figures(
        {
            name: "none" if metrics[key] is None else figure_text(metrics[key])
            for name, key in names.items()
        }
    )
