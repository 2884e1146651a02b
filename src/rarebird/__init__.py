"""Find, explain and forecast rare events in tables.

Names are imported when first used, so that `import rarebird` is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rarebird.core.errors import InputError as InputError
from rarebird.model.registry import NAMES_BY_CLASS

if TYPE_CHECKING:
    from rarebird.classifiers.backprop import BackpropClassifier as BackpropClassifier
    from rarebird.classifiers.c45 import C45Classifier as C45Classifier
    from rarebird.detectors.auto import AutoDetector as AutoDetector
    from rarebird.detectors.extended_iforest import (
        ExtendedIsolationForest as ExtendedIsolationForest,
    )
    from rarebird.detectors.gaussian import GaussianDetector as GaussianDetector
    from rarebird.detectors.iforest import IsolationForest as IsolationForest
    from rarebird.detectors.knn import NeighborDistance as NeighborDistance
    from rarebird.detectors.lof import LocalOutlierFactor as LocalOutlierFactor
    from rarebird.detectors.mahalanobis import MahalanobisDetector as MahalanobisDetector
    from rarebird.model.file import load as load
    from rarebird.model.file import save as save
    from rarebird.reports.html import write_report as write_report
    from rarebird.tables.read import read_table as read_table

__version__ = "0.1.0"

_JOBS = ("apply", "classify", "detect", "export", "forecast", "inspect", "sweep")
_MODULES = {
    "load": "model.file",
    "save": "model.file",
    "read_table": "tables.read",
    "write_report": "reports.html",
} | dict.fromkeys(NAMES_BY_CLASS, "estimators")


def __getattr__(name: str) -> Any:
    if name in _JOBS:
        value = import_module("rarebird.api").public_job(name)
    elif name in _MODULES:
        value = getattr(import_module(f"rarebird.{_MODULES[name]}"), name)
    else:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *_JOBS, *_MODULES})
