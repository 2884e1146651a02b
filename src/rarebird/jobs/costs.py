"""The prices of errors, as `cost` gives them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from rarebird.core.arrays import Floats
from rarebird.core.errors import InputError
from rarebird.core.mentions import option


def cost_matrix(
    prices: Mapping[Any, float], names: Sequence[str], find: Callable[[Any], int], positive: int
) -> Floats:
    """Start every error at 1, price the classes that are named, then the pairs."""
    costs = np.ones((len(names), len(names)))
    errors = [
        ((positive,) if key is None else tuple(map(find, _classes(key, names))), price)
        for key, price in prices.items()
    ]
    for error, price in sorted(errors, key=lambda entry: len(entry[0])):
        if len(set(error)) < len(error):
            raise InputError(
                f"{option('cost')} prices errors, so a pair must name two different classes."
            )
        costs[error] = price
    np.fill_diagonal(costs, 0)
    return costs


def _classes(key: Any, names: Sequence[str]) -> tuple[Any, ...]:
    """Read CLASS, ACTUAL->PREDICTED or a pair."""
    if isinstance(key, str) and "->" in key and key not in names:
        key = tuple(key.split("->"))
    classes = key if isinstance(key, tuple) else (key,)
    if len(classes) not in (1, 2):
        raise InputError(
            f"{option('cost')} takes a class, or an actual and a predicted one, not {key!r}."
        )
    return classes
