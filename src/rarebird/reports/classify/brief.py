"""A classification in tables and figures, for the terminal and the report alike."""

from dataclasses import asdict

import polars as pl

from rarebird.core.words import counted
from rarebird.jobs.classify.result import ClassifyResult
from rarebird.reports.confusion import confusion_grid
from rarebird.reports.page import Block, Figures, Grid, Text
from rarebird.tables.text import quoted

_BRIEF_LEAVES = 30
_BRIEF_COLUMNS = 8
_BRIEF_CLASSES = 12
_HEADINGS = {
    "tpr": "recall (TPR)",
    "ppv": "precision (PPV)",
    "f1": "F1",
    "tnr": "TNR",
    "npv": "NPV",
    "roc_area": "ROC area",
    "pr_area": "PR area",
}


def brief(result: ClassifyResult) -> list[Block]:
    figures = headline_figures(result).values | agreement_figures(result).values
    blocks: list[Block] = [Figures(figures), class_grid(result)]
    if len(result.class_names) <= _BRIEF_CLASSES:
        blocks.append(confusion_grid(result.assessment.confusion, result.class_names))
    if len(result.comparison) > 1:
        blocks.append(comparison_grid(result))
    ranked = result.ranking.head(_BRIEF_COLUMNS).select(
        "column", _rounded("gain_ratio", "gain ratio")
    )
    blocks += [Grid(ranked, "Most telling columns"), Text(tree_caption(result))]
    tree = result.model.tree
    if tree.estimator.n_leaves_ <= _BRIEF_LEAVES:
        blocks.append(Text(tree.estimator.to_text(tree.decision), code=True))
    return blocks


def headline_figures(result: ClassifyResult) -> Figures:
    """Lead with the rare class, where there is one: accuracy says little about it."""
    metrics, values = result.metrics, {}
    if result.objective.focused:
        name = quoted(metrics["positive"])
        values[f"Recall of {name}"] = _shown(metrics["recall"], ".1%")
        values[f"Precision of {name}"] = _shown(metrics["precision"], ".1%")
        values[f"F1 of {name}"] = _shown(metrics["f1"])
    if metrics["cost_per_row"] is not None:
        values["Cost per row"] = _shown(metrics["cost_per_row"], ".4g")
    values["Accuracy"] = _shown(metrics["accuracy"], ".1%")
    values["Majority baseline"] = _shown(metrics["baseline_accuracy"], ".1%")
    return Figures(values | {"Rows tested": f"{metrics['rows']:,}"})


def agreement_figures(result: ClassifyResult) -> Figures:
    """Show how far the predictions and their probabilities agree with the truth."""
    names = {
        "Kappa (0 is chance, 1 is perfect)": "kappa",
        "MAE of the probabilities": "mae",
        "RMSE of the probabilities": "rmse",
    }
    return Figures({name: _shown(result.metrics[key]) for name, key in names.items()})


def class_grid(result: ClassifyResult) -> Grid:
    """Tabulate each class against all the others."""
    figures = pl.DataFrame(map(asdict, result.assessment.classes))
    columns = (_rounded(name, heading) for name, heading in _HEADINGS.items())
    frame = figures.select(pl.Series("class", result.class_names), "rows", *columns)
    caption = (
        "Recall is the share of a class's rows that were found; precision is the share of its "
        "predictions that were right. TNR and NPV are the same for the rows outside the class."
    )
    return Grid(
        frame, "By class", caption, (result.objective.positive,) if result.objective.focused else ()
    )


def comparison_grid(result: ClassifyResult) -> Grid:
    """Tabulate the methods that were cross-validated, marking the one that was kept."""
    metrics, comparison = result.metrics, result.comparison
    headings = _HEADINGS | {
        "accuracy": "accuracy",
        "kappa": "kappa",
        "cost_per_row": "cost per row",
    }
    role = pl.when("kept").then(pl.lit(" (kept)")).when(pl.col("leaves").is_not_null())
    frame = comparison.select(
        pl.col("method") + role.then(pl.lit(" (companion)")).otherwise(pl.lit("")),
        *(_rounded(name, headings[name]) for name in comparison.columns if name in headings),
        pl.col("fit_seconds").round(3).alias("seconds per fit"),
        pl.col("leaves").alias("tree leaves"),
    )
    two_classes = len(result.model.labels) == 2
    whose = f"those of {quoted(metrics['positive'])}" if two_classes else "means over the classes"
    caption = (
        f"All on the same {metrics['folds']} folds of {counted(metrics['training_rows'], 'row')}. "
        f"F1 and the areas are {whose}."
    )
    if metrics["chosen_by"]:
        caption += f" The method with {metrics['chosen_by']} was kept."
    return Grid(frame, "Methods compared", caption, tuple(comparison["kept"].arg_true()))


def tree_caption(result: ClassifyResult) -> str:
    """Say what the tree is, and whether it is what predicts."""
    tree = result.model.tree
    leaves = counted(tree.estimator.n_leaves_, "leaf", "leaves")
    if not tree.is_companion:
        return f"The C4.5 tree, grown on all the training rows, has {leaves}."
    return (
        f"A companion C4.5 tree of {leaves} gives rules to read and export. It is not what "
        f"predicts: {result.model.method} does, and the two can disagree."
    )


def _rounded(name: str, heading: str) -> pl.Expr:
    return pl.col(name).cast(pl.Float64).round(3).alias(heading)


def _shown(value: float | None, form: str = ".3f") -> str:
    return "none" if value is None else format(value, form)
