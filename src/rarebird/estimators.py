"""Each registered method as a scikit-learn estimator: `rarebird.IsolationForest` and the rest.

Jobs use the methods directly, because importing scikit-learn takes longer than most jobs do.
"""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin, OutlierMixin
from sklearn.utils.validation import check_array, check_is_fitted

from rarebird.classifiers.base import Classifier
from rarebird.core.errors import InputError
from rarebird.core.method import Method
from rarebird.detectors.base import Detector
from rarebird.model.registry import NAMES_BY_CLASS, method_class
from rarebird.tables.frames import as_rows, is_arrow


class _Estimator(BaseEstimator):  # type: ignore[misc]
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "encoder_" in vars(self)

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)

    def _check_input(self, X: Any, *, fitting: bool) -> Any:
        """Validate arrays in scikit-learn's words. Frames are matched by name, in any order."""
        if isinstance(X, pl.LazyFrame | Mapping) or is_arrow(X) or issparse(X):
            X = as_rows(X)
        is_frame = hasattr(X, "columns")
        if not is_frame and not _is_plain_matrix(X):
            X = _checked_array(X)
        if fitting:
            self.n_features_in_ = X.shape[1]
            self.__dict__.pop("feature_names_in_", None)
            if is_frame and all(isinstance(name, str) for name in X.columns):
                self.feature_names_in_ = np.array(list(X.columns), dtype=object)
        elif not is_frame and X.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return X


def _is_plain_matrix(X: Any) -> bool:
    """Tell whether `check_array`, which takes longer than scoring a row, has nothing to find."""
    return type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype.kind in "fiub"


def _checked_array(X: Any) -> Any:
    if isinstance(X, list | tuple) and np.asarray(X[:1]).dtype.kind in "OU":
        # NumPy would turn the numbers in rows that also hold text into text.
        X = np.array(X, dtype=object)
    try:
        return check_array(X, dtype=None, ensure_all_finite=False)
    except ValueError as error:
        raise InputError(str(error)) from error


@cache
def _estimator_class(name: str) -> type:
    method: type[Method] = method_class(NAMES_BY_CLASS[name])
    mixin = OutlierMixin if issubclass(method, Detector) else ClassifierMixin
    assert issubclass(method, Detector | Classifier)
    namespace = {"__module__": __name__, "__doc__": method.__doc__}
    return type(name, (mixin, _Estimator, method), namespace)


def __getattr__(name: str) -> type:
    if name not in NAMES_BY_CLASS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _estimator_class(name)
