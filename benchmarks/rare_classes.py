"""Anomaly tasks made from tables outside ADBench, by thinning a class until it is rare."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from sklearn import datasets

import rarebird as rb

_RARE_SHARE = 0.05
_MAX_ROWS = 5_000
# Each file's label column, and the classes that take a turn as the anomalies.
_FILES = {
    "arff/breast-cancer.arff": ("Class", ["recurrence-events"]),
    "arff/credit-g.arff": ("class", ["bad"]),
    "arff/iris.arff": ("class", ["Iris-setosa", "Iris-versicolor", "Iris-virginica"]),
    "arff/segment-challenge.arff": ("class", ["cement", "foliage", "grass", "path", "sky"]),
    "arff/soybean.arff": ("class", ["anthracnose", "brown-stem-rot", "charcoal-rot"]),
    "arff/unbalanced.arff": ("Outcome", ["Active"]),
    "arff/vote.arff": ("Class", ["democrat", "republican"]),
    "fraud/creditcard_sample.csv.gz": ("Class", ["1"]),
    "mixed/adult.csv": ("income", [">50K"]),
    "mixed/thyroid_sick.csv": ("Class", ["sick"]),
    "thesis/mammographic_mass.csv": ("class", ["1"]),
}


class Task(NamedTuple):
    """Rows from the table named `source`, and True in `y` for each anomaly."""

    source: str
    frame: pl.DataFrame
    y: np.ndarray


def rare_classes(data: Path | None) -> Iterator[Task]:
    """Yield tasks from scikit-learn's bundled tables, and from the files that `data` holds."""
    cancer, digits = datasets.load_breast_cancer(), datasets.load_digits()
    yield _thinned("wdbc", pl.DataFrame(cancer.data), cancer.target == 0)
    for digit in range(0, 10, 2):
        yield _thinned("one rare digit", pl.DataFrame(digits.data), digits.target == digit)
        yield _thinned("one usual digit", pl.DataFrame(digits.data), digits.target != digit + 1)
    for name, (label, classes) in _FILES.items():
        if data and (data / name).exists():
            frame = rb.read_table(data / name)
            labels = frame[label].cast(pl.String).to_numpy()
            yield from (_thinned(name, frame.drop(label), labels == rare) for rare in classes)


def _thinned(source: str, frame: pl.DataFrame, is_rare: np.ndarray) -> Task:
    rng = np.random.default_rng(0)
    rows = rng.permutation(len(frame))[:_MAX_ROWS]
    usual, rare = rows[~is_rare[rows]], rows[is_rare[rows]]
    kept = np.sort([*usual, *rare[: round(_RARE_SHARE * len(usual))]])
    return Task(source, frame[kept], is_rare[kept])
