import gc
import re
import weakref
from dataclasses import replace

import polars as pl
import pytest

import rarebird as rb
from rarebird.reports.forecast.bulletin import bulletin
from rarebird.reports.forecast.fans import fan_chart
from rarebird.reports.forecast.maps import choropleths, excess_map
from rarebird.reports.forecast.watch import what_to_watch
from rarebird.reports.page import Grid, brief_for, page_for
from tests.outbreaks import geojson, months, panel, read, square, weeks
from tests.reports.test_forecast_report import opened

AREAS = [f"A rather long district {number:02}" for number in range(16)]


@pytest.fixture(scope="module")
def outlook():
    """Twelve areas surge in the last week, and the last area stops reporting."""
    is_last = pl.col("period") == pl.col("period").max()
    cases = (
        pl.when(is_last, pl.col("area") == AREAS[-1])
        .then(None)
        .when(is_last, pl.col("area") < AREAS[12])
        .then(6400)
        .otherwise("cases")
    )
    table = panel(weeks(200), AREAS).with_columns(cases=cases, population=100_000)
    shapes = geojson({name: square(100 + at % 4, at // 4) for at, name in enumerate(AREAS)})
    return rb.forecast(table, map=shapes, backtest=4, title="Dengue <i>")


def test_the_bulletin_prints_to_two_pages_and_no_table_is_cut_off(outlook, page, tmp_path):
    page.set_viewport_size({"width": 1200, "height": 900})
    opened(page, outlook, tmp_path / "outlook.html")
    assert page.inner_text("h1") == "Dengue <i>: week 44 of 2022, 31 Oct to 6 Nov"
    assert page.evaluate(
        "[...document.querySelectorAll('.scroll')].every(s => s.scrollWidth <= s.clientWidth + 1)"
    )
    page.evaluate("document.querySelectorAll('.new-page, .new-page ~ *').forEach(s => s.remove())")
    text = page.inner_text("main")
    assert all(words in text for words in ("15 of 16", "Expected", "6,400", "80% range"))
    assert "WIS" not in text
    for paper in ("A4", "Letter"):
        assert len(re.findall(rb"/Type /Page\b", page.pdf(format=paper))) == 2


def test_a_result_is_drawn_once_and_is_not_kept_alive_by_its_drawings(outlook):
    result = replace(outlook)
    assert bulletin(result) is bulletin(result) and choropleths(result) is choropleths(result)
    held = weakref.ref(result)
    del result
    gc.collect()
    assert held() is None


def test_what_to_watch_names_new_and_silent_areas(outlook):
    points = dict(what_to_watch(outlook))
    assert "6,400 cases" in points["New in excess"] and points["Silent"].startswith(AREAS[-1])
    assert "in the same areas" in points["Cases"]


def test_the_terminal_leads_with_excess_and_silence(outlook):
    assert [block.title for block in brief_for(outlook)[:2]] == ["Areas in excess", "Silent areas"]


def test_a_chart_has_its_channel_and_a_silent_area_its_first_band(outlook):
    spec = fan_chart(outlook.channel(), outlook.rows, AREAS[-1]).spec
    tables = list(spec["datasets"].values())
    assert any(len(rows) == 63 and all(row["count"] for row in rows) for rows in tables)
    assert max(len(rows) for rows in tables if rows and "q0_5" in rows[0]) == 4


def test_years_are_labelled_as_years():
    sections = page_for(read(panel(months(180, "2000-01")[::12]))).sections
    grids = [block.frame for part in sections for block in part.blocks if isinstance(block, Grid)]
    assert {text for grid in grids if "When" in grid.columns for text in grid["When"]} == {"2015"}


def test_a_remote_area_is_drawn_as_an_inset():
    rings = {name: square(100 + at % 4, at // 4) for at, name in enumerate(AREAS)}
    near = excess_map(read(panel(weeks(20), AREAS), map=geojson(rings)))
    rings[AREAS[-1]] = square(60, 40)
    far = excess_map(read(panel(weeks(20), AREAS), map=geojson(rings)))
    assert not near.caption and AREAS[-1] in far.caption


def level_counts():
    return panel(weeks(30)).select("period", "area", cases=200 + pl.row_index() * 7 % 23)


def test_late_reports_are_not_announced_as_a_rise():
    versions = []
    for day in (weeks(30)[20:] + 10).tolist():
        age = (day - pl.col("period")).dt.total_days()
        known = pl.when(age == 10).then(pl.col("cases") // 2).otherwise("cases")
        versions.append(level_counts().filter(age >= 10).with_columns(cases=known, as_of=day))
    points = dict(what_to_watch(rb.forecast(pl.concat(versions), backtest=0)))
    assert points["Outlook"].startswith("No clear rise or fall")
    assert re.search(r"Late reports should bring the 4\d\d to about 8\d\d\.", points["Cases"])


def test_an_incomplete_period_gives_no_direction_and_no_backtest_is_admitted():
    cut = pl.when(pl.col("period") == pl.col("period").max()).then(90).otherwise("cases")
    points = dict(what_to_watch(read(level_counts().with_columns(cases=cut))))
    assert points["Outlook"].startswith("Cases are forecast at")
    assert "has not been tested" in points["Caution"]
