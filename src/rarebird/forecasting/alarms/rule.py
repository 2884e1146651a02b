"""One rule for the thresholds of the past, the present and the forecast."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.forecasting.alarms.channel import endemic_channel
from rarebird.forecasting.alarms.ears import LEAST_COUNTS, ears
from rarebird.forecasting.alarms.farrington import farrington, left_out
from rarebird.forecasting.baselines import History

METHODS = ("farrington", "ears", "endemic-channel", "given")
FARRINGTON, EARS, CHANNEL, GIVEN = range(len(METHODS))
UNJUDGED = -1


class Limits(NamedTuple):
    """Each is (period, area). `methods` holds positions in `METHODS`, or `UNJUDGED`."""

    expected: Floats
    thresholds: Floats
    methods: Ints


@dataclass(frozen=True)
class AlarmRule:
    """`given` holds the user's own (period, area) thresholds.

    If `is_planned` they were set in advance and run on past the counts; otherwise a forecast keeps
    its origin's.

    An area with too little history for `method` takes EARS, and where `given` is NaN, `method`.
    """

    history: History
    method: str = "auto"
    given: Floats | None = None
    is_planned: bool = False
    # Farrington's fits by period and last count used, which most horizons share.
    _fits: dict[tuple[int, int], Floats] = field(default_factory=dict, repr=False)

    def judged(self, periods: Ints) -> Limits:
        """Return the limits of `periods`, each from earlier counts alone."""
        return self._with_given(self._limits(periods - 1, 1), periods)

    def ahead(self, origins: Ints, horizon: int) -> Limits:
        """Return the limits `horizon` periods after each origin, from what was known at it.

        A forecast needs a threshold even for an area with hardly a count: it gets the channel's.
        """
        limits = self._limits(origins, horizon)
        limits = self._with_given(limits, origins + horizon * self.is_planned)
        if (lacking := limits.methods == UNJUDGED).any():
            channel = endemic_channel(self.history, origins, horizon)
            limits = _replaced(limits, lacking, *channel, CHANNEL)
        return limits

    def _limits(self, origins: Ints, horizon: int) -> Limits:
        counts, periods = self.history.observed, origins + horizon
        blank = np.full((len(origins), counts.shape[1]), np.nan)
        limits = Limits(blank, blank, np.full(blank.shape, UNJUDGED))
        if self.method == "endemic-channel":
            enough = np.isfinite(counts).cumsum(axis=0)[origins] >= LEAST_COUNTS
            channel = endemic_channel(self.history, origins, horizon)
            limits = _replaced(limits, enough & (origins >= 0)[:, None], *channel, CHANNEL)
        else:
            if self.method != "ears":
                limits = _replaced(limits, True, *self._farrington(periods, origins), FARRINGTON)
            if (short := limits.methods == UNJUDGED).any():
                areas, recent = short.any(axis=0), np.stack([blank, blank])
                floor = self.method != "ears"
                recent[..., areas] = ears(counts[:, areas], periods, origins, poisson_floor=floor)
                limits = _replaced(limits, short, recent[0], recent[1], EARS)
        if self.method == "auto":
            least = np.maximum(np.floor(limits.expected), 1)
            limits = limits._replace(thresholds=np.maximum(limits.thresholds, least))
        return limits

    def _with_given(self, limits: Limits, periods: Ints) -> Limits:
        if self.given is None:
            return limits
        return _replaced(limits, True, limits.expected, self.given[periods], GIVEN)

    def _farrington(self, periods: Ints, origins: Ints) -> tuple[Floats, Floats]:
        calendar = self.history.panel.calendar
        known = np.minimum(origins, periods - left_out(calendar.step) - 1)
        keys = list(zip(periods.tolist(), known.tolist(), strict=True))
        if new := [key for key in keys if key not in self._fits]:
            fits = np.stack(farrington(self.history.observed, calendar, *np.array(new).T), axis=1)
            self._fits.update(zip(new, fits, strict=True))
        expected, thresholds = np.stack([self._fits[key] for key in keys], axis=1)
        return expected, thresholds


def _replaced(
    limits: Limits, where: Bools | bool, expected: Floats, thresholds: Floats, method: int
) -> Limits:
    taken = where & np.isfinite(thresholds)
    return Limits(
        np.where(taken, expected, limits.expected),
        np.where(taken, thresholds, limits.thresholds),
        np.where(taken, method, limits.methods),
    )
