"""One forecast for each disease, or other value of a column, joined into one result."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import polars as pl

from rarebird.core.errors import InputError
from rarebird.core.notes import Note
from rarebird.core.words import listed
from rarebird.jobs.forecast.inputs import CaseTable
from rarebird.jobs.forecast.result import Outlook, by_risk

_SUMMARISED = 4
# Columns of the outputs, which the user's own heading must not replace.
_RESERVED = ("count", "observed", "target", "location", "value", "model", "method", "output_type")


def forecast_each(
    cases: CaseTable, run: Callable[[CaseTable, list[Note]], Outlook], notes: list[Note]
) -> Outlook:
    """A value that cannot be forecast is left out with a warning, unless none can be."""
    parts, errors = {}, {}
    for value, rows in cases.parts().items():
        try:
            parts[value] = run(rows, [])
        except InputError as error:
            errors[value] = error
    if not parts:
        raise next(iter(errors.values()))
    for value, problem in errors.items():
        notes.append(
            Note("part-unforecast", f"{value} has no forecast. {problem.template}", "warning")
        )
    owners = defaultdict(list)
    for value, part in parts.items():
        for note in part.notes:
            owners[note].append(value)
    for note, values in owners.items():
        is_common = len(values) == len(parts)
        notes.append(note if is_common else note.reworded(f"{listed(values, 4)}: {note.template}"))
    # The latest outlooks come first, and of those the ones with most areas in excess.
    parts = dict(sorted(parts.items(), key=lambda item: _urgency(item[1]), reverse=True))
    first = next(iter(parts.values()))
    by = str(cases.by).strip()
    by += "_input" * (by in (*first.rows.columns, *first.alarms.columns, *_RESERVED))
    whole = replace(first, by=by, parts=parts, notes=notes, skill=None, patients=None)
    shared = {name: first.metrics[name] for name in ("method", "period", "horizon")}
    return replace(
        whole,
        summary=_summary(parts),
        rows=whole.stacked(lambda part: part.rows),
        backtest=whole.stacked(lambda part: part.backtest),
        alarms=whole.stacked(lambda part: part.alarms),
        total=whole.stacked(lambda part: part.total),
        comparison=None if first.comparison is None else whole.stacked(_comparison),
        metrics=shared
        | {"by": by, "parts": {value: part.metrics for value, part in parts.items()}},
    )


def _urgency(part: Outlook) -> tuple[int, int, float]:
    year, risk = part.rows["origin"][0].year, by_risk(part.rows)["p_outbreak"][0]
    return year, len(part.now.in_excess), risk


def _comparison(part: Outlook) -> pl.DataFrame:
    assert part.comparison is not None
    return part.comparison


def _summary(parts: dict[str, Outlook]) -> str:
    """Give each part's findings: the backtests' verdicts are in the parts' own summaries."""
    told = [f"{value}: {part.headline}" for value, part in parts.items()]
    rest = list(parts)[_SUMMARISED:]
    return " ".join(told[:_SUMMARISED] + [f"Also forecast: {listed(rest, 6)}."] * bool(rest))
