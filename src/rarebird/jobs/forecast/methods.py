"""The options that choose a forecaster, and the forecaster that they choose."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from rarebird.core.arrays import Floats, Ints
from rarebird.core.checks import check_choice, check_number
from rarebird.core.errors import InputError
from rarebird.core.progress import Progress, silent
from rarebird.forecasting.lags.base import (
    LEVEL_NAMES,
    MAX_JOINT_AREAS,
    SCOPES,
    CountStudy,
    Design,
    LevelStudy,
)
from rarebird.forecasting.ensemble.forecaster import Ensemble
from rarebird.forecasting.lags.features import GROUPS, LagFeatures, available_groups
from rarebird.forecasting.lags.regression import REGRESSIONS, RandomForest, least_squares
from rarebird.forecasting.panel import Panel
from rarebird.forecasting.base import Forecaster
from rarebird.forecasting.ensemble.features import build_features
from rarebird.model.registry import CLASSIFIERS, make_method

METHODS = tuple(dict.fromkeys(["auto", *REGRESSIONS, *CLASSIFIERS]))
RISK_LEVELS = ("low", "medium", "high")
DEFAULT_LAGS = (1, 2)

_MAX_LAG = 104


@dataclass(frozen=True, kw_only=True)
class Choice:
    """None stands for an option that was not given. `classes` is None for forecasts of counts."""

    method: str
    scope: str | None
    groups: tuple[str, ...] | None
    lags: tuple[int, ...] | None
    select: bool
    classes: int | None
    cut: float | None
    balance: str | None
    params: Mapping[str, Any]
    seed: int

    @classmethod
    def of(
        cls,
        *,
        method: str,
        features: str | Sequence[str] | None,
        lags: int | str | Sequence[int] | None,
        classes: int | None,
        cut: float | None,
        **others: Any,
    ) -> Self:
        check_choice("method", method, METHODS)
        if classes is None and (cut is not None or method not in ("auto", *REGRESSIONS)):
            classes = 2 if cut is None else 3
        choice = cls(
            method=method,
            groups=_groups(features),
            lags=_lags(lags),
            classes=classes,
            cut=cut,
            **others,
        )
        choice._check_values()
        return choice

    @property
    def levels(self) -> tuple[str, ...]:
        return LEVEL_NAMES[self.classes] if self.classes else RISK_LEVELS

    def check_fit(self, *, lagged_table: bool) -> None:
        """Refuse options that the method would otherwise ignore in silence."""
        if self.classes and self.method not in CLASSIFIERS:
            raise InputError(f"Outbreak classes need --method {', '.join(CLASSIFIERS)}.")
        if self.balance is not None and not self.classes:
            raise InputError("--balance is for outbreak classes. Add --classes 2 or 3.")
        if self.params and self.method in ("auto", "linear", "log-linear"):
            raise InputError(f'The method "{self.method}" has no parameters to set.')
        shaped = not lagged_table and (self.groups or self.lags)
        if self.method == "auto" and (shaped or self.scope or self.select):
            raise InputError(
                "--lags, --features, --scope and --select belong to the classic study. Add a "
                "--method such as linear, or --compare."
            )

    def lagged(self, panel: Panel) -> LagFeatures:
        available = available_groups(panel)
        for group in self.groups or ():
            if group not in available:
                wanted = (
                    "--map or --neighbours" if panel.climate or "cases" in group else "--climate"
                )
                raise InputError(f'There is no data for the features "{group}". Add {wanted}.')
        return LagFeatures.of(panel, self.groups or available, self.lags or DEFAULT_LAGS)

    def forecaster(self, panel: Panel, horizon: int, progress: Progress = silent) -> Forecaster:
        if self.method == "auto":
            return Ensemble(panel, build_features(panel, horizon, progress))
        if self.scope == "joint" and panel.n_areas > MAX_JOINT_AREAS:
            raise InputError(
                f"--scope joint takes up to {MAX_JOINT_AREAS} areas, and there are "
                f"{panel.n_areas:,}. Use --scope pooled."
            )
        log = self.method == "log-linear"
        design = Design(panel, self.lagged(panel), self.scope or "pooled", self.select, log)
        if self.classes:
            classifier = _Classifier(self.method, self.balance or "auto", self.params, self.seed)
            return LevelStudy(design, classifier, self.classes, self.cut)
        forest = RandomForest(self.seed, self.params)
        return CountStudy(design, forest if self.method == "forest" else least_squares)

    def _check_values(self) -> None:
        check_number("seed", self.seed, 0, 2**32 - 1, whole=True)
        if self.scope is not None:
            check_choice("scope", self.scope, SCOPES)
        if self.classes is not None:
            check_number("classes", self.classes, 2, 3, whole=True)
        if self.cut is not None:
            check_number("cut", self.cut, 1)
            if self.classes == 2:
                raise InputError("--cut divides low from high, so it needs --classes 3.")
        if self.balance is not None:
            from rarebird.classifiers.preprocessing.balance import BALANCES

            check_choice("balance", self.balance, BALANCES)


@dataclass(frozen=True)
class _Classifier:
    """The classify job's methods and rebalancing, as the classic study calls them."""

    method: str
    balance: str
    params: Mapping[str, Any]
    seed: int

    def __call__(self, known: Floats, levels: Ints, n_levels: int, new: Floats) -> Floats:
        from rarebird.classifiers.preprocessing.balance import rebalance
        from rarebird.classifiers.training_set import TrainingSet
        from rarebird.tables.encode import Encoder

        encoder, classes = Encoder.fit(known), np.arange(n_levels)
        weights = np.ones(len(levels))
        examples = TrainingSet(encoder.transform(known), encoder, levels, classes, weights)
        balanced = rebalance(examples, self.balance, np.random.default_rng(self.seed))
        classifier = balanced.fit(make_method(self.method, CLASSIFIERS, self.seed, self.params))
        probabilities: Floats = classifier.predict_proba(new)
        return probabilities


def _groups(features: str | Sequence[str] | None) -> tuple[str, ...] | None:
    if not features:
        return None
    given = [features] if isinstance(features, str) else features
    names = [
        name.strip().replace("_", "-").replace("neighbor", "neighbour")
        for item in given
        for name in str(item).split(",")
    ]
    for name in names:
        check_choice("feature group", name, GROUPS)
    return tuple(group for group in GROUPS if group in names)


def _lags(lags: int | str | Sequence[int] | None) -> tuple[int, ...] | None:
    """One number is a depth, so 3 means lags 1, 2 and 3; several are the lags themselves."""
    if lags is None:
        return None
    given: list[Any] = list(lags) if isinstance(lags, list | tuple | range) else [lags]
    if isinstance(lags, str):
        given = [int(part) if part.strip().isdecimal() else part for part in lags.split(",")]
    for lag in given or [None]:
        check_number("Each lag", lag, 1, _MAX_LAG, whole=True)
    is_depth = len(given) == 1 and not isinstance(lags, list | tuple | range)
    return tuple(range(1, given[0] + 1)) if is_depth else tuple(sorted(set(given)))
