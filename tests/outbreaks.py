"""Small outbreaks for the forecasting tests."""

import numpy as np
import polars as pl

import rarebird as rb
from tests.support import ROOT

EXAMPLE = ROOT / "examples" / "outbreak"
QUANTILES = ["q0.025", "q0.1", "q0.25", "q0.5", "q0.75", "q0.9", "q0.975"]


def months(count, start="2015-01"):
    return (np.datetime64(start) + np.arange(count)).astype("M8[D]")


def weeks(count, start="2019-01-07"):
    return np.datetime64(start) + 7 * np.arange(count)


def panel(periods, areas=("a", "b", "c", "d"), seed=0):
    """Return seasonal counts that follow the previous period's rain."""
    rng = np.random.default_rng(seed)
    shape = len(periods), len(areas)
    season = np.sin(2 * np.pi * periods.astype(int) / 365.25)[:, None]
    rain = rng.normal(size=shape)
    means = np.exp(2 + np.arange(len(areas)) % 3 / 2 + season + 0.5 * np.roll(rain, 1, axis=0))
    return pl.DataFrame(
        {
            "period": np.repeat(periods, len(areas)),
            "area": list(areas) * len(periods),
            "cases": rng.poisson(means).ravel(),
            "rain": (rain + 10).ravel(),
        }
    )


def chain(areas=("a", "b", "c", "d")):
    return pl.DataFrame({"area": areas[:-1], "neighbour": areas[1:]})


def square(west, south, size=1.0):
    corners = [(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)]
    return [[west + size * x, south + size * y] for x, y in corners]


def geojson(rings):
    """Return a map from {name: ring}."""
    features = [
        {
            "type": "Feature",
            "properties": {"kind": "district", "title": name},
            "geometry": {"type": "Polygon", "coordinates": [ring]},
        }
        for name, ring in rings.items()
    ]
    return {"type": "FeatureCollection", "features": features}


def row_of_squares(areas=("a", "b", "c", "d")):
    return geojson({name: square(100 + position, 10) for position, name in enumerate(areas)})


def read(source, **options):
    """Run the job for the sake of its panel and notes."""
    return rb.forecast(source, **{"method": "linear", "horizon": 1, "backtest": 0} | options)


def noted(result, words):
    return any(words in note for note in result.notes)
