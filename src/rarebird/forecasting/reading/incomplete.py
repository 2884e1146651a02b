"""A last period that looks only partly reported, in a table that cannot say."""

import numpy as np

from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.forecasting.calendar import DAY
from rarebird.forecasting.panel import Panel

_SHARE = 0.7
_FEWEST_CASES = 30
_FEWEST_CHANGES = 6
_RAREST = 0.03


def note_incomplete(panel: Panel, notes: list[Note]) -> None:
    """Warn of a fall in the total that its trend did not foretell, and that is rarely seen."""
    lag = 7 if panel.calendar.step == DAY else 1
    counts = panel.observed()[:, panel.in_total]
    both = np.isfinite(counts[lag:] + counts[:-lag])
    now, before = (np.where(both, each, 0).sum(axis=1) for each in (counts[lag:], counts[:-lag]))
    telling = before >= _FEWEST_CASES
    if telling.sum() <= _FEWEST_CHANGES or not telling[-1] or now[-1] > _SHARE * before[-1]:
        return
    growth = np.log((now + 1) / (before + 1))
    surprise = growth - np.minimum(np.append(0, growth[:-1]), 0)
    as_sudden = surprise[telling][:-1] <= surprise[-1]
    if surprise[-1] < np.log(_SHARE) and as_sudden.mean() <= _RAREST:
        text = (
            f"The count {panel.calendar.during(panel.n_periods - 1)} looks incomplete: it fell "
            f"from {before[-1]:,.0f} to {now[-1]:,.0f}, unusually fast. If reports are still to "
            "come, the forecast is too low and alarms may be missed. Leave that period out, or "
            f"give the dates of reports with {option('as_of')}."
        )
        notes.append(Note("last-period-incomplete", text, "warning", ["as_of"]))
