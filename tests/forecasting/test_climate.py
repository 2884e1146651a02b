from datetime import date

import numpy as np
import polars as pl
import pytest

from rarebird import InputError
from rarebird.forecasting.reading.stations import distances_km
from tests.outbreaks import months, noted, panel, read, row_of_squares, weeks

CASES = panel(months(24)).drop("rain")
MAP = row_of_squares()
STATIONS = pl.DataFrame({"station": ["West", "East"], "lon": [100.4, 103.4], "lat": [10.5, 10.5]})
DAYS = np.arange("2015-01-01", "2017-01-01", dtype="M8[D]")


def daily(station, rain, temperature):
    return pl.DataFrame({"date": DAYS}).with_columns(
        station=pl.lit(station), rainfall=rain, temperature=temperature
    )


WEATHER = pl.concat([daily("West", 1.0, 20.0), daily("East", 2.0, 30.0)])


def test_each_area_takes_its_nearest_station_with_rain_summed_and_heat_averaged():
    result = read(CASES, map=MAP, climate=WEATHER, stations=STATIONS)
    assert result.panel.climate["rainfall"][:2].tolist() == [[31, 31, 62, 62], [28, 28, 56, 56]]
    assert result.panel.climate["temperature"][0].tolist() == [20, 20, 30, 30]
    assigned = result.stations.filter(variable="rainfall")
    assert assigned["station"].to_list() == ["West", "West", "East", "East"]


def test_a_silent_station_is_replaced_and_a_few_missing_days_are_made_up():
    day, west = pl.col("date"), pl.col("station") == "West"
    silent = west & day.is_between(date(2015, 1, 25), date(2015, 2, 28))
    weather = WEATHER.with_columns(rainfall=pl.when(~silent).then("rainfall"))
    climate = read(CASES, map=MAP, climate=weather, stations=STATIONS).panel.climate
    assert climate["rainfall"][:3, 0].tolist() == [31, 56, 31]
    assert climate["temperature"][1, 0] == 20


def test_climate_repeats_with_other_stations_and_positions_may_be_in_the_table():
    gauges = pl.concat(
        pl.DataFrame({"month": months(24)}).with_columns(
            gauge=pl.lit(name), longitude=east, latitude=10.0, river_level=level
        )
        for name, east, level in (("Up", 100.0, 3.0), ("Down", 102.0, 5.0))
    )
    climate = read(CASES, map=MAP, climate=[WEATHER, gauges], stations=STATIONS).panel.climate
    assert list(climate) == ["rainfall", "temperature", "river_level"]
    assert climate["river_level"][0].tolist() == [3, 5, 5, 5]


def test_climate_by_area_long_or_wide(tmp_path):
    long = pl.concat(daily(name, 4.0 - at, 0.0) for at, name in enumerate("DCBA"))
    long.pivot("station", index="date", values="rainfall").write_csv(tmp_path / "daily_rain.csv")
    expected = [31, 62, 93, 124]
    assert read(CASES, climate=long).panel.climate["rainfall"][0].tolist() == expected
    assert (
        read(CASES, climate=tmp_path / "daily_rain.csv").panel.climate["rain"][0].tolist()
        == expected
    )


def test_a_monthly_value_is_not_known_to_the_weeks_before_its_month_ends():
    climate = pl.DataFrame({"month": months(12, "2019-01"), "heat": np.arange(12) + 0.5})
    heat = read(panel(weeks(30)), climate=climate).panel.climate["heat"][:8, 0]
    np.testing.assert_array_equal(heat, [np.nan] * 3 + [0.5] * 4 + [1.5])


def test_a_code_for_not_measured_is_a_blank():
    table = CASES.with_columns(heat=pl.Series([-9999.0, 1e300, *range(94)]))
    np.testing.assert_array_equal(read(table).panel.climate["heat"][0], [np.nan, np.nan, 0, 1])


def test_climate_that_ends_early_gets_a_note():
    early = WEATHER.filter(pl.col("date") < date(2016, 3, 1))
    result = read(CASES, map=MAP, climate=early, stations=STATIONS, method="auto")
    assert noted(result, "ends in February 2016")
    assert result.rows["q0.5"].is_finite().all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stations": STATIONS}, "`map`"),
        ({"map": MAP}, "`stations`"),
        ({"map": MAP, "stations": STATIONS.rename({"lon": "lat", "lat": "lon"})}, "swapped"),
        ({"map": MAP, "stations": STATIONS.with_columns(-pl.col("lon"))}, "km from any area"),
        ({"map": MAP, "stations": STATIONS.drop("lon")}, "needs a longitude"),
    ],
)
def test_stations_that_cannot_be_placed_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        read(CASES, climate=WEATHER, **options)


def test_a_quarter_of_the_equator_is_ten_thousand_km():
    assert distances_km(np.zeros((1, 2)), np.array([[90.0, 0]])) == pytest.approx(10_008, abs=1)
