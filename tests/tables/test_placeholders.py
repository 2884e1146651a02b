import numpy as np
import polars as pl
import pytest

import rarebird as rb
from rarebird.tables.parts import plan_parts, read_parts
from rarebird.tables.read import load_table
from tests.support import run_cli


def weather(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    return {
        "temp": rng.normal(15, 6, n_rows).round(1),
        "wind": rng.uniform(0, 12, n_rows).round(1),
        "dust": rng.integers(5, 40, n_rows).astype(float),
    }


def coded(columns, code, rows, names=("temp",)):
    columns = {name: cells.copy() for name, cells in columns.items()}
    for name in names:
        columns[name][rows] = code
    return pl.DataFrame(columns).fill_nan(None)


def warnings_of(table):
    return [note for note in table.notes if note.kind == "missing-value-code"]


@pytest.mark.parametrize("code", [-999, -200, 9999, 99.9, -99.9, -9999, 999.9, -32768, 1e20])
@pytest.mark.parametrize(("n_rows", "share"), [(60, 0.1), (900, 0.02), (900, 0.85)])
def test_a_recurring_placeholder_reads_as_a_blank_would(code, n_rows, share, load):
    rng = np.random.default_rng(n_rows)
    clean, rows = weather(n_rows), rng.permutation(n_rows)[: int(share * n_rows)]
    frame, blanked = coded(clean, code, rows), coded(clean, np.nan, rows)
    for table in (
        load(frame.write_csv()),
        load(frame.write_csv(separator=";", decimal_comma=True)),
        load_table(frame),
    ):
        assert table.values.equals(blanked)
        assert table.rows["temp"].to_list() == frame["temp"].to_list()
        assert [note.level for note in warnings_of(table)] == ["warning"]
    assert load_table(frame.cast(pl.Float32)).values["temp"].null_count() == len(rows)


@pytest.mark.parametrize("start", [0, 700, 1470])
def test_a_run_of_placeholders_is_found_anywhere_and_in_parts(start, tmp_path, small_blocks):
    rows, path = slice(start, start + 30), tmp_path / "t.csv"
    frame = coded(weather(1500), -200, rows, ("temp", "dust"))
    frame[900, "temp"] = -5000.0
    frame.write_csv(path)
    table, plan = load_table(path), plan_parts(path)
    assert len(plan.parts) > 3
    assert table.values.null_count().row(0) == (30, 0, 30)
    assert read_parts(plan.parts).values.equals(table.values)
    assert plan.schema == table.schema
    assert warnings_of(plan) == warnings_of(table)


@pytest.mark.parametrize("n_slips", [1, 2, 3])
def test_a_few_slips_stay_for_detect_to_find(n_slips):
    rows = [17, 600, 1200][:n_slips]
    result = rb.detect(coded(weather(1500), -999, rows))
    assert result.rows["anomaly_flag"].gather(rows).all()
    assert not warnings_of(result)


def innocents():
    rng = np.random.default_rng(0)
    gains = np.where(rng.random(900) < 0.8, 0, rng.lognormal(8.5, 0.8, 900).clip(0, 41_000).round())
    yield "top-code", np.r_[gains, [99_999] * 20]
    yield "age", np.r_[rng.integers(18, 95, 900), [99] * 20]
    yield "capped", rng.lognormal(6, 1, 900).round().clip(0, 999)
    yield "item", rng.choice([9.99, 19.99, 29, 49, 99, 199, 999], 900)
    yield "amount", np.r_[rng.uniform(20, 900, 900).round(2), [9999] * 20]
    yield "Betrag", np.r_[rng.uniform(5, 60, 900).round(2), [-200] * 20]
    yield "quantity", np.r_[rng.integers(1, 10, 900), [96] * 20]
    yield "zeros", np.r_[rng.normal(120, 10, 900), [0] * 50]
    yield "frost", rng.integers(-9, 25, 900)
    yield "mild", rng.integers(-1, 35, 900)
    yield "vote", rng.integers(-1, 2, 900)
    yield "uptime", np.r_[rng.uniform(99, 99.4, 900).round(2), [99.9] * 50]
    yield "longitude", np.r_[rng.uniform(-98, -96, 900).round(1), [-99.9] * 50]


@pytest.mark.parametrize(("name", "cells"), list(innocents()), ids=dict(innocents()))
def test_real_values_stay(name, cells):
    assert load_table(pl.DataFrame({name: cells})).values[name].null_count() == 0


def test_a_family_of_survey_codes_and_an_odd_code_that_columns_share():
    rng = np.random.default_rng(0)
    answers = np.r_[rng.integers(0, 11, 300), [97] * 6, [98] * 9, [99] * 12]
    assert load_table(pl.DataFrame({"q": answers})).values["q"].max() == 10
    names = ("temp", "wind", "dust")
    table = load_table(coded(weather(300), -273.15, slice(9), names))
    assert table.values.null_count().row(0) == (9, 9, 9)


def test_codes_beside_a_wide_range_and_beside_each_other():
    wide = np.random.default_rng(0).lognormal(6.5, 0.4, 300).round()
    assert load_table(pl.DataFrame({"co": np.r_[wide, [-200] * 9]})).values["co"].min() > 0
    both = np.r_[weather(300)["temp"], [-99] * 9, [999] * 9]
    assert load_table(pl.DataFrame({"t": both})).values["t"].null_count() == 18


def test_named_codes_may_be_numbers_or_words(load):
    lines = ["3,Refused,2024-01-05,a", "0,4.5,refused,b", "5,0.0,2024-01-07,REFUSED"] * 2
    table = load("\n".join(["n,x,day,kind", *lines]), missing=[0, "refused"])
    assert [column.role for column in table.schema.columns] == ["number"] * 2 + ["date", "category"]
    assert table.values.null_count().row(0) == (2, 4, 2, 2)
    assert table.rows.row(0)[1] == "Refused"
    assert table.rows.row(1)[::2] == (0, "refused")
    assert table.rows["kind"][2] == "REFUSED"
    assert "stray-cells" not in [note.kind for note in table.notes]


def test_the_guess_can_be_turned_off_and_a_code_named(tmp_path):
    path = tmp_path / "t.csv"
    coded(weather(100), -999, slice(10)).write_csv(path)
    assert "-999 to" in run_cli("inspect", path, "--no-guess-missing").out
    assert "-999 to" not in run_cli("inspect", path, "--no-guess-missing", "--missing", "-999").out


def test_a_saved_model_blanks_even_one_cell_with_its_code(tmp_path):
    clean, path = weather(200), tmp_path / "m.rbm"
    rb.detect(coded(clean, -999, slice(20)), save=path)
    with_code, with_blank = (rb.apply(path, coded(clean, c, 0)[:3]).rows for c in (-999, np.nan))
    assert with_code["anomaly_score"].equals(with_blank["anomaly_score"])
    assert with_code["temp"][0] == -999
