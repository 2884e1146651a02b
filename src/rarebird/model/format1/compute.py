"""What has changed since format 1 in the records that kernels read."""

from rarebird.model.format1.change import Change, Fields


def _add_imputer(space: Fields) -> None:
    space["imputer"] = {"sample": space.pop("donors"), "k": 3}


CHANGES = (
    Change("Views", rename={"places": "by_category", "surprises": "penalties"}),
    Change("Forest", rename={"views": "projections"}, add={"overshoot": 3.0}),
    Change("Covariance", rename={"usual": "distance_limit"}),
    Change("Space", convert=_add_imputer),
)
