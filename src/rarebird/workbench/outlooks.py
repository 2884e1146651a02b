"""What a forecast's page keeps of its result. The keys here are part of the workspace's format."""

from collections import Counter
from dataclasses import replace
from typing import Any

from rarebird.forecasting.geography.names import NameMatching
from rarebird.jobs.forecast.result import Outlook, by_risk
from rarebird.reports.forecast.bulletin import bulletin, overview
from rarebird.reports.forecast.maps import choropleths
from rarebird.reports.forecast.now import period_title
from rarebird.reports.html import render_sections
from rarebird.reports.page import Page, Section


def outlook_details(result: Outlook) -> dict[str, Any]:
    unmatched = {"unmatched": _unmatched(list(result.parts.values()) or [result])}
    if not result.parts:
        return _part_details(result) | unmatched
    parts = {value: _part_details(part) for value, part in result.parts.items()}
    lines = _markup(Section("", [overview(result)]))
    return {"by": result.by, "parts": parts, "overview": lines} | unmatched


def _part_details(result: Outlook) -> dict[str, Any]:
    panel, areas = result.panel, by_risk(result.rows)["area"]
    horizons = range(1, result.horizon + 1)
    front, watch = bulletin(result)
    return {
        "now": _markup(replace(front, title=f"Now: {period_title(result)}")),
        "watch": _markup(watch),
        "maps": [
            {"title": chart.title, "spec": chart.spec, "caption": chart.caption}
            for chart in choropleths(result)
        ],
        "periods": [panel.calendar.label(panel.n_periods - 1 + step) for step in horizons],
        "areas": dict(zip(map(str, areas), panel.labelled(areas), strict=True)),
    }


def _markup(section: Section) -> str:
    return render_sections(Page("", "", [section]))


def _unmatched(parts: list[Outlook]) -> dict[str, Any] | None:
    """Return the labels of the `areas` with no shape, and of the `shapes` with no area in any part.

    Both are keyed by what `rename_area` takes, and so are the `near` pairs.
    """
    areas: dict[str, str] = {}
    spare: list[dict[str, str]] = []
    for part in parts:
        if (drawn := part.map) is None:
            return None
        panel = part.panel
        own = zip(panel.names, panel.labels, drawn.on_map, strict=True)
        areas |= {name: label for name, label, has_shape in own if not has_shape}
        spare.append(dict(zip(drawn.other_names, drawn.labels[panel.n_areas :], strict=True)))
    free = {key: name or key for key, name in spare[0].items() if all(key in s for s in spare)}
    if not (areas and free):
        return None
    counts = Counter(free.values())
    shapes = {key: name if counts[name] == 1 else f"{name} ({key})" for key, name in free.items()}
    ours, theirs = ({label: key for key, label in each.items()} for each in (areas, shapes))
    near = NameMatching({}, list(ours), list(theirs)).near_pairs()
    pairs = {ours[area]: theirs[shape] for area, shape in near.items()}
    return {"areas": areas, "shapes": shapes, "near": pairs}
