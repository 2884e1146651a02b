"""Saying in words what moved a forecast away from the area's recent level."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from rarebird.core.arrays import Floats
from rarebird.core.words import listed

_MOST = 3
_LEAST_EFFECT = 0.05


def describe_drivers(effects: Floats, drivers: list[str]) -> NDArray[np.object_]:
    """Sum (row, feature) effects on the log count by driver, and name each row's largest.

    Features whose driver is "" are left out.
    """
    names = tuple(dict.fromkeys(filter(None, drivers)))
    totals = effects @ np.array([[driver == name for name in names] for driver in drivers], float)
    order = np.argsort(-np.abs(totals), axis=1, kind="stable")[:, :_MOST]
    largest = np.take_along_axis(totals, order, axis=1)
    codes = np.where(np.abs(largest) >= _LEAST_EFFECT, (order + 1) * np.sign(largest), 0)
    keys = codes @ float(2 * len(names) + 1) ** np.arange(codes.shape[1])
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    sentences = [_sentence(tuple(row), names) for row in codes[first].astype(int).tolist()]
    return np.array(sentences, object)[inverse]


@lru_cache(4096)
def _sentence(codes: tuple[int, ...], names: tuple[str, ...]) -> str:
    up = [names[code - 1] for code in codes if code > 0]
    down = [names[-code - 1] for code in codes if code < 0]
    clauses = [f"{verb} by {listed(by)}" for verb, by in (("raised", up), ("lowered", down)) if by]
    text = "; ".join(clauses) or "little beyond its recent level"
    return text[0].upper() + text[1:]
