"""Logistic regression, on straight lines or on linear splines."""

from rarebird.classifiers.logistic.estimator import AdditiveClassifier, LogisticClassifier

__all__ = ["AdditiveClassifier", "LogisticClassifier"]
