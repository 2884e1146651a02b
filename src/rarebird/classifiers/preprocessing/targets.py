"""Targets and weights, from any library, as the checked arrays that classifiers learn from."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rarebird.core.arrays import Floats, Ints
from rarebird.core.checks import check_number
from rarebird.core.errors import InputError, unknown_name
from rarebird.core.mentions import option

ClassWeight = Mapping[Any, float] | str | None
BLANK = -1


class EncodedTarget(NamedTuple):
    """`codes` index the sorted `classes`, or are `BLANK`.

    `declared` holds the categories of a `pl.Enum` or a pandas categorical, used or not, in order.
    """

    classes: NDArray[Any]
    codes: Ints
    declared: tuple[str, ...] = ()


def read_target(y: Any, n_rows: int) -> EncodedTarget:
    """Encode a series, a one-column frame, an array or a list of labels."""
    if y is None:
        raise InputError("A classifier requires y to be passed, but the target y is None.")
    y = _one_column(y)
    if len(y) != n_rows:
        raise InputError(f"X has {n_rows:,} rows but y has {len(y):,}. Give one label per row.")
    target = EncodedTarget(*_factorised(y), _declared(y))
    classes = target.classes
    if not len(classes):
        raise InputError("Every label in y is blank or NaN, so there is nothing to learn from.")
    if (
        classes.dtype.kind == "f"
        and not (np.isfinite(classes) & (classes == classes.round())).all()
    ):
        raise InputError(
            "Unknown label type: the target is continuous, but a classifier needs classes. Cut "
            f"it into ranges first, as classify does with {option('bins')}."
        )
    return target


def read_weights(sample_weight: Any, n_rows: int) -> Floats:
    """Check row weights, and return them as a new array."""
    if sample_weight is None:
        return np.ones(n_rows)
    try:
        weights = np.asarray(sample_weight).astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"sample_weight must hold numbers: {error}.") from error
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight has shape {weights.shape}, but needs ({n_rows},).")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("sample_weight holds a blank, infinite or negative weight. Correct it.")
    return weights


def weigh_classes(
    class_weight: ClassWeight, classes: NDArray[Any], codes: Ints, weights: Floats
) -> Floats:
    """Multiply row weights by their class's. "balanced" evens the classes and keeps the total."""
    if class_weight is None:
        return weights
    if isinstance(class_weight, Mapping):
        return weights * _named_weights(class_weight, classes)[codes]
    if class_weight != "balanced":
        raise InputError(
            f'class_weight must be "balanced" or a dict of class to weight, not {class_weight!r}.'
        )
    totals = np.bincount(codes, weights, len(classes))
    even_share = totals.sum() / max(np.count_nonzero(totals), 1)
    balanced: Floats = weights * (even_share / np.where(totals > 0, totals, 1))[codes]
    return balanced


def _named_weights(class_weight: Mapping[Any, float], classes: NDArray[Any]) -> Floats:
    # Keys from a command line are text, whatever the classes are.
    labels = classes.tolist()
    positions = {key: i for i, label in enumerate(labels) for key in (str(label), label)}
    factors = np.ones(len(labels))
    for label, factor in class_weight.items():
        check_number(f"The weight of class {label!r}", factor, 0, 1e100)
        if label in positions:
            factors[positions[label]] = factor
    unknown = [label for label in class_weight if label not in positions]
    # A fold may lack a class; an unknown name is a misspelling only if some class goes unnamed.
    if unknown and len(class_weight) - len(unknown) < len(labels):
        raise unknown_name("class", unknown[0], map(str, labels))
    return factors


def _one_column(y: Any) -> Any:
    if isinstance(y, pl.DataFrame) and y.width == 1:
        return y.to_series()
    if hasattr(y, "iloc") and y.shape[1:] == (1,):
        return y.iloc[:, 0]
    if isinstance(y, pl.Series) or (hasattr(y, "factorize") and y.ndim == 1):
        return y
    array = np.asarray(y)
    if array.dtype.kind == "U" and isinstance(y, list | tuple):
        # NumPy spells a NaN among text as "nan".
        array = np.array(y, dtype=object)
    if array.shape[1:] == (1,):
        from sklearn.exceptions import DataConversionWarning

        message = "A column-vector y was passed when a 1d array was expected."
        warnings.warn(message, DataConversionWarning, stacklevel=4)
        return array[:, 0]
    if array.ndim != 1:
        raise InputError(f"y should be a 1d array, one label per row, not of shape {array.shape}.")
    return array


def _declared(y: Any) -> tuple[str, ...]:
    if isinstance(y, pl.Series) and not isinstance(y.dtype, pl.Enum):
        return ()
    return tuple(map(str, getattr(y.dtype, "categories", ())))


def _factorised(y: Any) -> tuple[NDArray[Any], Ints]:
    if isinstance(y, pl.Series):
        known = y.drop_nulls().drop_nans().unique()
        positions = y.replace_strict(known, range(len(known)), default=BLANK, return_dtype=pl.Int64)
        return _sorted(known.to_list(), positions.to_numpy())
    if hasattr(y, "factorize"):
        codes, labels = y.factorize()
        return _sorted(labels.tolist(), codes)
    if y.dtype == object:
        seen: dict[Any, int] = {}
        codes = [BLANK if _is_blank(v) else seen.setdefault(v, len(seen)) for v in y.tolist()]
        return _sorted(list(seen), np.array(codes, dtype=np.int64))
    present = y == y
    # Asking for counts makes NumPy sort, which is far quicker than its hashing for a few classes.
    classes = np.unique(y[present], return_counts=True)[0]
    return classes, np.where(present, np.searchsorted(classes, y), BLANK)


def _is_blank(label: object) -> bool:
    # pandas' NA compares to neither True nor False.
    return label is None or str(label == label) != "True"


def _sorted(labels: list[Any], codes: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
    try:
        order = sorted(range(len(labels)), key=labels.__getitem__)
    except TypeError as error:
        raise InputError("y mixes text with other labels. Make them all text.") from error
    classes = np.array([labels[position] for position in order])
    ranks = np.append(np.argsort(order), BLANK).astype(np.int64)
    return classes.astype(object) if classes.dtype.kind == "U" else classes, ranks[codes]
