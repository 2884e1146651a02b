"""What has changed since format 1 in detectors and their models."""

import numpy as np

from rarebird.model.format1.change import Change, Fields

# The numbers that format 1 left in the code.
_RULE_CONSTANTS = {
    "epsilon": 1e-9,
    "min_scale": 1e-7,
    "rounding_scale": 0.3,
    "discrete_scale": 0.6,
    "biweight_cutoff": 5.0,
    "max_leverage": 0.75,
    "rare_blank_share": 0.01,
    "blank_pseudocount": 0.5,
}
_COMPONENT_CONSTANTS = {
    "mahalanobis_offset": 0.1,
    "neighbour_offset": 0.02,
    "max_cell_surprise": 12.0,
    "blank_surprise": 1.0,
}
_COMBINER_CONSTANTS = {
    "fade_margin": 1.0,
    "most_unsupported": 10.0,
    "fade_rate": 3.0,
    "certain_margin": 4.0,
    "compress_above": 25.0,
    "compress_scale": 10.0,
}
_FEEDBACK_CONSTANTS = {
    "consensus_cap": 7.0,
    "cancel_rate": 2.0,
    "length_scale": 5.0,
    "max_feature": 12.0,
    "smoothing": 1e-5,
    "anomaly_factor": 2.0,
    "component_weight": 0.5,
    "verdict_noise": 0.04,
    "n_anchors": 80,
    "anchor_noise": 2.0,
    "max_inducing_points": 200,
    "max_verdicts": 5_000,
    "max_indicators": 64,
    "ordinary_share": 1e-12,
    "flags_per_anomaly": 1e6,
}
_TAIL_CONSTANTS = {
    "significance": 0.02,
    "tail_share": 0.05,
    "min_rows": 25,
    "max_rows": 1_000,
    "min_scale_share": 0.08,
    "max_flagged": 0.125,
    "min_surprise_scale": 0.9,
    "max_surprise_scale": 1.1,
    "rare_enough": 12.0,
    "max_simes_group": 5,
}


def _add_evidence(fields: Fields) -> None:
    fields["evidence"] = np.zeros(np.shape(fields["hashes"]))


def _add_bounds(fields: Fields) -> None:
    fields["bounds"] = np.tile([-np.inf, np.inf], (np.size(fields["decimals"]), 1))


def _add_examples(fields: Fields) -> None:
    fields["examples"] = np.zeros((0, *np.shape(fields["inducing_points"])[1:]))
    fields["numbers"] = np.zeros(0, dtype=np.int64)


CHANGES = (
    Change("Range", tag="range"),
    Change("Rarity", tag="rarity", add={"closed_set_weight": 1.5, "unseen_count": 0.5}),
    Change("Relation", tag="relation"),
    Change("Pairing", tag="pairing", add={"pseudocount": 1.0, "empty_count": 0.7}),
    Change("Layout", add={"constants": _RULE_CONSTANTS}),
    Change(
        "Expectations",
        rename={
            "layout": "scales",
            "singles": "marginal",
            "joint": "conditional",
            "seen": "training_hashes",
        },
        add={"scopes": []},
        convert=_add_bounds,
    ),
    Change(
        "auto",
        rename={"views": "components", "blend": "combiner"},
        add={
            "slips": None,
            "feedback_constants": _FEEDBACK_CONSTANTS,
            "tail_constants": _TAIL_CONSTANTS,
        },
    ),
    Change("AutoViews", rename={"soft": "compressed"}, add={"constants": _COMPONENT_CONSTANTS}),
    Change("AutoSpace", rename={"coded": "categorical", "normal": "covariance"}),
    Change("Subsamples", rename={"n_coded": "n_categorical"}),
    Change(
        "Sight",
        rename={"views": "values", "soft": "compressed", "prints": "hashes"},
        convert=_add_evidence,
    ),
    Change(
        "Blend",
        rename={
            "soloists": "override_curves",
            "rules": "rule_curve",
            "chances": "bonferroni",
            "once": "log_rows",
        },
        add={"usual_sums": None, "overriding": [0, 1, 4], "constants": _COMBINER_CONSTANTS},
    ),
    Change("Likeness", rename={"levels": "indicators"}, add={"constants": _FEEDBACK_CONSTANTS}),
    Change(
        "Feedback",
        rename={
            "likeness": "kernel",
            "landmarks": "inducing_points",
            "pulls": "dual_coefficients",
            "prints": "hashes",
        },
        add={"damping": 1.0},
        convert=_add_examples,
    ),
    Change(("iforest", "extended-iforest"), add={"flag_power": 0.0, "flag_ceiling": 1.0}),
    Change("NormalColumns", rename={"wild": "outlier_cutoffs"}),
    Change(("lof", "knn"), rename={"crowd": "distinct"}),
    Change("Space", add={"rounder": 98_304.0}),
)
