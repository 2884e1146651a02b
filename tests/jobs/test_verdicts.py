import polars as pl
import pytest
from polars.testing import assert_frame_equal

import rarebird as rb
from rarebird.core.examples import example_path
from rarebird.jobs.detect.verdicts import verdicts_table
from rarebird.tables.write import write_table

ORDERS = pl.read_csv(example_path("orders.csv")).head(300)


@pytest.mark.parametrize("method", ["auto", "iforest", "gaussian"])
@pytest.mark.parametrize("rule", [{}, {"threshold": 1e9}, {"threshold": -1e9}], ids=str)
def test_flags_follow_verdicts_even_between_copies(method, rule):
    table = pl.concat([ORDERS, ORDERS[4]])
    verdicts = {5: True, 141: False, 20: True, 301: False}
    rows = rb.detect(table, method=method, verdicts=verdicts, **rule).rows
    marked = rows[[row - 1 for row in verdicts]]
    assert marked["anomaly_flag"].to_list() == list(verdicts.values())
    assert marked["anomaly_verdict"].to_list() == ["anomaly", "fine"] * 2
    assert rows["anomaly_verdict"].count() == 4
    assert method != "auto" or rows["anomaly_rank"][4] < 20


def test_a_streamed_file_follows_verdicts_but_new_rows_do_not(tmp_path):
    ORDERS.write_csv(path := tmp_path / "a.csv")
    options = {"method": "gaussian", "verdicts": {5: True, 141: False}}
    whole = rb.detect(path, **options)
    assert_frame_equal(rb.detect(path, stream=True, **options).rows, whole.rows)
    applied = rb.apply(whole.model, path).rows
    assert "anomaly_verdict" not in applied.columns
    assert not applied["anomaly_flag"][4]


def test_a_finding_marked_fine_is_left_out_and_a_mark_makes_none():
    before = rb.detect(ORDERS).findings["rows"].to_list()
    after = rb.detect(ORDERS, verdicts=dict.fromkeys(before[0], False))
    assert not set(before[0]) & {*after.findings["rows"].explode(), *after.cells["row"]}
    assert [5] not in rb.detect(ORDERS, verdicts={5: True}).findings["rows"].to_list()


@pytest.mark.parametrize("name", ["Row", "row", "verdict"])
@pytest.mark.parametrize("has_key", [True, False])
def test_a_table_of_verdicts_is_read_back_whatever_the_data_calls_its_columns(
    name, has_key, tmp_path
):
    table = ORDERS.with_columns(
        (pl.int_range(300) % 9).alias(name), order_id="=" + pl.col("order_id")
    )
    table = pl.concat([table, table[4]]).drop([] if has_key else "order_id")
    schema = rb.detect(table, method="gaussian").model.schema
    verdicts = {5: True, 7: False}
    keys = table["order_id"] if has_key else None
    write_table(verdicts_table(verdicts, schema, keys), path := tmp_path / "verdicts.csv")
    found = rb.detect(table, method="gaussian", verdicts=path)
    assert found.model.verdicts == verdicts


def test_a_column_row_holds_numbers_though_the_data_has_a_column_named_alike():
    table = ORDERS.drop("order_id").with_columns(Row=pl.int_range(300) % 9)
    verdicts = pl.DataFrame({"row": [5], "verdict": ["anomaly"]})
    assert rb.detect(table, method="gaussian", verdicts=verdicts).model.verdicts == {5: True}


def test_new_verdicts_in_an_output_add_to_its_earlier_ones():
    rows = rb.detect(ORDERS, method="gaussian", verdicts={5: True, 6: True}).rows
    rows = rows.with_columns(verdict=pl.when(pl.int_range(300).is_in([5, 6])).then(pl.lit("fine")))
    found = rb.detect(ORDERS, method="gaussian", verdicts=rows.reverse())
    assert found.model.verdicts == {5: True, 6: False, 7: False}


def test_a_cell_that_drift_explains_is_not_called_blank():
    model = rb.detect(example_path("orders.csv")).model
    new = pl.read_csv(example_path("orders_next_month.csv")).with_columns(
        pl.col("unit_price") * 100
    )
    reasons = rb.apply(model, new).rows["anomaly_reasons"].drop_nulls()
    assert len(reasons) >= 20
    assert not reasons.str.contains("blank|no cell stands out").any()
