import polars as pl

import rarebird as rb
from rarebird.reports.forecast.maps import choropleths
from rarebird.reports.page import page_for
from tests.outbreaks import EXAMPLE, geojson, months, panel, square


def opened(page, result, path):
    rb.write_report(result, path)
    page.goto(path.as_uri())
    page.wait_for_function("[...document.querySelectorAll('.chart')].every(c => c.dataset.drawn)")


def test_the_example_report_draws_offline(page, tmp_path):
    files = {"map": "districts.geojson", "climate": "weather.csv", "stations": "stations.csv"}
    result = rb.forecast(EXAMPLE / "cases.csv", **{k: EXAMPLE / name for k, name in files.items()})
    opened(page, result, tmp_path / "outlook.html")
    assert page.locator(".mark-shape path").count() == 4 * 18
    text = page.inner_text("main")
    assert all(words in text for words in ("Riverside", "persistence", "Lighthouse", "rainfall"))


def test_shapes_wound_either_way_sit_side_by_side_and_names_stay_text(page, tmp_path):
    names = ["<b id=bold>a</b>", 'it\'s "b"</script>']
    shapes = geojson({names[0]: square(100, 0), names[1]: square(101, 0)[::-1]})
    result = rb.forecast(panel(months(40), names), map=shapes, horizon=1, threshold=1)
    opened(page, result, tmp_path / "outlook.html")
    boxes = [shape.bounding_box() for shape in page.locator(".mark-shape path").all()[:2]]
    assert [round(box["width"] / box["height"], 1) for box in boxes] == [1, 1]
    assert abs(abs(boxes[0]["x"] - boxes[1]["x"]) - boxes[0]["width"]) < 10
    assert page.locator("#bold").count() == 0 and names[1] in page.inner_text("main")
    assert f"'area': {names[0]!r}" in str(choropleths(result)[0].spec)


def test_levels_a_comparison_and_a_line_list_have_their_sections():
    counts = panel(months(40))
    rows = counts.select(pl.col("period", "area").repeat_by("cases").explode()).drop_nulls()
    rows = rows.with_columns(
        pl.col("period").dt.month_end() - pl.duration(days=pl.row_index() % 20),
        age=pl.row_index() % 70,
    )
    options = {"method": "naive-bayes", "classes": 3, "scope": "pooled", "compare": True}
    titles = [s.title for s in page_for(rb.forecast(rows, period="month", **options)).sections]
    assert titles[-4:] == [
        "How far to trust it",
        "What the model learnt",
        "Methods compared",
        "Patients",
    ]
