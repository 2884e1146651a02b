"""From a row's views to its score, which is a surprise: minus the log of a tail probability."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rarebird.core.arrays import Floats
from rarebird.core.checks import require
from rarebird.detectors.auto.views import View
from rarebird.evaluation.tails import Curve

# Each view's weight in the consensus: when training rows may hold anomalies, and when not.
_WEIGHTS = {
    View.ISOLATION: (1, 0.5),
    View.DISTANCE: (1, 1),
    View.SOFT_NEIGHBOURS: (2, 4),
    View.RANGED_NEIGHBOURS: (2, 4),
    View.TAILS: (1, 1),
    View.CONDITIONAL: (0.25, 2),
}
# Besides the rules, these views can put a row at the top unaided.
_SOLOISTS = (View.ISOLATION, View.DISTANCE, View.LOCAL_NEIGHBOURS)
_LEAST_SPREAD = 0.1
_CONSENSUS_APART = 0.05
_SOLO_APART = 0.02
# How fast a lone view's say fades as its evidence falls short of once in the whole table.
_FADE = 2


@dataclass(frozen=True)
class Blend:
    """Ranks most rows by the views' weighted sum, and lets strong evidence in one view overrule it.

    `consensus` measures that sum and `soloists` the lone views. `chances` is the log of the number
    of rules, each of which is a chance of a surprise, and `once` the log of the number of rows.
    """

    weights: Floats
    consensus: Curve
    soloists: tuple[Curve, ...]
    chances: float
    once: float

    @classmethod
    def fit(cls, views: Floats, n_rules: int, *, clean: bool) -> Self:
        low, high = np.quantile(views, [0.1, 0.9], axis=1)
        spreads = np.maximum(high - low, np.maximum(views.std(axis=1), _LEAST_SPREAD))
        weights = np.array([_WEIGHTS.get(view, (0, 0))[clean] for view in View])
        weights = weights / weights.sum() / spreads
        consensus = Curve.upper(
            _summed(weights, views), apart_share=_CONSENSUS_APART, least_scale=0.08
        )
        soloists = tuple(
            Curve.upper(views[view], apart_share=_SOLO_APART, least_scale=0.08 * spreads[view])
            for view in _SOLOISTS
        )
        return cls(
            weights, consensus, soloists, float(np.log(n_rules)), float(np.log(views.shape[1]))
        )

    def scores(self, views: Floats) -> Floats:
        total = _summed(self.weights, views)
        # The curve is flat below the median, where rows must still be told apart.
        agreed = self.consensus(total) + np.minimum(total - self.consensus.knots[0, 0], 0)
        alone = views[View.STRONGEST_RULE] - self.chances
        for view, curve in zip(_SOLOISTS, self.soloists, strict=True):
            alone = np.maximum(alone, curve(views[view]) - np.log(len(_SOLOISTS)))
        alone -= _FADE * np.maximum(self.once - alone, 0)
        return np.asarray(np.logaddexp(agreed, alone))

    def check(self) -> None:
        require(self.weights.shape == (len(View),), "the views' weights")
        require(len(self.soloists) == len(_SOLOISTS), "the views' curves")
        require(np.abs([*self.weights, self.chances, self.once]).max() < 1e6, "the views' weights")


def _summed(weights: Floats, views: Floats) -> Floats:
    return np.asarray((weights[:, None] * views).sum(axis=0))
