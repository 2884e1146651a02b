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


def payments(n_rows: int, seed: int = 0) -> pl.DataFrame:
    """A ledger as it is exported, with duplicates and splits. A later `seed` has higher prices."""
    rng, n_vendors = np.random.default_rng(seed), n_rows // 40
    vendor = rng.zipf(1.3, n_rows) % n_vendors
    day = pl.Series(19_700 + 365 * seed + np.sort(rng.integers(365, size=n_rows))).cast(pl.Date)
    usual = np.random.default_rng(0).normal(5 + 0.3 * seed, 1, n_vendors)
    amount = rng.lognormal(usual[vendor], 0.6)
    amount[::700] = rng.uniform(4_800, 5_000, len(amount[::700]))
    frame = pl.DataFrame(
        {
            "date": day.dt.strftime("%d/%m/%Y"),
            "vendor": "Société " + pl.Series(vendor).cast(pl.String),
            "invoice": "INV-" + _ids(rng, n_rows),
            "department": np.array(["Roads", "Parks", "Water", "Schools"])[vendor % 4],
            "account": 4_000 + 10 * (vendor % 23),
            "approver": "clerk " + pl.Series(rng.integers(30, size=n_rows)).cast(pl.String),
            "amount": [f"£{each:,.2f}" for each in amount],
            "tax": (amount / 6).round(2),
        }
    )
    rows = np.arange(n_rows)
    rows[1::350] -= 1
    return frame[rows].with_columns(id="P" + _ids(rng, n_rows))


def subtotalled(n_rows: int) -> pl.DataFrame:
    """Branches' sales with a subtotal after each branch, and -999 for an unknown stock."""
    rng = np.random.default_rng(5)
    frame = pl.DataFrame(
        {
            "branch": "branch " + pl.Series(np.arange(n_rows) // 40).cast(pl.String),
            "item": "item " + pl.Series(rng.integers(300, size=n_rows)).cast(pl.String),
            "units": rng.poisson(9, n_rows),
            "sales": rng.lognormal(4, 1, n_rows).round(2),
            "stock": np.where(rng.random(n_rows) < 0.05, -999, rng.poisson(50, n_rows)),
        }
    )
    sums = frame.group_by("branch").agg(pl.col("units", "sales").sum(), item=pl.lit("Subtotal"))
    return pl.concat([frame, sums], how="diagonal").sort("branch", maintain_order=True)


def sensor_log(n_rows: int) -> pl.DataFrame:
    """Ten sensors read every five minutes, with a daily cycle, stuck readings and an outage."""
    rng, (tick, sensor) = np.random.default_rng(3), np.divmod(np.arange(n_rows), 10)
    load = np.sin(2 * np.pi * tick / 288) + sensor / 5 + rng.normal(0, 0.2, n_rows)
    is_faulty = (tick // 40 + 7 * sensor) % 97 == 0
    return pl.DataFrame(
        {
            "time": np.datetime64("2025-03-01", "ms") + (tick + 30 * (tick > 300)) * 300_000,
            "sensor": "pump " + pl.Series(sensor).cast(pl.String),
            "temperature": 60 + 5 * load + 12 * is_faulty + rng.normal(size=n_rows),
            "pressure": np.where(is_faulty, 4.0, 4 + load / 3 + rng.normal(0, 0.1, n_rows)),
            "vibration": rng.lognormal(load / 4, 0.3),
            "target": is_faulty.astype(np.int64),
        }
    )


def visits(n_rows: int) -> pl.DataFrame:
    """A panel: about five visits by each patient, of which a twentieth end in a rare outcome."""
    rng = np.random.default_rng(4)
    patient = rng.integers(n_rows // 5, size=n_rows)
    return numbers(n_rows, 8).with_columns(
        patient_id="P" + pl.Series(patient).cast(pl.String),
        visit_date=np.datetime64("2023-01-01") + rng.integers(700, size=n_rows),
        age=18 + patient % 70,
        ward="ward " + pl.Series(rng.integers(12, size=n_rows)).cast(pl.String),
    )


def grades(n_rows: int) -> pl.DataFrame:
    """Twenty classes of unequal sizes, which a column that is left out partly decides."""
    grade = (pl.sum_horizontal("v1", "v2", "v4") * 1.5).round().clip(-10, 9).cast(pl.Int64)
    return numbers(n_rows, 13).with_columns(target=pl.format("grade {}", grade + 10)).drop("v4")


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
