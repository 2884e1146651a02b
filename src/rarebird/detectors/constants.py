"""The tuned numbers that `auto` and its rules read when they score, or learn from verdicts.

A fitted model carries its own copy of each record, so changing a default here affects only later
fits. Scoring code reads that copy, never a default or a tuned literal of its own.
"""

from dataclasses import astuple, dataclass

from rarebird.core.checks import require


@dataclass(frozen=True)
class ScoringConstants:
    """A record of positive numbers."""

    def check(self) -> None:
        require(all(1e-12 <= value <= 1e6 for value in astuple(self)), "the scoring constants")


@dataclass(frozen=True)
class RuleConstants(ScoringConstants):
    # Standardised values closer than this differ by rounding alone.
    epsilon: float = 1e-9
    # The least residual scale: in any column; and, in steps, in a rounded or a discrete one.
    min_scale: float = 1e-7
    rounding_scale: float = 0.3
    discrete_scale: float = 0.6
    # Tukey's biweight gives no weight to a residual of more scales than this.
    biweight_cutoff: float = 5.0
    max_leverage: float = 0.75
    # Blanks are ordinary in a column where more than this share of the cells is blank.
    rare_blank_share: float = 0.01
    blank_pseudocount: float = 0.5


@dataclass(frozen=True)
class ComponentConstants(ScoringConstants):
    # Added to a squared Mahalanobis distance, and to a neighbour's distance, before the log.
    mahalanobis_offset: float = 0.1
    neighbour_offset: float = 0.02
    # One cell adds at most this to a sum of surprises; the strongest is a component of its own.
    max_cell_surprise: float = 12.0
    # A blank counts as an average cell.
    blank_surprise: float = 1.0


@dataclass(frozen=True)
class CombinerConstants(ScoringConstants):
    # An override is marked down by `fade_rate` for each unit of surprise by which it falls short
    # of once in the table plus `fade_margin`.
    fade_margin: float = 1.0
    fade_rate: float = 3.0
    # A consensus that no cell bears out levels off here, short of any table's line for flags.
    most_unsupported: float = 10.0
    # This far beyond once in the table, an override is certain, and the consensus orders the rows.
    certain_margin: float = 4.0
    # Past this surprise, scores grow as a log of the given scale, so that a chart holds them all.
    compress_above: float = 25.0
    compress_scale: float = 10.0


@dataclass(frozen=True)
class FeedbackConstants(ScoringConstants):
    # The part of a score above this comes from one strong finding, which verdicts keep or cancel.
    consensus_cap: float = 7.0
    # That part fades out as the correction falls from -1 + 1 / this, to -1, times the cap.
    cancel_rate: float = 2.0
    # Rows this many standard deviations apart share about 40% of a correction.
    length_scale: float = 5.0
    max_feature: float = 12.0
    # Rounds off the cusp of the kernel at distance 0, which would magnify rounding errors.
    smoothing: float = 1e-5
    # A row marked as an anomaly scores at least this many times the threshold.
    anomaly_factor: float = 2.0
    # The weight of a row's component scores in the kernel, beside that of its cells.
    component_weight: float = 0.5
    verdict_noise: float = 0.04
    # Rows without a verdict, weakly held to their scores, keep a correction from moving every row.
    n_anchors: int = 80
    anchor_noise: float = 2.0
    max_inducing_points: int = 200
    max_verdicts: int = 5_000
    max_indicators: int = 64
    # This share of the rows, those that score lowest, is ordinary: no verdict on another flags one.
    ordinary_share: float = 0.9
    # About the most unmarked rows that each confirmed anomaly gets flagged.
    flags_per_anomaly: float = 10.0


@dataclass(frozen=True)
class CellConstants(ScoringConstants):
    # A wild cell counts as this normal score when it predicts others, or it would condemn them too.
    max_score: float = 3.0
    # And as this in its own column, where some entities always have extreme values.
    max_own_score: float = 4.5
    # A value this many of its column's ranges out needs more copies than this to be natural.
    wild_ranges: float = 4.0
    wild_copies: float = 2.0


@dataclass(frozen=True)
class SlipConstants(ScoringConstants):
    # The log likelihood ratio that flags a row where slips abound, and what scarcity adds to it.
    least_evidence: float = 4.5
    scarce_evidence: float = 3.5
    # The surprise lost for each unit of evidence short of that; and, below 0, `fade_rate` more.
    slope: float = 0.5
    scarce_slope: float = 3.0
    fade_rate: float = 8.0
    # Evidence gained for each unit by which the other components' surprise exceeds `neutral`.
    support: float = 0.1
    neutral: float = 8.0
    # In the consensus, the weight of the cells' summed evidence beside their tails; and one's most.
    consensus_weight: float = 6.0
    max_cell_evidence: float = 12.0
    # Above the log of the number of rows, a bound on what the consensus alone can score.
    unsupported_margin: float = 2.3
    # Minus the evidence of a row that was screened out.
    screened_out: float = 1.2
    # The evidence of a check that gives even odds.
    even_check: float = 5.0
    # Past the flags' line, evidence grows as a log of this scale.
    sure_scale: float = 4.0
    # Past the flags' line, the other components' surprise grows as a log of this scale.
    compress_scale: float = 0.1
    scarce_scale: float = 10.0
    compress_above: float = 25.0
