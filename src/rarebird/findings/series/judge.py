"""The episodes of one series: stretches that stand out and are beyond chance, joined."""

import math
from typing import NamedTuple

import numpy as np

from rarebird.core.arrays import Bools, Floats
from rarebird.findings.series.chance import (
    evidence,
    is_bursty,
    newsworthy_rows,
    stuck_evidence,
)
from rarebird.findings.series.pattern import Pattern
from rarebird.findings.series.scan import Stretch, stretches

_MOST_EPISODES = 100
_NEAR_ROWS, _NEAR_SHARE = 50, 0.02
# A series that has had one episode is no pure noise, so its next needs less evidence.
_EVIDENCE, _FURTHER = 2.5, 1.3
_BRIEFER = 5
# In a series that often bursts, an episode is a plain one among the few greatest, or is glaring.
_PLAIN, _GLARING = 2.6, 8.0
_FEW, _ROWS_FOR_ANOTHER, _SHARE_OF_FIRST = 4, 10_000, 0.25


class Episode(NamedTuple):
    """Positions from `start` to before `stop`, and the stretch that says best what happened."""

    start: int
    stop: int
    lead: Stretch
    strength: float


def episodes(values: Floats, pattern: Pattern, n_series: int = 1) -> list[Episode]:
    """Return the episodes of finite values in order of time, allowing for `n_series` tries."""
    resolution = _resolution(values)
    residuals = values - pattern.offsets
    found = stretches(values, residuals, resolution) if resolution else []
    tries = math.log10(n_series)
    found = [
        each
        for each in found
        if each.shape != "stuck" or stuck_evidence(each, values) >= _EVIDENCE + tries
    ]
    if found and (is_news := newsworthy_rows(values)) is not None:
        found = [each for each in found if is_news[each.start : each.stop].any()]
    if not found:
        return []
    noise = (residuals - np.median(residuals[:: len(values) // 20_000 + 1])) / pattern.spreads
    groups = _groups(found, min(_NEAR_ROWS, _NEAR_SHARE * len(values)))
    is_calm = np.ones(len(values), np.bool_)
    judged, n_sure = [], 0
    for joined in sorted(groups, key=lambda group: -_prominence(group))[:_MOST_EPISODES]:
        group = _without_wandering(joined, noise, is_calm, resolution)
        lead = _lead(group)
        parts = [each for each in group if not _is_edge(each, lead)]
        start, stop = parts[0].start, max(each.stop for each in parts)
        if lead.shape in ("level", "stuck"):
            start, stop = _clear_ends(residuals, lead, start, stop)
        if lead.shape == "stuck":
            chance = stuck_evidence(lead, values)
        else:
            whole = lead if lead.shape.endswith("shift") else lead._replace(start=start, stop=stop)
            chance = evidence(whole, noise, is_calm, resolution)
        # Past a point, how far it went matters more to a reader than how sure it is.
        strength = min(max(chance - tries, _EVIDENCE), 6) + 2 * math.log2(
            min(_prominence(group) / 2, 8)
        )
        is_calm[start:stop] = False
        judged.append((Episode(start, stop, lead, strength), _prominence(group)))
        # Episodes mask each other, so one that passes carries those before (Rosner, 1983).
        if chance - tries >= (_FURTHER if n_sure else _EVIDENCE):
            n_sure = len(judged)
    if not is_bursty(noise[is_calm], resolution, n_series):
        return sorted(each for each, _ in judged[:n_sure])
    # Here bursts are a habit, and far beyond chance, so only the greatest are news.
    bar = max(_PLAIN + tries / 2, min(_SHARE_OF_FIRST * judged[0][1], _GLARING))
    few = _FEW + len(values) // _ROWS_FOR_ANOTHER
    return sorted(
        each
        for at, (each, prominence) in enumerate(judged)
        if (at < few and prominence >= bar + tries / 2 * (at >= n_sure))
        or (at < n_sure and (prominence >= _GLARING or each.lead.shape in ("stuck", "shift")))
    )


def _without_wandering(
    group: list[Stretch], noise: Floats, is_calm: Bools, resolution: float
) -> list[Stretch]:
    """Keep only a group's brief peak, if without it the rest would be put down to chance."""
    lead = _lead(group)
    longest = (lead.stop - lead.start) / _BRIEFER
    brief = [each for each in group if each.shape == "level" and each.stop - each.start <= longest]
    if not brief or lead.shape == "stuck":
        return group
    peak = max(brief, key=lambda each: each.prominence)
    if evidence(peak, noise, is_calm, resolution) < _EVIDENCE:
        return group
    mended = noise.copy()
    mended[peak.start : peak.stop] = noise[peak.start - 1 if peak.start else peak.stop]
    return [peak] if evidence(lead, mended, is_calm, resolution) < _EVIDENCE else group


def _prominence(group: list[Stretch]) -> float:
    return max(each.prominence for each in group)


def _clear_ends(residuals: Floats, lead: Stretch, start: int, stop: int) -> tuple[int, int]:
    """Leave out the rows at either end that are ordinary beside the lead's."""
    around = np.append(residuals[max(start - 50, 0) : start], residuals[stop : stop + 50])
    away = np.abs(residuals[start:stop] - np.median(around if len(around) else residuals))
    own = np.median(away[lead.start - start : lead.stop - start])
    clear = np.flatnonzero(away >= min(own / 2, 3 * np.std(around) if len(around) else 0))
    return min(start + int(clear[0]), lead.start), max(start + int(clear[-1]) + 1, lead.stop)


def _is_edge(stretch: Stretch, lead: Stretch) -> bool:
    """Tell whether a stretch only echoes the lead's start or end, which are large moves."""
    if "spread" in stretch.shape and "spread" not in lead.shape:
        return True
    return "shift" in stretch.shape and "shift" not in lead.shape


def _lead(group: list[Stretch]) -> Stretch:
    """Choose the simplest account of a group that covers most of it."""
    length = max(each.stop - each.start for each in group)
    for shape in ("stuck", "level", "shift", "spread", "spread shift"):
        own = [each for each in group if each.shape == shape]
        share = 0 if shape.endswith("shift") else 0.5
        if own and max(each.stop - each.start for each in own) >= share * length:
            wide = [each for each in own if each.stop - each.start >= share * length]
            return max(wide, key=lambda each: each.prominence)
    return max(group, key=lambda each: each.prominence)


def _groups(found: list[Stretch], near: float) -> list[list[Stretch]]:
    groups: list[list[Stretch]] = []
    reach = -np.inf
    for each in sorted(found):
        if each.start > reach + near:
            groups.append([])
        groups[-1].append(each)
        reach = max(reach, each.stop)
    return groups


def _resolution(values: Floats) -> float:
    """Return the step in which values are recorded, or 0 if they never change."""
    distinct = np.unique(values[:: len(values) // 5_000 + 1])
    if len(distinct) < 4:
        distinct = np.unique(values)
    if len(distinct) < 2:
        return 0.0
    step = float(np.diff(distinct).min())
    if len(distinct) < 4:
        return 1.0 if np.all(distinct % 1 == 0) else step / 100
    return max(step, 1e-9 * float(np.abs(distinct[len(distinct) // 2])))
