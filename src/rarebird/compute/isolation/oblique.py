"""Random directions in the planes of two columns."""

from collections.abc import Callable

import numpy as np

from rarebird.compute.isolation.axes import Axes, column_starts, key_shifts, plain_axes
from rarebird.compute.isolation.projections import BULK_RADIUS, Projections
from rarebird.core.arrays import Floats, Ints
from rarebird.core.sampling import random_positions

_SAMPLE_ROWS = 512
_PLAIN_SHARE = 0.2
_RELATED_SHARE = 0.5
_MAX_RELATED = 256
# Whitening a copied column against itself would leave only rounding errors to split.
_MAX_CORRELATION = 0.9999


def oblique_axes(
    matrix: Floats, projections: Projections, n_axes: int, rng: np.random.Generator
) -> Axes:
    """Draw `n_axes` directions, each uniform in the whitened plane of two columns that vary.

    Whitening makes the thin direction of a correlated pair as likely as its long one. Half of the
    pairs favour correlated columns. A fifth of the axes keep to one column, so that a row with
    blanks is still judged on the rest.
    """
    starts = column_starts(projections)
    varying = np.flatnonzero((projections.low < projections.high)[starts[:-1]])
    if len(varying) < 2:
        return plain_axes(projections)
    # Cycling through a permutation uses every column about equally often.
    first = np.resize(rng.permutation(len(varying)), n_axes)
    second = (first + rng.integers(1, len(varying), n_axes)) % len(varying)
    columns = varying[np.column_stack([first, second])]
    terms = rng.integers(starts[columns], starts[columns + 1])
    scaled, spread = _standardised_sample(matrix, projections, rng)
    related = slice(min(int(_RELATED_SHARE * n_axes), _MAX_RELATED))
    terms[related, 1] = _related_projections(scaled, projections, terms[related, 0], rng)
    one, other = scaled[terms[:, 0]], scaled[terms[:, 1]]
    correlation = _correlation(one, other, lambda a, b: np.einsum("ij,ij->i", a, b))
    along, across = rng.normal(size=(2, n_axes)) / np.sqrt([1 + correlation, 1 - correlation])
    weights = np.column_stack([along + across, along - across]) / spread[terms]
    plain = slice(n_axes - int(_PLAIN_SHARE * n_axes), None)
    terms[plain, 1], weights[plain, 1] = terms[plain, 0], 0
    weights /= np.hypot(weights[:, :1], weights[:, 1:])
    furthest = (np.abs(weights) * np.maximum(-projections.low, projections.high)[terms]).sum(axis=1)
    return Axes(terms, weights, key_shifts(furthest), np.arange(n_axes + 1))


def _standardised_sample(
    matrix: Floats, projections: Projections, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return a line of z-scores per projection, exactly 0 for a blank, and each one's spread."""
    cells = matrix[random_positions(len(matrix), _SAMPLE_ROWS, rng)].T[projections.column]
    with np.errstate(over="ignore", invalid="ignore"):
        positions = (cells - projections.centre[:, None]) * projections.scale[:, None]
    known = ~np.isnan(positions)
    for index in np.flatnonzero(np.diff(projections.starts)):
        codes = cells[index, known[index]].astype(np.int64)
        positions[index, known[index]] = projections.by_category[projections.starts[index] + codes]
    # One typo must not decide a spread or a correlation.
    positions = np.where(known, np.clip(positions, -2 * BULK_RADIUS, 2 * BULK_RADIUS), 0)
    counts = np.maximum(known.sum(axis=1), 1)
    positions -= known * (positions.sum(axis=1) / counts)[:, None]
    spread = np.sqrt((positions**2).sum(axis=1) / counts)
    spread[spread < 1e-9] = 1
    return positions / spread[:, None], spread


def _related_projections(
    scaled: Floats, projections: Projections, firsts: Ints, rng: np.random.Generator
) -> Ints:
    """Pair each projection with another column's, favouring those that explain its variance."""
    distinct, where = np.unique(firsts, return_inverse=True)
    explained = _correlation(scaled[distinct], scaled, np.inner)[where] ** 2
    odds = (explained + 1e-9) / (1 - explained) * (projections.low < projections.high)
    odds[projections.column[firsts, None] == projections.column] = 0
    totals = odds.cumsum(axis=1)
    drawn: Ints = (totals <= rng.random((len(firsts), 1)) * totals[:, -1:]).sum(axis=1)
    return drawn


def _correlation(one: Floats, other: Floats, dot: Callable[[Floats, Floats], Floats]) -> Floats:
    """Correlate lines of z-scores on the rows where neither is blank; `dot` pairs the lines."""
    norms = dot(one**2, (other != 0) * 1.0) * dot((one != 0) * 1.0, other**2)
    correlation = dot(one, other) / np.sqrt(np.maximum(norms, 1e-9))
    return np.clip(correlation, -_MAX_CORRELATION, _MAX_CORRELATION)
