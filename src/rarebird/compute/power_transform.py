"""Power transforms (log, square root, Yeo and Johnson 2000) that bring a column close to normal."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from rarebird.compute.quantiles import normal_quantiles
from rarebird.compute.standard import standard_scaling
from rarebird.core.arrays import Floats
from rarebird.core.checks import require

_QUANTILES = 500
_POWERS = np.arange(-2, 4.1, 0.25)
# Misfits below this are within what a normal sample of a few hundred rows shows.
_CLOSE_ENOUGH = 0.01


@dataclass(frozen=True)
class PowerTransform:
    """An increasing function of (value - `centre`) / `spread`.

    Outside `low` to `high`, the training range in those units, it goes on as a straight line. So
    it is defined for every value, and an extreme one stays extreme.
    """

    kind: Literal["log", "square root", "Yeo-Johnson"]
    centre: float
    spread: float
    low: float
    high: float
    power: float = 1.0

    @property
    def name(self) -> str:
        return f"{self.kind}, power {self.power:g}" if self.kind == "Yeo-Johnson" else self.kind

    def transform(self, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            scaled = (values - self.centre) / self.spread
        inside = np.clip(scaled, self.low, self.high)
        if self.kind == "Yeo-Johnson":
            transformed = _yeo_johnson(inside, self.power)
        else:
            transformed = np.log(inside) if self.kind == "log" else np.sqrt(inside)
        return np.add(transformed, scaled - inside, dtype=np.float64)

    def check(self) -> None:
        finite = np.isfinite([self.centre, self.spread, self.low, self.high]).all()
        defined = {"log": self.low > 0, "square root": self.low >= 0}.get(self.kind, True)
        ordered = self.spread > 0 and self.low <= self.high and abs(self.power) <= _POWERS[-1]
        require(finite and defined and ordered, "a column's reshaping")


def fit_power_transform(column: Floats) -> PowerTransform | None:
    """Return the transform whose quantiles lie closest to a normal's, or None if none helps."""
    scaling, cutoffs = standard_scaling(column[:, None])
    values = np.sort(column[np.abs(scaling.transform(column[:, None])[:, 0]) < cutoffs])
    if np.count_nonzero(values[1:] != values[:-1]) < 2:
        return None
    count = min(len(values), _QUANTILES)
    quantiles = values[((np.arange(count) + 0.5) * len(values) / count).astype(np.int64)]
    if quantiles[0] == quantiles[-1]:
        return None
    spread = float(scaling.spread[0])
    # A small sample is never quite normal, and the simpler choice wins unless clearly beaten.
    close_enough = max(_CLOSE_ENOUGH, 4 / count)
    best, to_beat = None, _misfit(quantiles / spread)
    for family in _candidates(values, spread):
        if to_beat < close_enough:
            break
        misfits = [_misfit(candidate.transform(quantiles)) for candidate in family]
        if misfits and min(misfits) < 0.75 * to_beat:
            best, to_beat = family[int(np.argmin(misfits))], min(misfits)
    return best


def _candidates(ordered: Floats, spread: float) -> tuple[list[PowerTransform], ...]:
    """Return the simple transforms that the values allow, and the Yeo-Johnson family."""
    low, middle, high = (float(ordered[at]) for at in (0, len(ordered) // 2, -1))
    simple = []
    if low / spread > 0:
        simple.append(PowerTransform("log", 0.0, spread, low / spread, high / spread))
    if low >= 0:
        simple.append(PowerTransform("square root", 0.0, spread, low / spread, high / spread))
    low, high = low / spread - middle / spread, high / spread - middle / spread
    family = [PowerTransform("Yeo-Johnson", middle, spread, low, high, float(p)) for p in _POWERS]
    return simple, family


def _yeo_johnson(values: Floats, power: float) -> Floats:
    logs = np.log1p(np.abs(values))
    above = np.expm1(power * logs) / power if power else logs
    below = np.expm1((2 - power) * logs) / (2 - power) if power != 2 else logs
    return np.where(values >= 0, above, -below)


def _misfit(quantiles: Floats) -> float:
    """Return the share of variance that a straight normal quantile plot leaves unexplained."""
    return float(1 - np.corrcoef(quantiles, normal_quantiles(len(quantiles)))[0, 1] ** 2)
