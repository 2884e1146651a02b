"""The default forecaster: two regressions, pooled over areas, whose quantiles are averaged.

A negative-binomial regression on every signal does most of the work. A robust regression of log
growth on a few plain ones steadies it where the signals reach values that it has seldom seen.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rarebird.core.arrays import Floats, Ints
from rarebird.forecasting.drivers import describe_drivers
from rarebird.forecasting.panel import Panel
from rarebird.forecasting.prediction import Prediction
from rarebird.forecasting.quantiles import LOWEST, MEDIAN, NORMAL
from rarebird.forecasting.regression import Examples, LogGrowth, NegativeBinomial, Rows
from rarebird.forecasting.schedule import Refit
from rarebird.forecasting.signals import SIZE, Signal, Signals

TRAINING_ROWS = 8_000
_BATCH_ROWS = 10_000
_HALF_LIFE_YEARS = 15
_CONSTANT = Signal(SIZE, basic=True, penalty=10)


class _Members(NamedTuple):
    """`seen` is the (signal, 2) range of the training rows."""

    full: NegativeBinomial
    plain: LogGrowth
    seen: Floats
    n_trained: int


@dataclass(frozen=True)
class Ensemble:
    panel: Panel
    signals: Signals

    def predict(self, refit: Refit) -> Prediction:
        members = self._fit(refit)
        cells = np.array(refit.cells(self.panel.n_areas))
        batches = np.array_split(cells, -(-cells.shape[1] // _BATCH_ROWS), axis=1)
        parts = [self._forecast(members, batch[0], batch[1], refit.horizon) for batch in batches]
        curves, drivers = (np.concatenate(each) for each in zip(*parts, strict=True))
        return Prediction(curves=curves, drivers=drivers)

    def _fit(self, refit: Refit) -> _Members:
        basic = [signal.basic for signal in self._described()]
        penalties = np.array([signal.penalty for signal in self._described()], np.float64)
        periods, areas, weights = self._training_cells(refit)
        counts = self.panel.counts[periods + refit.horizon, areas]
        rows = self._rows(periods, areas, refit.horizon, np.float32)
        basic_rows = rows.only(basic)
        plain = LogGrowth.fit(Examples(basic_rows, counts, weights, penalties[basic]))
        examples = Examples(rows, counts, weights, penalties)
        full = NegativeBinomial.fit(examples, plain.centre(basic_rows), plain.usual_error)
        seen = np.column_stack([end(rows.signals, axis=1, initial=0) for end in (np.min, np.max)])
        return _Members(full, plain, seen.astype(np.float64), len(counts))

    def _forecast(
        self, members: _Members, periods: Ints, areas: Ints, horizon: int
    ) -> tuple[Floats, NDArray[np.object_]]:
        described = self._described()
        rows = self._rows(periods, areas, horizon, np.float64)
        plain = members.plain.curves(rows.only([signal.basic for signal in described]))
        # What past swings say about the next period does not stretch to a far larger swing.
        rows = rows._replace(signals=np.clip(rows.signals, *np.hsplit(members.seen, 2)))
        both = np.maximum([members.full.curves(rows), plain], LOWEST)
        curves = _pooled(both, self.signals.anomaly[periods, areas])
        curves = _widened(curves, both, self.signals.doubt[periods, areas], members.n_trained)
        effects = rows.signals.T * members.full.coefficients
        return curves, describe_drivers(effects, [signal.driver for signal in described])

    def _training_cells(self, refit: Refit) -> tuple[Ints, Ints, Floats]:
        """Choose (origin, area) pairs whose outcome is known at the cutoff, and weigh them."""
        known = np.isfinite(self.panel.counts[: refit.cutoff + 1])
        cells = np.flatnonzero(known[: -refit.horizon] & known[refit.horizon :])
        periods = cells // self.panel.n_areas
        year, every = self.panel.calendar.step.per_year, np.arange(refit.cutoff + 1)
        # The first periods' signals rest on next to no history.
        settled = np.minimum((every + 1) / min(2 * year, refit.cutoff / 2), 1)
        weights = (settled * 0.5 ** ((refit.cutoff - every) / year / _HALF_LIFE_YEARS))[periods]
        if len(cells) > TRAINING_ROWS:
            level = self.signals.level.take(cells)
            overall = np.bincount(periods, level) / np.maximum(np.bincount(periods), 1)
            interest = weights * np.clip(level + overall[periods], 0.05, 2)
            budget = TRAINING_ROWS * max(1, len(cells) / 100_000) ** 0.5
            chance = np.minimum(interest * (budget / interest.sum()), 1)
            # A systematic sample, which favours recent and active cells and needs no seed.
            taken = np.flatnonzero(np.diff(np.floor(np.cumsum(chance)), prepend=0))
            cells, weights = cells[taken], weights[taken] / chance[taken]
        return cells // self.panel.n_areas, cells % self.panel.n_areas, weights

    def _described(self) -> list[Signal]:
        """Describe the signals that `_rows` makes."""
        own = self.signals.described
        return [*own, *(signal._replace(basic=False) for signal in own if signal.fades), _CONSTANT]

    def _rows(self, periods: Ints, areas: Ints, horizon: int, dtype: type[np.floating]) -> Rows:
        """Fitting takes single precision, for speed; forecasts take double, to be repeatable."""
        level = self.signals.level[periods, areas]
        values, unrest = self.signals.at(periods, areas, horizon)
        fade = (2 * np.exp(-level / 2) - 0.8).astype(np.float32)
        described = zip(self.signals.described, values, strict=True)
        faded = [value * fade for signal, value in described if signal.fades]
        signals = np.array([*values, *faded, np.ones_like(fade)], dtype)
        return Rows(signals, np.array(unrest, dtype), level)


def _pooled(members: Floats, anomaly: Floats) -> Floats:
    """Average the quantiles. The plain member has more say the further an outbreak has gone.

    It knows nothing of whole numbers, so it has less near zero.
    """
    full, plain = members
    say = np.clip(0.15 + 0.1 * anomaly, 0.1, 0.4) * np.clip(full[:, MEDIAN] / 1.5, 0, 1)
    pooled: Floats = full + say[:, None] * (plain - full)
    return pooled


def _widened(curves: Floats, members: Floats, doubt: Floats, n_trained: int) -> Floats:
    """Add to each curve's spread the members' disagreement, and the `doubt` from blank counts."""
    centre = curves[:, MEDIAN]
    variance = np.abs(np.prod(members[:, :, MEDIAN] - centre, axis=0)) + doubt
    # Errors on the rows that were fitted understate errors on new ones, the more so with few rows.
    optimism = 1.02 + 150 / (n_trained + 150)
    squared = optimism * (curves - centre[:, None]) ** 2 + variance[:, None] * NORMAL**2
    widened: Floats = centre[:, None] + np.sign(NORMAL) * np.sqrt(squared)
    return widened
