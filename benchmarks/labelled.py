"""Labelled inputs that the tree's and the network's suites share."""

from sklearn.datasets import make_classification

from benchmarks.inputs import Labelled


def overlapping(n_rows: int, n_classes: int = 2) -> Labelled:
    """Overlapping classes in 20 continuous columns, 10 of them informative, 5% mislabelled."""
    X, y = make_classification(
        n_rows, 20, n_informative=10, n_classes=n_classes, flip_y=0.05, random_state=0
    )
    return Labelled(f"{n_classes} generated classes", X.copy(order="C"), y)
