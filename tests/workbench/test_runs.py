import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import rarebird as rb
from tests.workbench.support import ENDLESS, ORDERS, Server, wait_until

needs_proc = pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="reads Linux's /proc")


def workers_of(server):
    lists = Path(f"/proc/{server.process.pid}/task").glob("*/children")
    children = [int(pid) for path in lists for pid in path.read_text().split()]
    return [pid for pid in children if b"spawn_main" in command_of(pid)]


def command_of(pid):
    """Empty for a process that has ended."""
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        return b""


def start_endless(server, file):
    run = server.start("sweep", file, **ENDLESS)
    wait_until(lambda: server.get(f"{run}/progress").json()["stage"].startswith("Sweeping"))
    return run


@needs_proc
def test_runs_and_verdicts_survive_a_kill(tmp_path):
    with Server(tmp_path) as first:
        file = first.upload()
        run = first.finish("detect", file)
        endless = start_endless(first, file)
        with Server(tmp_path) as second:
            assert second.state(endless) == "running"
            first.post(f"{run}/verdicts", row=416, verdict="fine")
            first.post(f"{run}/verdicts", row=9, verdict="anomaly")
            first.post(f"{run}/threshold", value=4.5)
            workers = workers_of(first)
            first.process.kill()
            wait_until(lambda: not any(map(command_of, workers)))

            assert second.state(endless) == "interrupted"
            assert "was interrupted" in second.text(endless)
            assert 'value="1000"' in second.text(endless)
            assert "2 verdicts" in second.text("/")
            expected = rb.detect(ORDERS, verdicts={416: False, 9: True}, threshold=4.5)
            assert_frame_equal(second.rows(run), expected.rows)
            assert expected.summary in second.text(run)
    kinds = {path.suffix for path in tmp_path.rglob("*.*") if path.is_file()}
    assert kinds == {".json", ".parquet", ".rbm", ".html", ".csv"}


@needs_proc
def test_cancelling_ends_the_process_and_a_lost_process_is_explained(server):
    file = server.upload()
    run = start_endless(server, file)
    workers = workers_of(server)
    server.post(f"{run}/cancel")
    assert server.state(run) == "cancelled"
    wait_until(lambda: not all(map(command_of, workers)))

    again = server.start("sweep", file, like=run.rpartition("/")[2], **ENDLESS)
    assert server.state(run) == "cancelled"
    wait_until(lambda: server.get(f"{again}/progress").json()["stage"] != "Starting")
    for worker in workers_of(server):
        os.kill(worker, signal.SIGKILL)
    wait_until(lambda: server.state(again) == "failed")
    assert "process was stopped" in server.text(again)


def test_the_command_and_the_call_repeat_a_reviewed_run(server, tmp_path, monkeypatch):
    file = server.upload(name="my orders.csv")
    server.post(f"/files/{file}/roles", column="delivery_days", role="ignore")
    run = server.finish("detect", file, contamination="0.02", seed="3", **{"set.max_samples": "64"})
    server.post(f"{run}/verdicts", row=734, verdict="fine")
    server.post(f"{run}/threshold", value=3)
    rows = server.rows(run)
    command, call = re.findall(r"<pre>(.*?)</pre>", server.text(run), re.DOTALL)

    monkeypatch.chdir(tmp_path)
    Path("my orders.csv").write_bytes(ORDERS.read_bytes())
    Path("verdicts.csv").write_bytes(server.get(f"{run}/download/verdicts.csv").content)
    subprocess.run([sys.executable, "-m", *shlex.split(command)], check=True, capture_output=True)
    assert Path("results.csv").read_bytes() == server.get(f"{run}/download/results.csv").content
    exec(call, names := {})
    assert_frame_equal(names["result"].rows, rows)
    assert "delivery_days" not in names["result"].model.columns

    changed = server.finish("detect", file, method="gaussian", like=run.rpartition("/")[2])
    assert server.text(f"{changed}/download/verdicts.csv").splitlines()[1:] == ["734,A-00734,fine"]


def test_a_tried_row_is_typed_whatever_form_the_file_had(server, tmp_path):
    lines = [f"{n % 15 + 13}/01/2024;{n}.000,5;{'high' if n > 20 else 'low'}" for n in range(1, 41)]
    (tmp_path / "doses.csv").write_text("\n".join(["day;dose;level", *lines]))
    file = server.upload(tmp_path / "doses.csv")
    run = server.finish("classify", file, target="level", method="c45", folds="2")
    for dose, level in (("35.125", "low"), ("35125", "high")):
        answer = server.post(f"{run}/try", **{"0": "2024-02-03T00:00", "1": dose})
        assert f"<strong>{level}</strong>" in answer.text
    assert "By the rule" in server.post(f"{run}/try").text
    assert "dose takes a number" in server.client.post(f"{run}/try", json={"1": "a lot"}).text


def test_a_damaged_model_is_named_without_its_path(server):
    file = server.upload()
    run = server.finish("apply", file, model=server.upload(name="old.rbm", owner=file))
    assert ">old.rbm is damaged" in server.text(run)
    assert str(server.workspace) not in server.text(run) + server.text("/")


def test_a_table_of_awkward_names_and_cells_is_shown(server, tmp_path):
    numbers = [float(n % 7) for n in range(39)]
    columns = {"^a.*$": [*numbers, float("inf")], "*": [None, *numbers], "Row": [True, False] * 20}
    columns |= {"anomaly_score": list("abcd") * 10, "a.b[0]": [None] * 40}
    pl.DataFrame(columns).write_parquet(tmp_path / "[x].parquet")
    run = server.finish("detect", server.upload(tmp_path / "[x].parquet"), method="iforest")
    for column in range(9):
        assert "of 40" in server.text(f"{run}/table", sort=column)
        server.get(f"{run}/table", search="> 1", column=column)
    assert "^a.*$ <strong>" in server.text(f"{run}/rows/40")


def test_deleting_a_file_deletes_all_that_was_made_from_it(server):
    file = server.upload()
    extra, run = server.upload(owner=file), start_endless(server, file)
    server.post(f"/files/{file}/delete")
    assert server.client.get(run).status_code == 404
    for name in (file, extra, run.rpartition("/")[2]):
        wait_until(lambda name=name: not any(server.workspace.rglob(f"{name}*")))


def test_marks_add_to_an_uploaded_file_of_verdicts(server, tmp_path):
    (tmp_path / "earlier.csv").write_text("row,verdict\n416,fine\n")
    file = server.upload()
    run = server.finish(
        "detect", file, verdicts=server.upload(tmp_path / "earlier.csv", owner=file)
    )
    server.post(f"{run}/verdicts", row=9, verdict="anomaly")
    assert_frame_equal(server.rows(run), rb.detect(ORDERS, verdicts={416: False, 9: True}).rows)


def test_a_warning_stands_beside_the_summary_and_only_there(server, tmp_path):
    ages = [*map(str, range(20, 80)), "<5"]
    pl.DataFrame({"age": ages, "size": [n % 7 / 2 for n in range(61)]}).write_csv(
        tmp_path / "a.csv"
    )
    file = server.upload(tmp_path / "a.csv")
    for page in (f"/files/{file}", server.finish("detect", file, method="iforest")):
        shown = re.sub("<template.*?</template>", "", server.text(page), flags=re.DOTALL)
        heading, _, rest = shown.partition('class="summary"')[2].partition("</header>")
        assert "counts as blank" in heading
        assert "counts as blank" not in rest


def test_an_error_names_an_option_by_its_label(server):
    run = server.finish("detect", server.upload(), tune="on")
    assert '"Tune the threshold on the label" needs "Label column"' in server.text(run)
