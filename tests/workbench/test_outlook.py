"""A forecast's page: who is in excess, its downloads, and pairing names with the map."""

import polars as pl
import pytest
from playwright.sync_api import expect
from polars.testing import assert_frame_equal

import rarebird as rb
from rarebird.core.examples import example_path

DISTRICTS = example_path("outbreak/districts.geojson")
QUICK = {"backtest": "2", "method": "linear"}


@pytest.fixture(scope="module")
def cases():
    table = pl.read_csv(example_path("outbreak/cases.csv"))
    return table.with_columns(pl.col("district").replace("Dunmere", "Dunmeer"))


def opened(page, server, table, folder, **choices):
    table.write_csv(folder / "cases.csv")
    file = server.upload(folder / "cases.csv")
    run = server.finish(
        "forecast", file, map=server.upload(DISTRICTS, owner=file), **QUICK, **choices
    )
    page.goto(server.link)
    page.goto(server.url + run)
    expect.set_options(timeout=30_000)
    return run


def paired(page, server, run):
    page.get_by_role("button", name="Pair them and run again").click()
    page.wait_for_url(lambda url: run not in url)
    expect(page.locator("#now")).to_be_visible()
    assert server.state(run) == "done"
    return page.url.removeprefix(server.url)


def test_it_opens_on_the_excess_and_pairs_names(page, server, cases, tmp_path):
    other = next(name for name in cases["district"] if name != "Dunmeer")
    cases = cases.with_columns(pl.col("district").replace(other, "Zzyzx"))
    run = opened(page, server, cases, tmp_path)
    form = page.get_by_role("form", name="Pair 2 areas with the map")
    expect(form.get_by_label("Dunmeer")).to_have_value("Dunmere")
    expect(form.get_by_label("Zzyzx")).to_have_value("")
    refused = server.client.post(f"{run}/pair", json={"0": other, "1": other})
    assert "both be" in refused.text
    run = paired(page, server, run)
    page.get_by_role("form", name="Pair 1 area with the map").get_by_label("Zzyzx").select_option(
        other
    )
    run = paired(page, server, run)
    expect(page.locator("#pairing")).to_have_count(0)
    expect(page.locator("#repeat")).to_contain_text("--rename-area Dunmeer=Dunmere")

    renames = {"Dunmeer": "Dunmere", "Zzyzx": other}
    outlook = rb.forecast(cases, map=DISTRICTS, rename_area=renames, backtest=2, method="linear")
    in_excess = outlook.now.in_excess["label"].to_list()
    assert in_excess
    expect(page.locator("#now tr.marked td:first-child")).to_have_text(in_excess)
    expect(page.locator("#now tr.marked").first).to_be_in_viewport()
    page.locator('#now path[aria-label*="Dunmeer"]').click()
    expect(page.locator("#fan h3")).to_have_text("Dunmeer")
    for name in ("alarms", "total"):
        expected = getattr(outlook, name)
        saved = pl.read_csv(
            server.get(f"{run}/download/{name}.csv").content, schema=expected.schema
        )
        assert_frame_equal(saved, expected)
    bulletin = server.text(f"{run}/download/bulletin.html")
    assert "What to watch" in bulletin
    assert "Where the risk is" not in bulletin


def test_a_name_is_paired_although_one_disease_lacks_the_area(page, server, cases, tmp_path):
    rare = cases.filter(pl.col("district") != "Dunmeer").with_columns(disease=pl.lit("Zika"))
    both = pl.concat([cases.with_columns(disease=pl.lit("Dengue")), rare])
    run = paired(page, server, opened(page, server, both, tmp_path, by="disease"))
    expect(page.locator("#pairing")).to_have_count(0)
    for disease, table in (("Zika", rare), ("Dengue", cases)):
        page.get_by_label("Show this disease").select_option(disease)
        n_areas = table["district"].n_unique()
        expect(page.locator("#now .figures")).to_contain_text(f"{n_areas} of {n_areas}")
    alarms = pl.read_csv(server.get(f"{run}/download/alarms.csv").content)
    assert set(alarms["disease"]) == {"Dengue", "Zika"}
