"""rarebird among other libraries: pandas, Arrow, DuckDB's files, sparse matrices and notebooks."""

import html
from datetime import date

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from jupyter_client.manager import start_new_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import rarebird as rb
from tests.support import ROOT

ORDERS = ROOT / "examples/orders.csv"


@pytest.fixture(scope="module")
def orders():
    return rb.read_table(ORDERS).head(400)


@pytest.fixture(scope="module")
def model(orders):
    return rb.detect(orders, method="iforest").model


def test_pandas_users_get_their_rows_back_with_their_index():
    frame = pd.read_csv(ORDERS, nrows=400, dtype={"region": "category"}).set_index("order_id")
    rows = rb.detect(frame, method="iforest").to_pandas()
    pd.testing.assert_frame_equal(rows[frame.columns], frame)
    assert rows["anomaly_score"].idxmax() == "A-00141"
    filtered = rb.detect(frame, method="iforest", where="region=North")
    assert filtered.to_pandas().index.equals(frame.index[frame["region"] == "North"])
    assert list(filtered.to_pandas(filtered.findings).columns) == filtered.findings.columns


def test_a_pandas_frame_that_is_changed_afterwards_keeps_its_own_scores():
    frame = pd.read_csv(ORDERS, nrows=400, index_col="order_id")
    found = rb.detect(frame, method="iforest")
    before = found.to_pandas()
    frame.index = frame.index[::-1]
    frame["checked"] = True
    pd.testing.assert_frame_equal(found.to_pandas(), before)


def test_a_delta_table_is_not_read_with_its_stale_files(orders, model, tmp_path):
    for folder in ("_delta_log", "year=2025"):
        (tmp_path / folder).mkdir()
    for name in ("replaced", "current"):
        orders.write_parquet(tmp_path / "year=2025" / f"{name}.parquet")
    for job in (rb.inspect, lambda path: rb.apply(model, path)):
        with pytest.raises(rb.InputError, match="Delta Lake"):
            job(tmp_path)


def test_a_table_beside_partitions_is_not_passed_over(orders, model, tmp_path):
    (tmp_path / "year=2025").mkdir()
    orders.write_parquet(tmp_path / "year=2025" / "0.parquet")
    orders.write_csv(tmp_path / "late.csv")
    with pytest.raises(rb.InputError, match=r"late\.csv"):
        rb.apply(model, tmp_path)


@pytest.mark.parametrize("name", ["000000_0", "0.PARQUET", "late/0.parq", "link=1/0.parquet"])
def test_no_file_of_a_partition_is_passed_over(orders, tmp_path, name):
    first, second = (tmp_path / "hive" / f"year={year}" for year in (2024, 2025))
    for folder in (first, second / "_temporary", tmp_path / "elsewhere"):
        folder.mkdir(parents=True)
    if name.startswith("link"):
        first = first / "link=0"
        (second / "link=1").symlink_to(tmp_path / "elsewhere")
    orders[:100].write_parquet(first / "0.parquet", mkdir=True)
    orders[100:].write_parquet(second / name, mkdir=True)
    orders.write_parquet(second / "_temporary/0.parquet")
    (second / "_SUCCESS").touch()
    assert rb.read_table(tmp_path / "hive")["order_id"].equals(orders["order_id"])
    orders.write_csv(second / "more.csv")
    with pytest.raises(rb.InputError, match=r"more\.csv is not a Parquet file"):
        rb.read_table(tmp_path / "hive")


def test_a_workbook_in_a_folder_is_not_passed_over(orders, model, tmp_path):
    orders[:100].write_csv(tmp_path / "1.csv")
    orders[100:].write_excel(tmp_path / "2.xlsx")
    (tmp_path / "~$2.xlsx").write_text("open in Excel")
    scores = rb.apply(model, tmp_path).rows["anomaly_score"]
    assert scores.equals(rb.apply(model, orders).rows["anomaly_score"])


def test_a_column_that_is_labelled_by_a_number_can_be_named_by_it():
    frame = pd.DataFrame({1: range(40), 0: ["low"] * 20 + ["high"] * 20})
    assert rb.inspect(frame, label=0).metrics == rb.inspect(frame, label="0").metrics


def test_other_kinds_of_table_score_as_a_frame_does(orders, model):
    expected = rb.apply(model, orders).rows["anomaly_score"].to_list()

    class ArrowTable:
        def __arrow_c_stream__(self, requested_schema=None):
            return orders.__arrow_c_stream__(requested_schema)

    for table in (orders.lazy(), ArrowTable()):
        assert rb.apply(model, table).rows["anomaly_score"].to_list() == expected
        assert rb.IsolationForest(random_state=0).fit(table).n_features_in_ == orders.width
    row = orders.row(140, named=True)
    assert rb.apply(model, row).rows["anomaly_score"].to_list() == pytest.approx([expected[140]])
    assert rb.IsolationForest(random_state=0).fit(orders).score_samples(row).shape == (1,)


@pytest.mark.parametrize("stream", [False, True])
def test_a_partitioned_folder_is_one_table(orders, model, tmp_path, stream):
    orders.write_csv(tmp_path / "o.csv")
    duckdb.sql(
        f"copy (from '{tmp_path}/o.csv') to '{tmp_path}/hive' "
        "(format parquet, partition_by (region, product))"
    )
    rows = rb.apply(model, tmp_path / "hive", stream=stream).rows.sort("order_id")
    assert rows["product"].equals(orders["product"])
    assert rows["anomaly_score"].equals(rb.apply(model, orders).rows["anomaly_score"])
    assert rb.inspect(tmp_path / "hive").rows.shape == orders.shape


@pytest.mark.filterwarnings("ignore:.*counts as blank")
def test_a_databases_uuids_json_and_infinite_dates_are_kept(tmp_path):
    duckdb.sql(
        f"""copy (select uuid() id, to_json({{'a': i}}) extra, sin(i) x,
        if(i = 3, 'infinity'::date, date '2024-01-01' + i::int) due,
        if(i = 5, '-infinity'::timestamp, timestamp '2024-01-01' + to_hours(i)) seen
        from range(60) t(i)) to '{tmp_path}/t.parquet'"""
    )
    found = rb.detect(tmp_path / "t.parquet", method="iforest", out=tmp_path / "out.parquet")
    given = duckdb.sql(f"select id::text, extra::text, due::text from '{tmp_path}/t.parquet'")
    assert (
        pl.read_parquet(tmp_path / "out.parquet")["id", "extra", "due"].rows() == given.fetchall()
    )
    assert found.rows["seen"][5] == "-infinity"
    assert rb.read_table(tmp_path / "t.parquet")["due"][:4].to_list()[2:] == [
        date(2024, 1, 3),
        None,
    ]


def test_a_parquet_file_with_intervals_is_not_called_damaged(tmp_path):
    duckdb.sql(f"copy (select i, to_hours(i) wait from range(9) t(i)) to '{tmp_path}/t.parquet'")
    with pytest.raises(rb.InputError, match="has a column of type INTERVAL"):
        rb.read_table(tmp_path / "t.parquet")


def test_a_default_one_hot_pipeline(orders):
    X, y = orders["region", "warehouse"].to_numpy(), orders["region"].to_numpy()
    assert make_pipeline(OneHotEncoder(), rb.C45Classifier()).fit(X, y).score(X, y) == 1
    dense, sparse = (
        make_pipeline(OneHotEncoder(sparse_output=each), rb.IsolationForest(random_state=0)).fit(X)
        for each in (False, True)
    )
    assert np.array_equal(dense.score_samples(X), sparse.score_samples(X))


def test_the_trees_importances_are_scikit_learns_for_the_same_tree():
    X = np.random.default_rng(0).integers(2, size=(400, 3)).astype(float)
    y = X[:, 0] * (1 + X[:, 2])
    peer = DecisionTreeClassifier(criterion="entropy").fit(X, y).feature_importances_
    assert rb.C45Classifier().fit(X, y).feature_importances_ == pytest.approx(peer)


def test_a_real_kernel_shows_whole_reasons_and_a_chart(page):
    manager, client = start_new_kernel()
    messages = []
    code = f"""import logging, rarebird as rb
logging.getLogger("rarebird").info("Compiling")
rb.detect({str(ORDERS)!r}, method="iforest")"""
    try:
        client.execute_interactive(code, output_hook=messages.append, timeout=240)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert any("Compiling" in each["content"].get("text", "") for each in messages)
    (shown,) = (
        each["content"]["data"] for each in messages if each["msg_type"] == "execute_result"
    )
    reason = "quantity is 900; nearly all rows have 7 to 62"
    assert reason in shown["text/plain"]
    assert reason in html.unescape(shown["text/html"].partition("<iframe")[0])
    page.set_content(shown["text/html"])
    page.frame_locator("iframe").locator(".chart[data-drawn] svg").first.wait_for(timeout=20_000)
