"""A support vector machine, fitted by scikit-learn and kept as plain arrays."""

from rarebird.classifiers.svm.estimator import SVMClassifier

__all__ = ["SVMClassifier"]
