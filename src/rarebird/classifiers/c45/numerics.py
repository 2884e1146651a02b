"""What growing and pruning share: the tolerance and the node record."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from rarebird.core.kernels import inner

Records = NDArray[Any]
Array = TypeVar("Array", bound=NDArray[Any])

# As in J48, "greater" means by more than this, and "at least" allows this much short.
EPS = 1e-6
LEAF = -1

# A node's children are consecutive and come after it. `threshold` is NaN for a category test, and
# `errors` is the weight outside the node's largest class.
NODE = np.dtype(
    [
        ("column", np.int64),
        ("threshold", np.float64),
        ("first_child", np.int64),
        ("n_children", np.int64),
        ("errors", np.float64),
    ]
)


def enlarged(array: Array, length: int) -> Array:
    """Return `array`, or if it is shorter than `length` a copy with twice that room."""
    if len(array) >= length:
        return array
    larger: Array = np.empty_like(array, shape=2 * length)
    larger[: len(array)] = array
    return larger


@inner
def branch_of(value: float, threshold: float, n_children: int) -> int:
    """Return the branch that a value takes, or -1 for a blank or an unseen category."""
    if threshold == threshold:
        return int(value > threshold) - int(value != value)
    return int(value) if 0 <= value < n_children else -1
