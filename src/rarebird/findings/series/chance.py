"""How seldom noise would give a stretch, as minus log10 of the chance anywhere in its series.

The null hypothesis is an autoregression whose innovations are independent, with any distribution.
It is fitted to the rows around the stretch. Evidence is one innovation beyond the Pareto tail of
the others (Hill, 1975), or many extreme ranks together (Fisher's method).
"""

import math

import numpy as np

from rarebird.core.arrays import Bools, Floats
from rarebird.findings.series.scan import Stretch

_LAGS, _AROUND, _FEWEST_AROUND = 3, 2_000, 20
# A row is predicted from the means of this many rows before it.
_MEANS = (1, 2, 4, 16)
# A fit to this many rows is unsure enough to cost a factor of ten.
_UNSURE_ROWS = 100
_LN10 = math.log(10)
# Minus log10 of the allowance for trying several widths and directions.
_TRIES = 0.5
_PERSISTENT, _BURSTY, _COMMON = 0.5, 0.1, 0.3


def evidence(stretch: Stretch, noise: Floats, is_calm: Bools, resolution: float) -> float:
    """Judge a stretch of `noise`, which has no pattern left, by the calm rows around it."""
    start, stop = stretch.start, min(stretch.stop + 1, stretch.start + _AROUND)
    low = max(start - _AROUND, 0)
    high = stop if stretch.shape.endswith("shift") else stretch.stop + _AROUND
    inside = slice(start - low, stop - low)
    around = np.convolve(~is_calm[low:high], np.ones(_LAGS + 1))[:-_LAGS] == 0
    around[inside] = around[:_LAGS] = False
    if around.sum() < _FEWEST_AROUND:
        return 0.0
    return -_UNSURE_ROWS / int(around.sum()) + min(
        _unlike(stretch, errors[inside], errors[around], len(noise))
        for errors in _innovations(noise[low:high], around, resolution)
    )


def _unlike(stretch: Stretch, own: Floats, others: Floats, n_rows: int) -> float:
    if stretch.shape.startswith("spread"):
        return _together(stretch.sign * np.abs(own), stretch.sign * np.abs(others), n_rows)
    return max(
        _beyond_tail(float(np.abs(own).max()), np.abs(others), n_rows),
        _beyond_light_tail(float(np.abs(own).max()), np.abs(others), n_rows),
        _together(np.abs(own), np.abs(others), n_rows),
        _together(stretch.sign * own, stretch.sign * others, n_rows),
    )


def stuck_evidence(stretch: Stretch, values: Floats) -> float:
    """Judge a run by how often a value, and this value above all, repeats elsewhere."""
    rest = np.delete(values, slice(stretch.start, stretch.stop))
    # A dry season is no stuck gauge.
    if len(rest) < _FEWEST_AROUND or np.mean(rest == values[stretch.start]) > _COMMON:
        return 0.0
    repeats = rest[1:] == rest[:-1]
    same = repeats[rest[:-1] == values[stretch.start]]
    share = max((repeats.sum() + 1) / (len(repeats) + 2), same.sum() / (len(same) + 1))
    n_repeats = (stretch.stop - stretch.start - 1) / 2
    return -n_repeats * math.log10(share) - math.log10(len(values) * (1 - share))


def is_bursty(noise: Floats, resolution: float, n_series: int) -> bool:
    """Tell whether large innovations come together, which refutes the null for the whole series."""
    some = noise[: 10 * _AROUND]
    if len(some) < 2 * _FEWEST_AROUND:
        return False
    sizes = np.abs(_innovations(some, np.ones(len(some), np.bool_), resolution)[0])
    ranks = np.argsort(np.argsort(sizes)) / len(sizes) - 0.5
    correlation = 12 * np.mean([ranks[lag:] @ ranks[:-lag] for lag in (1, 2)]) / len(ranks)
    return bool(correlation > max(_BURSTY, (3 + math.log10(n_series)) / math.sqrt(len(ranks))))


def _innovations(noise: Floats, is_fitted: Bools, resolution: float) -> list[Floats]:
    """Return the errors of the autoregression, and of a random walk if the series may be one."""
    # Dithering breaks ties, without which one count among zeros would be infinitely far out.
    near = noise - np.median(noise) + resolution * np.random.default_rng(0).random(len(noise))
    longest = _MEANS[-1]
    sums = np.cumsum(np.concatenate([np.full(longest + 1, np.median(near[:9])), near]))
    pasts = [(sums[longest:-1] - sums[longest - n : -1 - n]) / n for n in _MEANS]
    errors, weights = _regressed(near, [np.ones(len(near)), *pasts], is_fitted)
    found = [errors]
    # Leaving out a walk's furthest stretch makes the rest seem to return to a mean.
    if weights[1:].sum() > max(_PERSISTENT, 1 - 60 / is_fitted.sum()):
        last = pasts[0]
        found.append(_regressed(near - last, [past - last for past in pasts[1:]], is_fitted)[0])
    return [each - np.median(each[is_fitted]) for each in found]


def _regressed(target: Floats, inputs: list[Floats], is_fitted: Bools) -> tuple[Floats, Floats]:
    design = np.column_stack(inputs)
    known = design[is_fitted]
    weights = np.linalg.lstsq(known.T @ known, known.T @ target[is_fitted])[0].astype(np.float64)
    return target - design @ weights, weights


def _beyond_tail(size: float, others: Floats, n_rows: int) -> float:
    n_tail = max(len(others) // 40, min(12, len(others) // 3))
    tail = np.sort(others)[-n_tail - 1 :]
    if not size > tail[0] > 0:
        return 0.0
    # Integrating over the tail's unknown index turns the power law into this.
    spent = math.log(size / tail[0]) / max(float(np.log(tail / tail[0]).sum()), 1e-9)
    return n_tail * math.log10(1 + spent) - math.log10(n_tail * n_rows / len(others))


def _beyond_light_tail(size: float, others: Floats, n_rows: int) -> float:
    """Fit a generalised Pareto tail (Hosking and Wallis, 1987), and err towards a heavier one."""
    n_tail = max(len(others) // 10, min(25, len(others) // 3))
    tail = np.sort(others)[-n_tail - 1 :]
    excess = tail[1:] - tail[0]
    if not (size > tail[-1] > tail[0]):
        return 0.0
    mean = float(excess.mean())
    weighted = float(np.mean(excess * (1 - (np.arange(n_tail) + 0.65) / n_tail)))
    shape = 2 - mean / (mean - 2 * weighted)
    scale = mean * (1 - min(max(shape, 0), 0.9))
    shape = max(shape + 1.5 / math.sqrt(n_tail), 0.01)
    nats = math.log1p(shape * (size - tail[0]) / scale) / shape
    return nats / _LN10 - math.log10(n_tail * n_rows / len(others))


def _together(own: Floats, others: Floats, n_rows: int) -> float:
    n_above = len(others) - np.searchsorted(np.sort(others), own)
    sums = np.append(0, np.cumsum(-np.log((n_above + 0.5) / (len(others) + 1))))
    best = 0.0
    for width in {len(own), *(2**power for power in range(1, len(own).bit_length()))}:
        mean = float((sums[width:] - sums[:-width]).max()) / width
        if mean > 1:
            # The gamma distribution's tail, allowing for ranks taken among few other rows.
            nats = width * (mean - 1 - math.log(mean)) / (1 + width / len(others))
            nats += math.log1p((mean - 1) * math.sqrt(2 * math.pi * width))
            best = max(best, nats / _LN10 - math.log10(n_rows) - _TRIES)
    return best
