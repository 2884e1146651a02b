"""What has changed since format 1 in detectors and their models."""

from rarebird.model.format1.change import Change

EVERY_DETECTOR = (
    "auto",
    "iforest",
    "extended-iforest",
    "gaussian",
    "mahalanobis",
    "lof",
    "knn",
    "reduced",
)

CHANGES = (
    Change("Range", tag="range"),
    Change("Rarity", tag="rarity"),
    Change("Relation", tag="relation"),
    Change("Pairing", tag="pairing"),
)
