"""A classifier from outside the package, for testing that one registration is enough."""

import numpy as np

from rarebird.classifiers.base import Classifier
from rarebird.classifiers.c45 import C45Classifier
from rarebird.core.arrays import Floats
from rarebird.evaluation.calibration import softmax


class OtherTree(C45Classifier):
    pass


class NearestCentroid(Classifier):
    centroids_: Floats

    def __init__(self, *, sharpness=1.0):
        self.sharpness = sharpness

    def _fit(self, matrix, codes, weights):
        members = (codes == np.arange(len(self.classes_))[:, None]) * weights
        self.centroids_ = members @ matrix / members.sum(axis=1, keepdims=True)

    def _predict_proba(self, matrix):
        return softmax(-self.sharpness * np.square(matrix[:, None] - self.centroids_).sum(axis=2))
