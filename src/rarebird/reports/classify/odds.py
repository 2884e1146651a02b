"""The table of odds ratios, for the terminal and the report alike."""

import polars as pl

from rarebird.jobs.classify.result import ClassifyResult
from rarebird.reports.page import Grid
from rarebird.tables.text import quoted


def odds_grids(result: ClassifyResult, limit: int) -> list[Grid]:
    """Tabulate the `limit` most telling odds ratios, if logistic regression has a part."""
    ratios, metrics = result.odds_ratios, result.metrics
    if ratios is None or ratios.is_empty():
        return []
    shown = ratios.head(limit)
    texts = [
        f"{ratio:,.0f}" if 100 <= ratio < 1e6 else f"{ratio:#.3g}" for ratio in shown["odds_ratio"]
    ]
    frame = shown.drop("odds_ratio").with_columns(pl.Series("odds ratio", texts))
    whose = f"the class against {quoted(metrics['baseline_class'])}"
    if len(result.model.labels) == 2:
        frame, whose = frame.drop("class"), quoted(metrics["positive"])
    caption = (
        f"How a change multiplies the odds of {whose}, with the other columns held still. They "
        "show association, not cause, and are drawn toward 1 where the evidence is thin."
    )
    if metrics["method"] != "logistic":
        caption += f" They are those of logistic regression, one part of the {metrics['method']}."
    if len(shown) < len(ratios):
        caption += f" These are the {len(shown)} most telling of {len(ratios):,}."
    return [Grid(frame, "Odds ratios", caption, figures=("odds ratio",))]
