"""Soft voting. It lives beside the registry, from which it takes its members."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from rarebird.classifiers.base import Classifier
from rarebird.classifiers.training_set import TrainingSet
from rarebird.core.arrays import Floats, Ints
from rarebird.core.checks import check_choice, require
from rarebird.core.errors import InputError
from rarebird.core.method import Seed, make_rng
from rarebird.core.threads import map_threads, thread_count, thread_limit
from rarebird.model.registry import CLASSIFIERS, make_method, method_class


class VoteClassifier(Classifier):
    """Average the probabilities of several methods, each at its defaults.

    Their mistakes partly cancel. It loses to its best member where the others are far behind.

    Parameters
    ----------
    methods : tuple of str or None, default=None
        Names of registered classifiers, such as "c45" and "forest"; None is all of them.
    random_state : int, RandomState or None, default=None
    n_jobs : int or None, default=None
        Threads; None uses every core. The result is the same for any number.

    Examples
    --------
    >>> X, y = [[x] for x in range(40)], ["low"] * 20 + ["high"] * 20
    >>> VoteClassifier(methods=("c45", "svm")).fit(X, y).predict([[3], [36]]).tolist()
    ['low', 'high']
    """

    can_vote = False

    members_: dict[str, Classifier]

    def __init__(
        self,
        *,
        methods: Sequence[str] | None = None,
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
        vote.encoder_, vote.classes_ = first.encoder_, first.classes_
        vote.declared_, vote.members_ = first.declared_, dict(members)
        return vote

    def member_names(self) -> tuple[str, ...]:
        """Return `methods`, checked."""
        voters = registered_voters()
        if self.methods is None:
            return voters
        names = (self.methods,) if isinstance(self.methods, str) else self.methods
        if not isinstance(names, Sequence) or not names:
            raise InputError(f"methods must name some of {', '.join(voters)}, not {names!r}.")
        for name in names:
            check_choice("voting method", name, voters)
        return tuple(dict.fromkeys(names))

    def _fit_grouped(self, matrix: Floats, codes: Ints, weights: Floats, groups: Ints) -> None:
        self._fit(matrix, codes, weights, groups)

    def _fit(
        self, matrix: Floats, codes: Ints, weights: Floats, groups: Ints | None = None
    ) -> None:
        seed = int(make_rng(self.random_state).integers(2**31))
        members = {name: make_method(name, CLASSIFIERS, seed) for name in self.member_names()}
        examples = TrainingSet(
            matrix, self.encoder_, codes, self.classes_, weights, self.declared_, groups
        )
        with thread_limit(thread_count(self.n_jobs)):
            map_threads(examples.fit, members.values())
        self.members_ = members

    def _predict_proba(self, matrix: Floats) -> Floats:
        with thread_limit(thread_count(self.n_jobs)):
            return soft_vote([member.predict_encoded(matrix) for member in self.members_.values()])

    def parts(self) -> Sequence[Classifier]:
        return list(self.members_.values())

    def check(self) -> None:
        super().check()
        require(self.members_, "the vote's members")


def registered_voters() -> tuple[str, ...]:
    """Return the name of every classifier that can be a member, in the registry's order."""
    return tuple(name for name in CLASSIFIERS if method_class(name, CLASSIFIERS).can_vote)


def soft_vote(probabilities: Sequence[Floats]) -> Floats:
    """Return the vote's probabilities, given its members'."""
    mean: Floats = np.mean(probabilities, axis=0)
    return mean
