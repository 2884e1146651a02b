"""From a row's component scores to one surprise: minus the log of a tail probability."""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from rarebird.core.arrays import Floats
from rarebird.core.checks import require
from rarebird.detectors.auto.components import Component
from rarebird.detectors.constants import CombinerConstants
from rarebird.evaluation.tails import SurpriseCurve, outlier_budget

# Each component's weight in the consensus: when training rows may hold anomalies, and when not.
_WEIGHTS = {
    Component.ISOLATION: (1.5, 0.5),
    Component.MAHALANOBIS: (1.25, 1),
    Component.COMPRESSED_NEIGHBOURS: (4, 4),
    Component.RANGED_NEIGHBOURS: (1, 4),
    Component.TAILS: (1, 0.5),
    Component.CONDITIONAL: (0, 3),
}
# Besides the rules, these components can override the consensus.
_OVERRIDING = (Component.ISOLATION, Component.LOCAL_NEIGHBOURS)
_LEAST_SPREAD = 0.1
_LEAST_SCALE = 0.08
# Isolation is a log density. Where nearly all rows have the same, as in a table of categories, a
# region that is merely ten times thinner would otherwise seem impossible.
_LEAST_ISOLATION_SPREAD = 4.0
_OUTLIER_SHARE = 0.05
# Surprise per squared distance from the median, in units of the 90th percentile's. A normal tail
# has 0.82; this leaves room for the longer tails that tables of mixed groups have.
_NORMAL_TAIL = 0.58
_LEAST_UPPER_SPREAD = 0.4
# Past this many rules, some fit badly as well as failing by chance, so each counts for less.
_MANY_RULES = 32


@dataclass(frozen=True)
class ComponentPool:
    """Merges the components, each measured from its median in units of its spread."""

    weights: Floats
    medians: Floats
    spreads: Floats

    @classmethod
    def fit(cls, components: Floats, *, clean: bool) -> Self:
        low, medians, high = np.quantile(components, [0.1, 0.5, 0.9], axis=1)
        spreads = np.maximum(high - low, np.maximum(components.std(axis=1), _LEAST_SPREAD))
        weights = np.array([_WEIGHTS.get(component, (0, 0))[clean] for component in Component])
        return cls(weights / weights.sum(), medians, spreads)

    def totals(self, components: Floats) -> Floats:
        """Return each row's weighted mean plus its upper semideviation.

        A component that is blind to an anomaly finds it ordinary, so those above the mean say more
        than those below. Unlike a whole deviation, this never rises when a component falls.
        """
        weights = self.weights[:, None]
        standard = (components - self.medians[:, None]) / self.spreads[:, None]
        mean = (weights * standard).sum(axis=0)
        above = np.maximum(standard - mean, 0)
        return np.asarray(mean + np.sqrt((weights * above * above).sum(axis=0)))

    def check(self) -> None:
        for part in (self.weights, self.medians, self.spreads):
            require(part.shape == (len(Component),) and np.abs(part).max() < 1e9, "a pool's scales")
        require(self.weights.min() >= 0 and self.spreads.min() > 1e-9, "the components' pool")


@dataclass(frozen=True)
class ScoreCombiner:
    """Ranks most rows by the pooled total, unless strong evidence in one component overrides it.

    `consensus` gives the surprise of that total, and `override_curves` that of each `overriding`
    component. `rule_curve` marks the strongest rule's surprise down where ordinary rows break the
    rules too, and `bonferroni` corrects it for being the greatest of many tests.

    Distances grow without bound along a skewed column's natural tail. So the consensus flags a row
    only as far as its cells' surprises add up to more than the `usual_sums` (none in format 1).
    """

    pool: ComponentPool
    consensus: SurpriseCurve
    override_curves: tuple[SurpriseCurve, ...]
    rule_curve: SurpriseCurve | None
    bonferroni: float
    log_rows: float
    usual_sums: Floats | None
    overriding: tuple[int, ...] = tuple(map(int, _OVERRIDING))
    constants: CombinerConstants = field(default_factory=CombinerConstants)

    @classmethod
    def fit(cls, components: Floats, n_rules: int, n_rows: int, *, clean: bool) -> Self:
        """Learn from the `components` of a sample of the table's `n_rows`."""
        pool = ComponentPool.fit(components, clean=clean)
        outlier_share = 0 if clean else _OUTLIER_SHARE
        strongest = components[Component.STRONGEST_RULE]
        broken = np.count_nonzero(strongest > math.log(n_rules * len(strongest)))
        rules = None
        if clean or broken > outlier_budget(len(strongest), outlier_share):
            rules = SurpriseCurve.upper(strongest, outlier_share=0, least_scale=0.5)
        consensus = _consensus_curve(pool.totals(components), outlier_share)
        spreads = pool.spreads.copy()
        spreads[Component.ISOLATION] = max(spreads[Component.ISOLATION], _LEAST_ISOLATION_SPREAD)
        curves = [_curve(components[at], spreads[at], outlier_share) for at in _OVERRIDING]
        bonferroni = math.log(n_rules) + float(np.clip(2 * math.log(n_rules / _MANY_RULES), 0, 4))
        sums = np.quantile(_summed_surprises(components), 0.8, axis=1)
        return cls(pool, consensus, tuple(curves), rules, bonferroni, math.log(n_rows), sums)

    def scores(self, components: Floats) -> Floats:
        total, tuned = self.pool.totals(components), self.constants
        # The curve is flat below the median, where rows must still be told apart.
        consensus = self.consensus(total) + np.minimum(total - self.consensus.knots[0, 0], 0)
        if self.usual_sums is not None:
            support = (_summed_surprises(components) - self.usual_sums[:, None]).max(axis=0)
            support = np.maximum(support, components[Component.STRONGEST_RULE] - self.bonferroni)
            free = min(self.log_rows + tuned.fade_margin, tuned.most_unsupported)
            beyond = np.maximum(consensus - np.maximum(support, free), 0)
            consensus += np.log1p(beyond) / tuned.fade_rate - beyond
        override = components[Component.STRONGEST_RULE] - self.bonferroni
        if self.rule_curve:
            override = np.minimum(override, self.rule_curve(components[Component.STRONGEST_RULE]))
        for component, curve in zip(self.overriding, self.override_curves, strict=True):
            surprise = curve(components[component]) - math.log(len(self.overriding))
            override = np.maximum(override, surprise)
        override -= tuned.fade_rate * np.maximum(self.log_rows + tuned.fade_margin - override, 0)
        excess = np.maximum(override - self.log_rows - tuned.certain_margin, 0)
        override += np.minimum(np.log1p(excess) + np.maximum(consensus, 0) - excess, 0)
        scores = np.logaddexp(consensus, override)
        beyond, scale = np.maximum(scores - tuned.compress_above, 0), tuned.compress_scale
        return np.asarray(scores - beyond + scale * np.log1p(beyond / scale))

    def check(self) -> None:
        require(len(self.override_curves) == len(self.overriding), "the components' curves")
        require(set(self.overriding) <= set(Component), "the overriding components")
        require(np.abs([self.bonferroni, self.log_rows]).max() < 1e6, "the Bonferroni terms")
        sums = self.usual_sums
        require(
            sums is None or (sums.shape == (2,) and np.abs(sums).max() < 1e30), "the usual sums"
        )


def _summed_surprises(components: Floats) -> Floats:
    return np.array(
        [components[Component.TAILS], np.expm1(components[Component.CONDITIONAL].clip(0, 50))]
    )


def _curve(values: Floats, spread: float, outlier_share: float) -> SurpriseCurve:
    least_scale = _LEAST_SCALE * spread
    if _has_many_ties(values):
        # Among rows that repeat, a gap between values is no evidence; the rules judge such tables.
        least_scale = max(least_scale, (values.max() - np.median(values)) / math.log(len(values)))
    return SurpriseCurve.upper(values, outlier_share, least_scale)


def _consensus_curve(totals: Floats, outlier_share: float) -> SurpriseCurve:
    """Keep the tail no heavier than a mean of logs has, so that anomalies cannot stretch it."""
    curve = _curve(totals, 1, outlier_share)
    if _has_many_ties(totals):
        return curve
    median, high = np.quantile(totals, [0.5, 0.9])
    distance = np.clip((curve.knots[0] - median) / max(high - median, _LEAST_UPPER_SPREAD), 0, 100)
    floor = _NORMAL_TAIL * distance**2 + np.log1p(curve.knots[0] - curve.knots[0, 0])
    return SurpriseCurve(np.array([curve.knots[0], np.maximum(curve.knots[1], floor)]))


def _has_many_ties(values: Floats) -> bool:
    top = np.sort(values)[-len(values) // 10 :]
    return len(np.unique(top.round(6))) < len(top) / 4
