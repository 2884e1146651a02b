"""What is learned about the fitted model: its columns' importance, and a tree that mimics it."""

from dataclasses import replace
from typing import NamedTuple

import polars as pl

from rarebird.classifiers.c45 import decide
from rarebird.jobs.classify.companion import MOST_LEAVES, Agreement, grow_companion
from rarebird.jobs.classify.evaluation import Trial
from rarebird.jobs.classify.methods import is_tree
from rarebird.jobs.classify.training import FittedPipeline
from rarebird.model.classifier import ClassifierModel
from rarebird.model.explanation import importance


class Explanation(NamedTuple):
    """`agreement` is None for a tree, which needs no companion."""

    importance: pl.DataFrame
    agreement: Agreement | None


def explained(
    model: ClassifierModel, fit: FittedPipeline, lead: Trial
) -> tuple[ClassifierModel, Explanation]:
    """Return the model with its companion, and what explains it."""
    training, settings = lead.validation.training, lead.validation.settings
    matrix, encoder = fit.narrowed(training.matrix), fit.estimator.encoder_
    shares = importance(model.probabilities, encoder, matrix, training.codes, settings.rng(6))
    if is_tree(model.method):
        return model, Explanation(shares, None)
    companion, agreement = grow_companion(
        replace(training, matrix=fit.bins.transform(matrix), encoder=encoder),
        lead.validation.splits.tested,
        decide(lead.result.probabilities, model.decision),
        model.positive,
        shares.filter(pl.col("importance") > 0)["column"].head(MOST_LEAVES).to_list(),
        fit.bins.steps,
        settings.rng(5),
    )
    return replace(model, companion=companion), Explanation(shares, agreement)
