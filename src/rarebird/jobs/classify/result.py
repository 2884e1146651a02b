"""What `classify` learned, and how well it predicts."""

from dataclasses import asdict, dataclass
from typing import Any

import polars as pl

from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.core.words import counted, listed
from rarebird.evaluation.classification import ClassificationMetrics
from rarebird.evaluation.decisions import multipliers_threshold
from rarebird.jobs.classify.data import ClassifyData
from rarebird.jobs.classify.methods import TREE
from rarebird.jobs.classify.objective import ClassifyObjective
from rarebird.jobs.classify.options import ClassifyOptions
from rarebird.jobs.classify.training import rank_columns
from rarebird.jobs.classify.validation import CrossValidation, OutOfFold
from rarebird.jobs.result import Result, with_added_columns
from rarebird.model.classifier import ClassifierModel
from rarebird.model.registry import method_class
from rarebird.tables.text import quoted


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ClassifyResult(Result):
    """`rows` is the input, or the test file, with predictions by a model that never saw the row.

    `assessment` and `metrics` describe those predictions. `comparison` has a row for each method
    that was cross-validated, best first; its fit times are all that can differ between two runs,
    so `metrics` leaves them out. `ranking` lists the columns by gain ratio.
    """

    job = "classify"

    model: ClassifierModel
    objective: ClassifyObjective
    assessment: ClassificationMetrics
    class_names: list[str]
    comparison: pl.DataFrame
    ranking: pl.DataFrame


def make_result(
    data: ClassifyData,
    options: ClassifyOptions,
    validation: CrossValidation,
    results: dict[str, OutOfFold],
    model: ClassifierModel,
    added: pl.DataFrame,
    assessment: ClassificationMetrics,
    notes: list[Note],
) -> ClassifyResult:
    objective = validation.objective
    comparison = _comparison(results, objective, model)
    ranking = _ranking(validation, model)
    evaluation = "cross-validation" if options.holdout is None else "holdout"
    metrics = {
        "method": model.method,
        "target": model.target,
        "evaluation": "test" if options.test is not None else evaluation,
        "folds": validation.n_folds,
        "training_rows": len(data.training),
        **_figures(data, objective, model, assessment),
        "chosen_by": objective.criterion(len(model.labels)) if options.method == "auto" else None,
        "comparison": comparison.drop("fit_seconds").to_dicts(),
        "gain_ratios": dict(ranking["column", "gain_ratio"].iter_rows()),
    }
    notes += _decision_notes(objective, metrics) + _model_notes(metrics, ranking)
    return ClassifyResult(
        source_name=data.table.name,
        summary=_summary(data, objective, metrics),
        rows=with_added_columns(data.output.rows, added, notes),
        metrics=metrics,
        notes=list(dict.fromkeys(notes)),
        model=model,
        objective=objective,
        assessment=assessment,
        class_names=data.class_names,
        comparison=comparison,
        ranking=ranking,
    )


def _figures(
    data: ClassifyData,
    objective: ClassifyObjective,
    model: ClassifierModel,
    assessment: ClassificationMetrics,
) -> dict[str, Any]:
    names, commonest = data.class_names, int(data.training.counts.argmax())
    positive = assessment.classes[objective.positive]
    return {
        "rows": assessment.n_rows,
        "positive": names[objective.positive],
        "recall": positive.tpr,
        "precision": positive.ppv,
        "f1": positive.f1,
        "threshold": _threshold(model, objective),
        "accuracy": assessment.accuracy,
        "baseline_class": names[commonest],
        "baseline_accuracy": assessment.classes[commonest].rows / assessment.n_rows,
        "kappa": assessment.kappa,
        "mae": assessment.mae,
        "rmse": assessment.rmse,
        "macro_f1": assessment.average("f1"),
        "cost_per_row": None if objective.costs is None else assessment.mean_cost(objective.costs),
        "classes": dict(zip(names, map(asdict, assessment.classes), strict=True)),
        "confusion_matrix": {
            "labels": names,
            "rows": "actual",
            "columns": "predicted",
            "counts": assessment.confusion.tolist(),
        },
    }


def _threshold(model: ClassifierModel, objective: ClassifyObjective) -> float | None:
    if len(model.labels) > 2:
        return None
    if model.decision is None:
        return 0.5
    multipliers = model.decision if model.decision.ndim == 1 else model.decision.sum(axis=1)
    return multipliers_threshold(multipliers, objective.positive)


def _comparison(
    results: dict[str, OutOfFold], objective: ClassifyObjective, model: ClassifierModel
) -> pl.DataFrame:
    """With two classes, F1 and the areas are the positive one's; with more, the classes' mean."""
    lines, tree_name = [], TREE if model.tree.is_companion else model.method
    for name in sorted(results, key=lambda name: -objective.score(results[name].assessment)):
        assessment = results[name].assessment
        line: dict[str, Any] = {"method": name, "kept": name == model.method}
        line |= {"accuracy": assessment.accuracy, "kappa": assessment.kappa}
        for figure in ("f1", "roc_area", "pr_area"):
            own = getattr(assessment.classes[objective.positive], figure)
            line[figure] = assessment.average(figure) if len(assessment.classes) > 2 else own
        if objective.costs is not None:
            line["cost_per_row"] = assessment.mean_cost(objective.costs)
        line["leaves"] = model.tree.estimator.n_leaves_ if name == tree_name else None
        lines.append(line | {"fit_seconds": results[name].seconds})
    return pl.DataFrame(lines)


def _ranking(validation: CrossValidation, model: ClassifierModel) -> pl.DataFrame:
    features, used = validation.training.encoder.features, set(model.estimator.encoder_.features)
    order, ratios = rank_columns(validation.training, validation.settings)
    ranking = {
        "column": [feature.name for feature in features],
        "gain_ratio": ratios,
        "used": [feature in used for feature in features],
    }
    return pl.DataFrame(ranking)[order]


def _decision_notes(objective: ClassifyObjective, metrics: dict[str, Any]) -> list[Note]:
    how = "Each fold tuned its own, on part of its training rows."
    if objective.tuned and metrics["threshold"] is not None:
        goal = "the best F1" if objective.costs is None else "the least cost"
        text = (
            f"The model predicts {quoted(metrics['positive'])} when its probability passes "
            f"{metrics['threshold']:.3g}, a threshold tuned for {goal}. {how}"
        )
        return [Note("threshold-tuned", text)]
    if objective.tuned:
        names = [quoted(list(metrics["classes"])[code]) for code in objective.tuned]
        text = f"Thresholds were tuned for the F1 of {listed(names)}. {how}"
        return [Note("threshold-tuned", text)]
    if objective.costs is not None and objective.fixed is None:
        text = "The model predicts the class with the least expected cost, not the likeliest."
        return [Note("least-expected-cost", text)]
    return []


def _model_notes(metrics: dict[str, Any], ranking: pl.DataFrame) -> list[Note]:
    notes = []
    if not ranking["used"].all():
        kept = [quoted(name) for name in ranking.filter("used")["column"]]
        text = f"The model uses only {listed(kept)}. Each fold selected its own columns."
        notes.append(Note("columns-selected", text))
    if metrics["chosen_by"]:
        note = f"auto kept {metrics['method']}, for {metrics['chosen_by']} in cross-validation."
        if metrics["evaluation"] == "cross-validation":
            note += (
                " The same figures chose it, so they are a little optimistic; "
                f"{option('holdout')} or {option('test')} gives unbiased ones."
            )
        notes.append(Note("method-chosen", note, options=["method"]))
    if metrics["evaluation"] == "holdout":
        text = (
            "The model is the one that was tested: it learned from "
            f"{metrics['training_rows']:,} rows, and never saw those marked held_out."
        )
        notes.append(Note("holdout-model", text))
    return notes


def _summary(data: ClassifyData, objective: ClassifyObjective, metrics: dict[str, Any]) -> str:
    title = method_class(metrics["method"]).title or f"The {metrics['method']}"
    where = {
        "cross-validation": f"in {metrics['folds']}-fold cross-validation",
        "holdout": "in the holdout",
        "test": "in the test table",
    }[metrics["evaluation"]]
    baseline = (
        f"{metrics['baseline_accuracy']:.1%} for always saying {quoted(metrics['baseline_class'])}"
    )
    n_positive = metrics["classes"][metrics["positive"]]["rows"]
    if not objective.focused or not n_positive:
        return (
            f"{title} predicts {quoted(data.target.column)} correctly for "
            f"{metrics['accuracy']:.1%} of {counted(metrics['rows'], 'row')} {where}, against "
            f"{baseline}."
        )
    precision = "undefined" if metrics["precision"] is None else f"{metrics['precision']:.0%}"
    return (
        f"{title} finds {round(metrics['recall'] * n_positive):,} of the "
        f"{counted(n_positive, 'row')} where {quoted(data.target.column)} is "
        f"{quoted(metrics['positive'])} {where}: recall {metrics['recall']:.0%}, precision "
        f"{precision}. Accuracy is {metrics['accuracy']:.1%}, against {baseline}."
    )
