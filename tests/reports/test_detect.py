import numpy as np
import polars as pl
import pytest

import rarebird as rb

MARKUP = '</script><img src=x onerror="document.title=1">'


def opened(page, found, tmp_path):
    rb.write_report(found, tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    page.wait_for_function("() => !document.querySelector('.chart:not([data-drawn])')")
    return page


def test_the_report_draws_offline_and_keeps_text_as_text(page, tmp_path):
    rng = np.random.default_rng(0)
    amounts = np.r_[1e6, np.inf, rng.lognormal(size=398)]
    table = pl.DataFrame(
        {
            f"a.b[0]{MARKUP}": amounts,
            "score": rng.normal(size=400),
            "kind": [MARKUP, *rng.choice(["x", "y"], 399)],
            "fraud": amounts > 15,
        }
    )
    tab = opened(page, rb.detect(table, label="fraud"), tmp_path)
    assert tab.locator(".chart svg").count() == 6
    assert tab.locator("img").count() == 0
    assert MARKUP in tab.locator("details.row").first.inner_text()
    assert tab.locator("tr.marked").count() >= 2


@pytest.mark.parametrize(
    "table",
    [
        pl.DataFrame({"a": [1.5] * 30}),
        pl.DataFrame({"a": ["x", "y", "y"] * 10, "b": ["p", None, "q"] * 10}),
        pl.DataFrame({"a": [1e300, -1e300, 3e299, 2e299], "b": [1e-300, 2e-300, None, 5e-300]}),
    ],
    ids=["constant", "categories", "extreme scales"],
)
def test_awkward_tables_still_get_their_charts(page, tmp_path, table):
    assert opened(page, rb.detect(table), tmp_path).locator(".chart svg").count() == 3


def test_a_blamed_column_is_in_view_and_a_blank_top_row_is_drawn(page, tmp_path):
    table = pl.DataFrame(np.random.default_rng(0).normal(size=(400, 70)))
    table[5, "column_69"], table[6, "column_68"], table[6, "column_69"] = 80.0, 70.0, None
    found = rb.detect(table, method="gaussian", top=2, contamination=0.005)
    tab = opened(page, found, tmp_path)
    cells = tab.locator("td.suspect", has_text="80").all()
    assert len(cells) == 2
    assert all(cell.bounding_box()["x"] < page.viewport_size["width"] for cell in cells)
    assert tab.locator('.chart path[aria-label$="row: 7"]').count() == 1
