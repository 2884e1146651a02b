"""Random directions in the planes of two columns."""

from collections.abc import Callable

import numpy as np

from rarebird.compute.isolation.axes import Axes, column_starts, key_shifts, plain_axes
from rarebird.compute.isolation.views import REACH, Views
from rarebird.core.arrays import Floats, Ints
from rarebird.core.sampling import random_positions

_SAMPLE_ROWS = 512
_PLAIN_SHARE = 0.2
_RELATED_SHARE = 0.5
_MAX_RELATED = 256
# Whitening a copied column against itself would leave only rounding errors to split.
_MAX_CORRELATION = 0.9999


def oblique_axes(matrix: Floats, views: Views, n_axes: int, rng: np.random.Generator) -> Axes:
    """Draw `n_axes` directions, each uniform in the whitened plane of two columns that vary.

    Whitening makes the thin direction of a correlated pair as likely as its long one. Half of the
    pairs favour correlated columns. A fifth of the axes keep to one column, so that a row with
    blanks is still judged on the rest.
    """
    starts = column_starts(views)
    varying = np.flatnonzero((views.low < views.high)[starts[:-1]])
    if len(varying) < 2:
        return plain_axes(views)
    # Dealing from a shuffled deck gives every column its turn.
    first = np.resize(rng.permutation(len(varying)), n_axes)
    second = (first + rng.integers(1, len(varying), n_axes)) % len(varying)
    columns = varying[np.column_stack([first, second])]
    terms = rng.integers(starts[columns], starts[columns + 1])
    scaled, spread = _standardised_sample(matrix, views, rng)
    related = slice(min(int(_RELATED_SHARE * n_axes), _MAX_RELATED))
    terms[related, 1] = _related_views(scaled, views, terms[related, 0], rng)
    one, other = scaled[terms[:, 0]], scaled[terms[:, 1]]
    correlation = _correlation(one, other, lambda a, b: np.einsum("ij,ij->i", a, b))
    along, across = rng.normal(size=(2, n_axes)) / np.sqrt([1 + correlation, 1 - correlation])
    weights = np.column_stack([along + across, along - across]) / spread[terms]
    plain = slice(n_axes - int(_PLAIN_SHARE * n_axes), None)
    terms[plain, 1], weights[plain, 1] = terms[plain, 0], 0
    weights /= np.hypot(weights[:, :1], weights[:, 1:])
    furthest = (np.abs(weights) * np.maximum(-views.low, views.high)[terms]).sum(axis=1)
    return Axes(terms, weights, key_shifts(furthest), np.arange(n_axes + 1))


def _standardised_sample(
    matrix: Floats, views: Views, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return a line of z-scores per view, exactly 0 for a blank, and each view's spread."""
    cells = matrix[random_positions(len(matrix), _SAMPLE_ROWS, rng)].T[views.column]
    with np.errstate(over="ignore", invalid="ignore"):
        positions = (cells - views.centre[:, None]) * views.scale[:, None]
    known = ~np.isnan(positions)
    for view in np.flatnonzero(np.diff(views.starts)):
        codes = cells[view, known[view]].astype(np.int64)
        positions[view, known[view]] = views.places[views.starts[view] + codes]
    # One typo must not decide a spread or a correlation.
    positions = np.where(known, np.clip(positions, -2 * REACH, 2 * REACH), 0)
    counts = np.maximum(known.sum(axis=1), 1)
    positions -= known * (positions.sum(axis=1) / counts)[:, None]
    spread = np.sqrt((positions**2).sum(axis=1) / counts)
    spread[spread < 1e-9] = 1
    return positions / spread[:, None], spread


def _related_views(scaled: Floats, views: Views, firsts: Ints, rng: np.random.Generator) -> Ints:
    """Draw for each view one of another column, by the odds of the variance that it explains."""
    distinct, where = np.unique(firsts, return_inverse=True)
    explained = _correlation(scaled[distinct], scaled, np.inner)[where] ** 2
    odds = (explained + 1e-9) / (1 - explained) * (views.low < views.high)
    odds[views.column[firsts, None] == views.column] = 0
    totals = odds.cumsum(axis=1)
    drawn: Ints = (totals <= rng.random((len(firsts), 1)) * totals[:, -1:]).sum(axis=1)
    return drawn


def _correlation(one: Floats, other: Floats, dot: Callable[[Floats, Floats], Floats]) -> Floats:
    """Correlate lines of z-scores on the rows where neither is blank; `dot` pairs the lines."""
    norms = dot(one**2, (other != 0) * 1.0) * dot((one != 0) * 1.0, other**2)
    correlation = dot(one, other) / np.sqrt(np.maximum(norms, 1e-9))
    return np.clip(correlation, -_MAX_CORRELATION, _MAX_CORRELATION)
