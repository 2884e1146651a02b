"""Findings, marks and the table of rows, in Chromium at 1,280 pixels."""

import datetime as dt
import zipfile

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from playwright.sync_api import expect
from polars.testing import assert_frame_equal

import rarebird as rb
from rarebird.core.examples import example_path
from tests.workbench.support import ORDERS, wait_until

ROWS, OPEN = "#rows tbody[data-row]", "#findings li[aria-current]"


@pytest.fixture
def tab(page, server):
    page.set_default_timeout(20_000)
    expect.set_options(timeout=20_000)
    page.set_viewport_size({"width": 1280, "height": 800})
    page.goto(server.link)
    return page


def show(tab, server, run):
    tab.goto(server.url + run)
    expect(tab.locator("#findings h2")).to_be_visible()
    return run


def detect(tab, server, path=ORDERS, **choices):
    return show(tab, server, server.finish("detect", server.upload(path), **choices))


def applied(server, run, path):
    new = server.post(f"{run}/apply", file=server.upload(path)).json()["location"]
    wait_until(lambda: server.state(new) != "running")
    return new


def download(tab, name, path):
    with tab.expect_download() as started:
        tab.get_by_role("link", name=name, exact=True).click()
    started.value.save_as(path)
    return path


def parts(workbook):
    with zipfile.ZipFile(workbook) as archive:
        return {name: archive.read(name) for name in archive.namelist() if name.startswith("xl/")}


def test_a_finding_opens_its_cells_and_is_marked_and_undone_as_a_whole(tab, server, tmp_path):
    run = detect(tab, server)
    found = rb.detect(ORDERS, out=tmp_path / "out.xlsx", findings_out=tmp_path / "out.csv")
    expect(tab.locator("#findings .headline button > span")).to_have_text(
        found.findings["summary"].to_list()[:10]
    )
    assert tab.locator("#findings").bounding_box()["y"] < 300
    own = download(tab, "Download findings (CSV)", tmp_path / "own.csv")
    assert own.read_bytes() == (tmp_path / "out.csv").read_bytes()
    own = download(tab, "Download as Excel", tmp_path / "own.xlsx")
    assert parts(own) == parts(tmp_path / "out.xlsx")
    tab.locator("#findings [data-open]", has_text="A-01389").click()
    expect(tab.locator(f"{OPEN} .suspect")).to_have_text("Leeds Cardiff?")

    copies = tab.locator("#findings li", has_text="A-01493")
    copies.locator("[data-open]").click()
    copies.locator("tbody tr").first.get_by_role("button", name="Anomaly").click()
    expect(tab.locator("#marked")).to_have_text("Line 1494 (A-01493) is marked “anomaly”.")
    copies.locator(".headline").get_by_role("button", name="Fine").click()
    expect(copies).to_have_count(0)
    assert server.rows(run)["anomaly_verdict"][1492:1494].to_list() == ["fine", "fine"]
    tab.get_by_role("button", name="Undo").click()
    expect(tab.locator(OPEN)).to_contain_text("A-01493")
    assert_frame_equal(server.rows(run), rb.detect(ORDERS, verdicts={1493: True}).rows)


def test_keys_work_at_once_and_follow_the_new_ranking(tab, server):
    detect(tab, server)
    expect(tab.locator(OPEN)).to_be_focused()
    tab.keyboard.press("a")
    expect(tab.locator("#marked")).to_contain_text("Finding 1 ")
    expect(tab.locator(f"{OPEN} b")).to_have_text("2.")
    tab.keyboard.press("z")
    expect(tab.locator(f"{OPEN} b")).to_have_text("1.")
    expect(tab.locator("#findings [data-verdict][aria-pressed=true]")).to_have_count(0)

    tab.locator(ROWS).first.click()
    marks = {}
    for key in "faff":
        scores = rb.detect(ORDERS, verdicts=marks or None).rows["anomaly_score"]
        row = next(row for row in scores.arg_sort(descending=True) + 1 if row not in marks)
        expect(tab.locator(f'{ROWS}[data-row="{row}"]')).to_be_focused()
        tab.keyboard.press(key)
        marks[row] = key == "a"
    expect(tab.locator(f'{ROWS}[data-row="{row}"]')).to_have_count(0)
    tab.keyboard.press("z")
    expect(tab.locator(f'{ROWS}[data-row="{row}"]')).to_be_focused()


def test_a_mark_that_was_not_saved_is_not_shown_as_saved(tab, server):
    detect(tab, server, method="iforest")
    tab.evaluate("() => { window.fetch = () => Promise.reject(new TypeError()); }")
    tab.locator(ROWS).first.focus()
    tab.keyboard.press("a")
    expect(tab.locator("#marked")).to_contain_text("Not saved. The workbench is not answering")
    expect(tab.locator("[data-verdict][aria-pressed=true]")).to_have_count(0)
    expect(tab.locator(ROWS).first).to_be_focused()


def test_downloads_and_the_command_follow_marks_whatever_the_method(tab, server, tmp_path):
    table = pl.read_csv(ORDERS)[:200].with_columns(Row=pl.int_range(200) % 7)
    pl.concat([table, table[3]]).write_csv(path := tmp_path / "a.csv")
    run = detect(tab, server, path, method="iforest", threshold="0.99")
    tab.get_by_label("Filter").fill("A-00004")
    expect(tab.locator(ROWS)).to_have_count(2)
    for row, verdict in ((4, "Anomaly"), (201, "Fine")):
        tab.locator(f'{ROWS}[data-row="{row}"]').get_by_role("button", name=verdict).click()
    expect(tab.locator("#takeaway")).to_contain_text("2 verdicts")
    expect(tab.locator("#flagged strong")).to_have_text("1")
    expect(tab.locator("#takeaway pre").first).to_contain_text("--verdicts verdicts.csv")
    verdicts = download(tab, "Download verdicts.csv", tmp_path / "verdicts.csv")
    assert verdicts.read_text().splitlines()[1:] == ["4,A-00004,anomaly", "201,A-00004,fine"]
    again = rb.detect(path, method="iforest", threshold=0.99, verdicts=verdicts).rows
    assert again["anomaly_flag"].arg_true().to_list() == [3]
    assert_frame_equal(server.rows(run), again)


def test_a_filter_is_read_as_its_column_was(tab, server, tmp_path):
    lines = [f'{n % 28 + 1:02}/0{n // 28 + 5}/2026,"{n * 20:,}.50"' for n in range(56)]
    (tmp_path / "a.csv").write_text("\n".join(["day,paid", *lines]))
    detect(tab, server, tmp_path / "a.csv", method="gaussian")
    for column, text, shown in (
        ("paid", "> 1,000", "of 6"),
        ("day", ">= 01/06/2026", "of 28"),
        ("day", "> soon", '"soon" can\'t be read as a date'),
        ("any", "03/06/2026", "1 to 1 of 1"),
        ("any", "> 5", "choose a column"),
    ):
        tab.get_by_label("In column").select_option(label=column)
        tab.get_by_label("Filter").fill(text)
        expect(tab.locator("#rows").get_by_role("status")).to_contain_text(shown)


def test_a_sheet_keeps_its_row_numbers_and_its_booleans(tab, server, tmp_path):
    orders = pl.read_csv(ORDERS)[:200].with_columns(paid=pl.int_range(200) % 3 == 0)
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "Orders of the year")
        for at, cells in enumerate([orders.columns, *orders.rows()], 3):
            sheet.write_row(at, 0, cells)
    detect(tab, server, path, method="gaussian")
    expect(tab.locator("#row-panel h2")).to_contain_text("Sheet row 145 (A-00141)")
    first = tab.locator(ROWS).first
    first.get_by_role("button", name="Anomaly").click()
    expect(tab.locator("#takeaway")).to_contain_text("1 verdict")
    expect(first.locator("td:nth-child(4), td:nth-child(5)")).to_have_text(["145", "A-00141"])
    saved = pl.read_excel(download(tab, "Download as Excel", tmp_path / "out.xlsx"))
    assert saved["paid"].equals(orders["paid"], check_dtypes=True)


def test_every_row_has_its_whole_reason_beside_several_columns(tab, server):
    detect(tab, server, method="iforest")
    reasons = rb.detect(ORDERS, method="iforest", top=25).preview()["anomaly_reasons"]
    expect(tab.locator("#rows .why")).to_have_text(reasons.to_list())
    edge = tab.locator("#rows .scroll").evaluate("each => each.getBoundingClientRect().right")
    fits = "(all, edge) => all.filter(each => each.getBoundingClientRect().right <= edge).length"
    assert tab.locator("#rows .why div").evaluate_all(fits, edge) == 25
    assert tab.locator("#rows th").evaluate_all(fits, edge) >= 8


def test_a_tuned_matrix_says_which_rows_it_counts(tab, server, tmp_path):
    orders = pl.read_csv(ORDERS)[:400].with_columns(late=pl.col("delivery_days") > 5)
    orders.write_csv(path := tmp_path / "a.csv")
    detect(tab, server, path, method="gaussian", label="late", tune="on")
    expect(tab.locator(".confusion caption")).to_contain_text("kept aside to test the threshold")
    counts = rb.detect(path, method="gaussian", label="late", tune=True).metrics["confusion_matrix"]
    expect(tab.locator(".confusion tbody td").last).to_have_text(str(counts["true_negatives"]))


@pytest.mark.parametrize(
    ("job", "choices"),
    [
        ("detect", {"method": "gaussian"}),
        ("classify", {"method": "c45", "target": "region", "folds": "2"}),
    ],
)
def test_apply_shows_drift_first(tab, server, tmp_path, job, choices):
    new = pl.read_csv(example_path("orders_next_month.csv"))
    new.with_columns(pl.col("delivery_days") * 24).write_csv(tmp_path / "new.csv")
    run = server.finish(job, server.upload(), **choices)
    show(tab, server, applied(server, run, tmp_path / "new.csv"))
    expect(tab.locator("#findings li").first).to_contain_text("drift delivery_days is about")
    expect(tab.locator("[data-verdict]")).to_have_count(0)
    assert tab.locator("#findings").bounding_box()["y"] < 400
    if job == "detect":
        expect(tab.locator("#rows th").first).to_have_text("Rank in training")


def test_an_episode_opens_its_timeline(tab, server, tmp_path):
    hours = np.arange(24 * 30)
    load = 50 + 10 * np.sin(hours * np.pi / 12) + np.random.default_rng(0).normal(size=len(hours))
    load[400:420] += 40
    times = [dt.datetime(2026, 1, 1) + dt.timedelta(hours=int(hour)) for hour in hours]
    pl.DataFrame({"time": times, "load": load.round(2)}).write_csv(tmp_path / "a.csv")
    detect(tab, server, tmp_path / "a.csv", method="gaussian")
    if not tab.locator(OPEN, has_text="episode").count():
        tab.locator("#findings [data-open]", has_text="episode").first.click()
    expect(tab.locator(f"{OPEN} .chart svg")).to_be_visible()
    tab.locator(OPEN).get_by_role("button", name="Next").click()
    expect(tab.locator(OPEN)).to_contain_text("Its rows 9 to 16")


def test_findings_page_and_a_stale_one_cannot_be_marked(tab, server, tmp_path):
    orders = pl.read_csv(ORDERS)[:500]
    pl.concat([orders, orders[:25]]).write_csv(tmp_path / "a.csv")
    run = detect(tab, server, tmp_path / "a.csv", method="gaussian")
    tab.get_by_role("button", name="duplicate 25").click()
    for shown in ("11 to 20", "21 to 25"):
        tab.locator("[data-key=findings-next]").click()
        expect(tab.locator("#findings")).to_contain_text(f"Findings {shown} of 25")
    gone = tab.locator(OPEN).get_attribute("data-finding")
    tab.keyboard.press("f")
    expect(tab.locator("#findings")).to_contain_text("Findings 21 to 24 of 24")
    answer = server.client.post(f"{run}/verdicts", json={"finding": gone, "verdict": "anomaly"})
    assert "has changed" in answer.text


def test_findings_stay_text_and_fit_a_phone(tab, server, tmp_path):
    markup = "\"'><img class=injected src=x>"
    orders = pl.read_csv(ORDERS)[:200].with_columns(order_id=markup + pl.col("order_id"))
    orders.rename({"quantity": markup}).write_csv(tmp_path / "a.csv")
    tab.set_viewport_size({"width": 375, "height": 700})
    detect(tab, server, tmp_path / "a.csv", method="gaussian")
    expect(tab.locator(f"{OPEN} th", has_text=markup)).to_be_visible()
    assert tab.locator(".injected").count() == 0
    assert tab.evaluate("document.documentElement.scrollWidth") <= 375


def test_a_reason_cites_a_marked_row_by_its_line(tab, server, tmp_path):
    numbers = np.random.default_rng(0).normal(size=(600, 4))
    numbers[:12, :2] = numbers[:12, :2] / 5 + 2.5
    pl.DataFrame(numbers.round(3), list("abcd")).write_csv(path := tmp_path / "a.csv")
    run = server.finish("detect", server.upload(path))
    server.post(f"{run}/verdicts", row=3, verdict="anomaly")
    show(tab, server, run)
    expect(tab.locator("#rows")).to_contain_text("resembles line 4, which was marked")


def test_long_headings_wrap_to_leave_room_for_data(tab, server, tmp_path):
    names = [f"ORIGINAL GROSS AMT {number}" for number in range(6)]
    numbers = np.random.default_rng(0).normal(size=(60, 6)).round(2)
    pl.DataFrame(numbers, names).write_csv(path := tmp_path / "a.csv")
    detect(tab, server, path, method="gaussian")
    edge = tab.locator("#rows .scroll").evaluate("each => each.getBoundingClientRect().right")
    fits = "(all, edge) => all.filter(each => each.getBoundingClientRect().right <= edge).length"
    assert tab.locator("#rows th", has_text="GROSS").evaluate_all(fits, edge) >= 4
