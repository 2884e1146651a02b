"""Write outbreak/: ten years of a made-up mosquito-borne fever on a made-up island.

Cases follow the rain and spread between neighbours. In the last months an outbreak starts in one
district and begins to spill over.
"""

import json
from pathlib import Path

import numpy as np
import polars as pl
import shapely

DISTRICTS = [
    *("Alder Bay", "Birchfield", "Cedar Point", "Dunmere", "Eastmarsh", "Fernhollow"),
    *("Gull Harbour", "Heron Flats", "Ironwood", "Juniper Hills", "Kestrel Ridge", "Lakeside"),
    *("Millbrook", "Northgate", "Otter Creek", "Pine Valley", "Quarry Lane", "Riverside"),
]
CENTRE = np.array([88.0, -12.0])
STATIONS = {"Airport": (-0.4, 0.1), "Lighthouse": (0.45, -0.1), "Reservoir": (0.0, 0.2)}
MONTHS = np.arange("2016-01", "2025-08", dtype="M8[M]")


def draw_districts(rng: np.random.Generator) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, 90, endpoint=False)
    radii = 1 + sum(rng.normal(0, 0.2 / k) * np.sin(k * angles + k**2) for k in range(2, 14))
    coast = np.column_stack([0.62 * radii * np.cos(angles), 0.42 * radii * np.sin(angles)])
    island = shapely.Polygon(CENTRE + coast)
    seats = CENTRE + rng.uniform(-0.25, 0.25, (len(DISTRICTS), 2))
    for _ in range(6):
        cells = shapely.voronoi_polygons(shapely.MultiPoint(seats), extend_to=island, ordered=True)
        shapes = shapely.intersection(shapely.get_parts(cells), island)
        seats = shapely.get_coordinates(shapely.centroid(shapes))
    return shapely.orient_polygons(shapely.set_precision(shapes, 1e-4))


def make_weather(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return rainfall and temperature, each by month and station."""
    season = np.sin(2 * np.pi * (MONTHS.astype(int)[:, None] - 3) / 12)
    shape = len(MONTHS), len(STATIONS)
    wetness = rng.normal(0, 0.3, season.shape) + rng.normal(0, 0.12, shape)
    return 110 * np.exp(0.8 * season + wetness), 26 + 2.5 * season + rng.normal(0, 0.5, shape)


def spread(shapes, rain, population, rng: np.random.Generator) -> np.ndarray:
    """Return cases by month and district. `rain` is by month and district too."""
    touching = shapely.dwithin(shapes[:, None], shapes, 1e-3) & ~np.eye(len(shapes), dtype=bool)
    mixing = 0.8 * np.eye(len(shapes)) + 0.2 * touching / touching.sum(axis=1, keepdims=True)
    rates = np.ones(rain.shape)
    for month in range(1, len(MONTHS)):
        wet = 0.55 * np.log(rain[month - 1] / 110) + rng.normal(0, 0.1, len(shapes))
        rates[month] = (mixing @ rates[month - 1]) ** 0.8 * np.exp(wet)
        if month % 17 == 0:
            rates[month, rng.integers(len(shapes))] *= 4
        if month >= len(MONTHS) - 4:
            rates[month, DISTRICTS.index("Riverside")] *= 3.6
    return rng.poisson(rates * population / 6_000)


def by_month(place: str, names: list[str], **columns: np.ndarray) -> pl.DataFrame:
    keys = {"month": np.repeat(MONTHS.astype(str), len(names)), place: names * len(MONTHS)}
    return pl.DataFrame(keys | {name: values.ravel() for name, values in columns.items()})


def main() -> None:
    rng = np.random.default_rng(4)
    folder = Path(__file__).with_suffix("")
    folder.mkdir(exist_ok=True)
    shapes = draw_districts(rng)
    rain, temperature = make_weather(rng)
    places = CENTRE + np.array(list(STATIONS.values()))
    nearest = shapely.distance(shapely.centroid(shapes)[:, None], shapely.points(places)).argmin(1)
    population = rng.lognormal(11.3, 0.6, len(shapes)).round(-2).astype(int)
    cases = spread(shapes, rain[:, nearest], population, rng)

    table = by_month("district", DISTRICTS, cases=cases, population=0 * cases + population)
    table.write_csv(folder / "cases.csv")
    weather = by_month("station", list(STATIONS), rainfall=rain, temperature=temperature)
    weather.write_csv(folder / "weather.csv", float_precision=1)
    stations = {"station": list(STATIONS), "longitude": places[:, 0], "latitude": places[:, 1]}
    pl.DataFrame(stations).write_csv(folder / "stations.csv", float_precision=2)
    features = [
        {"type": "Feature", "properties": {"name": name}, "geometry": shape.__geo_interface__}
        for name, shape in zip(DISTRICTS, shapes, strict=True)
    ]
    content = json.dumps({"type": "FeatureCollection", "features": features})
    (folder / "districts.geojson").write_text(content + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
