"""Findings that another already tells."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from rarebird.findings.cells import WHOLE_ROW
from rarebird.findings.finding import Finding

# These may blame another column, such as the time, for what the episode's column did.
_OF_SEVERAL_CELLS = (WHOLE_ROW, "relation")
_OF_ONE_CELL = ("high", "low", "rare", "changed", "order")
# Such a cell holds no reading of its column, so nothing rose or fell.
_NO_READING = ("placeholder", "swapped")
# A reason that names a slip ends with that question.
_SLIP_END = "?)"


def told_once(findings: Sequence[Finding]) -> list[Finding]:
    """Tell each odd number either by an episode or by its cell, which stays suspect in any case."""
    unread = _rows_by_column(each for each in findings if each.kind in _NO_READING)
    episodes = [each for each in findings if each.kind == "episode" and _has_readings(each, unread)]
    covered = _rows_by_column(episodes)
    covered[WHOLE_ROW] = set().union(*covered.values())
    places = {(each.columns, row): at for at, each in enumerate(episodes) for row in each.rows}
    others = []
    for each in (each for each in findings if each.kind != "episode"):
        column = WHOLE_ROW if each.kind in _OF_SEVERAL_CELLS else "".join(each.columns[:1])
        is_odd_number = each.kind in _OF_SEVERAL_CELLS + _OF_ONE_CELL
        if not (is_odd_number and covered[column].issuperset(each.rows)):
            others.append(each)
        elif each.summary.endswith(_SLIP_END):
            at = places.get((each.columns, each.rows[0]))
            if at is None or not _is_most_of(each, episodes[at]):
                others.append(each)
            else:
                summary = f"{episodes[at].summary} | {each.summary}"
                episodes[at] = replace(episodes[at], summary=summary)
    return others + episodes


def _has_readings(episode: Finding, unread: dict[str, set[int]]) -> bool:
    """Another column may truly have changed while the first held a placeholder."""
    first, *others = (unread[column] for column in episode.columns)
    return not first.issuperset(episode.rows) or any(r.isdisjoint(episode.rows) for r in others)


def _is_most_of(slips: Finding, episode: Finding) -> bool:
    return 2 * len(slips.rows) > len(episode.rows) and set(episode.rows).issuperset(slips.rows)


def _rows_by_column(findings: Iterable[Finding]) -> dict[str, set[int]]:
    rows: dict[str, set[int]] = defaultdict(set)
    for each in findings:
        for column in each.columns:
            rows[column].update(each.rows)
    return rows
