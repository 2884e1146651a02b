"""What has changed since format 1 in classifiers and their models."""

from rarebird.model.format1.change import Change

CHANGES: tuple[Change, ...] = (
    Change(("forest", "boosting"), rename={"leveller": "bin_mapper"}),
    Change("filled", rename={"commonest": "statistics", "guessers": "imputers"}),
    Change(
        "svm",
        rename={"centres": "support_vectors", "coefficients": "dual_coef", "offsets": "intercepts"},
    ),
)
