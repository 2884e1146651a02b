"""In memory, streamed and on a cluster, the answers are the same, and faults harm nothing."""

import io
import json
import os
import resource
import signal
import subprocess
import sys
import time
from functools import partial

import numpy as np
import polars as pl
import pytest
from distributed import Client, LocalCluster
from polars.testing import assert_frame_equal

import rarebird as rb
from tests.jobs.test_ledger_findings import again, ledger
from tests.support import ROOT, run_cli

N_ROWS = 24_000
COMMAND = [sys.executable, "-m", "rarebird"]
SAME = ["id", "anomaly_score", "anomaly_flag"]


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setattr("rarebird.jobs.detect.sampling.FIT_ROWS", 3_000)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Several chunks long, thanks to its notes, with a stray in the last."""
    rng = np.random.default_rng(0)
    fraud = rng.random(N_ROWS) < 0.01
    amounts = (rng.normal(50, 5, N_ROWS) + 30 * fraud).round(3).astype(str).astype(object)
    amounts[-10] = "<5"
    table = pl.DataFrame(
        {
            "id": [f"T{number:06}" for number in range(N_ROWS)],
            "amount": amounts.tolist(),
            "items": rng.poisson(4, N_ROWS),
            "shop": rng.choice(["Huế", "Leeds, North", "Варна"], N_ROWS),
            "note": [f'line {number}\nof a "long" note ' * 40 for number in range(N_ROWS)],
            "fraud": fraud.astype(int),
        }
    )
    path = tmp_path_factory.mktemp("large") / "large.csv"
    table.write_csv(path)
    return path


@pytest.fixture(scope="module")
def model(large):
    path = large.with_name("model.rbm")
    rb.detect(pl.read_csv(large, n_rows=2_000), method="iforest", ignore=["fraud"], save=path)
    return path


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as connection:
        yield connection


@pytest.mark.parametrize(
    "options",
    [
        {"method": "iforest"},
        {"verdicts": {5: True, N_ROWS: False}},
        {"method": "knn", "tune": True},
    ],
    ids=["iforest", "auto with verdicts", "knn tuned"],
)
def test_streamed_detect_equals_detect_in_memory(large, tmp_path, options):
    whole = rb.detect(large, label="fraud", **options)
    streamed = rb.detect(large, label="fraud", stream=True, out=tmp_path / "out.parquet", **options)
    written = pl.read_parquet(tmp_path / "out.parquet")
    assert_frame_equal(written[SAME], whole.rows[SAME], rel_tol=1e-9)
    assert_frame_equal(streamed.preview(), whole.preview(), rel_tol=1e-9)
    exact, estimated = whole.rows["anomaly_rank"], written["anomaly_rank"]
    assert (exact == estimated).filter(exact <= 100).all()
    assert (exact - estimated).abs().max() < N_ROWS / 100
    assert streamed.metrics["confusion_matrix"] == whole.metrics["confusion_matrix"]
    assert streamed.metrics["auroc"] == pytest.approx(whole.metrics["auroc"], abs=1e-3)
    assert list(tmp_path.iterdir()) == [tmp_path / "out.parquet"]


def test_a_late_stray_is_named_and_kept(large, model, tmp_path):
    applied = rb.apply(model, large, stream=True, out=tmp_path / "out.parquet")
    line = 2 + 41 * (N_ROWS - 10)
    assert any("large.csv" in note and f"line {line}" in note for note in applied.notes)
    assert pl.read_parquet(tmp_path / "out.parquet")["amount"][-10] == "<5"
    assert_frame_equal(applied.rows[SAME], rb.apply(model, large).rows[SAME])


@pytest.mark.parametrize("mode", ["memory", "streamed", "spooled", "pipe"])
def test_a_label_is_matched_alike_in_every_mode(model, tmp_path, monkeypatch, request, mode):
    rows = pl.DataFrame({"amount": [50, 51, 900, 49], "kind": ["fine", "fine", "Fraud", None]})
    source, out = tmp_path / "new.csv", tmp_path / "out.csv"
    rows.with_columns(items=4, shop=pl.lit("Huế")).write_csv(source)
    options = {"label": "KIND", "stream": mode != "memory", "out": out}
    if mode == "spooled":
        options["client"] = request.getfixturevalue("client")

    def apply(positive):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(source.read_bytes())))
        return rb.apply(model, "-" if mode == "pipe" else source, positive=positive, **options)

    with pytest.raises(rb.InputError, match='Did you mean "Fraud"'):
        apply("Fruad")
    assert out.exists() == (mode == "pipe")
    applied = apply(" fraud")
    assert [applied.metrics[key] for key in ("label", "positive", "k")] == ["kind", "Fraud", 1]
    assert "blank-labels" in [note.kind for note in applied.notes]


def test_an_empty_pipe_is_no_fault_of_the_label(model, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"amount,items,shop,kind\n")))
    applied = rb.apply(model, "-", label="kind", positive="Fraud", out=tmp_path / "out.csv")
    assert applied.summary == "There are no rows to score."


def test_streamed_detect_matches_a_label_against_every_row(large):
    options = {"method": "iforest", "label": "id", "stream": True}
    assert rb.detect(large, positive="t023999", **options).metrics["k"] == 1
    with pytest.raises(rb.InputError, match="Did you mean"):
        rb.detect(large, positive="T0000O1", **options)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("n_rows", [500, 20_000], ids=["fitted on all", "fitted on a sample"])
def test_a_contamination_of_zero_flags_no_row(tmp_path, n_rows, stream):
    values = np.random.default_rng(0).lognormal(size=(n_rows, 2))
    out = tmp_path / "out.parquet"
    found = rb.detect(values, method="gaussian", contamination=0, stream=stream, out=out)
    written = pl.read_parquet(out)
    assert found.metrics["flagged"] == written["anomaly_flag"].sum() == 0
    assert found.metrics["threshold"] == pytest.approx(written["anomaly_score"].max())
    assert rb.apply(found.model, values).metrics["flagged"] == 0


def test_several_files_are_classified_as_one(tmp_path):
    students = pl.read_csv(ROOT / "examples/students.csv")
    model = rb.classify(students, target=students.columns[-1], method="c45", folds=2).model
    students[:100].write_csv(tmp_path / "a.csv")
    students[100:, ::-1].write_parquet(tmp_path / "b.parquet")
    applied = rb.apply(model, [tmp_path / "a.csv", tmp_path / "b.parquet"], out=tmp_path / "o.csv")
    whole, written = rb.apply(model, students), pl.read_csv(tmp_path / "o.csv")
    assert applied.metrics == whole.metrics
    assert written["predicted"].to_list() == whole.rows["predicted"].to_list()
    assert written["source_file"].to_list() == ["a.csv"] * 100 + ["b.parquet"] * 64


@pytest.mark.parametrize("as_json", [False, True], ids=["CSV", "JSON Lines"])
def test_a_pipe_is_answered_row_by_row(model, as_json):
    rows = pl.DataFrame({"amount": [50.5, 900], "items": [4, 3], "shop": ["Huế", "Varna"]})
    lines = (rows.write_ndjson() if as_json else rows.write_csv()).splitlines(keepends=True)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen([*COMMAND, "apply", model, "-"], **pipes) as process:
        answers = ""
        for batch in (lines[:-1], lines[-1:]):
            process.stdin.writelines(batch)
            process.stdin.flush()
            answers += "".join(process.stdout.readline() for _ in batch)
    assert process.returncode == 0
    scored = (pl.read_ndjson if as_json else pl.read_csv)(answers.encode())
    expected = rb.apply(model, rows).rows["anomaly_score"]
    assert scored["anomaly_score"].to_list() == pytest.approx(expected.to_list())


@pytest.mark.parametrize("fault", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_leaves_the_earlier_output(model, tmp_path, fault):
    out = tmp_path / "out.csv"
    out.write_text("earlier")
    command = [*COMMAND, "apply", model, "-", "--out", out]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    # A shell that runs the tests in the background hands down an ignored SIGINT.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, preexec_fn=heed, **pipes) as process:
        process.stdin.write(b"amount,items,shop\n" + b"50,4,Leeds\n" * 2_000)
        process.stdin.flush()
        deadline = time.monotonic() + 120
        while not any(path.stat().st_size for path in tmp_path.glob(".*")):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        process.send_signal(fault)
        assert process.wait(60) != 0
        assert b"Traceback" not in process.stderr.read()
    assert out.read_text() == "earlier"
    assert fault == signal.SIGKILL or list(tmp_path.iterdir()) == [out]


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_running_out_of_room_leaves_the_earlier_output(large, model, tmp_path, name):
    out = tmp_path / name
    out.write_text("earlier")
    rb.apply(model, large)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, limits[1]))
    try:
        status, _, err = run_cli("apply", model, large, "--stream", "--out", out)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (status, f"Cannot write {out}" in err) == (2, True)
    assert out.read_text() == "earlier"
    assert list(tmp_path.iterdir()) == [out]


def test_a_cluster_detects_as_this_computer_does(large, client, tmp_path):
    whole, out = rb.detect(large, method="iforest"), tmp_path / "scored"
    options = ["--method", "iforest", "--scheduler", client.scheduler.address, "--json"]
    for _ in range(2):
        finished = run_cli("detect", large, "--out", out, *options)
        assert json.loads(finished.out)["metrics"] == whole.metrics
    assert len(list(out.iterdir())) > 2
    assert_frame_equal(pl.read_parquet(out)[SAME], whole.rows[SAME], rel_tol=1e-9)
    assert list(tmp_path.iterdir()) == [out]


def test_a_cluster_sweeps_cross_validates_and_backtests_alike(client):
    students = pl.read_csv(ROOT / "examples/students.csv")
    outcome = students.columns[-1]
    for job, source, options in (
        (rb.sweep, students, {"label": outcome, "trees": [20], "sample_size": [16], "repeats": 2}),
        (rb.classify, students, {"target": outcome, "method": "c45", "folds": 3}),
        (rb.forecast, ROOT / "examples/outbreak/cases.csv", {"backtest": 8}),
    ):
        before = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
        remote, local = job(source, client=client, **options), job(source, **options)
        assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) > before
        assert_frame_equal(remote.rows, local.rows, rel_tol=1e-9)
    assert_frame_equal(remote.backtest, local.backtest, rel_tol=1e-9)


def test_a_killed_worker_loses_and_repeats_no_row(large, model, client, tmp_path):
    victims = list(client.run(os.getpid).values())[:1]

    def kill_once(stage, done):
        if stage == "Scoring rows" and done > 0 and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    rb.apply(model, [large, large], client=client, out=tmp_path / "out", progress=kill_once)
    assert not victims
    expected = rb.apply(model, large).rows[SAME]
    assert_frame_equal(pl.read_parquet(tmp_path / "out")[SAME], pl.concat([expected, expected]))


def test_without_the_extra_the_option_says_how_to_install_it(large, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    status, _, err = run_cli("detect", large, "--scheduler", "tcp://127.0.0.1:8786")
    assert (status, "[cluster]" in err) == (2, True)


def test_a_streamed_result_holds_no_rows_until_asked(large, model):
    for result in (rb.detect(large, stream=True), rb.apply(model, large, stream=True)):
        assert callable(vars(result)["rows"])


def test_a_worker_notices_a_replaced_file(large, model, client, tmp_path):
    (path := tmp_path / "in.csv").write_bytes(large.read_bytes())

    def progress(stage, share):
        if stage == "Scoring rows" and not share:
            path.with_name("new").write_bytes(large.read_bytes().replace(b"T0", b"U0"))
            path.with_name("new").replace(path)

    # Too many chunks for all to have been read by the time of the first report.
    with pytest.raises(rb.InputError, match="changed while it was being read"):
        rb.apply(model, *[path] * 3, client=client, out=tmp_path / "out", progress=progress)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("drift_from", [None, 0, 1], ids=["no drift", "drift", "late drift"])
def test_every_mode_gives_the_same_findings(client, tmp_path, drift_from):
    rows = ledger(9, 3_000)
    model = rb.detect(pl.DataFrame(rows), method="iforest").model
    rows[905]["amount"] = 9_312.47
    again(rows, 903), again(rows, 905, 3, invoice="1")
    frames = [pl.DataFrame(rows[:500]), pl.DataFrame(rows[500:])]
    paths = [tmp_path / "a.parquet", tmp_path / "b.parquet"]
    for at, path in enumerate(paths):
        if drift_from is not None and at >= drift_from:
            frames[at] = frames[at].with_columns(pl.col("amount") * 100)
        frames[at].write_parquet(path)
    jobs = [partial(rb.apply, model), partial(rb.detect, method="iforest")]
    for job in jobs if drift_from is None else jobs[:1]:
        whole = job(pl.concat(frames), limit=500)
        kinds = set(whole.findings["kind"])
        assert "duplicate" in kinds
        assert ("drift" in kinds) == (drift_from is not None)
        for name, mode in {"here": {}, "workers": {"client": client}}.items():
            out = tmp_path / f"{name}.parquet"
            parts = job(paths, limit=500, out=out, **mode)
            assert_frame_equal(parts.findings, whole.findings)
            assert_frame_equal(pl.read_parquet(out)[SAME], whole.rows[SAME])
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("flaw", ["placeholders", "a total"])
def test_a_sample_drawn_early_is_dropped_if_the_reading_changes(tmp_path, monkeypatch, flaw):
    monkeypatch.setattr("rarebird.tables.formats.base._PART_CELLS", 12_000)
    cells = np.random.default_rng(0).lognormal(3, 0.3, (20_000, 2)).round(2)
    if flaw == "placeholders":
        cells[9_000:9_050, 0] = -999
    else:
        cells[9_000] = cells[:9_000].sum(axis=0)
    shops = np.where(cells[:, 0] > 1_000, "Total", np.resize(["North", "South"], len(cells)))
    frame = pl.DataFrame(cells, ["width", "height"]).with_columns(shop=shops)
    frame.write_parquet(path := tmp_path / "in.parquet")
    whole, parts = (rb.detect(path, method="iforest", stream=stream) for stream in (False, True))
    for result in (whole, parts):
        assert {"missing-value-code", "totals-skipped"} & {note.kind for note in result.notes}
    assert_frame_equal(parts.rows[SAME[1:]], whole.rows[SAME[1:]])
