"""What growing and pruning share: the tolerance, the node record and the kernel decorators."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from rarebird.core.kernels import kernel_with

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

# These kernels allocate nothing. Without reference counts, passing a dozen arrays from one to
# another is free, and they compile in half the time.
entry = kernel_with(_nrt=False)
inner = kernel_with(_nrt=False, no_cpython_wrapper=True)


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
