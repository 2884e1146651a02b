"""Keep a model file of each kind, with its scores: `python -m tests.model.released.record`.

Run it when a new format is released. The folders of released formats are never rewritten.
"""

from pathlib import Path

import polars as pl

import rarebird as rb
from rarebird.model.file import VERSION
from rarebird.model.registry import CLASSIFIERS, DETECTORS, method_class

HERE = Path(__file__).parent
EXAMPLES = HERE.parents[2] / "examples"


def small(method: str) -> dict:
    has_trees = method == "vote" or "n_estimators" in method_class(method)().get_params()
    return {"method": method, "params": {"n_estimators": 10} if has_trees else {}}


def main() -> None:
    folder = HERE / str(VERSION)
    folder.mkdir()
    training = pl.read_csv(EXAMPLES / "orders.csv", try_parse_dates=True)[:150]
    pl.read_csv(EXAMPLES / "orders_next_month.csv")[15:100:5].write_csv(folder / "rows.csv")
    classify = {"target": "product", "folds": 2}
    results = {name: rb.detect(training, **small(name)) for name in DETECTORS}
    results |= {name: rb.classify(training, **classify, **small(name)) for name in CLASSIFIERS}
    results |= {
        "auto-reviewed": rb.detect(training, clean=True, verdicts={141: True, 7: False}),
        "reduced": rb.detect(training, reduce="pca", **small("gaussian")),
        "filled": rb.classify(training, fill="likely", bins=3, **classify, **small("backprop")),
    }
    for name, result in results.items():
        rb.save(result.model, folder / f"{name}.rbm")
        rows = rb.apply(result.model, folder / "rows.csv").rows
        scores = rows.drop(*training.columns, "anomaly_reasons", "rule", strict=False)
        scores.write_csv(folder / f"{name}.csv")


if __name__ == "__main__":
    main()
