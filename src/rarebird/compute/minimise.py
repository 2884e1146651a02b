"""Minimising a smooth convex function by preconditioned L-BFGS (Nocedal 1980).

SciPy's takes no preconditioner, and with a good one a few steps do the work of a hundred.
"""

from collections import deque
from collections.abc import Callable

import numpy as np

from rarebird.core.arrays import Floats

_MEMORY = 10
_MOST_STEPS = 100
_MOST_HALVINGS = 40
_SUFFICIENT_DECREASE = 1e-4


def minimise(
    objective: Callable[[Floats], tuple[float, Floats]],
    point: Floats,
    precondition: Callable[[Floats], Floats],
    tolerance: float,
) -> Floats:
    """Descend from `point` until a step promises to gain less than `tolerance`.

    `objective` gives the value and gradient; `precondition` applies a rough inverse Hessian.

    >>> minimise(lambda x: ((x - 3) @ (x - 3), 2 * (x - 3)), np.zeros(2), lambda g: g, 1e-9)
    array([3., 3.])
    """
    value, gradient = objective(point)
    history: deque[tuple[Floats, Floats, float]] = deque(maxlen=_MEMORY)
    for _ in range(_MOST_STEPS):
        step, shares = gradient.copy(), []
        for moved, change, curvature in reversed(history):
            shares.append(np.vdot(moved, step) / curvature)
            step -= shares[-1] * change
        step = precondition(step)
        if history:
            _, change, curvature = history[-1]
            step *= curvature / np.vdot(change, precondition(change))
        for (moved, change, curvature), share in zip(history, reversed(shares), strict=True):
            step += (share - np.vdot(change, step) / curvature) * moved
        if np.vdot(step, gradient) < tolerance:
            break
        for _ in range(_MOST_HALVINGS):
            reached, slope = objective(point - step)
            if reached <= value - _SUFFICIENT_DECREASE * np.vdot(step, gradient):
                break
            step /= 2
        else:
            break
        if (curvature := float(np.vdot(step, gradient - slope))) > 0:
            history.append((-step, slope - gradient, curvature))
        point, value, gradient = point - step, reached, slope
    return point
