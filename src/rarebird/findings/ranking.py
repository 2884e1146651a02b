"""One order for findings of every kind."""

import math
from collections.abc import Sequence

from rarebird.findings.finding import Finding

# Past this, more evidence makes a finding no more worth reading.
_BEYOND_DOUBT = 12.0


def importance(finding: Finding) -> float:
    """Weigh the evidence and the money: ten times the amount counts as much as twice the proof."""
    evidence = math.log2(min(max(finding.strength, 1.0), _BEYOND_DOUBT))
    return evidence + math.log10(1 + abs(finding.amount or 0))


def ranked(findings: Sequence[Finding]) -> list[Finding]:
    """Merge the kinds, keeping the order within each. A kind's later findings count for less."""
    places: dict[str, int] = {}
    latest: dict[str, float] = {}
    priorities = []
    for finding in findings:
        place = places[finding.kind] = places.get(finding.kind, 0) + 1
        priority = importance(finding) - math.log2(place)
        priorities.append(min(priority, latest.get(finding.kind, math.inf)))
        latest[finding.kind] = priorities[-1]
    return [findings[at] for at in sorted(range(len(findings)), key=lambda at: -priorities[at])]
