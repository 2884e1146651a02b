"""Keep models of a table with awkward columns, for the paths that record.py's table never takes.

Run it with a release's own Python, naming the folder to write.
"""

import sys
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

import rarebird as rb

FEW = {"n_estimators": 10}
TOWNS = {f"town {n}": f"county {n % 3}" for n in range(20)}
DETECTIONS = {
    "auto": {},
    "auto-clean": {"clean": True, "false_alarms": 0.05},
    "auto-reviewed": {"verdicts": {5: True, 9: False, 30: True}},
    "iforest": {"method": "iforest", "params": FEW, "contamination": 0.1},
    "extended-iforest": {"method": "extended-iforest", "params": FEW},
    "gaussian": {"method": "gaussian", "params": {"per_column": True}},
    "mahalanobis": {"method": "mahalanobis"},
    "lof": {"method": "lof"},
    "knn": {"method": "knn"},
    "kurtosis": {"method": "iforest", "params": FEW, "reduce": "kurtosis", "reduce_to": 3},
}
CLASSIFICATIONS = {
    "c45": {"method": "c45", "cost": {("high", "low"): 5}, "generalise": {"town": TOWNS}},
    "backprop": {"method": "backprop", "params": {"max_iter": 20}},
    "naive-bayes": {"method": "naive-bayes", "threshold": "tune"},
    "svm": {"method": "svm", "fill": "commonest"},
    "forest": {"method": "forest", "params": FEW, "bins": {"price": [4, 8]}},
    "boosting": {"method": "boosting", "params": FEW, "cost": 4},
}


def table(n_rows: int, seed: int) -> pl.DataFrame:
    rng = np.random.default_rng(seed)
    quantity, price = rng.integers(1, 30, n_rows), rng.lognormal(1.5, 0.8, n_rows).round(2)
    depot = rng.integers(4, size=n_rows)
    hours = rng.integers(20_000, size=n_rows).tolist()
    columns = {
        "when": [f"{datetime(2021, 1, 1) + timedelta(hours=n):%d/%m/%Y %H:%M}" for n in hours],
        "remark": [f"call back about order {n} next week" for n in rng.permutation(n_rows)],
        "town": [f"town {n}" for n in rng.integers(24, size=n_rows)],
        "depot": np.array(["Huế", "York", "Leeds", "Köln"])[depot],
        "carrier": np.array(["ship", "van", "van", "rail"])[depot],
        "paid": np.where(rng.random(n_rows) < 0.8, "yes", "no"),
        "quantity": quantity,
        "price": price,
        "total": (quantity * price).round(2),
        "weight": [f"{n:.1f} kg" for n in rng.normal(20 + 10 * depot, 2)],
        "risk": np.select([quantity * price > 200, depot == 0], ["high", "medium"], "low"),
    }
    frame = pl.DataFrame(columns).cast(pl.String)
    return frame.with_columns(
        frame[name].scatter(rng.choice(n_rows, n_rows // 15), None)
        for name in ("town", "weight", "when")
    )


def main(folder: Path) -> None:
    new = table(24, 1)
    odd = [("total", "9e7"), ("town", "nowhere"), ("depot", "YORK "), ("carrier", "air")]
    odd += [("price", "-3"), ("quantity", None), ("weight", "900 kg"), ("carrier", "rail")]
    for row, (name, cell) in enumerate(odd):
        new[row, name] = cell
    new.drop("risk").write_csv(folder / "rows.csv")
    training = table(260, 0).write_csv().encode()
    (source := folder / "training.csv").write_bytes(training)
    results = {name: rb.detect(source, ignore=["risk"], **how) for name, how in DETECTIONS.items()}
    for name, how in CLASSIFICATIONS.items():
        results[name] = rb.classify(source, target="risk", folds=2, **how)
    source.unlink()
    for name, result in results.items():
        rb.save(result.model, folder / f"{name}.rbm")
        rows = rb.apply(folder / f"{name}.rbm", folder / "rows.csv").rows
        scores = rows.drop(*new.columns, "anomaly_reasons", "rule", strict=False)
        scores.write_csv(folder / f"{name}.csv")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
