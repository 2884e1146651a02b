"""The episodes of one series: stretches that stand out and are beyond chance, joined."""

import math
from typing import NamedTuple

import numpy as np

from rarebird.core.arrays import Floats
from rarebird.findings.series.chance import evidence, is_bursty, stuck_evidence
from rarebird.findings.series.pattern import Pattern
from rarebird.findings.series.scan import Stretch, stretches

_MOST_EPISODES = 100
_NEAR_ROWS, _NEAR_SHARE = 50, 0.02
_EVIDENCE = 2.5
# The prominence that is enough in a series already shown not to be noise.
_PLAIN = 2.5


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
    if not found:
        return []
    noise = (residuals - np.median(residuals[:: len(values) // 20_000 + 1])) / pattern.spreads
    groups = _groups(found, min(_NEAR_ROWS, _NEAR_SHARE * len(values)))
    is_calm = np.ones(len(values), np.bool_)
    sure, plain = [], []
    for group in sorted(groups, key=lambda group: -_prominence(group))[:_MOST_EPISODES]:
        lead = _lead(group)
        # An edge is a large move too, which says nothing of the spread.
        parts = [each for each in group if "spread" in lead.shape or "spread" not in each.shape]
        start, stop = parts[0].start, max(each.stop for each in parts)
        if lead.shape == "stuck":
            chance = stuck_evidence(lead, values)
        else:
            whole = lead if lead.shape.endswith("shift") else lead._replace(start=start, stop=stop)
            chance = evidence(whole, noise, is_calm, resolution)
        # Past a point, how far it went matters more to a reader than how sure it is.
        strength = min(max(chance - tries, _EVIDENCE), 6) + 2 * math.log2(
            min(_prominence(group) / 2, 8)
        )
        if chance - tries >= _EVIDENCE:
            # Only sure episodes are left out of the comparison, or a heavy tail would look light.
            is_calm[start:stop] = False
            sure.append(Episode(start, stop, lead, strength))
        elif _prominence(group) >= _PLAIN + tries:
            plain.append(Episode(start, stop, lead, strength))
    if sure or (plain and is_bursty(noise, resolution, n_series)):
        return sorted(sure + plain)
    return []


def _prominence(group: list[Stretch]) -> float:
    return max(each.prominence for each in group)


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
