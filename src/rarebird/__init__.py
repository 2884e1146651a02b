"""Find, explain and forecast rare events in tables.

Names are imported when first used, so that `import rarebird` is instant.
"""

import logging
import sys
from importlib import import_module
from typing import TYPE_CHECKING

from rarebird.core import forks as _forks  # noqa: F401 (it must see each fork)
from rarebird.core.errors import FindingsError as FindingsError
from rarebird.core.errors import InputError as InputError
from rarebird.model.registry import NAMES_BY_CLASS

if TYPE_CHECKING:
    from rarebird.api import apply as apply
    from rarebird.api import classify as classify
    from rarebird.api import detect as detect
    from rarebird.api import export as export
    from rarebird.api import forecast as forecast
    from rarebird.api import inspect as inspect
    from rarebird.api import sweep as sweep
    from rarebird.classifiers.backprop import BackpropClassifier as BackpropClassifier
    from rarebird.classifiers.boosting import BoostingClassifier as BoostingClassifier
    from rarebird.classifiers.c45 import C45Classifier as C45Classifier
    from rarebird.classifiers.extra_trees import ExtraTreesClassifier as ExtraTreesClassifier
    from rarebird.classifiers.forest import ForestClassifier as ForestClassifier
    from rarebird.classifiers.logistic import AdditiveClassifier as AdditiveClassifier
    from rarebird.classifiers.logistic import LogisticClassifier as LogisticClassifier
    from rarebird.classifiers.naive_bayes import NaiveBayesClassifier as NaiveBayesClassifier
    from rarebird.classifiers.svm import SVMClassifier as SVMClassifier
    from rarebird.detectors.auto import AutoDetector as AutoDetector
    from rarebird.detectors.extended_iforest import (
        ExtendedIsolationForest as ExtendedIsolationForest,
    )
    from rarebird.detectors.gaussian import GaussianDetector as GaussianDetector
    from rarebird.detectors.iforest import IsolationForest as IsolationForest
    from rarebird.detectors.knn import NeighborDistance as NeighborDistance
    from rarebird.detectors.lof import LocalOutlierFactor as LocalOutlierFactor
    from rarebird.detectors.mahalanobis import MahalanobisDetector as MahalanobisDetector
    from rarebird.detectors.reduced import ReducedDetector as ReducedDetector
    from rarebird.model.file import load as load
    from rarebird.model.file import save as save
    from rarebird.model.vote import VoteClassifier as VoteClassifier
    from rarebird.reports.html import write_report as write_report
    from rarebird.tables.read import read_table as read_table

__version__ = "0.2.0"

_MODULES = {
    "load": "model.file",
    "save": "model.file",
    "read_table": "tables.read",
    "write_report": "reports.html",
    **dict.fromkeys(
        ("apply", "classify", "detect", "export", "forecast", "inspect", "sweep"), "api"
    ),
    **dict.fromkeys(NAMES_BY_CLASS, "estimators"),
}

# A notebook shows no progress bar, so it is told of the long waits, such as for compiling.
if "ipykernel" in sys.modules and not logging.getLogger().handlers:
    logging.getLogger(__name__).addHandler(logging.StreamHandler())
    logging.getLogger(__name__).setLevel(logging.INFO)

# Hidden from type checkers, which would otherwise accept any misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"rarebird.{_MODULES[name]}"), name)
        return value


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES})
