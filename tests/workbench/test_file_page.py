"""The file's page in Chromium: correcting the reading, answering questions, and losing nothing."""

import json

import polars as pl
import pytest
import xlsxwriter
from playwright.sync_api import expect

from rarebird.core.examples import example_path
from tests.workbench.support import ENDLESS, ORDERS


@pytest.fixture
def tab(page, server):
    page.set_default_timeout(90_000)
    expect.set_options(timeout=90_000)
    page.goto(server.link)
    return page


def table(n_rows):
    rows = range(n_rows)
    columns = {"weight": [n % 7 + 0.5 for n in rows], "score": [n * 7 % 41 / 2 for n in rows]}
    return pl.DataFrame(columns | {"shop": [f"S{n % 3}" for n in rows]})


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, n_rows in sheets.items():
            table(n_rows).write_excel(book, name)
    return path


@pytest.fixture
def shops(tmp_path):
    table(60).write_csv(tmp_path / "shops.csv")
    return tmp_path / "shops.csv"


def visit(tab, server, path):
    tab.goto(f"{server.url}/files/{server.upload(path)}")


def press(tab, name, role="button"):
    """Click a button or a link, and wait for the page that it leads to."""
    # Saving a draft in the tab's history counts as a navigation, but loads nothing.
    with tab.expect_event("load"):
        tab.get_by_role(role, name=name).click()
    tab.wait_for_selector("#rows, #reading", state="attached")
    tab.wait_for_load_state()


def choose_method(tab, job, method):
    form = tab.get_by_role("form", name=job)
    form.get_by_text(f"{job} settings").click()
    form.get_by_label("Method").select_option(method)
    return form


def record(tab, server):
    run = tab.url.partition("/runs/")[2].partition("?")[0]
    return json.loads((server.workspace / "runs" / run / "record.json").read_text())


def apply_to(tab, path):
    tab.get_by_label("New file").set_input_files(path)
    press(tab, "Apply the model")


def n_rows(tab, server):
    return server.rows(f"/runs/{record(tab, server)['id']}").height


def test_a_model_reads_its_own_sheet_or_asks_and_is_kept(tab, server, tmp_path):
    visit(tab, server, workbook(tmp_path / "may.xlsx", Sales=30, Returns=40))
    choose_method(tab, "Detect", "gaussian")
    with tab.expect_event("load"):
        tab.get_by_label("Sheet", exact=True).select_option("Returns")
    expect(tab.locator(".summary")).to_contain_text("40 rows")
    press(tab, "Run detect")
    assert record(tab, server)["options"] == {"sheet": "Returns", "method": "gaussian"}
    fitted = tab.url
    apply_to(tab, workbook(tmp_path / "june.xlsx", Sales=31, Returns=41))
    assert n_rows(tab, server) == 41
    press(tab, "Change settings", "link")
    expect(tab.locator(".summary")).to_contain_text("41 rows")

    tab.goto(fitted)
    apply_to(tab, workbook(tmp_path / "july.xlsx", Sales=32, Refunds=42))
    press(tab, "Sheet: Refunds")
    assert n_rows(tab, server) == 42
    press(tab, "Change settings", "link")
    with tab.expect_event("load"):
        tab.get_by_label("Sheet", exact=True).select_option("Sales")
    press(tab, "Run apply")
    assert n_rows(tab, server) == 32

    tab.goto(fitted)
    table(0).write_csv(tmp_path / "bare.csv")
    apply_to(tab, tmp_path / "bare.csv")
    expect(tab.get_by_role("alert").first).to_have_text("bare.csv has no rows of data.")


def test_the_readers_question_and_warning_are_choices(tab, server, tmp_path):
    lines = [f"0{n % 9 + 1}/0{n % 5 + 1}/2024,{n % 17 if n % 20 else -999}" for n in range(200)]
    (tmp_path / "asks.csv").write_text("\n".join(["Clinic visits", "", "day,n", *lines]))
    visit(tab, server, tmp_path / "asks.csv")
    tab.goto(f"{server.url}/")
    listed = tab.get_by_role("listitem").filter(has_text="asks.csv")
    expect(listed).to_contain_text("not read")
    listed.get_by_role("link").click()
    press(tab, "Date order: dmy")
    expect(tab.locator("#facts")).to_contain_text("titles at 1")
    expect(tab.locator("#warnings")).to_contain_text("-999 is read as a blank")
    press(tab, "Find codes for a blank: no")
    expect(tab.locator("#warnings .warning")).to_have_count(0)
    expect(tab.get_by_label("Date order")).to_have_value("dmy")
    tab.goto(f"{server.url}/")
    expect(listed).not_to_contain_text("not read")


def test_the_account_is_corrected_and_reaches_the_job(tab, server, shops):
    visit(tab, server, shops)
    expect(tab.get_by_label("Second entity")).to_be_hidden()
    tab.get_by_label("Entity", exact=True).select_option("shop")
    tab.get_by_label("Amount").select_option("score")
    press(tab, "Read the file again")
    expect(tab.locator("#facts")).to_contain_text("shop (3)")
    # A correction counts even if the file was not read again with it.
    tab.get_by_label("Only rows where").fill("weight>1")
    choose_method(tab, "Detect", "gaussian")
    press(tab, "Run detect")
    corrections = {"entity": ["shop"], "amount": "score", "where": ["weight>1"]}
    assert record(tab, server)["options"] == corrections | {"method": "gaussian"}
    tab.goto(f"{server.url}/")
    expect(tab.locator(".settings").first).to_contain_text("Only rows where: weight>1")


def test_changing_settings_keeps_the_runs_roles_threshold_and_marks(tab, server, shops):
    file = server.upload(shops)
    server.post(f"/files/{file}/roles", column="weight", role="ignore")
    run = server.finish("detect", file, method="gaussian", contamination="5%")
    for row in (1, 5):
        server.post(f"{run}/verdicts", row=row, verdict="anomaly")
    server.post(f"{run}/threshold", value=2.5)
    server.post(f"/files/{file}/roles", column="weight", role="")
    tab.goto(f"{server.url}/files/{file}?like={run.rpartition('/')[2]}")
    expect(tab.get_by_label("Role of weight")).to_have_value("ignore")
    tab.get_by_label("Only rows where").fill("shop!=S0")
    press(tab, "Read the file again")
    press(tab, "Run detect")
    again = record(tab, server)
    kept = {"ignore": ["weight"], "method": "gaussian", "threshold": 2.5}
    assert again["options"] == kept | {"where": ["shop!=S0"]}
    # The filter drops rows 1 and 4, so the fifth is now the third.
    assert again["verdicts"] == {"3": True}
    expect(tab.locator(".heading .notice")).to_contain_text("could not be carried over")


def test_back_keeps_a_methods_settings(tab, server, shops):
    visit(tab, server, shops)
    form = choose_method(tab, "Detect", "iforest")
    form.get_by_label("Trees").fill("-1,000")
    press(tab, "Run detect")
    expect(form.get_by_role("alert")).to_contain_text('"Trees"')
    tab.go_back()
    expect(form.get_by_label("Method")).to_have_value("iforest")
    expect(form.get_by_label("Trees")).to_have_value("-1,000")


def test_a_cancelled_run_stays_when_it_is_run_again(tab, server):
    run = server.start("sweep", server.upload(ORDERS), **ENDLESS)
    server.post(f"{run}/cancel")
    tab.goto(server.url + run)
    tab.get_by_label("Repeats").fill("-1")
    press(tab, "Run sweep again")
    expect(tab.locator(".list .tag")).to_have_text(["failed", "cancelled"])


def test_a_second_climate_file_joins_the_first(tab, server, shops):
    tab.get_by_role("button", name="Outbreak").click()
    form = tab.get_by_role("form", name="Forecast")
    form.locator("[type=file][name=climate]").set_input_files(shops)
    form.locator("[name=horizon]").evaluate("input => { input.value = -1 }")
    press(tab, "Run forecast")
    for name in (example_path("outbreak/weather.csv").name, shops.name):
        expect(form.get_by_label(f"Use {name}")).to_be_checked()


def test_a_target_of_numbers_is_cut(tab, server, shops):
    visit(tab, server, shops)
    form = choose_method(tab, "Classify", "c45")
    expect(form.get_by_label("Cut the target at")).to_be_hidden()
    form.get_by_label("Target column").select_option("score")
    press(tab, "Run classify")
    asked = tab.url
    expect(form.get_by_role("alert")).to_contain_text('own edges with "Cut the target at"')
    form.get_by_label("Cut the target at").fill("9")
    press(tab, "Run classify again")
    assert server.rows(f"/runs/{record(tab, server)['id']}")["predicted"].n_unique() == 2
    tab.goto(asked)
    form.get_by_label("Cut the target at").fill("")
    press(tab, "Cut numbers into ranges: 3")
    done = record(tab, server)
    assert (done["state"], done["options"]["bins"]) == ("done", ["3"])
