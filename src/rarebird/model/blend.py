"""A blend of methods. It lives beside the registry, from which it takes its members."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from rarebird.classifiers.base import Classifier
from rarebird.core.arrays import Floats, Ints
from rarebird.core.checks import require
from rarebird.core.errors import InputError
from rarebird.evaluation.stacking import Stack


class BlendClassifier(Classifier):
    """Fitted classifiers under the weights that `classify` found for them in cross-validation."""

    title = "A blend"
    can_vote = False

    members_: dict[str, Classifier]
    stack_: Stack

    @classmethod
    def of(cls, members: Mapping[str, Classifier], stack: Stack) -> Self:
        """Join classifiers that are fitted on the same columns and classes, in `stack`'s order."""
        blend, first = cls(), next(iter(members.values()))
        blend.encoder_, blend.classes_ = first.encoder_, first.classes_
        blend.declared_, blend.members_, blend.stack_ = first.declared_, dict(members), stack
        return blend

    @property
    def shares(self) -> dict[str, float]:
        """Each member's share of the weight, the largest first."""
        shares = self.stack_.weights / self.stack_.weights.sum()
        return dict(sorted(zip(self.members_, shares.tolist(), strict=True), key=lambda s: -s[1]))

    def _fit(self, matrix: Floats, codes: Ints, weights: Floats) -> None:
        raise InputError("A blend's weights come from cross-validation, so only classify fits one.")

    def _predict_proba(self, matrix: Floats) -> Floats:
        each = [member.predict_encoded(matrix) for member in self.members_.values()]
        return self.stack_.probabilities(np.array(each))

    def parts(self) -> Sequence[Classifier]:
        return list(self.members_.values())

    def check(self) -> None:
        super().check()
        weights, intercepts = self.stack_.weights, self.stack_.intercepts
        sized = weights.shape == (len(self.members_),) and intercepts.shape == self.classes_.shape
        require(sized and self.members_, "the blend's members")
        bounded = ((weights > 0) & (weights < 1e6)).all() and (np.abs(intercepts) < 1e6).all()
        require(bounded and 0 < self.stack_.floor < 1, "the blend's weights")
