"""What has changed since format 1 in classifiers and their models."""

from rarebird.model.format1.change import Change

CHANGES: tuple[Change, ...] = (
    Change(("forest", "boosting"), rename={"leveller": "bin_mapper"}),
    Change(("ClassifierModel", "CompanionTree"), add={"calibrator": None}),
    Change("naive-bayes", add={"clip": 10.0}),
    Change("Inputs", add={"linear_up_to": 3.0, "clip": 1e4}),
    Change("filled", rename={"commonest": "statistics", "guessers": "imputers"}),
    Change(
        "svm",
        rename={"centres": "support_vectors", "coefficients": "dual_coef", "offsets": "intercepts"},
    ),
)
