"""A feed-forward network trained by backpropagation."""

from rarebird.classifiers.backprop.estimator import BackpropClassifier

__all__ = ["BackpropClassifier"]
