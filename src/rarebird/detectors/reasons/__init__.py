"""Why a row got its score: the cells that, put right, make the detector find the row ordinary."""

from rarebird.detectors.reasons.lines import explain_rows
from rarebird.detectors.reasons.repair import UsualScores

__all__ = ["UsualScores", "explain_rows"]
