"""What has changed since format 1 in classifiers and their models."""

import re

import numpy as np

from rarebird.model.format1.change import Change, Fields


def _add_edges(model: Fields) -> None:
    """Format 1 kept a cut target's edges only in the names of its classes."""
    names = [str(name) for name in model["estimator"]["classes"]]
    ends = [re.fullmatch(r"(?:over \S+ )?up to ([-+.e\d]+)", name) for name in names[:-1]]
    is_cut = all(ends) and names[-1].startswith("over ")
    model["edges"] = np.array([float(end[1]) for end in ends if end]) if is_cut else None


def _add_positive(model: Fields) -> None:
    """Format 1 did not keep the class of interest, so take the rarest: the later of equals."""
    tree = (model["companion"] or model)["estimator"]["tree"]
    counts = np.asarray(tree["counts"])[0].round()
    model["positive"] = len(counts) - 1 - int(counts[::-1].argmin())


CHANGES: tuple[Change, ...] = (
    Change(("forest", "boosting"), rename={"leveller": "bin_mapper"}),
    Change(("ClassifierModel", "CompanionTree"), add={"calibrator": None}),
    Change("ClassifierModel", convert=_add_edges),
    Change("ClassifierModel", convert=_add_positive),
    Change("naive-bayes", add={"clip": 10.0}),
    Change("Inputs", add={"linear_up_to": 3.0, "clip": 1e4}),
    Change("filled", rename={"commonest": "statistics", "guessers": "imputers"}),
    Change(
        "svm",
        rename={"centres": "support_vectors", "coefficients": "dual_coef", "offsets": "intercepts"},
    ),
)
