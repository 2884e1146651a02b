"""How seldom noise would give a stretch, as minus log10 of the chance anywhere in its series.

The null hypothesis is an autoregression whose innovations are independent, with any distribution.
It is fitted to the rows around the stretch. Evidence is one innovation beyond the Pareto tail of
the others (Hill, 1975) or beyond any Student's t that fits them, or many
 extreme ranks together (Fisher's method).
"""

import math

import numpy as np

from rarebird.core.arrays import Bools, Floats
from rarebird.findings.series.scan import Stretch, runs

_LAGS, _AROUND, _FEWEST_AROUND = 3, 2_000, 20
# A row is predicted from the means of this many rows before it.
_MEANS = (1, 2, 4, 16)
# A fit to this many rows is unsure enough to cost a factor of ten.
_UNSURE_ROWS = 100
# Student's degrees of freedom. Beforehand, noise is as likely to be normal as to be heavier.
_FREEDOMS = np.array([1, 1.5, 2, 3, 4, 6, 9, 14, 25, 50, 500])
_PRIOR = np.where(_FREEDOMS > 50, 10, 1)
_LN10 = math.log(10)
# Minus log10 of the allowance for trying several widths and directions.
_TRIES = 0.5
_FEWEST_EVENTS, _TAIL_EVENTS, _UNUSUAL_EVENT = 5, 14, 2.0
_MANY_EVENTS, _MOST_UNUSUAL = 20, 5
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
    return min(
        _unlike(stretch, errors[inside], errors[around], len(noise))
        for errors in _innovations(noise[low:high], around, resolution)
    )


def _unlike(stretch: Stretch, own: Floats, others: Floats, n_rows: int) -> float:
    unsure, sizes = _UNSURE_ROWS / len(others), np.abs(others)
    if stretch.shape.startswith("spread"):
        return _together(stretch.sign * np.abs(own), stretch.sign * sizes, n_rows) - unsure
    largest = float(np.abs(own).max())
    of_any_noise = max(
        _beyond_tail(largest, sizes, n_rows),
        _together(np.abs(own), sizes, n_rows),
        _together(stretch.sign * own, stretch.sign * others, n_rows),
    )
    return max(of_any_noise - unsure, _beyond_student(largest, sizes, n_rows))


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


def newsworthy_rows(values: Floats) -> Bools | None:
    """Mark the unusual events of a series that mostly rests at one value. None for other series.

    Every event stands out from the rest, so they must be judged against each other.
    """
    rest = np.median(values[:: len(values) // 20_000 + 1])
    is_away = values != rest
    if (share := float(is_away.mean())) > 0.5:
        return None
    starts, stops = runs(is_away)
    # Too few runs mean that the events cluster (Wald and Wolfowitz, 1940). Seasons bring many
    # such, but a few may all be one fault.
    expected = len(values) * share * (1 - share)
    clusters = len(starts) < expected * (1 - 3 / math.sqrt(len(values))) - 1
    if len(starts) < (_MANY_EVENTS if clusters else _FEWEST_EVENTS):
        return None
    away, marks = np.abs(values - rest), np.zeros(len(values), np.bool_)
    sums, peaks = np.add.reduceat(away, starts), np.maximum.reduceat(away, starts)
    # A wet season's spells run together, which gives their sums a power law.
    for sizes in (peaks, np.log(sums / sums.min())) if clusters else (sums,):
        for at in _beyond_the_others(sizes):
            marks[starts[at] : stops[at]] = True
    return marks


def _beyond_the_others(sizes: Floats) -> list[int]:
    """Return the few largest, down to the last beyond an exponential tail through the next ones."""
    order, n_beyond = np.argsort(-sizes, kind="stable"), 0
    for at in range(min(_MOST_UNUSUAL, len(sizes) // _TAIL_EVENTS + 1)):
        largest, *others, least = sizes[order[at : at + _TAIL_EVENTS]]
        ratio = (largest - least) / max(sum(others) - least * len(others), least, 1e-300)
        chance = len(others) * math.log10(1 + ratio) - math.log10(len(others))
        n_beyond = at + 1 if chance >= _UNUSUAL_EVENT else n_beyond
    return [int(at) for at in order[:n_beyond]]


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


def _beyond_student(size: float, others: Floats, n_rows: int) -> float:
    """Average the tails of Student's t over its scale and degrees of freedom, as each fits."""
    if not (unit := float(np.quantile(others, 0.75))) > 0 or size <= others.max():
        return 0.0
    # Most tables never get here, and SciPy is slow to import.
    from scipy.special import betaln, stdtr, stdtrit

    # Counting the errors by their rounded logarithm makes the likelihoods cheap.
    logs = np.round(np.log(np.maximum(others / unit, 0.01)) * 16) / 16
    logs, counts = np.unique(logs, return_counts=True)
    freedom = _FREEDOMS[:, None]
    scales = np.exp(np.linspace(-4, 4, 17) / math.sqrt(len(others))) / stdtrit(freedom, 0.875)
    misfits = np.log1p(np.exp(2 * logs) / (freedom * scales**2)[..., None]) @ counts
    norms = betaln(0.5, freedom / 2) + np.log(freedom) / 2 + np.log(scales)
    fits = -(freedom + 1) / 2 * misfits - len(others) * norms
    weights = np.exp(fits - fits.max()) * _PRIOR[:, None]
    chance = np.average(2 * stdtr(freedom, -size / unit / scales), weights=weights)
    return -math.log10(max(float(chance), 1e-300) * n_rows)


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
