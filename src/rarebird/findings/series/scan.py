"""Stretches of a series that go much further than it usually does.

A series is seen at several widths. In each view it is cut into blocks, and a stretch stands out by
the ratio of its peak to a high quantile of the blocks' maxima. So a spike that comes every night,
or the wandering of a slow series, sets the bar instead of passing it.
"""

import math
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rarebird.core.arrays import Bools, Floats, Ints

Shape = Literal["level", "shift", "spread", "spread shift", "stuck"]

_BLOCKS, _LONGEST_BLOCK, _USUAL = 40, 600, 0.75
_WIDEST, _MOST_PEAKS = 243, 300
_PROMINENT = 2.2
# These views are noisier, and must stand out by this much more.
_STRICTER_SPREAD, _STRICTER_SPIKE = 1.3, 2.0
# The bar is at least this share of the other direction's, and of that at a narrower width.
_LEAST_SHARE, _NARROWER = 0.4, 27
_SPREAD_WIDTH, _SPREAD_RATIO = 27, 2.0
_SHORTEST_STUCK, _LONGEST_SHARE = 8, 0.2


class Stretch(NamedTuple):
    """Positions from `start` to before `stop`. `sign` is 1 for a rise and -1 for a fall."""

    start: int
    stop: int
    shape: Shape
    sign: int
    prominence: float


def stretches(values: Floats, residuals: Floats, resolution: float) -> list[Stretch]:
    """Return what stands out in any view, the most prominent first. They may overlap."""
    found = [*_levels(residuals, resolution), *_spreads(residuals, resolution), *_stuck(values)]
    # What lasts this long is the new normal, and is told as a shift, by where it starts.
    found = [
        each
        for each in found
        if each.shape == "stuck" or each.stop - each.start < _LONGEST_SHARE * len(values)
    ]
    return sorted(found, key=lambda each: -each.prominence)


def smoothed(values: Floats, widest: float) -> dict[int, Floats]:
    """Return running remedians (Rousseeuw and Bassett, 1990) of widths 1, 3, 9 and so on."""
    levels, width = {1: values}, 1
    while 3 * width <= widest:
        middle = levels[width]
        before = np.concatenate([middle[2 * width : 3 * width], middle[:-width]])
        after = np.concatenate([middle[width:], middle[-3 * width : -2 * width]])
        low, high = np.minimum(before, after), np.maximum(before, after, out=before)
        width *= 3
        levels[width] = np.maximum(low, np.minimum(high, middle, out=high), out=low)
    return levels


def runs(marked: Bools) -> tuple[Ints, Ints]:
    """Return where each run of true values starts and stops."""
    edges = np.flatnonzero(np.diff(marked, prepend=False, append=False))
    return edges[::2], edges[1::2]


def _levels(residuals: Floats, resolution: float) -> Iterator[Stretch]:
    n_rows = len(residuals)
    # Single precision halves the memory that each pass reads.
    centred: NDArray[Any] = residuals - np.median(residuals[:: n_rows // 20_000 + 1])
    centred = centred.astype(np.float32)
    levels = smoothed(centred, min(n_rows / 3, 9 * _WIDEST))
    local_floor = _floor(_departures(centred, levels, min(81, max(levels))), resolution)
    floors = {width: _floor(levels[width], resolution) for width in levels if width <= 9}
    own_floors = {
        sign: max(resolution, _LEAST_SHARE * usual) for sign, usual in _usual(centred)[1].items()
    }
    # Against its two neighbours, a spike shows even in a series that swings far more widely.
    beside = (centred - levels[3])[1:-1]
    for each in _peaks(beside, "level", resolution, _STRICTER_SPIKE):
        yield each._replace(start=each.start + 1, stop=each.stop + 1)
    for width, level in levels.items():
        if width > min(n_rows / 12, _WIDEST):
            break
        floor = floors[max(width // _NARROWER, 1)]
        # Once smoothing has removed them, upward spikes set no bar for a fall.
        least = {sign: min(floor, own_floors[sign]) for sign in (1, -1)}
        for each in _peaks(level, "level", least if width >= _NARROWER else floor):
            yield _trimmed(each, centred[each.start : each.stop])
        if (recent := min(max(27 * width, 81), max(levels))) >= 9 * width:
            for each in _peaks(_departures(level, levels, recent), "level", local_floor):
                own = slice(each.start, each.stop)
                yield _trimmed(each, centred[own] - levels[recent][own])
        if width >= min(27, n_rows / 36):
            yield from _steps(centred, level, width, "shift", min(floor, local_floor))


def _floor(view: Floats, resolution: float) -> float:
    return max(resolution, _LEAST_SHARE * max(_usual(view)[1].values()))


def _departures(level: Floats, levels: dict[int, Floats], recent: int) -> Floats:
    """Subtract a wider level. It lags at the ends, where as much as it trends is let pass."""
    wider = levels[recent]
    view = level - wider
    for own, base in ((view, wider), (view[::-1], wider[::-1])):
        trend = abs(base[recent * 3 // 2] - base[recent // 2])
        own[: recent // 2] -= np.clip(own[: recent // 2], -trend, trend)
    return view


def _trimmed(stretch: Stretch, deviations: Floats) -> Stretch:
    """Drop the ordinary rows that smoothing added at either end."""
    if len(deviations) < 3:
        return stretch
    signed = stretch.sign * deviations
    bar = abs(float(np.quantile(signed, 0.7))) / 2
    sums = np.append(0, np.cumsum(np.clip(signed - bar, -bar, bar)))
    stop = max(int((sums - np.minimum.accumulate(sums)).argmax()), 1)
    return stretch._replace(
        start=stretch.start + int(sums[:stop].argmin()), stop=stretch.start + stop
    )


def _spreads(residuals: Floats, resolution: float) -> Iterator[Stretch]:
    if len(residuals) < 8 * _SPREAD_WIDTH:
        return
    moves = np.abs(np.diff(residuals, prepend=residuals[1])).astype(np.float32)
    moves = np.convolve(moves, np.full(9, 1 / 9, np.float32), "same")
    logs = np.log(moves + np.float32(max(resolution, 0.2 * moves.mean())))
    floor = math.log(_SPREAD_RATIO) / _PROMINENT
    for width, level in smoothed(logs, min(len(logs) / 8, _WIDEST)).items():
        if width >= _SPREAD_WIDTH:
            centred = level - np.median(level[:: width // 3])
            peaks = _peaks(centred, "spread", floor, _STRICTER_SPREAD)
            yield from (each for each in peaks if each.stop - each.start >= _SPREAD_WIDTH)
            yield from _steps(logs, level, width, "spread shift", floor)


def _steps(
    values: Floats, level: Floats, width: int, shape: Shape, floor: float
) -> Iterator[Stretch]:
    """Find lasting changes, each as the first rows at the new level."""
    half = width // 2 + 1
    change = level[2 * half :] - level[: -2 * half]
    for each in _peaks(change, shape, floor, 1 if shape == "shift" else _STRICTER_SPREAD):
        middle = (each.start + each.stop) // 2 + half
        before = level[max(middle - 3 * width, 0) : max(middle - half, 1)]
        after = level[min(middle + half, len(level) - 1) : middle + 3 * width]
        size = np.abs(change[each.start : each.stop]).max()
        # The two edges of a passing excursion are no lasting change.
        low, high = (before, after) if each.sign > 0 else (after, before)
        if high.min() - low.max() > size / 2:
            first, halfway = max(middle - width, 0), (high.min() + low.max()) / 2
            is_past = each.sign * (values[first : middle + width] - halfway) > 0
            start = min(first + int(np.cumsum(is_past - 0.5).argmin()) + 1, len(level) - 1)
            yield each._replace(start=start, stop=min(start + min(width, 81), len(level)))


def _usual(view: Floats) -> tuple[dict[int, float], dict[int, float]]:
    """Return how far a view goes at most, and how far it usually goes, by direction."""
    starts = np.arange(0, len(view), min(max(len(view) // _BLOCKS, 3), _LONGEST_BLOCK))
    up, down = (
        np.sort(np.maximum.reduceat(view, starts)),
        np.sort(-np.minimum.reduceat(view, starts)),
    )
    at = int(_USUAL * len(starts)) - 1
    return {1: float(up[-1]), -1: float(down[-1])}, {1: float(up[at]), -1: float(down[at])}


def _peaks(
    view: Floats, shape: Shape, floor: float | dict[int, float], bar: float = 1
) -> Iterator[Stretch]:
    furthest, usual = _usual(view)
    for sign, own in usual.items():
        reach = max(
            own, _LEAST_SHARE * usual[-sign], floor[sign] if isinstance(floor, dict) else floor
        )
        if furthest[sign] < bar * _PROMINENT * reach:
            continue
        signed = sign * view
        firsts, stops = runs(signed > reach)
        peaks = np.maximum.reduceat(signed, firsts) / reach / bar
        highest = np.argsort(-peaks, kind="stable")[:_MOST_PEAKS]
        for at in highest[peaks[highest] >= _PROMINENT]:
            yield Stretch(int(firsts[at]), int(stops[at]), shape, sign, float(peaks[at]))


def _stuck(values: Floats) -> Iterator[Stretch]:
    firsts, stops = runs(values[1:] == values[:-1])
    lengths = stops - firsts + 1
    # As with peaks, a few other episodes must not set the bar.
    others = np.sort(lengths)[: -max(3, len(values) // 4_000)]
    usual = max(others[-1] if len(others) else 1, _SHORTEST_STUCK / 4)
    for at in np.flatnonzero(lengths >= 4 * usual):
        yield Stretch(
            int(firsts[at]), int(stops[at]) + 1, "stuck", 0, float(lengths[at] / usual / 2)
        )
