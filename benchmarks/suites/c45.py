"""C4.5, pruning included, beside scikit-learn's unpruned entropy tree."""

import numpy as np
from sklearn.tree import DecisionTreeClassifier

import rarebird as rb
from benchmarks.harness import Bench
from benchmarks.inputs import Labelled, adbench
from benchmarks.labelled import overlapping

SETS = ("satellite", "mammography", "magic.gamma", "campaign", "shuttle", "cover", "http")


def run(bench: Bench) -> None:
    for labelled in (overlapping(5_000), overlapping(20_000, 8), overlapping(100_000)):
        compare_fit(bench, "C4.5 fit", labelled)
    for labelled in adbench(bench.data, SETS):
        compare_fit(bench, "C4.5 fit", labelled)
    bench.summarise()

    _, X, y = plain = overlapping(20_000)
    compare_fit(bench, "C4.5 fit, balanced", plain._replace(y=y * (X[:, 0] > 1)), "balanced")
    blanks = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
    compare_fit(bench, "C4.5 fit, 10% blanks", plain._replace(X=blanks))

    rng = np.random.default_rng(0)
    flags = (rng.random((50_000, 39)) < rng.uniform(0.05, 0.5, 39)).astype(float)
    noisy = (flags @ rng.normal(size=39) + rng.logistic(size=len(flags)) > 0).astype(int)
    compare_fit(bench, "C4.5 fit, 0/1 columns", Labelled("2 generated classes", flags, noisy))

    ours, theirs = rb.C45Classifier().fit(X, y), entropy_tree().fit(X, y)
    for name, rows in (("1,000,000 rows", np.tile(X, (50, 1))), ("one row", X[:1])):
        peers = {"scikit-learn": lambda rows=rows: theirs.predict_proba(rows)}
        bench.compare(
            f"C4.5 predict, {name}", "", lambda rows=rows: ours.predict_proba(rows), peers
        )


def entropy_tree(class_weight: str | None = None) -> DecisionTreeClassifier:
    return DecisionTreeClassifier(criterion="entropy", class_weight=class_weight, random_state=0)


def compare_fit(bench: Bench, feature: str, labelled: Labelled, weight: str | None = None) -> None:
    _, X, y = labelled
    bench.compare(
        feature,
        labelled.case,
        lambda: rb.C45Classifier(class_weight=weight).fit(X, y),
        {"scikit-learn": lambda: entropy_tree(weight).fit(X, y)},
    )
