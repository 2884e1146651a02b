"""From a row's views to its score, which is a surprise: minus the log of a tail probability."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from rarebird.core.arrays import Floats
from rarebird.core.checks import require
from rarebird.detectors.auto.views import View
from rarebird.evaluation.tails import Curve, count_apart

# Each view's weight in the consensus: when training rows may hold anomalies, and when not.
_WEIGHTS = {
    View.ISOLATION: (1.5, 0.5),
    View.DISTANCE: (1.25, 1),
    View.SOFT_NEIGHBOURS: (3, 4),
    View.RANGED_NEIGHBOURS: (1.5, 4),
    View.TAILS: (1, 1),
    View.CONDITIONAL: (0.25, 2),
}
# Besides the rules, these views can put a row at the top unaided.
_SOLOISTS = (View.ISOLATION, View.DISTANCE, View.LOCAL_NEIGHBOURS)
_LEAST_SPREAD = 0.1
_LEAST_SCALE = 0.08
_APART_SHARE = 0.05
# Surprise per squared distance from the median, in units of the 90th percentile's. A normal tail
# has 0.82; this leaves room for the longer tails that tables of mixed groups have.
_NORMAL_TAIL = 0.58
_LEAST_REACH = 0.4
# Past this surprise, scores keep their order but grow slowly, so that a chart can hold them all.
_CERTAIN = 25
# A lone view's say fades this fast as its evidence falls short of once in three such tables.
_FADE = 3
# This far beyond once in the table, a finding is sure, and the consensus decides the order.
_SURE = 4
# Past this many rules, some fit badly as well as failing by chance, so each counts for less.
_MANY_RULES = 32


@dataclass(frozen=True)
class Pool:
    """Merges the views, each measured from its median in units of its spread."""

    weights: Floats
    medians: Floats
    spreads: Floats

    @classmethod
    def fit(cls, views: Floats, *, clean: bool) -> Self:
        low, medians, high = np.quantile(views, [0.1, 0.5, 0.9], axis=1)
        spreads = np.maximum(high - low, np.maximum(views.std(axis=1), _LEAST_SPREAD))
        weights = np.array([_WEIGHTS.get(view, (0, 0))[clean] for view in View])
        return cls(weights / weights.sum(), medians, spreads)

    def totals(self, views: Floats) -> Floats:
        """Return each row's weighted mean plus its upper semideviation.

        A view that is blind to an anomaly finds it ordinary, so the views above the mean say more
        than those below. Unlike a whole deviation, this never rises when a view falls.
        """
        weights = self.weights[:, None]
        standard = (views - self.medians[:, None]) / self.spreads[:, None]
        mean = (weights * standard).sum(axis=0)
        above = np.maximum(standard - mean, 0)
        return np.asarray(mean + np.sqrt((weights * above * above).sum(axis=0)))

    def check(self) -> None:
        for part in (self.weights, self.medians, self.spreads):
            require(part.shape == (len(View),) and np.abs(part).max() < 1e9, "the views' scales")
        require(self.weights.min() >= 0 and self.spreads.min() >= _LEAST_SPREAD, "the views' pool")


@dataclass(frozen=True)
class Blend:
    """Ranks most rows by the views' pooled total, and lets strong evidence in one view overrule it.

    The curves give the surprise of that total and of each lone view; `rules` marks the strongest
    rule's surprise down where ordinary rows break the rules too. `chances` is what that surprise
    loses for being the greatest of many, and `once` is the log of the number of rows.
    """

    pool: Pool
    consensus: Curve
    soloists: tuple[Curve, ...]
    rules: Curve | None
    chances: float
    once: float

    @classmethod
    def fit(cls, views: Floats, n_rules: int, n_rows: int, *, clean: bool) -> Self:
        """Learn from the `views` of a sample of the table's `n_rows`."""
        pool = Pool.fit(views, clean=clean)
        share = 0 if clean else _APART_SHARE
        strongest = views[View.STRONGEST_RULE]
        broken = np.count_nonzero(strongest > math.log(n_rules * len(strongest)))
        ordinary_rows_break = clean or broken > count_apart(len(strongest), share)
        rules = Curve.upper(strongest, apart_share=0, least_scale=0.5)
        return cls(
            pool,
            consensus=_consensus_curve(pool.totals(views), share),
            soloists=tuple(_curve(views[at], pool.spreads[at], share) for at in _SOLOISTS),
            rules=rules if ordinary_rows_break else None,
            chances=math.log(n_rules) + float(np.clip(2 * math.log(n_rules / _MANY_RULES), 0, 4)),
            once=math.log(n_rows),
        )

    def scores(self, views: Floats) -> Floats:
        total = self.pool.totals(views)
        # The curve is flat below the median, where rows must still be told apart.
        agreed = self.consensus(total) + np.minimum(total - self.consensus.knots[0, 0], 0)
        alone = views[View.STRONGEST_RULE] - self.chances
        if self.rules:
            alone = np.minimum(alone, self.rules(views[View.STRONGEST_RULE]))
        for view, curve in zip(_SOLOISTS, self.soloists, strict=True):
            alone = np.maximum(alone, curve(views[view]) - math.log(len(_SOLOISTS)))
        alone -= _FADE * np.maximum(self.once + 1 - alone, 0)
        spare = np.maximum(alone - self.once - _SURE, 0)
        alone += np.minimum(np.log1p(spare) + np.maximum(agreed, 0) - spare, 0)
        scores = np.logaddexp(agreed, alone)
        beyond = np.maximum(scores - _CERTAIN, 0)
        return np.asarray(scores - beyond + 10 * np.log1p(beyond / 10))

    def check(self) -> None:
        require(len(self.soloists) == len(_SOLOISTS), "the views' curves")
        require(np.abs([self.chances, self.once]).max() < 1e6, "the views' odds")


def _curve(values: Floats, spread: float, apart_share: float) -> Curve:
    least_scale = _LEAST_SCALE * spread
    if _repeats(values):
        # Among rows that repeat, a gap between values is no evidence; the rules judge such tables.
        least_scale = max(least_scale, (values.max() - np.median(values)) / math.log(len(values)))
    return Curve.upper(values, apart_share=apart_share, least_scale=least_scale)


def _consensus_curve(totals: Floats, apart_share: float) -> Curve:
    """A pool of logs has a nearly normal tail, so a much longer one is made of anomalies."""
    curve = _curve(totals, 1, apart_share)
    if _repeats(totals):
        return curve
    median, high = np.quantile(totals, [0.5, 0.9])
    reach = np.clip((curve.knots[0] - median) / max(high - median, _LEAST_REACH), 0, 100)
    floor = _NORMAL_TAIL * reach**2 + np.log1p(curve.knots[0] - curve.knots[0, 0])
    return Curve(np.array([curve.knots[0], np.maximum(curve.knots[1], floor)]))


def _repeats(values: Floats) -> bool:
    top = np.sort(values)[-len(values) // 10 :]
    return len(np.unique(top.round(6))) < len(top) / 4
