"""Every method, by import string so that listing them imports nothing.

The command line, the workbench, the model file, `rarebird.<Estimator>` and the common tests all
learn of a method from its line here.
"""

from collections import ChainMap
from collections.abc import Mapping
from importlib import import_module
from typing import Any

from rarebird.core.errors import InputError, unknown_name

DETECTORS = {
    "auto": "rarebird.detectors.auto:AutoDetector",
    "iforest": "rarebird.detectors.iforest:IsolationForest",
    "extended-iforest": "rarebird.detectors.extended_iforest:ExtendedIsolationForest",
    "gaussian": "rarebird.detectors.gaussian:GaussianDetector",
    "mahalanobis": "rarebird.detectors.mahalanobis:MahalanobisDetector",
    "lof": "rarebird.detectors.lof:LocalOutlierFactor",
    "knn": "rarebird.detectors.knn:NeighborDistance",
}

CLASSIFIERS = {
    "c45": "rarebird.classifiers.c45:C45Classifier",
    "backprop": "rarebird.classifiers.backprop:BackpropClassifier",
    "naive-bayes": "rarebird.classifiers.naive_bayes:NaiveBayesClassifier",
    "svm": "rarebird.classifiers.svm:SVMClassifier",
    "forest": "rarebird.classifiers.forest:ForestClassifier",
    "extra-trees": "rarebird.classifiers.extra_trees:ExtraTreesClassifier",
    "boosting": "rarebird.classifiers.boosting:BoostingClassifier",
    "logistic": "rarebird.classifiers.logistic:LogisticClassifier",
    "additive": "rarebird.classifiers.logistic:AdditiveClassifier",
    "vote": "rarebird.model.vote:VoteClassifier",
}

# These are not in `METHODS`: a forecast is never stored as a model.
FORECASTERS = {
    "auto": "rarebird.forecasting.ensemble.forecaster:EnsembleForecaster",
    "linear": "rarebird.forecasting.lags.regression:LagRegression",
    "log-linear": "rarebird.forecasting.lags.regression:LogLagRegression",
    "forest": "rarebird.forecasting.lags.regression:LagForest",
}

# Methods that wrap another. They are stored in model files, but are not a `--method`.
WRAPPERS = {
    "reduced": "rarebird.detectors.reduced:ReducedDetector",
    "filled": "rarebird.classifiers.imputing:ImputingClassifier",
    "blend": "rarebird.model.blend:BlendClassifier",
}

METHODS = ChainMap(WRAPPERS, CLASSIFIERS, DETECTORS)


def names_by_class() -> dict[str, str]:
    """Return the name of each method registered so far, by its class's name."""
    return {location.partition(":")[2]: name for name, location in METHODS.items()}


NAMES_BY_CLASS = names_by_class()


def method_class(name: str, among: Mapping[str, str] = METHODS) -> Any:
    """Import and return the class of the method called `name`."""
    if name not in among:
        raise unknown_name("method", name, among)
    module, _, attribute = among[name].partition(":")
    return getattr(import_module(module), attribute)


def make_method(
    name: str, among: Mapping[str, str], seed: int, params: Mapping[str, Any] | None = None
) -> Any:
    """Build the method called `name`, seeded if it draws at random, with the user's parameters."""
    method = method_class(name, among)()
    if "random_state" in method.get_params():
        method.set_params(random_state=seed)
    defaults = method.get_params()
    for parameter, value in (params or {}).items():
        # Any text would count as true, "no" included.
        if isinstance(defaults.get(parameter), bool) and value not in (True, False):
            raise InputError(f"{parameter} must be true or false, not {value!r}.")
    return method.set_params(**(params or {}))
