"""What `classify` learned, and how well it predicts."""

from dataclasses import asdict, dataclass
from typing import Any

import polars as pl

from rarebird.core.notes import Note
from rarebird.evaluation.classification import ClassificationMetrics
from rarebird.evaluation.decisions import alert_budgets
from rarebird.jobs.classify.data import ClassifyData
from rarebird.jobs.classify.evaluation import Evaluation
from rarebird.jobs.classify.explaining import Explanation
from rarebird.jobs.classify.objective import ClassifyObjective
from rarebird.jobs.classify.odds import odds_ratios
from rarebird.jobs.classify.options import ClassifyOptions
from rarebird.jobs.classify.training import rank_columns
from rarebird.jobs.classify.validation import CrossValidation, OutOfFold
from rarebird.jobs.classify.wording import decision_notes, model_notes, scheme_notes, summary
from rarebird.jobs.likeliest import Likeliest
from rarebird.jobs.result import Result, with_added_columns
from rarebird.model.blend import BlendClassifier
from rarebird.model.classifier import ClassifierModel

_SHOWN_ROWS = 10


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ClassifyResult(Result):
    """`rows` is the input, or the test file, with predictions by a model that never saw the row.

    Validation by time cannot test the earliest rows: the final model predicts those, and their
    `out_of_fold` is false. `evaluations` has the tested rows' predictions under each scheme, the
    lowest first, which `assessment` and `metrics` describe. `comparison` has a row for each method
    that was cross-validated, the kept one first; its fit times are all that can differ between
    two runs, so `metrics` leaves them out. `ranking` lists the columns by gain ratio. `odds_ratios`
    is None unless logistic regression predicts, alone or with others. `importance` has each
    column's share of what moves the model's probabilities, and `likeliest` the rows likeliest to be
    of the class of interest, with `reasons`.
    """

    job = "classify"

    model: ClassifierModel
    objective: ClassifyObjective
    evaluations: list[Evaluation]
    class_names: list[str]
    comparison: pl.DataFrame
    ranking: pl.DataFrame
    odds_ratios: pl.DataFrame | None
    importance: pl.DataFrame
    likeliest: pl.DataFrame

    def preview(self) -> pl.DataFrame:
        return self.likeliest

    @property
    def assessment(self) -> ClassificationMetrics:
        return self.evaluations[0].assessment


def make_result(
    data: ClassifyData,
    options: ClassifyOptions,
    validation: CrossValidation,
    results: dict[str, OutOfFold],
    model: ClassifierModel,
    explanation: Explanation,
    added: pl.DataFrame,
    evaluations: list[Evaluation],
    notes: list[Note],
) -> ClassifyResult:
    objective, lead = validation.objective, evaluations[0]
    comparison = _comparison(results, objective, model)
    ranking = _ranking(validation, model)
    odds = odds_ratios(model, data.training, data.class_names, objective.positive)
    shares, agreement = explanation
    likeliest = Likeliest.of(model, data.output, added, objective.positive, _SHOWN_ROWS)
    evaluation = "cross-validation" if options.holdout is None else "holdout"
    metrics = {
        "method": model.method,
        "target": model.target,
        "evaluation": "test" if options.test is not None else evaluation,
        "folds": validation.n_folds if lead.folds is None else int(lead.folds.max()) + 1,
        "training_rows": len(data.training),
        **_figures(data, objective, model, lead.assessment),
        "validation": [_scheme_figures(each, objective) for each in evaluations],
        "copies": data.dependence.n_copies,
        "alert_budgets": _budgets(lead, objective),
        "chosen_by": objective.criterion() if options.method == "auto" else None,
        "compared_on": {
            "tested_on": validation.scheme.tested_on,
            "folds": validation.n_folds,
            "rows": len(validation.codes),
        },
        "comparison": comparison.drop("fit_seconds").to_dicts(),
        "blend": model.estimator.shares if isinstance(model.estimator, BlendClassifier) else None,
        "odds_ratios": None if odds is None else odds.to_dicts(),
        "importance": dict(shares.iter_rows()),
        "companion": None if agreement is None else asdict(agreement),
        "gain_ratios": dict(ranking["column", "gain_ratio"].iter_rows()),
    }
    notes += decision_notes(objective, metrics) + model_notes(metrics, ranking)
    notes += scheme_notes(evaluations, added)
    return ClassifyResult(
        source_name=data.table.name,
        summary=summary(objective, metrics),
        rows=with_added_columns(data.output.rows, added, notes),
        metrics=metrics,
        notes=list(dict.fromkeys(notes)),
        model=model,
        objective=objective,
        evaluations=evaluations,
        class_names=data.class_names,
        comparison=comparison,
        ranking=ranking,
        odds_ratios=odds,
        importance=shares,
        likeliest=likeliest.explained(model),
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
        "threshold": model.threshold(objective.positive)
        if objective.threshold is None
        else objective.threshold,
        "accuracy": assessment.accuracy,
        "baseline_class": names[commonest],
        "baseline_accuracy": assessment.classes[commonest].rows / assessment.n_rows,
        "kappa": assessment.kappa,
        "roc_area": _area(assessment, objective, "roc_area"),
        "pr_area": _area(assessment, objective, "pr_area"),
        "log_loss": assessment.log_loss,
        "baseline_log_loss": assessment.baseline_log_loss,
        "brier": assessment.brier,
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


def _area(
    assessment: ClassificationMetrics, objective: ClassifyObjective, name: str
) -> float | None:
    """Return the positive class's figure, or with more than two the mean of those that have one."""
    own = (
        assessment.classes
        if len(assessment.classes) > 2
        else [assessment.classes[objective.positive]]
    )
    known = [getattr(each, name) for each in own if each.rows and getattr(each, name) is not None]
    return sum(known) / len(known) if known else None


def _scheme_figures(evaluation: Evaluation, objective: ClassifyObjective) -> dict[str, Any]:
    def figures(assessment: ClassificationMetrics) -> dict[str, Any]:
        positive = assessment.classes[objective.positive]
        return {
            "rows": assessment.n_rows,
            "roc_area": _area(assessment, objective, "roc_area"),
            "pr_area": _area(assessment, objective, "pr_area"),
            "recall": positive.tpr,
            "precision": positive.ppv,
            "f1": positive.f1,
            "accuracy": assessment.accuracy,
            "log_loss": assessment.log_loss,
        }

    scheme = evaluation.scheme
    return {
        "by": scheme.kind,
        "columns": list(scheme.columns),
        "tested_on": scheme.tested_on,
        **figures(evaluation.assessment),
        "by_fold": list(map(figures, evaluation.by_fold())),
    }


def _budgets(evaluation: Evaluation, objective: ClassifyObjective) -> list[dict[str, Any]]:
    code = objective.positive
    budgets = alert_budgets(evaluation.probabilities[:, code], evaluation.codes == code)
    return list(map(asdict, budgets))


def _comparison(
    results: dict[str, OutOfFold], objective: ClassifyObjective, model: ClassifierModel
) -> pl.DataFrame:
    """With two classes, F1 and the areas are the positive one's; with more, the classes' mean."""
    lines, tree_name = [], None if model.tree.is_companion else model.method
    ranked = sorted(results, key=lambda name: -objective.score(results[name].assessment))
    for name in sorted(ranked, key=lambda name: name != model.method):
        assessment = results[name].assessment
        line: dict[str, Any] = {"method": name, "kept": name == model.method}
        line |= {"accuracy": assessment.accuracy, "kappa": assessment.kappa}
        for figure in ("f1", "roc_area", "pr_area"):
            own = getattr(assessment.classes[objective.positive], figure)
            line[figure] = assessment.average(figure) if len(assessment.classes) > 2 else own
        line["log_loss"] = assessment.log_loss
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
