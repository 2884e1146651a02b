"""The default forecaster: two regressions, pooled over areas, whose quantiles are averaged.

A negative-binomial regression on every signal does most of the work. A robust regression of log
growth on a few plain ones steadies it where the signals reach values that it has seldom seen.
"""

from dataclasses import dataclass

import numpy as np

from rarebird.core.arrays import Floats, Ints
from rarebird.forecasting.drivers import describe_drivers
from rarebird.forecasting.panel import Panel
from rarebird.forecasting.prediction import Prediction
from rarebird.forecasting.quantiles import LOWEST, MEDIAN, NORMAL
from rarebird.forecasting.regression import Examples, LogGrowth, NegativeBinomial, Rows
from rarebird.forecasting.schedule import Refit
from rarebird.forecasting.signals import SIZE, Signal, Signals

TRAINING_ROWS = 8_000
_HALF_LIFE_YEARS = 15
_CONSTANT = Signal(SIZE, basic=True, penalty=10)


@dataclass(frozen=True)
class Ensemble:
    panel: Panel
    signals: Signals

    def predict(self, refit: Refit) -> Prediction:
        described = self._described()
        basic = [signal.basic for signal in described]
        penalties = np.array([signal.penalty for signal in described], np.float64)
        periods, areas, weights = self._training_cells(refit)
        counts = self.panel.counts[periods + refit.horizon, areas]
        known = self._rows(periods, areas, refit.horizon, np.float32)
        known_basic = known.only(basic)
        plain = LogGrowth.fit(Examples(known_basic, counts, weights, penalties[basic]))
        examples = Examples(known, counts, weights, penalties)
        full = NegativeBinomial.fit(examples, plain.centre(known_basic), plain.usual_error)

        periods, areas = refit.cells(self.panel.n_areas)
        new = self._rows(periods, areas, refit.horizon, np.float64)
        # What past swings say about reverting to normal does not stretch to a far larger one.
        seen = new.within(known)
        members = np.maximum([full.curves(seen), plain.curves(new.only(basic))], LOWEST)
        curves = _pooled(members, self.signals.anomaly[periods, areas])
        curves = _widened(curves, members, self.signals.doubt[periods, areas], len(counts))
        effects = seen.signals.T * full.coefficients
        return Prediction(
            curves=curves,
            drivers=describe_drivers(effects, [signal.driver for signal in described]),
        )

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
        signals = np.empty((len(self._described()), len(level)), np.float32)
        values, faded = np.split(signals[:-1], [len(self.signals.described)])
        unrest = self.signals.read(periods, areas, horizon, values)
        fading = np.flatnonzero([signal.fades for signal in self.signals.described])
        values.take(fading, axis=0, out=faded, mode="clip")
        faded *= (2 * np.exp(-level / 2) - 0.8).astype(np.float32)
        signals[-1] = 1
        return Rows(signals.astype(dtype, copy=False), unrest.astype(dtype, copy=False), level)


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
