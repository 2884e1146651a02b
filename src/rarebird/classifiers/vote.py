"""A soft vote of the other classifiers."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from rarebird.classifiers.backprop import BackpropClassifier
from rarebird.classifiers.base import Classifier
from rarebird.classifiers.boosting import BoostingClassifier
from rarebird.classifiers.c45 import C45Classifier
from rarebird.classifiers.forest import ForestClassifier
from rarebird.classifiers.naive_bayes import NaiveBayesClassifier
from rarebird.classifiers.svm import SVMClassifier
from rarebird.classifiers.training_set import TrainingSet, require_alike
from rarebird.core.arrays import Floats, Ints
from rarebird.core.checks import check_choice, require
from rarebird.core.errors import InputError
from rarebird.core.method import Seed, make_rng
from rarebird.core.notes import Note
from rarebird.core.threads import map_threads, thread_count, thread_limit

_MEMBERS: dict[str, type[Classifier]] = {
    "c45": C45Classifier,
    "backprop": BackpropClassifier,
    "naive-bayes": NaiveBayesClassifier,
    "svm": SVMClassifier,
    "forest": ForestClassifier,
    "boosting": BoostingClassifier,
}


class VoteClassifier(Classifier):
    """Average the probabilities of several methods, each at its defaults.

    Their mistakes partly cancel. It loses to its best member where the others are far behind.

    Parameters
    ----------
    methods : tuple of str, default=all six
        Any of "c45", "backprop", "naive-bayes", "svm", "forest" and "boosting".
    random_state : int, RandomState or None, default=None
    n_jobs : int or None, default=None
        Threads; None uses every core. The result is the same for any number.
    """

    can_vote = False

    members_: dict[str, Classifier]

    def __init__(
        self,
        *,
        methods: Sequence[str] = tuple(_MEMBERS),
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.methods = methods
        self.random_state = random_state
        self.n_jobs = n_jobs

    @classmethod
    def of(cls, members: Mapping[str, Classifier]) -> Self:
        """Join classifiers that are already fitted on the same columns and classes."""
        vote, first = cls(methods=tuple(members)), next(iter(members.values()))
        vote.encoder_, vote.classes_, vote.declared_ = (
            first.encoder_,
            first.classes_,
            first.declared_,
        )
        vote.members_ = dict(members)
        return vote

    def member_names(self) -> tuple[str, ...]:
        """Return `methods`, checked."""
        names = (self.methods,) if isinstance(self.methods, str) else self.methods
        if not isinstance(names, Sequence) or not names:
            raise InputError(f"methods must name some of {', '.join(_MEMBERS)}, not {names!r}.")
        for name in names:
            check_choice("voting method", name, _MEMBERS)
        return tuple(dict.fromkeys(names))

    def _fit(self, matrix: Floats, codes: Ints, weights: Floats) -> None:
        seed = int(make_rng(self.random_state).integers(2**31))
        members = {name: _MEMBERS[name]() for name in self.member_names()}
        for member in members.values():
            if "random_state" in member.get_params():
                member.set_params(random_state=seed)
        examples = TrainingSet(matrix, self.encoder_, codes, self.classes_, weights, self.declared_)
        with thread_limit(thread_count(self.n_jobs)):
            map_threads(examples.fit, members.values())
        self.members_ = members

    def _predict_proba(self, matrix: Floats) -> Floats:
        with thread_limit(thread_count(self.n_jobs)):
            return soft_vote([member.predict_encoded(matrix) for member in self.members_.values()])

    def notes(self) -> list[Note]:
        return [note for member in self.members_.values() for note in member.notes()]

    def holds_training_rows(self) -> bool:
        return any(member.holds_training_rows() for member in self.members_.values())

    def check(self) -> None:
        super().check()
        require(self.members_, "the vote's members")
        for member in self.members_.values():
            require_alike(self, member)


def soft_vote(probabilities: Sequence[Floats]) -> Floats:
    """Return the vote's probabilities, given its members'."""
    mean: Floats = np.mean(probabilities, axis=0)
    return mean
