"""Gradient-boosted trees.

scikit-learn's histogram boosting has no public way to read its trees, which a model file needs.
"""

from rarebird.classifiers.boosting.estimator import BoostingClassifier

__all__ = ["BoostingClassifier"]
