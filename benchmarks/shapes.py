"""Generated tables of the shapes that users bring, each with a rare class in `target`."""

from collections.abc import Callable

import numpy as np
import polars as pl

COMMAND = ["-m", "rarebird"]

# What users write today. Text is dropped and blanks are left to scikit-learn, in its favour.
FOREST_SCRIPT = """
import sys
import pandas as pd
from sklearn.ensemble import IsolationForest
table = pd.read_csv(sys.argv[1])
X = table.select_dtypes("number").drop(columns="target", errors="ignore")
table["score"] = -IsolationForest(n_jobs=-1, random_state=0).fit(X).score_samples(X)
print(table.nlargest(20, "score"))
"""


def numbers(n_rows: int, n_columns: int, seed: int = 0) -> pl.DataFrame:
    """Correlated columns, a third of them skewed. Every seed draws from one distribution."""
    rng = np.random.default_rng(seed)
    factors = rng.normal(size=(n_rows, 4))
    loadings = np.random.default_rng(n_columns).normal(size=(4, n_columns)) / 2
    values = factors @ loadings + rng.normal(size=(n_rows, n_columns))
    values[:, ::3] = np.exp(values[:, ::3] / 2)
    target = factors[:, 0] + factors[:, 1] * factors[:, 2] > 2.3
    frame = pl.DataFrame(values, schema=[f"v{i}" for i in range(n_columns)])
    return frame.with_columns(target=target.astype(np.int64))


def text_heavy(n_rows: int) -> pl.DataFrame:
    rng = np.random.default_rng(1)
    words = np.array(["hóa đơn", "среща", "taxi, airport", "team lunch", 'the "big" order'])
    categories = {
        f"c{size}": pl.Series(rng.zipf(1.5, n_rows) % size).cast(pl.String) + f" of {size}"
        for size in (2, 5, 12, 30, 80, 200)
    }
    note = pl.Series(rng.choice(words, n_rows)) + " on behalf of client " + _ids(rng, n_rows)
    return numbers(n_rows, 3).with_columns(**categories, id="T" + _ids(rng, n_rows), note=note)


def blank_heavy(n_rows: int) -> pl.DataFrame:
    rng, frame = np.random.default_rng(2), numbers(n_rows, 20)
    return frame.with_columns(
        frame[name].set(pl.Series(rng.random(n_rows) < 0.4), None) for name in frame.columns[:-1]
    )


def _ids(rng: np.random.Generator, n_rows: int) -> pl.Series:
    return pl.Series(rng.permutation(n_rows) + 10**6).cast(pl.String)


# Each shape's usual number of rows, and how to make any number of them.
SHAPES: dict[str, tuple[int, Callable[[int], pl.DataFrame]]] = {
    "small": (300, lambda n_rows: numbers(n_rows, 8)),
    "large": (40_000, lambda n_rows: numbers(n_rows, 10)),
    "wide": (1_000, lambda n_rows: numbers(n_rows, 500)),
    "text-heavy": (10_000, text_heavy),
    "blank-heavy": (10_000, blank_heavy),
}
