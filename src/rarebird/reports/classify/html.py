"""The report of a classification."""

import polars as pl

from rarebird.classifiers.backprop import BackpropClassifier
from rarebird.classifiers.base import Classifier
from rarebird.core.words import counted, listed
from rarebird.jobs.classify.result import ClassifyResult
from rarebird.reports.classify.brief import (
    agreement_figures,
    budget_grids,
    class_grid,
    comparison_grid,
    headline_figures,
    reasons_grid,
    scheme_grids,
    short_of,
    tree_caption,
)
from rarebird.reports.classify.charts import (
    comparison_chart,
    curve_charts,
    importance_chart,
    reliability_chart,
)
from rarebird.reports.classify.odds import odds_grids
from rarebird.reports.confusion import confusion_chart
from rarebird.reports.network import loss_chart, network_drawing
from rarebird.reports.page import Block, Grid, Page, Section, Text
from rarebird.reports.tree import folding_tree, tree_drawing
from rarebird.tables.text import quoted

_MOST_RULES = 40
_DRAWN_LEAVES = 25
_CHARTED_CLASSES = 30


def page(result: ClassifyResult) -> Page:
    tree_title = "The companion tree" if result.model.tree.is_companion else "The tree"
    sections = [
        Section("", [headline_figures(result)]),
        Section("How far to trust it", _evaluation(result)),
        Section("The probabilities", _probabilities(result)),
        Section(
            "Why it predicts so", [importance_chart(result), reasons_grid(result, _MOST_RULES)]
        ),
        Section("Which method", _comparison(result)),
        Section("What moves the odds", [*odds_grids(result, _MOST_RULES)]),
        Section(tree_title, _tree(result)),
        Section("The network", _network(result.model.estimator)),
    ]
    title = f"Predicting {quoted(result.model.target)} in {result.source_name}"
    return Page(title, result.summary, [s for s in sections if s.blocks], result.notes)


def rules_grid(result: ClassifyResult) -> Grid:
    """Tabulate the widest rules, those for the class of interest first."""
    tree, metrics = result.model.tree, result.metrics
    rules = tree.estimator.rule_table(tree.decision)
    of_interest = (pl.col("then").cast(pl.String) == metrics["positive"]) & result.objective.focused
    shown = (
        rules.filter(pl.col("rows") > 0).sort(~of_interest, maintain_order=True).head(_MOST_RULES)
    )
    caption = (
        "Coverage is a rule's share of the training rows, and confidence the share of those that "
        "it gets right; on new rows expect less."
    )
    if len(shown) < len(rules):
        caption += f" These are {len(shown)} of {len(rules):,} rules; `rarebird export` gives all."
    frame = shown.select(
        "rule",
        "if",
        "then",
        pl.col("rows").round(1),
        short_of(100 * pl.col("coverage"), 100, 1).alias("coverage %"),
        short_of(100 * pl.col("confidence"), 100, 1).alias("confidence %"),
    )
    return Grid(frame, "Rules", caption, role="rules")


def _evaluation(result: ClassifyResult) -> list[Block]:
    blocks: list[Block] = [
        Text(_how_measured(result)),
        *scheme_grids(result),
        class_grid(result),
    ]
    if len(result.class_names) <= _CHARTED_CLASSES:
        blocks.append(confusion_chart(result.assessment.confusion, result.class_names))
    return [*blocks, *curve_charts(result)]


def _probabilities(result: ClassifyResult) -> list[Block]:
    return [agreement_figures(result), reliability_chart(result), *budget_grids(result)]


def _how_measured(result: ClassifyResult) -> str:
    metrics = result.metrics
    if metrics["evaluation"] != "cross-validation":
        return (
            f"These figures come from {metrics['rows']:,} rows that had no part in choosing or "
            f"training the model, which learned from {metrics['training_rows']:,} others."
        )
    lead = metrics["validation"][0]
    names, folds = listed(list(map(quoted, lead["columns"]))), counted(metrics["folds"], "fold")
    if lead["by"] == "time":
        text = (
            f"The latest {metrics['rows']:,} rows by {names} were cut into {folds} of whole "
            "periods, each predicted by a model that had learned only from earlier ones."
        )
    else:
        together = {"entity": f", those with the same {names} together", "periods": " by period"}
        text = (
            f"The {metrics['rows']:,} rows were dealt into {folds}{together.get(lead['by'], '')}, "
            "and each fold was predicted by a model that had learned only from the others."
        )
    if metrics["chosen_by"]:
        text += " The same figures chose the method, so they are a little optimistic."
    return text


def _comparison(result: ClassifyResult) -> list[Block]:
    blocks: list[Block] = [comparison_chart(result)] if len(result.comparison) > 2 else []
    return [*blocks, comparison_grid(result)] if len(result.comparison) > 1 else []


def _tree(result: ClassifyResult) -> list[Block]:
    tree = result.model.tree
    blocks: list[Block] = [Text(tree_caption(result)), tree_drawing(tree.estimator, tree.decision)]
    if tree.estimator.n_leaves_ > _DRAWN_LEAVES:
        blocks.append(folding_tree(tree.estimator, tree.decision))
    return [*blocks, rules_grid(result)]


def _network(estimator: Classifier) -> list[Block]:
    """Show the network, if one predicts, alone or in a vote."""
    if isinstance(estimator, BackpropClassifier):
        return [loss_chart(estimator), network_drawing(estimator)]
    return [block for part in estimator.parts() for block in _network(part)]
