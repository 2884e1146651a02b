"""Outbreak panels for the forecasting suites: the real ones if they are at hand, else generated."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

_VIETNAM = {"climate": "vietnam_stations/monthly.csv", "stations": "vietnam_stations/stations.csv"}
_SOUTH = "vietnam_south_districts_dengue"
RAW_PANELS = {
    "hanoi_dengue": {"source": "hanoi_dengue/cases.csv", "map": "hanoi_dengue/districts.geojson"}
    | _VIETNAM,
    _SOUTH: {"source": f"{_SOUTH}/cases.csv", "map": f"{_SOUTH}/districts.geojson"} | _VIETNAM,
    **{
        name: {"source": f"{name}/cases.csv", "map": f"{name}/provinces.geojson"}
        for name in ("vietnam_provinces_dengue", "thailand_dengue")
    },
    "haiti_cholera": {
        "source": "haiti_cholera/cases_wide.csv",
        "map": "haiti_cholera/departments.geojson",
        "climate": "haiti_cholera/rainfall_daily_wide.csv",
    },
    "germany_flu": {"source": "germany_flu/cases.csv", "neighbours": "germany_flu/adjacency.csv"},
    "hungary_chickenpox": {
        "source": "hungary_chickenpox/cases_wide.csv",
        "map": "hungary_chickenpox/counties.geojson",
    },
    "dengai": {
        "source": "dengai/dengue_labels_train.csv",
        "climate": "dengai/dengue_features_train.csv",
    },
    "taiwan_dengue": {
        "source": "linelists/dengue_taiwan_1998_2024.csv.gz",
        "ignore": "Date_Notification",
        "area": "County_living",
        "period": "month",
    },
    "ebola_sierra_leone": {
        "source": "linelists/ebola_sierra_leone_2014.csv",
        "ignore": "date_of_sample",
    },
}


def raw_options(data: Path, name: str) -> dict[str, object]:
    """Return the keywords of `rarebird.forecast` for one of `RAW_PANELS`."""
    options = RAW_PANELS[name].items()
    return {key: data / "outbreak" / value if "/" in value else value for key, value in options}


def generated(n_areas: int, n_weeks: int, seed: int = 0) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return weekly cases with rainfall and temperature, and neighbours in rows of 50 areas."""
    rng = np.random.default_rng(seed)
    season = np.sin(2 * np.pi * np.arange(n_weeks) / 52.18)[:, None]
    rain = rng.gamma(2, 10 * np.exp(season), (n_weeks, n_areas))
    drift = np.zeros(rain.shape)
    for week in range(1, n_weeks):
        drift[week] = 0.9 * drift[week - 1] + 0.1 * np.log(rain[week - 1] / 20)
        drift[week] += rng.normal(0, 0.15, n_areas) + rng.normal(0, 0.05)
    names = np.array([f"area {number:04}" for number in range(n_areas)])
    panel = {
        "period": np.repeat(np.datetime64("2010-01-04") + 7 * np.arange(n_weeks), n_areas),
        "area": pl.Series(names).gather(np.tile(np.arange(n_areas), n_weeks)),
        "cases": rng.poisson(rng.lognormal(1, 1, n_areas) * np.exp(drift)).ravel(),
        "rainfall": rain.ravel().round(1),
        "temperature": (25 + 4 * season + rng.normal(size=rain.shape)).ravel().round(1),
    }
    pairs = [pl.DataFrame({"area": names[:-gap], "neighbour": names[gap:]}) for gap in (1, 50)]
    return pl.DataFrame(panel), pl.concat(pairs)


def weekly_cases(n_rows: int) -> pl.DataFrame:
    """Six years of as many areas as make `n_rows`."""
    return generated(n_rows // 312, 312, seed=5)[0]


def running_totals(n_rows: int) -> pl.DataFrame:
    """Three diseases in one table, each as its total so far."""
    cases, so_far = weekly_cases(n_rows // 3), pl.col("cases").cum_sum().over("area")
    return pl.concat(
        cases.select("period", "area", cases=so_far * size, disease=pl.lit(name))
        for size, name in enumerate(("measles", "dengue", "influenza"), 1)
    )


def versions(n_rows: int) -> pl.DataFrame:
    """Each count as it was reported in three successive weeks."""
    cases = weekly_cases(n_rows // 3).select("period", "area", "cases")
    return pl.concat(
        cases.with_columns(
            (pl.col("cases") * share).round().cast(pl.Int64),
            as_of=pl.col("period") + pl.duration(weeks=delay),
        )
        for delay, share in enumerate((0.7, 0.9, 1), 1)
    ).filter(pl.col("as_of") <= pl.col("period").max() + pl.duration(weeks=1))


def line_list(n_rows: int) -> pl.DataFrame:
    """A row for each patient, over two years, with the days of onset and of the report."""
    rng = np.random.default_rng(6)
    onset = np.datetime64("2022-01-03") + (730 * rng.beta(2, 1.5, n_rows)).astype(int)
    district = pl.Series(rng.integers(n_rows // 1_000, size=n_rows)).cast(pl.String)
    return pl.DataFrame(
        {
            "onset_date": onset,
            "report_date": onset + rng.poisson(4, n_rows),
            "district": "district " + district,
            "age": rng.integers(90, size=n_rows),
        }
    )


def tidy_panels(data: Path | None) -> Iterator[tuple[str, pl.DataFrame, pl.DataFrame]]:
    """Yield each panel's name, its table and its neighbours."""
    if data is None:
        yield "generated", *generated(100, 364)
        return
    for folder in sorted((data / "outbreak" / "tidy").iterdir()):
        panel = pl.read_csv(folder / "panel.csv", try_parse_dates=True, infer_schema_length=None)
        yield folder.name, panel, pl.read_csv(folder / "neighbours.csv")


def is_monthly(panel: pl.DataFrame) -> bool:
    return bool((panel["period"].dt.day() == 1).all())


def n_origins(panel: pl.DataFrame) -> int:
    return 24 if is_monthly(panel) else 52
