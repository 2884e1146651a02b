"""Numeric inputs that suites share: seeded generated ones, and the ADBench sets."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Labelled(NamedTuple):
    """A C-ordered float64 matrix, and 1 in `y` for each anomaly."""

    name: str
    X: np.ndarray
    y: np.ndarray

    @property
    def case(self) -> str:
        return f"{self.name}, {len(self.X):,} x {self.X.shape[1]}"


def noise(n_rows: int, n_columns: int, seed: int = 0) -> Labelled:
    """Independent normal columns, with no anomaly."""
    X = np.random.default_rng(seed).normal(size=(n_rows, n_columns))
    return Labelled("noise", X, np.zeros(n_rows, dtype=int))


def clusters(n_rows: int, n_columns: int, seed: int = 0) -> Labelled:
    """Five correlated clusters, a third of the columns skewed, and 1% of rows scattered widely."""
    rng = np.random.default_rng(seed)
    n_factors = max(n_columns // 3, 2)
    factors = rng.normal(size=(5, n_factors))[rng.integers(5, size=n_rows)] * 2
    factors += rng.normal(size=factors.shape)
    X = factors @ rng.normal(size=(n_factors, n_columns)) / np.sqrt(n_factors)
    X += rng.normal(scale=0.3, size=X.shape)
    y = (rng.random(n_rows) < 0.01).astype(int)
    X[y == 1] = rng.uniform(-6, 6, size=(y.sum(), n_columns))
    X[:, ::3] = np.exp(X[:, ::3] / 3)
    return Labelled("clusters", X, y)


def adbench(data: Path | None, names: Sequence[str] = ()) -> Iterator[Labelled]:
    """Yield the named sets (by default all) that `data`/adbench holds; none without `data`."""
    found = {path.stem: path for path in sorted(data.glob("adbench/*.npz"))} if data else {}
    for name in names or found:
        if name in found:
            with np.load(found[name]) as arrays:
                X = np.ascontiguousarray(arrays["X"], dtype=np.float64)
                yield Labelled(name, X, arrays["y"].astype(int))


def at_most(labelled: Labelled, n_rows: int = 10_000) -> Labelled:
    """Cut a long set to a seeded sample of its rows, kept in order."""
    if len(labelled.X) <= n_rows:
        return labelled
    kept = np.sort(np.random.default_rng(0).choice(len(labelled.X), n_rows, replace=False))
    return Labelled(labelled.name, labelled.X[kept], labelled.y[kept])
