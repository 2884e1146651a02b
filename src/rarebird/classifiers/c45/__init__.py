"""C4.5 decision trees, grown and pruned as Weka's J48 does it."""

from rarebird.classifiers.c45.decision import Costs, decide
from rarebird.classifiers.c45.estimator import C45Classifier, gain_ratios

__all__ = ["C45Classifier", "Costs", "decide", "gain_ratios"]
