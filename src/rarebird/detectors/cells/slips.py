"""How well each kind of slip explains a cell, against its being right: a likelihood ratio."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.detectors.cells.column import Judge, Masses
from rarebird.detectors.cells.marginal import LIMIT
from rarebird.detectors.cells.precision import tidied
from rarebird.detectors.constants import ScoringConstants


class Slip(IntEnum):
    BORROWED = 0
    WILD = 1
    PLACEHOLDER = 2
    DIGITS = 3
    # The true value is the cell's times 10, over 10, and so on, as `_FACTORS` has them.
    DECIMAL = 4


_FACTORS = np.array([10, 0.1, 100, 0.01, 1_000, 0.001])[:, None]


@dataclass(frozen=True)
class SlipPriors(ScoringConstants):
    """The chance of each kind of slip, in a cell that is wrong."""

    borrowed: float = 0.3
    # A category has fewer other ways to be wrong.
    other_category: float = 0.6
    wild: float = 0.1
    # For one run of nines; and for 0 or -1.
    placeholder: float = 0.05
    lesser_placeholder: float = 0.005
    digits: float = 0.3
    # For each way that the point can move one place, and the factor for each further place.
    decimal: float = 0.12
    further_place: float = 0.2
    new_category: float = 0.1
    # Named slips are tried only on a number this far out, or this much less likely for its row.
    far_score: float = 2.3
    unlikely: float = 4.0
    # Or on the rarest of its column's values, which this share of the rows have.
    rare_share: float = 0.06


class Explanations(NamedTuple):
    """(slip, cell): each slip's prior times its likelihood ratio, and the true value, or NaN."""

    ratios: Floats
    values: Floats


def likelihood_ratios(judge: Judge, masses: Masses, priors: SlipPriors) -> Floats:
    """Return each row's likelihood ratio for a slip of any kind in this column; 0 for a blank."""
    ratios, marginal = masses.alone / masses.given, judge.marginal
    if not marginal.scale:
        is_new = judge.others_with(slice(None), judge.rows.codes(judge.column)) == 0
        layout = judge.rows.layout
        if judge.column >= layout.n_measured:
            if any(entity.column == judge.column for entity in layout.entities):
                # A new patient may well resemble one that is known.
                ratios[is_new & ~judge.rows.in_training] = 1
            is_new[:] = False
        ratios = priors.other_category * ratios + is_new * priors.new_category / masses.given
        return np.asarray(np.where(judge.blank, 0, ratios))
    odd = (ratios > priors.unlikely) | (
        np.abs(judge.rows.scores(judge.column)[0]) > priors.far_score
    )
    if marginal.decimals >= 0:
        odd |= ~marginal.on_grid(judge.values)
    if len(marginal.values):
        odd |= masses.alone * marginal.n_known < marginal.rare_count(priors.rare_share)
    ratios *= priors.borrowed
    if len(at := np.flatnonzero(odd & ~judge.blank)):
        own = Masses(masses.given[at], masses.alone[at])
        ratios[at] = explanations(judge, at, own, priors).ratios.sum(axis=0)
    ratios[judge.blank] = 0
    return np.asarray(ratios)


def explanations(judge: Judge, at: Ints, own: Masses, priors: SlipPriors) -> Explanations:
    """Try every slip on the numbers in the rows `at`, whose masses are `own`."""
    marginal, values = judge.marginal, judge.values[at]
    truths = np.full((Slip.DECIMAL + len(_FACTORS), len(at)), np.nan)
    truths[Slip.DIGITS], truths[Slip.DECIMAL :] = _swapped_digits(values), values * _FACTORS
    tried = tidied(truths[Slip.DIGITS :].clip(-LIMIT, LIMIT).ravel())
    truths[Slip.DIGITS :] = tried.reshape(-1, len(at))
    chances = np.zeros(truths.shape)
    masses = judge.tried(np.tile(at, len(truths) - Slip.DIGITS), tried).given
    chances[Slip.DIGITS :] = masses.reshape(-1, len(at))
    chances[Slip.DIGITS] *= priors.digits
    places = np.arange(len(_FACTORS))[:, None] // 2
    chances[Slip.DECIMAL :] *= priors.decimal * priors.further_place**places
    on_grid = marginal.on_grid(values)
    if marginal.decimals >= 0:
        # A value that was divided may have been rounded too, and then stands for many true ones.
        chances[Slip.DECIMAL :] *= np.where(on_grid, np.maximum(_FACTORS / 3, 1), 1)
    chances[~(truths != values) | np.isnan(truths)] = 0
    chances[Slip.BORROWED] = priors.borrowed * own.alone
    low, middle, high = marginal.usual
    width = (high - low or marginal.bounds[1] - marginal.bounds[0] or abs(middle)) + marginal.step
    # A Cauchy density on the log of the distance, so that every order of magnitude is possible.
    distances = np.abs(values - middle) + width
    wild = 1 / (np.pi * distances * (2 + np.log(distances / width) ** 2 / 2))
    widths = np.maximum(marginal.widths(values), marginal.step / 100 * (marginal.decimals >= 0))
    chances[Slip.WILD] = priors.wild * np.minimum(wild * widths, 1)
    outside = (values < low - width / 10) | (values > high + width / 10)
    lesser = priors.lesser_placeholder * ((values == 0) | (values == -1))
    chances[Slip.PLACEHOLDER] = outside * np.where(is_nines(values), priors.placeholder, lesser)
    return Explanations(chances / own.given, truths)


def _swapped_digits(values: Floats) -> Floats:
    """Swap the two leading digits.

    >>> _swapped_digits(np.array([1234.0, -0.57, 0])).round(9).tolist()
    [2134.0, -0.75, 0.0]
    """
    sizes = np.abs(values) * (1 + 1e-12)
    units = 10.0 ** (np.floor(np.log10(np.maximum(sizes, 1 / LIMIT))) - 1)
    first, second = np.divmod(np.floor(sizes / units), 10)
    # Nobody writes 09 for 9.
    return np.asarray(values + np.sign(values) * (second > 0) * 9 * (second - first) * units)


def is_nines(values: Floats) -> Bools:
    sizes = np.floor(np.abs(values)) + 1
    whole = np.isin((sizes - np.abs(values)).round(6), (1, 0.1, 0.01))
    return np.asarray(whole & (sizes >= 100) & (sizes == 10 ** np.log10(sizes).round()))
