"""The forecaster that the options choose."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import polars as pl

from rarebird.core.arrays import Floats, Ints
from rarebird.core.checks import check_choice, check_number
from rarebird.core.errors import InputError
from rarebird.core.mentions import option
from rarebird.forecasting.base import Forecaster
from rarebird.forecasting.lags.base import LagDataset
from rarebird.forecasting.lags.classification import LagClassifier
from rarebird.forecasting.lags.features import GROUPS
from rarebird.forecasting.schedule import Refit
from rarebird.jobs.costs import cost_matrix
from rarebird.jobs.forecast.options import ForecastOptions
from rarebird.jobs.options import read_costs
from rarebird.model.registry import CLASSIFIERS, FORECASTERS, method_class

# A forecaster that does not declare one of these would ignore it in silence.
_METHOD_OPTIONS = ("lags", "features", "scope", "select", "cut", "balance", "cost", "params")
_MAX_LAG = 104


@dataclass(kw_only=True)
class RegisteredLagClassifier(LagClassifier):
    """Any registered classifier, rebalanced and calibrated as in the classify job."""

    method: str
    balance: str = "auto"
    cost: object = None
    params: Mapping[str, Any] | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        names, prices = self.level_names, read_costs(self.cost)

        def find(name: Any) -> int:
            check_choice("level", name, names)
            return names.index(name)

        self.costs = cost_matrix(prices, names, find, len(names) - 1) if prices else None

    def classify(self, train: Floats, levels: Ints, test: Floats) -> Floats:
        from rarebird.classifiers.training_set import TrainingSet
        from rarebird.model.fitting import fit_calibrator, fit_rebalanced

        training = TrainingSet.of(train, levels, np.arange(len(self.level_names)))
        how = (self.method, training, self.balance, self.seed, self.params or {})
        return fit_calibrator(*how).transform(fit_rebalanced(*how).predict_proba(test))

    def choose(self, probabilities: Floats, sizes: Ints) -> Ints:
        from rarebird.classifiers.c45.decision import decide
        from rarebird.classifiers.preprocessing.balance import class_factors

        # Unless asked, a high risk of passing the threshold means the same as for counts.
        favours_rare = bool(self.classes) or self.balance != "auto"
        favoured = np.where((sizes > 0) & favours_rare, class_factors(self.balance, sizes), 1)
        return decide(probabilities, favoured if self.costs is None else self.costs)

    def tree(self, dataset: LagDataset, refit: Refit) -> tuple[str, pl.DataFrame] | None:
        if self.method != "c45":
            return None
        from rarebird.classifiers.c45 import C45Classifier
        from rarebird.classifiers.training_set import TrainingSet
        from rarebird.model.fitting import fit_rebalanced

        levels = self.levels(dataset, refit)
        if not dataset.train.size or len(np.unique(levels)) < 2:
            return None
        rows = pl.DataFrame(dataset.train, dataset.names, orient="row")
        training = TrainingSet.of(rows, levels, np.array(self.level_names))
        fitted = fit_rebalanced(self.method, training, self.balance, self.seed, self.params or {})
        assert isinstance(fitted, C45Classifier)
        return fitted.to_text(), fitted.rule_table()


def predicts_levels(options: ForecastOptions) -> bool:
    return bool(options.classes) or options.method not in FORECASTERS


def resolved(options: ForecastOptions) -> ForecastOptions:
    """Expand `lags` and `features`, and set `classes` where the method or `cut` implies it."""
    classes, method = options.classes, options.method
    if options.cut is not None:
        if classes == 2:
            raise InputError(f"{option('cut')} divides low from high: pass {option('classes', 3)}.")
        classes = 3
    if method in FORECASTERS and not method_class(method, FORECASTERS).predicts_counts:
        classes = classes or 2
    if classes and options.threshold is not None:
        raise InputError(
            f"Outbreak classes are not set by {option('threshold')}. Use {option('cut')} to divide "
            f"low from high, or leave out {option('classes')} to predict passing the threshold."
        )
    if (classes or method not in FORECASTERS) and options.format == "hubverse":
        raise InputError(f"Outbreak classes have no quantiles for {option('format', 'hubverse')}.")
    lags, features = expand_lags(options.lags), _groups(options.features)
    return replace(options, classes=classes, lags=lags, features=features)


def forecaster_class(method: str, classes: int | None) -> type[Forecaster]:
    if method in FORECASTERS:
        kind: type[Forecaster] = method_class(method, FORECASTERS)
        if kind.predicts_classes or not classes:
            return kind
    if method not in CLASSIFIERS:
        raise InputError(f"Outbreak classes need a {option('method')} of {', '.join(CLASSIFIERS)}.")
    return RegisteredLagClassifier


def make_forecaster(options: ForecastOptions) -> Forecaster:
    """Build the forecaster from `resolved` options, refusing those that it does not take."""
    kind = forecaster_class(options.method, options.classes)
    taken = {field.name for field in fields(kind)}
    exported = ("lags", "features") if options.features_out is not None else ()
    for name in _METHOD_OPTIONS:
        if options.is_given(name) and name not in taken and name not in exported:
            cure = {
                "params": "It has no parameters to set.",
                "balance": f"That is for outbreak classes: add {option('classes')}.",
                "cost": f"That is for a classifier, such as {option('method', 'c45')}.",
            }.get(name, f"Choose a lag model, as with {option('method', 'linear')}.")
            raise InputError(f'The method "{options.method}" does not take {option(name)}. {cure}')
    values = {name: getattr(options, name) for name in taken}
    return kind(**{name: value for name, value in values.items() if value is not None})


def _groups(features: Sequence[str] | None) -> tuple[str, ...] | None:
    if not features:
        return None
    names = [
        name.strip().replace("_", "-").replace("neighbor", "neighbour")
        for item in features
        for name in str(item).split(",")
    ]
    for name in names:
        check_choice("feature group", name, GROUPS)
    return tuple(group for group in GROUPS if group in names)


def expand_lags(lags: int | str | Sequence[int] | None) -> tuple[int, ...] | None:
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
