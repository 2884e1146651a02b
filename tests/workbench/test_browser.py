"""From upload to download in Chromium. The `page` fixture fails on any console error."""

import re

import polars as pl
import pytest
from playwright.sync_api import expect
from polars.testing import assert_frame_equal

import rarebird as rb
from rarebird.core.examples import example_path
from tests.workbench.support import ENDLESS, ORDERS

# The first run of a job compiles its kernels.
PATIENCE = 120_000


@pytest.fixture
def tab(page, server):
    page.set_default_timeout(PATIENCE)
    expect.set_options(timeout=PATIENCE / 4)
    page.goto(server.link)
    return page


def open_table(tab, file):
    tab.get_by_label("Choose a file").set_input_files(file)
    tab.wait_for_url("**/files/*")


def job_form(tab, title):
    return tab.get_by_role("form", name=title)


def run(tab, job):
    before = tab.url
    tab.get_by_role("button", name=f"Run {job}").click()
    finished(tab, before)


def finished(tab, before):
    tab.wait_for_url(lambda url: url != before and "/runs/" in url)
    tab.wait_for_selector("#rows, .job.chosen")
    tab.wait_for_load_state()


def download(tab, name):
    with tab.expect_download() as started:
        tab.get_by_role("link", name=name, exact=True).click()
    return started.value.path()


def downloaded_rows(tab):
    return pl.read_parquet(download(tab, "Download as Parquet"))


def expect_ranking(tab, result):
    top = result.rows["anomaly_score"].arg_sort(descending=True)[:25]
    keys = tab.locator("#rows tbody").get_by_role("cell", name=re.compile(r"^A-\d+$"))
    expect(keys).to_have_text(result.rows["order_id"][top].to_list())


def expect_chart(tab, title):
    expect(tab.locator("figure", has_text=title).locator(".chart svg").first).to_be_visible()


@pytest.fixture
def labelled(tmp_path):
    orders = pl.read_csv(ORDERS).with_columns(large=(pl.col("quantity") > 60).cast(pl.Int8))
    orders.write_csv(tmp_path / "labelled.csv")
    return tmp_path / "labelled.csv"


def test_detect_from_upload_to_download_and_apply(tab, labelled):
    open_table(tab, labelled)
    tab.get_by_label("Role of warehouse").select_option("ignore")
    form = job_form(tab, "Detect")
    form.get_by_label("Label column").select_option("large")
    form.get_by_text("Detect settings").click()
    form.get_by_label("Method").select_option("iforest")
    form.get_by_label("Trees").fill("50")
    form.get_by_label("Sample size").fill("64")
    run(tab, "detect")
    params = {"n_estimators": 50, "max_samples": 64}
    options = {"method": "iforest", "label": "large", "ignore": ["warehouse"], "params": params}
    found = rb.detect(labelled, **options)
    expect_ranking(tab, found)
    expect_chart(tab, "ROC curve")

    tab.locator("#rows").get_by_role("button", name="Next").click()
    expect(tab.get_by_text("Rows 26 to 50 of 2,000")).to_be_visible()
    for order in ("ascending", "descending"):
        tab.locator("#rows").get_by_role("button", name="quantity").click()
        expect(tab.locator("#rows th", has_text="quantity")).to_have_attribute("aria-sort", order)
    tab.get_by_label("Filter").fill("leeds")
    leeds = found.rows.with_row_index("row", 1).filter(warehouse="Leeds")
    expect(tab.get_by_text(f"Rows 1 to 25 of {leeds.height}")).to_be_visible()
    tab.reload()
    largest = leeds.sort("quantity", "anomaly_score").row(-1, named=True)
    tab.locator("#rows").get_by_role("cell", name=largest["order_id"], exact=True).click()
    expect(tab.locator("#row-panel h2")).to_contain_text(f"Line {largest['row'] + 1}")
    expect(tab.locator("#row-panel .place")).to_have_count(len(found.model.columns))

    tab.get_by_label("Threshold").press("End")
    expect(tab.locator("#flagged strong")).to_have_text("0")
    tab.get_by_label("Flag scores above").fill("0.58")
    found = rb.detect(labelled, threshold=0.58, **options)
    expect(tab.locator("#flagged strong")).to_have_text(str(found.metrics["flagged"]))
    counts = [f"{count:,}" for count in found.score_summary.evaluation.confusion.counts.ravel()]
    expect(tab.locator(".confusion tbody td")).to_have_text(counts)
    tab.keyboard.press("Enter")
    expect(tab.locator("#summary")).to_have_text(found.summary)

    assert_frame_equal(downloaded_rows(tab), found.rows)
    assert pl.read_excel(download(tab, "Download as Excel")).shape == found.rows.shape
    assert found.summary in download(tab, "Download report").read_text()
    model, new = rb.load(download(tab, "Download model")), example_path("orders_next_month.csv")
    before = tab.url
    tab.get_by_label("New file").set_input_files(new)
    tab.get_by_role("button", name="Apply the model").click()
    finished(tab, before)
    applied = rb.apply(model, new)
    expect_ranking(tab, applied)
    assert_frame_equal(downloaded_rows(tab), applied.rows)


def test_verdicts_by_mouse_and_keyboard_rank_the_rest_again(tab):
    tab.get_by_role("button", name="Orders").click()
    run(tab, "detect")
    lines = tab.locator("#rows tbody")

    def press(key):
        """Press a key, and return the row that had the focus."""
        row = int(tab.locator("tbody:focus").get_attribute("data-row"))
        tab.keyboard.press(key)
        expect(tab.locator(f'tbody:focus:not([data-row="{row}"])')).to_be_visible()
        return row

    expect(tab.locator("#findings li").first).to_be_focused()
    lines.first.focus()
    first, second, third = map(press, ("a", "ArrowDown", "f"))
    marks = {first: True, third: False}
    expect_ranking(tab, rb.detect(ORDERS, verdicts=marks))
    tab.locator(f'tbody[data-row="{second}"]').get_by_role("button", name="Fine").click()
    expect_ranking(tab, rb.detect(ORDERS, verdicts=marks | {second: False}))
    tab.get_by_role("button", name="Undo").click()
    found = rb.detect(ORDERS, verdicts=marks)
    expect_ranking(tab, found)

    tab.reload()
    expect_ranking(tab, found)
    tab.get_by_label("Show").select_option("marked fine")
    expect(tab.locator("#rows td:nth-child(4)")).to_have_text([str(third + 1)])
    expect(lines.get_by_role("button", pressed=True)).to_have_text("Fine")
    tab.get_by_role("link", name="Charts").click()
    expect_chart(tab, "How the scores are spread")
    assert_frame_equal(downloaded_rows(tab), found.rows)

    address = tab.url.partition("?")[0]
    tab.get_by_role("button", name="Delete this run").click()
    tab.get_by_role("button", name="Yes, delete").click()
    expect(tab.get_by_role("heading", name="Your runs")).to_be_visible()
    assert tab.request.get(address).status == 404


def test_a_sweep_is_cancelled_then_run_again(tab, labelled):
    open_table(tab, labelled)
    tab.get_by_text("Sweep settings").click()
    tab.get_by_label("Repeats").fill(ENDLESS["repeats"])
    tab.get_by_role("button", name="Run sweep").click()
    expect(tab.get_by_role("status")).to_contain_text("Sweeping")
    tab.get_by_role("button", name="Cancel").click()
    expect(tab.get_by_text("This run was cancelled")).to_be_visible()
    expect(tab.get_by_label("Repeats")).to_have_value(ENDLESS["repeats"])
    for label, value in (("Repeats", "2"), ("Forest sizes", "10,20"), ("Rows per tree", "16")):
        tab.get_by_label(label).fill(value)
    run(tab, "sweep")
    expect_chart(tab, "The grid")
    expect_chart(tab, "ROC curve")
    swept = rb.sweep(labelled, label="large", repeats=2, trees=[10, 20], sample_size=16)
    assert_frame_equal(downloaded_rows(tab), swept.rows)


def test_classify_from_upload_to_download(tab):
    students = example_path("students.csv")
    open_table(tab, students)
    job_form(tab, "Classify").get_by_text("Classify settings").click()
    tab.get_by_label("Cross-validation folds").fill("2")
    run(tab, "classify")
    expect_chart(tab, "How the methods compare")
    expect_chart(tab, "Confusion matrix")
    expect(tab.get_by_role("heading", name="Rules")).to_be_visible()
    root, branch = tab.locator(".rb-tree summary").all()[:2]
    root.click()
    expect(branch).to_be_hidden()
    root.click()
    expect(branch).to_be_visible()

    saved = download(tab, "Download model")
    model = rb.load(saved)
    student = pl.read_csv(students).head(1).drop("outcome")
    for name, cell in student.row(0, named=True).items():
        tab.locator("#try").get_by_label(name, exact=True).select_option(cell)
    tab.get_by_role("button", name="Predict", exact=True).click()
    predicted = rb.apply(model, student).rows.row(0, named=True)
    expect(tab.locator("#prediction strong")).to_have_text(predicted["predicted"])
    chance = predicted[f"probability_{predicted['predicted']}"]
    expect(tab.locator("#prediction")).to_contain_text(f"{chance:.1%}")
    assert pl.read_csv(download(tab, "Download results (CSV)"))["predicted"].count() == 164
    assert download(tab, re.compile("^SQL")).read_text().strip() == rb.export(model, "sql").text

    tab.get_by_role("link", name="rarebird").click()
    open_table(tab, students)
    tab.get_by_label("Saved model").set_input_files(saved)
    run(tab, "apply")
    assert_frame_equal(downloaded_rows(tab), rb.apply(model, students).rows)


def test_forecast_from_upload_to_download(tab):
    cases, districts = map(example_path, ("outbreak/cases.csv", "outbreak/districts.geojson"))
    open_table(tab, cases)
    tab.get_by_label("Map of the areas").set_input_files(districts)
    tab.get_by_text("Forecast settings").click()
    tab.get_by_label("Past forecasts to test").fill("2")
    run(tab, "forecast")
    outlook = rb.forecast(cases, map=districts, backtest=2)
    tab.get_by_label("Horizon").select_option(index=2)
    expect(tab.locator("#map h3")).to_have_text(f"{outlook.rows['period'].max():%B %Y}")
    expect(tab.locator("#map .chart[data-drawn]")).to_be_visible()
    tab.locator('#map path[aria-label*="Dunmere"]').click()
    expect(tab.locator("#fan h3")).to_have_text("Dunmere")
    expect(tab.locator("#fan svg")).to_be_visible()
    assert_frame_equal(downloaded_rows(tab), outlook.rows)
    assert pl.read_csv(download(tab, "Download backtest")).height == outlook.backtest.height

    tab.get_by_role("link", name="Change settings").click()
    tab.get_by_label("Use districts.geojson").uncheck()
    run(tab, "forecast")
    area = tab.locator("#map button").nth(3)
    area.click()
    expect(tab.locator("#fan h3")).to_have_text(area.inner_text())


def test_each_disease_has_its_own_outlook(tab, tmp_path):
    cases = pl.read_csv(example_path("outbreak/cases.csv"))
    rare = cases.filter(pl.col("district") == "Dunmere").with_columns(disease=pl.lit("Zika's"))
    pl.concat([cases.with_columns(disease=pl.lit("Dengue")), rare]).write_csv(tmp_path / "two.csv")
    open_table(tab, tmp_path / "two.csv")
    tab.get_by_text("Forecast settings").click()
    tab.get_by_label("Past forecasts to test").fill("2")
    tab.get_by_label("Forecast each value of").select_option("disease")
    run(tab, "forecast")
    tab.locator("#part").select_option("Zika's")
    expect(tab.locator("#map button")).to_have_text(["Dunmere"])
    expect(tab.locator("#fan h3")).to_have_text("Dunmere")
    tab.locator("#part").select_option("Dengue")
    expect(tab.locator("#area option")).to_have_count(cases["district"].n_unique())
    assert set(downloaded_rows(tab)["disease"]) == {"Dengue", "Zika's"}


def test_faults_are_shown_beside_the_form_with_the_choices_kept(tab, tmp_path):
    path = tmp_path / "visits.csv"
    path.write_bytes(b"1" * 2_000_001)
    tab.get_by_label("Choose a file").set_input_files(path)
    expect(tab.locator("#drop").get_by_role("alert")).to_contain_text("limit of 2 MB")

    path.write_text(
        "day,n\n" + "".join(f"0{n % 9 + 1}/0{n % 5 + 1}/2024,{n % 7}\n" for n in range(30))
    )
    open_table(tab, path)
    expect(tab.get_by_role("alert").first).to_contain_text(
        'no other row settles it. Choose "Date order: dmy" or "Date order: mdy".'
    )
    tab.get_by_label("Date order").select_option("dmy")
    tab.get_by_role("button", name="Read the file again").click()

    form = job_form(tab, "Detect")
    form.get_by_text("Detect settings").click()
    form.get_by_label("Method").select_option("iforest")
    form.get_by_label("Trees").fill("-5")
    run(tab, "detect")
    with pytest.raises(rb.InputError) as failed:
        rb.detect(path, method="iforest", params={"n_estimators": -5}, date_order="dmy")
    expect(form.get_by_role("alert")).to_have_text(
        str(failed.value).replace("`", "").replace("n_estimators", '"Trees"')
    )
    expect(form.get_by_label("Method")).to_have_value("iforest")
    expect(form.get_by_label("Trees")).to_have_value("-5")


def test_names_and_cells_stay_text_and_pages_fit_a_phone(tab):
    markup = "\"'><img class=injected src=x>"
    rows = range(60)
    columns = {f"{markup}n": [n % 5 + 900 * (n == 7) for n in rows]}
    columns |= {f"{markup}{m}": [f"{markup}{n % m}" for n in rows] for m in (4, 2)}
    content = pl.DataFrame(columns).write_csv()
    tab.set_viewport_size({"width": 375, "height": 700})

    def check():
        expect(tab.get_by_text(markup).first).to_be_visible()
        expect(tab.locator(".chart:not([data-drawn])")).to_have_count(0)
        assert tab.locator(".injected").count() == 0
        assert tab.evaluate("document.documentElement.scrollWidth") <= 375
        unlabelled = (
            "all => all.filter(c => !c.labels.length && !c.ariaLabel).map(c => c.outerHTML)"
        )
        assert tab.locator("input:not([type=hidden]), select").evaluate_all(unlabelled) == []

    carry = """([text, name]) => {
        const carried = new DataTransfer();
        carried.items.add(new File([text], name));
        return carried;
    }"""
    dropped = tab.evaluate_handle(carry, [content, f"{markup}.csv"])
    tab.dispatch_event("#drop", "drop", {"dataTransfer": dropped})
    tab.wait_for_url("**/files/*")
    check()
    run(tab, "detect")
    tab.locator("#rows tbody td").first.click()
    expect(tab.locator("#row-panel")).to_contain_text(f"{markup}n")
    check()
    tab.get_by_role("link", name=markup).click()
    form = job_form(tab, "Classify")
    form.get_by_text("Classify settings").click()
    form.get_by_label("Method").select_option("c45")
    run(tab, "classify")
    tab.get_by_role("button", name="Predict", exact=True).click()
    expect(tab.locator("#prediction strong")).to_contain_text(markup)
    check()
    tab.get_by_role("link", name="rarebird").click()
    check()
