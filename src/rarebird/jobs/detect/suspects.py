"""The suspect cells of a chunk: those that the detector lists, and those of its flagged rows."""

import numpy as np
import polars as pl

from rarebird.core.arrays import Floats
from rarebird.findings.cells import NO_SUSPECTS, SUSPECT_TYPES
from rarebird.model.detector import DetectorModel

# The strength of a row at the threshold, and what each doubling of its lead over the median adds.
_AT_THRESHOLD, _PER_DOUBLING = 2.0, 4.0


def suspects_of(
    model: DetectorModel,
    scores: Floats,
    reasons: pl.DataFrame,
    amounts: pl.Series | None,
    first_row: int,
) -> pl.DataFrame:
    """Return cells in order of row. `reasons` are `DetectorModel.reasons` of the same rows."""
    if reasons.is_empty():
        return NO_SUSPECTS
    explained = scores[reasons["row"].to_numpy()]
    cells = reasons.with_columns(
        strength=_strengths(model, explained),
        suggestion=pl.col("expected").replace("", None),
        cause=None,
    ).filter(model.flags(explained), ~pl.col("kind").is_in(["none", "follows"]))
    amount = None if amounts is None else amounts.alias("").gather(cells["row"])
    cells = cells.with_columns(amount=amount, row=pl.col("row") + first_row + 1)
    return cells.select(*SUSPECT_TYPES).cast(pl.Schema(SUSPECT_TYPES))


def _strengths(model: DetectorModel, scores: Floats) -> Floats:
    median = model.estimator.usual_scores_.median
    with np.errstate(over="ignore"):
        lead = (scores - median) / max(model.threshold - median, 1e-12)
    return np.asarray(_AT_THRESHOLD + _PER_DOUBLING * np.log2(np.clip(lead, 1, 1e6)))
