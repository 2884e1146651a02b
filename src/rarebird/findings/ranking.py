"""One order for findings of every kind."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence

from rarebird.findings.finding import Finding

# As many as a terminal or a notebook shows, and how many of them one kind is sure to keep.
LEADING_FINDINGS, _FAIR_SHARE = 10, 3
# Past this, more evidence makes a finding no more worth reading.
_BEYOND_DOUBT = 12.0


def importance(finding: Finding, usual_stake: float = 0) -> float:
    """Weigh the evidence and the money: ten times the amount counts as much as twice the proof."""
    evidence = math.log2(min(max(finding.strength, 1.0), _BEYOND_DOUBT))
    stake = _stake(finding)
    return round(evidence + math.log10(1 + (usual_stake if stake is None else stake)), 6)


def ranked(findings: Sequence[Finding]) -> list[Finding]:
    """Merge the kinds, keeping the order within each. A kind's later findings count for less.

    A finding with no amount is weighed as if it had that of a typical kind's first finding. One
    about a whole column bears on every row, and is weighed with the largest.
    """
    firsts = {each.kind: each for each in reversed(findings)}.values()
    stakes = [stake for each in firsts if (stake := _stake(each)) is not None] or [0.0]
    typical, largest = statistics.median(stakes), max(stakes)
    places: dict[str, int] = {}
    latest: dict[str, float] = {}
    priorities = []
    for finding in findings:
        place = places[finding.kind] = places.get(finding.kind, 0) + 1
        priority = importance(finding, typical if len(finding.rows) else largest) - math.log2(place)
        priorities.append(min(priority, latest.get(finding.kind, math.inf)))
        latest[finding.kind] = priorities[-1]
    order = sorted(range(len(findings)), key=lambda at: -priorities[at])
    return _with_every_kind([findings[at] for at in order])


def _with_every_kind(findings: list[Finding]) -> list[Finding]:
    """Among the leading findings, let a kind that has had its share make room for an absent one."""
    counts: Counter[str] = Counter()
    surplus, absent = [], []
    for at, finding in enumerate(findings):
        counts[finding.kind] += 1
        if at < LEADING_FINDINGS and counts[finding.kind] > _FAIR_SHARE:
            surplus.append(at)
        elif at >= LEADING_FINDINGS and counts[finding.kind] == 1:
            absent.append(at)
    moved = {at for pair in zip(reversed(surplus), absent, strict=False) for at in pair}
    # A stable sort: first those that lead, and then the rest.
    order = sorted(range(len(findings)), key=lambda at: (at < LEADING_FINDINGS) == (at in moved))
    return [findings[at] for at in order]


def _stake(finding: Finding) -> float | None:
    stake = finding.amount if finding.at_stake is None else finding.at_stake
    return abs(stake) if stake is not None and math.isfinite(stake) else None
