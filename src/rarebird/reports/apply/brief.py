"""A classifier's predictions for new rows, in tables."""

from rarebird.core.words import figure_text, percent
from rarebird.jobs.apply.classes import ApplyResult
from rarebird.jobs.apply.labelled import Judgement
from rarebird.reports.confusion import confusion_grid
from rarebird.reports.findings import findings_grid
from rarebird.reports.likeliest import likeliest_grid
from rarebird.reports.page import Block, Figures

_BRIEF_CLASSES = 12


def brief(result: ApplyResult) -> list[Block]:
    blocks = findings_grid(result)
    if judged := result.judgement:
        blocks.append(judgement_figures(judged))
        if len(judged.class_names) <= _BRIEF_CLASSES:
            blocks.append(confusion_grid(judged.assessment.confusion, judged.class_names))
    return [*blocks, likeliest_grid(result.likeliest, result.model, result.positive, result.lines)]


def judgement_figures(judged: Judgement) -> Figures:
    """Show the figures that can be measured: a file may have no row of the class of interest."""
    metrics = judged.metrics()
    of = f'of "{metrics["positive"]}"'
    shares = {f"Recall {of}": "recall", f"Precision {of}": "precision", "Accuracy": "accuracy"}
    shares["Majority baseline"] = "baseline_accuracy"
    others = {f"F1 {of}": "f1", "AUROC": "auroc", "Log loss": "log_loss", "Brier score": "brier"}
    return Figures(
        {
            name: show(metrics[key])
            for names, show in ((shares, percent), (others, figure_text))
            for name, key in names.items()
            if metrics[key] is not None
        }
    )
