"""`classify` with its default method, beside 10-fold cross-validation of scikit-learn's forest."""

import numpy as np
import polars as pl
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.model_selection import cross_val_predict

import rarebird as rb
from benchmarks.harness import Bench, best_time, seconds
from benchmarks.inputs import clusters
from rarebird.tables.encode import Encoder


def run(bench: Bench) -> None:
    students = rb.read_table("examples/students.csv")
    compare_auto(bench, "students", students, "outcome")
    if bench.data is None:
        compare_auto(bench, "generated", generated(10_000, 14), "class")
    else:
        adult = rb.read_table(bench.data / "mixed" / "adult.csv")
        compare_auto(bench, "adult", adult, "income")
    frame = generated(30_000, 20)
    X, y = frame.drop("class").to_numpy(), frame["class"].to_numpy()
    peer = HistGradientBoostingClassifier(random_state=0)
    bench.compare(
        "boosting, fit at defaults",
        "generated, 30,000 x 20",
        lambda: rb.BoostingClassifier(random_state=0).fit(X, y),
        {"scikit-learn histogram boosting": lambda: peer.fit(X, y)},
    )
    model = rb.classify(frame[:5000], target="class", method="forest", folds=2).model
    forest = RandomForestClassifier(n_jobs=-1, random_state=0).fit(X[:5000], y[:5000])
    bench.compare(
        "apply a forest classifier",
        "generated, 30,000 x 20",
        lambda: rb.apply(model, frame),
        {"scikit-learn predict_proba": lambda: forest.predict_proba(X)},
    )
    for form in ("rules", "sql"):
        taken = best_time(lambda form=form: rb.export(model, to=form), budget=0.2)
        bench.row(f"export to {form}", "that forest", seconds(taken))


def compare_auto(bench: Bench, name: str, frame: pl.DataFrame, target: str) -> None:
    """The peer gets ready-made category codes, which it fits faster than one-hot columns."""
    features = frame.drop(target)
    X, y = Encoder.fit(features).transform(features), frame[target].to_numpy()
    forest = RandomForestClassifier(n_jobs=-1, random_state=0)
    bench.compare(
        "classify auto",
        f"{name}, {len(X):,} x {X.shape[1]}",
        lambda: rb.classify(frame, target=target),
        {"scikit-learn forest alone, 10 folds": lambda: cross_val_predict(forest, X, y, cv=10)},
    )


def generated(n_rows: int, n_columns: int) -> pl.DataFrame:
    """Clustered numbers, with a noisy class that a tenth of the rows have."""
    X, rng = clusters(n_rows, n_columns).X, np.random.default_rng(1)
    signal = X[:, 1] * X[:, 2] / 4 + np.abs(X[:, 4]) - X[:, 0] + rng.normal(size=n_rows)
    return pl.DataFrame(X).with_columns(pl.Series("class", signal > np.quantile(signal, 0.9)))
