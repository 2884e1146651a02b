"""What `classify` learned, and how well it predicts."""

from dataclasses import asdict, dataclass
from typing import Any

import polars as pl

from rarebird.core.words import counted, listed
from rarebird.evaluation.classification import Assessment
from rarebird.evaluation.decisions import multipliers_threshold
from rarebird.jobs.classify.aim import Aim
from rarebird.jobs.classify.options import TREE, Options
from rarebird.jobs.classify.problem import Problem
from rarebird.jobs.classify.training import rank_columns
from rarebird.jobs.classify.validation import Candidate, Validation
from rarebird.jobs.result import Result, with_added_columns
from rarebird.model.classifier import ClassifierModel
from rarebird.tables.text import quoted

_TITLES = {
    "c45": "The C4.5 tree",
    "backprop": "The network",
    "naive-bayes": "Naive Bayes",
    "svm": "The SVM",
    "boosting": "Boosting",
}


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ClassifyResult(Result):
    """`rows` is the input, or the test file, with predictions by a model that never saw the row.

    `assessment` and `metrics` describe those predictions. `comparison` has a row for each method
    that was cross-validated, best first; its fit times are all that can differ between two runs,
    so `metrics` leaves them out. `ranking` lists the columns by gain ratio.
    """

    job = "classify"

    model: ClassifierModel
    aim: Aim
    assessment: Assessment
    class_names: list[str]
    comparison: pl.DataFrame
    ranking: pl.DataFrame


def make_result(
    problem: Problem,
    options: Options,
    validation: Validation,
    candidates: dict[str, Candidate],
    model: ClassifierModel,
    added: pl.DataFrame,
    assessment: Assessment,
    notes: list[str],
) -> ClassifyResult:
    aim = validation.aim
    comparison = _comparison(candidates, aim, model)
    ranking = _ranking(validation, model)
    metrics = {
        "method": model.method,
        "target": model.target,
        "evaluation": _evaluation(options),
        "folds": validation.n_folds,
        "training_rows": len(problem.examples),
        **_figures(problem, aim, model, assessment),
        "chosen_by": aim.criterion(len(model.labels)) if options.method == "auto" else None,
        "comparison": comparison.drop("fit_seconds").to_dicts(),
        "gain_ratios": dict(ranking["column", "gain_ratio"].iter_rows()),
    }
    notes += _decision_notes(aim, metrics) + _model_notes(options, metrics, ranking)
    return ClassifyResult(
        source_name=problem.table.name,
        summary=_summary(problem, aim, metrics),
        rows=with_added_columns(problem.shown.rows, added, notes),
        metrics=metrics,
        notes=list(dict.fromkeys(notes)),
        model=model,
        aim=aim,
        assessment=assessment,
        class_names=problem.class_names,
        comparison=comparison,
        ranking=ranking,
    )


def _evaluation(options: Options) -> str:
    if options.has_test:
        return "test"
    return "cross-validation" if options.held_share is None else "holdout"


def _figures(
    problem: Problem, aim: Aim, model: ClassifierModel, assessment: Assessment
) -> dict[str, Any]:
    names, commonest = problem.class_names, int(problem.examples.counts.argmax())
    positive = assessment.classes[aim.positive]
    return {
        "rows": assessment.n_rows,
        "positive": names[aim.positive],
        "recall": positive.tpr,
        "precision": positive.ppv,
        "f1": positive.f1,
        "threshold": _threshold(model, aim),
        "accuracy": assessment.accuracy,
        "baseline_class": names[commonest],
        "baseline_accuracy": assessment.classes[commonest].rows / assessment.n_rows,
        "kappa": assessment.kappa,
        "mae": assessment.mae,
        "rmse": assessment.rmse,
        "macro_f1": assessment.average("f1"),
        "cost_per_row": None if aim.costs is None else assessment.mean_cost(aim.costs),
        "classes": dict(zip(names, map(asdict, assessment.classes), strict=True)),
        "confusion_matrix": {
            "labels": names,
            "rows": "actual",
            "columns": "predicted",
            "counts": assessment.confusion.tolist(),
        },
    }


def _threshold(model: ClassifierModel, aim: Aim) -> float | None:
    if len(model.labels) > 2:
        return None
    if model.decision is None:
        return 0.5
    multipliers = model.decision if model.decision.ndim == 1 else model.decision.sum(axis=1)
    return multipliers_threshold(multipliers, aim.positive)


def _comparison(candidates: dict[str, Candidate], aim: Aim, model: ClassifierModel) -> pl.DataFrame:
    """With two classes, F1 and the areas are the positive one's; with more, the classes' mean."""
    lines = []
    for name in sorted(candidates, key=lambda name: -aim.merit(candidates[name].assessment)):
        assessment = candidates[name].assessment
        line: dict[str, Any] = {"method": name, "kept": name == model.method}
        line |= {"accuracy": assessment.accuracy, "kappa": assessment.kappa}
        for figure in ("f1", "roc_area", "pr_area"):
            own = getattr(assessment.classes[aim.positive], figure)
            line[figure] = assessment.average(figure) if len(assessment.classes) > 2 else own
        if aim.costs is not None:
            line["cost_per_row"] = assessment.mean_cost(aim.costs)
        line["leaves"] = model.tree.estimator.n_leaves_ if name == TREE else None
        lines.append(line | {"fit_seconds": candidates[name].seconds})
    return pl.DataFrame(lines)


def _ranking(validation: Validation, model: ClassifierModel) -> pl.DataFrame:
    features, used = validation.examples.encoder.features, set(model.estimator.encoder_.features)
    order, ratios = rank_columns(validation.examples, validation.recipe)
    ranking = {
        "column": [feature.name for feature in features],
        "gain_ratio": ratios,
        "used": [feature in used for feature in features],
    }
    return pl.DataFrame(ranking)[order]


def _decision_notes(aim: Aim, metrics: dict[str, Any]) -> list[str]:
    how = "Each fold tuned its own, on part of its training rows."
    if aim.tuned and metrics["threshold"] is not None:
        goal = "the best F1" if aim.costs is None else "the least cost"
        return [
            f"The model predicts {quoted(metrics['positive'])} when its probability passes "
            f"{metrics['threshold']:.3g}, a threshold tuned for {goal}. {how}"
        ]
    if aim.tuned:
        names = [quoted(list(metrics["classes"])[code]) for code in aim.tuned]
        return [f"Thresholds were tuned for the F1 of {listed(names)}. {how}"]
    if aim.costs is not None and aim.fixed is None:
        return ["The model predicts the class with the least expected cost, not the likeliest."]
    return []


def _model_notes(options: Options, metrics: dict[str, Any], ranking: pl.DataFrame) -> list[str]:
    notes = []
    if not ranking["used"].all():
        kept = [quoted(name) for name in ranking.filter("used")["column"]]
        notes.append(f"The model uses only {listed(kept)}. Each fold selected its own columns.")
    if metrics["chosen_by"]:
        note = f"auto kept {metrics['method']}, for {metrics['chosen_by']} in cross-validation."
        if metrics["evaluation"] == "cross-validation":
            note += (
                " The winner's figure also chose it, so it is a little optimistic; --holdout or "
                "--test gives an untouched one."
            )
        notes.append(note)
    if metrics["evaluation"] == "holdout":
        notes.append(
            f"The model is the one that was tested: it learned from {metrics['training_rows']:,} "
            "rows, and never saw those marked held_out."
        )
    return notes


def _summary(problem: Problem, aim: Aim, metrics: dict[str, Any]) -> str:
    title = _TITLES.get(metrics["method"], f"The {metrics['method']}")
    where = {
        "cross-validation": f"in {metrics['folds']}-fold cross-validation",
        "holdout": "in the holdout",
        "test": "in the test table",
    }[metrics["evaluation"]]
    baseline = (
        f"{metrics['baseline_accuracy']:.1%} for always saying {quoted(metrics['baseline_class'])}"
    )
    n_positive = metrics["classes"][metrics["positive"]]["rows"]
    if not aim.focused or not n_positive:
        return (
            f"{title} predicts {quoted(problem.target.column)} correctly for "
            f"{metrics['accuracy']:.1%} of {counted(metrics['rows'], 'row')} {where}, against "
            f"{baseline}."
        )
    precision = "undefined" if metrics["precision"] is None else f"{metrics['precision']:.0%}"
    return (
        f"{title} finds {round(metrics['recall'] * n_positive):,} of the "
        f"{counted(n_positive, 'row')} where {quoted(problem.target.column)} is "
        f"{quoted(metrics['positive'])} {where}: recall {metrics['recall']:.0%}, precision "
        f"{precision}. Accuracy is {metrics['accuracy']:.1%}, against {baseline}."
    )
