"""Which methods are cross-validated, and which of them, or what blend of them, is kept."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from rarebird.core.executor import Executor
from rarebird.core.notes import Note
from rarebird.core.progress import Progress
from rarebird.core.words import counted, listed
from rarebird.jobs.classify.blending import blended, final_stack, fit_stack
from rarebird.jobs.classify.methods import BLEND, VOTE, requested_methods, voting_methods
from rarebird.jobs.classify.validation import CrossValidation, FoldPrediction, OutOfFold, voted
from rarebird.model.registry import method_class

_LINEAR = ("logistic", "additive")
# The opening folds test this many rows, and this many outside the largest class, or are all.
_OPENING_ROWS, _OPENING_MINORITY_ROWS = 200, 60
# Shares of the log loss. Challengers are tried if the other members gain so much over the linear
# ones, which shows that columns interact. They can't be written as SQL, so must gain more to stay.
_INTERACTION_GAIN, _CHALLENGER_GAIN = 0.1, 0.05
# A member is hopeless if it trails the blend by so much, and adds so little to it.
_HOPELESS_LAG, _NEGLIGIBLE_GAIN = 0.2, 0.005
# Curves need rows.
_ROWS_PER_CURVE = 5


@dataclass(frozen=True)
class MethodChoice:
    """`chosen` is made from `members`. The predictions and results are of all that ran in full."""

    chosen: str
    members: tuple[str, ...]
    predictions: dict[str, list[FoldPrediction]]
    results: dict[str, OutOfFold]
    notes: list[Note] = field(default_factory=list)

    def combined(
        self, validation: CrossValidation, predictions: dict[str, list[FoldPrediction]]
    ) -> list[FoldPrediction]:
        """Return the chosen method's predictions on other folds, from its members'."""
        if self.chosen == BLEND:
            return blended(validation, predictions)
        return voted([*predictions.values()]) if self.chosen == VOTE else predictions[self.chosen]


def select(validation: CrossValidation, executor: Executor, progress: Progress) -> MethodChoice:
    """Cross-validate the method that was asked for, or for auto find the best."""
    options = validation.settings.options
    voters = voting_methods(options)
    race = _Race(validation, executor, progress)
    members = race.contenders() if options.method == "auto" else voters or (options.method,)
    predictions = race.run([*members, *voters], validation.n_folds)
    parts: dict[str, tuple[str, ...]] = {name: (name,) for name in predictions}
    if voters:
        predictions[VOTE], parts[VOTE] = voted([predictions[name] for name in voters]), voters
    progress("Comparing the methods", 0)
    if options.method != "auto":
        results = {name: validation.pool(name, each) for name, each in predictions.items()}
        return MethodChoice(options.method, members, predictions, results)
    eligible = race.without_weak_challengers(members, validation.n_folds)
    if len(eligible) > 1:
        predictions[BLEND] = blended(validation, {name: predictions[name] for name in eligible})
        parts[BLEND] = eligible
    pooled = executor.map(_pool, validation, [*predictions.items()])
    results = dict(zip(predictions, pooled, strict=True))
    chosen = max(
        (name for name in results if name in eligible or name not in members),
        key=lambda name: validation.objective.score(results[name].assessment),
    )
    if BLEND in results and not _beats_blend(validation, results[chosen], results[BLEND]):
        chosen = BLEND
    if chosen == BLEND:
        weighted, _ = final_stack(validation, {name: predictions[name] for name in eligible})
        chosen = BLEND if len(weighted) > 1 else weighted[0]
    return MethodChoice(chosen, parts[chosen], predictions, results, race.notes(members, eligible))


def _beats_blend(validation: CrossValidation, single: OutOfFold, blend: OutOfFold) -> bool:
    """Tell whether a method is better than the blend by a standard error.

    The best of several methods owes part of its lead to luck, and the blend is the safer bet.
    """
    codes, costs = validation.codes, validation.objective.costs
    own, rival = (
        -np.log(each.probabilities[np.arange(len(codes)), codes])
        if costs is None
        else costs[codes, each.predicted]
        for each in (single, blend)
    )
    gains = rival - own
    return bool(gains.mean() >= gains.std() / np.sqrt(len(gains)))


def _pool(validation: CrossValidation, task: tuple[str, list[FoldPrediction]]) -> OutOfFold:
    return validation.pool(*task)


class _Race:
    """Runs methods fold by fold, so that those with no prospects stop after the opening folds."""

    def __init__(self, validation: CrossValidation, executor: Executor, progress: Progress) -> None:
        self._validation, self._executor, self._progress = validation, executor, progress
        self._done: dict[tuple[str, int], FoldPrediction] = {}
        # Under validation by time the last folds learn from the most rows, like the final model.
        self._order = list(range(validation.n_folds))[::-1]
        self._n_opening = self._count_opening_folds()
        self._requested = requested_methods(validation.settings.options)

    def run(self, methods: Sequence[str], n_folds: int) -> dict[str, list[FoldPrediction]]:
        """Return each method's predictions on the first `n_folds` to be run, in fold order."""
        folds, methods = sorted(self._order[:n_folds]), list(dict.fromkeys(methods))
        tasks = [(m, fold) for fold in folds for m in methods if (m, fold) not in self._done]
        if tasks:
            self._done |= self._validation.predict(tasks, self._executor, self._progress)
        return {name: [self._done[name, fold] for fold in folds] for name in methods}

    def contenders(self) -> tuple[str, ...]:
        """Return the methods that are worth running on every fold."""
        n_folds, members = self._n_opening, self._in_role("member")
        n_rows, n_columns = self._validation.training.matrix.shape
        if n_rows < _ROWS_PER_CURVE * n_columns:
            members.remove("additive")
        self.run(members, n_folds)
        linear = self._loss([name for name in members if name in _LINEAR], n_folds)
        if self._loss(members, n_folds) < (1 - _INTERACTION_GAIN) * linear:
            entrants = members + self._in_role("challenger")
            members = list(self.without_weak_challengers(entrants, n_folds))
        if n_folds < self._validation.n_folds:
            whole = self._loss(members, n_folds)
            alone = {name: self._loss([name], n_folds) for name in members}
            for name in sorted(members, key=alone.__getitem__)[:0:-1]:
                rest = [other for other in members if other != name]
                lags = alone[name] > (1 + _HOPELESS_LAG) * whole
                if lags and self._loss(rest, n_folds) < (1 + _NEGLIGIBLE_GAIN) * whole:
                    members = rest
        return tuple(dict.fromkeys([*members, *self._requested]))

    def without_weak_challengers(self, methods: Sequence[str], n_folds: int) -> tuple[str, ...]:
        """Leave out the challengers, unless they clearly lower the log loss."""
        challengers = set(self._in_role("challenger")) - set(self._requested)
        rest = [name for name in methods if name not in challengers]
        if 0 < len(rest) < len(methods):
            with_them = self._loss(methods, n_folds)
            if with_them > (1 - _CHALLENGER_GAIN) * self._loss(rest, n_folds):
                return tuple(rest)
        return tuple(methods)

    def notes(self, members: Sequence[str], eligible: Sequence[str]) -> list[Note]:
        notes, last = [], self._order[-1]
        tried = dict.fromkeys(name for name, _ in self._done)
        if dropped := [name for name in tried if (name, last) not in self._done]:
            text = (
                f"auto dropped {listed(dropped)} after {counted(self._n_opening, 'fold')}, for "
                "adding too little to the other methods."
            )
            notes.append(Note("methods-dropped", text, options=["method"]))
        if passed_over := [name for name in members if name not in eligible]:
            text = (
                f"auto passed over {listed(passed_over)}: the log loss fell by under "
                f"{_CHALLENGER_GAIN:.0%}, too little to give up a model that can be written as SQL."
            )
            notes.append(Note("methods-passed-over", text, options=["method"]))
        return notes

    def _in_role(self, role: str) -> list[str]:
        names = self._validation.settings.parameters
        return [name for name in names if method_class(name).role_in_auto == role]

    def _loss(self, methods: Sequence[str], n_folds: int) -> float:
        """Return the log loss of the methods' best blend on the first `n_folds` to be run."""
        validation, folds = self._validation, sorted(self._order[:n_folds])
        predictions = self.run(methods, n_folds).values()
        raw = np.array([np.vstack([fold.tested for fold in each]) for each in predictions])
        codes = np.concatenate(
            [validation.training.codes[validation.splits.test(f)] for f in folds]
        )
        probabilities = fit_stack(raw, codes).probabilities(raw)
        return float(-np.log(probabilities[np.arange(len(codes)), codes]).mean())

    def _count_opening_folds(self) -> int:
        folds, codes = self._validation.folds, self._validation.codes
        minority = folds[codes != np.bincount(codes).argmax()]
        rows, minority_rows = (
            np.bincount(each, minlength=len(self._order))[self._order].cumsum()
            for each in (folds, minority)
        )
        too_few = (rows < _OPENING_ROWS) | (minority_rows < _OPENING_MINORITY_ROWS)
        return min(int(too_few.sum()) + 1, len(self._order))
