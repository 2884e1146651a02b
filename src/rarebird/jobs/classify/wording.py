"""The sentences of a classification: its summary, and the notes on how to read its figures."""

from typing import Any

import polars as pl

from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.core.words import counted, figure_text, listed, percent
from rarebird.jobs.classify.evaluation import OUT_OF_FOLD, Evaluation
from rarebird.jobs.classify.objective import ClassifyObjective
from rarebird.model.registry import method_class
from rarebird.tables.text import quoted


def summary(objective: ClassifyObjective, metrics: dict[str, Any]) -> str:
    title = method_class(metrics["method"]).title or f"The {metrics['method']}"
    target, positive = quoted(metrics["target"]), quoted(metrics["positive"])
    lead, *others = metrics["validation"]
    where = {
        "cross-validation": f"in {metrics['folds']}-fold cross-validation",
        "holdout": "in the holdout",
        "test": "in the test table",
    }[metrics["evaluation"]]
    if lead["by"] == "time" and metrics["evaluation"] == "cross-validation":
        where = "when tested"
    if lead["by"] != "rows":
        where += f" on {lead['tested_on']}"
    elif metrics["copies"] and metrics["evaluation"] != "test":
        where += " with copies of a row kept together"
    accuracy, commonest = percent(metrics["accuracy"]), quoted(metrics["baseline_class"])
    baseline = f"{percent(metrics['baseline_accuracy'])} for always saying {commonest}"
    n_positive = metrics["classes"][metrics["positive"]]["rows"]
    if not objective.focused or not n_positive:
        text = (
            f"{title} predicts {target} correctly for {accuracy} of "
            f"{counted(metrics['rows'], 'row')} {where}, against {baseline}."
        )
    else:
        precision = (
            "undefined" if metrics["precision"] is None else percent(metrics["precision"], 0)
        )
        text = (
            f"{title} finds {round(metrics['recall'] * n_positive):,} of the "
            f"{counted(n_positive, 'row')} where {target} is {positive} {where}: recall "
            f"{percent(metrics['recall'], 0)}, precision {precision}. Accuracy is {accuracy}, "
            f"against {baseline}."
        )
    for other in others:
        if lead["roc_area"] is not None and other["roc_area"] is not None:
            text += (
                f" The ROC area is {figure_text(lead['roc_area'], 2)} there, and "
                f"{figure_text(other['roc_area'], 2)} on {other['tested_on']}."
            )
    return text


def scheme_notes(evaluations: list[Evaluation], added: pl.DataFrame) -> list[Note]:
    notes = []
    for scheme in (each.scheme for each in evaluations):
        names = listed(list(map(quoted, scheme.columns)))
        if scheme.kind == "entity":
            text = (
                f"Rows with the same {names} were tested together, by a model that had seen none "
                "of them. If you will predict the same ones again, pass "
                f"{option('entity', 'none')}."
            )
            notes.append(Note("validated-by-entity", text))
        elif scheme.kind == "time":
            text = (
                f"Each tested period of {names} was predicted from earlier ones alone. If the "
                f"order does not matter, pass {option('time', 'none')}."
            )
            notes.append(Note("validated-by-time", text))
    if OUT_OF_FOLD in added.columns:
        text = (
            f"{counted(int((~added[OUT_OF_FOLD]).sum()), 'row')} could not be tested: the "
            "earliest, and any with no time. Their predictions are the final model's, which saw "
            f"them: {OUT_OF_FOLD} is false."
        )
        notes.append(Note("in-sample-rows", text))
    return notes


def decision_notes(objective: ClassifyObjective, metrics: dict[str, Any]) -> list[Note]:
    how = "Each fold was judged by one tuned on the other folds."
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
    if objective.costs is not None and objective.threshold is None:
        text = "The model predicts the class with the least expected cost, not the likeliest."
        return [Note("least-expected-cost", text)]
    return []


def blend_text(metrics: dict[str, Any]) -> str:
    return listed([f"{name} ({share:.0%})" for name, share in metrics["blend"].items()], 8)


def model_notes(metrics: dict[str, Any], ranking: pl.DataFrame) -> list[Note]:
    notes = []
    if not ranking["used"].all():
        kept = [quoted(name) for name in ranking.filter("used")["column"]]
        text = f"The model uses only {listed(kept)}. Each fold selected its own columns."
        notes.append(Note("columns-selected", text))
    if metrics["chosen_by"]:
        note = f"auto kept {metrics['method']}, for {metrics['chosen_by']} in cross-validation."
        if metrics["blend"]:
            note = f"auto kept a blend of {blend_text(metrics)}: no one method was clearly better."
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
