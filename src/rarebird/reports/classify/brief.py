"""A classification in tables and figures, for the terminal and the report alike."""

from dataclasses import asdict
from typing import Any

import polars as pl

from rarebird.core.words import counted, figure_text, percent
from rarebird.jobs.classify.result import ClassifyResult
from rarebird.jobs.classify.wording import blend_text
from rarebird.reports.classify.odds import odds_grids
from rarebird.reports.confusion import confusion_grid
from rarebird.reports.likeliest import likeliest_grid
from rarebird.reports.page import Block, Figures, Grid, Text
from rarebird.tables.text import quoted

IMPORTANCE_TITLE = "What the model relies on"
IMPORTANCE_CAPTION = "Each column's share of how far the probabilities move when it is shuffled."

_BRIEF_LEAVES = 30
_BRIEF_ROWS = 5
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
    blocks: list[Block] = [Figures(figures), *scheme_grids(result), class_grid(result)]
    if len(result.class_names) <= _BRIEF_CLASSES:
        blocks.append(confusion_grid(result.assessment.confusion, result.class_names))
    if result.objective.focused:
        blocks += budget_grids(result)
    if len(result.comparison) > 1:
        blocks.append(comparison_grid(result))
    blocks += odds_grids(result, _BRIEF_COLUMNS)
    ranked = result.importance.head(_BRIEF_COLUMNS)
    ranked = ranked.with_columns(pl.Series("importance", list(map(percent, ranked["importance"]))))
    blocks.append(Grid(ranked, IMPORTANCE_TITLE, IMPORTANCE_CAPTION, figures=("importance",)))
    blocks += [reasons_grid(result, _BRIEF_ROWS), Text(tree_caption(result))]
    tree = result.model.tree
    if 1 < tree.estimator.n_leaves_ <= _BRIEF_LEAVES:
        blocks.append(Text(tree.estimator.to_text(tree.decision), code=True))
    return blocks


def headline_figures(result: ClassifyResult) -> Figures:
    """Lead with the rare class, where there is one: accuracy says little about it."""
    metrics, values = result.metrics, {}
    if result.objective.focused:
        name = quoted(metrics["positive"])
        values[f"Recall of {name}"] = _share(metrics["recall"])
        values[f"Precision of {name}"] = _share(metrics["precision"])
        values[f"F1 of {name}"] = _shown(metrics["f1"])
    if metrics["cost_per_row"] is not None:
        values["Cost per row"] = f"{metrics['cost_per_row']:.4g}"
    values["Accuracy"] = _share(metrics["accuracy"])
    values["Majority baseline"] = _share(metrics["baseline_accuracy"])
    return Figures(values | {"Rows tested": f"{metrics['rows']:,}"})


def agreement_figures(result: ClassifyResult) -> Figures:
    """Show how far the predictions and their probabilities agree with the truth."""
    names = {
        "Kappa (0 is chance, 1 is perfect)": "kappa",
        "Log loss": "log_loss",
        "Log loss of the base rates alone": "baseline_log_loss",
        "Brier score": "brier",
        "MAE of the probabilities": "mae",
        "RMSE of the probabilities": "rmse",
    }
    return Figures({name: _shown(result.metrics[key]) for name, key in names.items()})


def scheme_grids(result: ClassifyResult) -> list[Grid]:
    """Tabulate the figures of each kind of test, with their range over its folds."""
    schemes, focused = result.metrics["validation"], result.objective.focused
    if len(schemes) == 1 and not schemes[0]["by_fold"]:
        return []
    names = ("roc_area", "pr_area", "f1") if focused else ("roc_area", "accuracy")

    def spread(scheme: dict[str, Any], name: str) -> str:
        each = [fold[name] for fold in scheme["by_fold"] if fold[name] is not None]
        ends = f" ({_shown(min(each), 2)} to {_shown(max(each), 2)})" if len(each) > 1 else ""
        return _shown(scheme[name]) + ends

    frame = pl.DataFrame(
        {"tested on": scheme["tested_on"], "rows": scheme["rows"]}
        | {_HEADINGS.get(name, name): spread(scheme, name) for name in names}
        for scheme in schemes
    )
    caption = "In brackets, the lowest and the highest fold." if schemes[0]["by_fold"] else ""
    if len(schemes) > 1:
        caption += " All other figures are those of the first line, which has the lower ROC area."
    return [Grid(frame, "How it was tested", caption.strip(), (0,) if len(schemes) > 1 else ())]


def budget_grids(result: ClassifyResult) -> list[Grid]:
    """Tabulate what each number of alerts would catch, if there are rows enough to say."""
    name = quoted(result.metrics["positive"])
    lines = [
        {
            "top": f"{100 * budget['share']:g}%",
            "alerts": budget["alerts"],
            "threshold": _probability(budget["threshold"]),
            "caught": round(budget["caught"]),
            "recall": _share(budget["recall"]),
            "precision": _share(budget["precision"]),
        }
        for budget in result.metrics["alert_budgets"]
    ]
    caption = f"What looking into the tested rows likeliest to be {name} would have caught."
    return [Grid(pl.DataFrame(lines), "Alert budgets", caption)] if lines else []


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
        "log_loss": "log loss",
        "cost_per_row": "cost per row",
    }
    role = pl.when("kept").then(pl.lit(" (kept)")).otherwise(pl.lit(""))
    frame = comparison.select(
        pl.col("method") + role,
        *(_rounded(name, headings[name]) for name in comparison.columns if name in headings),
        pl.col("fit_seconds").round(3).alias("seconds per fit"),
    )
    two_classes = len(result.model.labels) == 2
    whose = f"those of {quoted(metrics['positive'])}" if two_classes else "means over the classes"
    folds = metrics["compared_on"]
    caption = (
        f"All were tested on {folds['tested_on']}: the same {counted(folds['rows'], 'row')} in "
        f"{counted(folds['folds'], 'fold')}. "
        f"F1 and the areas are {whose}."
    )
    if metrics["blend"]:
        caption += f" The blend weighs {blend_text(metrics)}; no one method was clearly better."
    elif metrics["chosen_by"]:
        caption += f" The method with {metrics['chosen_by']} was kept."
    return Grid(frame, "Methods compared", caption, tuple(comparison["kept"].arg_true()))


def tree_caption(result: ClassifyResult) -> str:
    """Say what the tree is, and whether it is what predicts."""
    tree = result.model.tree
    leaves = counted(tree.estimator.n_leaves_, "leaf", "leaves")
    if not tree.is_companion:
        return f"The C4.5 tree, grown on all the training rows, has {leaves}."
    figures, name = result.metrics["companion"], quoted(result.metrics["positive"])
    text = (
        f"A companion tree of {leaves} mimics the model, for reading; it is not what predicts. "
        f"It agrees with the model on {percent(figures['agreement'])} of the cross-validated rows"
    )
    if not figures["positive_rules"]:
        return f"{text}, but has no rule for {name}: none so short was surer than the base rate."
    if figures["of_positive"] is not None and figures["when_positive"] is not None:
        text += (
            f": on {percent(figures['of_positive'], 0)} of those that the model calls {name}, and "
            f"{percent(figures['when_positive'], 0)} of those that it calls so itself"
        )
    return f"{text}. Its leaves count the real classes."


def reasons_grid(result: ClassifyResult, limit: int) -> Grid:
    aside = ""
    if result.metrics["evaluation"] != "test":
        aside = " They are the final model's; a tested row's probability is its fold's."
    return likeliest_grid(
        result.likeliest.head(limit), result.model, result.model.positive, result.lines, aside
    )


def _rounded(name: str, heading: str) -> pl.Expr:
    return short_of(pl.col(name).cast(pl.Float64), 1, 3).alias(heading)


def short_of(figures: pl.Expr, whole: int, decimals: int) -> pl.Expr:
    """Round, but never up to `whole`, which would say that there were no errors."""
    is_short = figures < whole * (1 - 1e-12)
    nearest = figures.round(decimals)
    return pl.when(is_short).then(nearest.clip(None, whole - 10**-decimals)).otherwise(nearest)


def _shown(value: float | None, decimals: int = 3) -> str:
    return "none" if value is None else figure_text(value, decimals)


def _probability(value: float) -> str:
    return f"{value:.2g}" if value < 0.1 else figure_text(value, 2)


def _share(value: float | None) -> str:
    return "none" if value is None else percent(value)
