"""What to watch: a few plain sentences for the reader of a bulletin."""

import numpy as np
import polars as pl

from rarebird.core.words import counted, listed
from rarebird.evaluation.forecast_scores import ALARM_PROBABILITY
from rarebird.jobs.forecast.excess import SILENT
from rarebird.jobs.forecast.result import Outlook, by_risk
from rarebird.jobs.forecast.running import MEDIUM_PROBABILITY
from rarebird.reports.forecast.tables import chance, period_text

_NAMED = 4
_LONG_RUN = 3
_LEVEL = 0.2
# A rise worth naming: by half, and by this many Poisson standard deviations.
_RISE, _RISE_DEVIATIONS = 1.5, 3
# No case at all, where this many were usual, is more likely a missing report.
_USUAL_CASES = 10
_INCOMPLETE = ("last-period-incomplete", "strata-missing")


def what_to_watch(result: Outlook) -> list[tuple[str, str]]:
    """Return each point's heading and its text."""
    points = {
        "Cases": _cases(result),
        "New in excess": _new(result),
        "Still in excess": _continuing(result),
        "May pass the threshold": _approaching(result),
        "Rising, though not in excess": _rising(result),
        "Silent": _silent(result),
        "Check the report": _sudden_zeros(result),
        "Outlook": _direction(result),
        "Caution": _caution(result),
    }
    return [(heading, text) for heading, text in points.items() if text]


def _cases(result: Outlook) -> str:
    panel, now = result.panel, result.now
    step, counts = panel.calendar.step, panel.observed()[:, panel.in_total]
    text = f"{now.cases:,.0f} {now.when}"
    # Only periods that the same areas reported can be set side by side.
    earlier = {1: f"the {step.noun} before"}
    if step.days == 1:
        earlier[7] = "a week before"
    elif step.per_year > 1:
        earlier[round(step.per_year)] = "a year before"
    told = [
        f"{np.nansum(counts[-1 - lag][np.isfinite(counts[-1])]):,.0f} {when}"
        for lag, when in earlier.items()
        if lag < len(counts) and np.isfinite(counts[-1 - lag])[np.isfinite(counts[-1])].all()
    ]
    same = " in the same areas" * bool(len(now.silent))
    text = f"{text}, against {listed(told)}{same}." if told else f"{text}."
    if now.nowcast is not None and now.nowcast > now.cases:
        text += f" Late reports should bring the {now.cases:,.0f} to about {now.nowcast:,.0f}."
    return text


def _new(result: Outlook) -> str:
    rows = result.now.in_excess.filter(streak=1).to_dicts()
    return _listed([f"{row['label']} ({_against(row)})" for row in rows])


def _continuing(result: Outlook) -> str:
    noun, rows = result.panel.calendar.step.noun, result.now.in_excess.filter(pl.col("streak") > 1)
    return _listed(
        [
            f"{row['label']} ({counted(row['streak'], noun)} running, "
            f"{_movement(row['previous'], row['observed'])})"
            for row in rows.to_dicts()
        ]
    )


def _approaching(result: Outlook) -> str:
    if result.outbreak_rule != result.excess_rule:
        return ""
    rows = by_risk(result.rows).filter(
        pl.col("p_outbreak") >= MEDIUM_PROBABILITY,
        pl.col("level") != SILENT,
        ~pl.col("area").is_in(result.now.in_excess["area"].to_list()),
    )
    told = rows.select(result.panel.labelled(rows["area"]), chance(), period_text(result))
    return _listed([f"{area} ({percent}% chance, {when})" for area, percent, when in told.rows()])


def _rising(result: Outlook) -> str:
    before, now = pl.col("previous"), pl.col("observed")
    deviations = (now - before) / (now + before).sqrt()
    rows = result.now.areas.filter(
        ~pl.col("alarm"), now > _RISE * before, deviations > _RISE_DEVIATIONS
    ).sort(deviations, descending=True, maintain_order=True)
    told = rows.select("label", "previous", "observed").rows()
    return _listed([f"{area} (from {old:,.0f} to {new:,.0f} cases)" for area, old, new in told])


def _silent(result: Outlook) -> str:
    rows = result.now.silent.select("label", period_text(result, "last_period"), "last_count")
    told = [
        f"{area} (last reported {counted(round(count), 'case')}, {when})" if when else area
        for area, when, count in rows.rows()
    ]
    return _listed(told)


def _sudden_zeros(result: Outlook) -> str:
    counts = result.panel.observed()
    stopped = (counts[-1] == 0) & (counts[-_LONG_RUN - 1 : -1] >= _USUAL_CASES).all(axis=0)
    if result.panel.calendar.step.days == 1:
        stopped &= counts[-8] >= _USUAL_CASES
    told = [
        f"{result.panel.labels[area]} (no case, after {counts[-2, area]:,.0f})"
        for area in np.flatnonzero(stopped)
    ]
    return _listed(told)


def _direction(result: Outlook) -> str:
    last = result.total.row(-1, named=True)
    if last["q0.5"] is None:
        flagged = result.rows.filter(level=result.levels[-1])["area"].n_unique()
        return f'{counted(flagged, "area")} forecast at level "{result.levels[-1]}".'
    panel, now = result.panel, result.now
    when = panel.calendar.during(panel.n_periods - 1 + result.horizon)
    figures = (
        f"about {_rounded(last['q0.5'])} {when} "
        f"(80% range {_rounded(last['q0.1'])} to {_rounded(last['q0.9'])})"
    )
    # The forecast is of complete counts, so late reports alone would look like a rise.
    cases = now.cases if now.nowcast is None else now.nowcast
    way = "rise" if last["q0.5"] > cases else "fall"
    is_short = any(note.kind in _INCOMPLETE for note in result.notes)
    # An incomplete total, or another day of the week, would give a false rise or fall.
    if len(now.silent) or is_short or panel.calendar.step.days == 1:
        text = f"Cases are forecast at {figures}."
    elif last["q0.25"] <= cases <= last["q0.75"]:
        is_level = abs(last["q0.5"] - cases) <= max(_LEVEL * cases, 2)
        text = (
            f"No clear rise or fall: {figures}." if is_level else f"Cases may {way}, to {figures}."
        )
    else:
        text = f"Cases are likely to {way}, to {figures}."
    if len(excess := now.in_excess):
        ahead = result.rows.filter(pl.col("area").is_in(excess["area"].to_list()), horizon=1)
        staying = int((ahead["p_outbreak"] >= ALARM_PROBABILITY).sum())
        if len(excess) == 1:
            subject = f"The area in excess is {'likely' if staying else 'not likely'}"
        else:
            verb = "are" if staying > 1 else "is"
            share = {0: "none", len(excess): "both" if staying == 2 else "all"}.get(
                staying, staying
            )
            subject = f"Of the {len(excess):,} areas in excess, {share} {verb} likely"
        text += f" {subject} to remain so next {panel.calendar.step.noun}."
    return text


def _caution(result: Outlook) -> str:
    told = []
    if result.skill is None:
        told.append(f"The forecast has not been tested on past {result.panel.calendar.step.noun}s.")
    if (result.metrics.get("relative_wis") or 0) > 1:
        told.append(
            "In past forecasts, simply repeating the last count did better than this model."
        )
    if "ears" in result.now.methods and "farrington" not in result.now.methods:
        told.append(
            "The thresholds follow recent counts, not past years: a usual seasonal rise can pass "
            "them, and a long outbreak raises them."
        )
    return " ".join(told)


def _against(row: dict[str, float]) -> str:
    return f"{counted(round(row['observed']), 'case')}, threshold {int(row['threshold']):,}"


def _movement(before: float, now: float) -> str:
    if before == now:
        return f"steady at {now:,.0f}"
    return f"{'up' if now > before else 'down'} from {before:,.0f} to {now:,.0f}"


def _rounded(cases: float) -> str:
    """Give a forecast no more than three significant digits."""
    return f"{float(f'{cases:.3g}'):,.0f}"


def _listed(items: list[str]) -> str:
    return f"{listed(items, _NAMED)}." if items else ""
