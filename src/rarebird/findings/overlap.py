"""Findings that another already tells."""

from collections import defaultdict
from collections.abc import Sequence

from rarebird.findings.cells import WHOLE_ROW
from rarebird.findings.finding import Finding

# These may blame another column, such as the time, for what the episode's column did.
_OF_SEVERAL_CELLS = (WHOLE_ROW, "relation")
_OF_ONE_CELL = ("high", "low", "rare", "changed")


def outside_episodes(findings: Sequence[Finding]) -> list[Finding]:
    """Drop findings of odd numbers that lie wholly within episodes. Their cells stay suspect."""
    covered: dict[str, set[int]] = defaultdict(set)
    for each in findings:
        for column in (*each.columns, WHOLE_ROW) if each.kind == "episode" else ():
            covered[column].update(each.rows)

    def is_told(each: Finding) -> bool:
        if each.kind in _OF_SEVERAL_CELLS:
            return covered[WHOLE_ROW].issuperset(each.rows)
        return each.kind in _OF_ONE_CELL and covered[each.columns[0]].issuperset(each.rows)

    return [each for each in findings if not (covered and is_told(each))]
