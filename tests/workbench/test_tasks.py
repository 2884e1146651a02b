import polars as pl
import pytest
from polars.testing import assert_frame_equal

from rarebird.core.progress import silent
from rarebird.model.registry import DETECTORS
from rarebird.workbench import tasks
from rarebird.workbench.records import Run
from tests.workbench.support import ORDERS


@pytest.mark.parametrize(
    "options",
    [
        *({"method": method} for method in DETECTORS),
        {"method": "lof", "clean": True, "false_alarms": 0.1},
        {"method": "knn", "label": "anomaly_flag", "tune": True},
        {"method": "gaussian", "reduce": "pca", "ignore": ["region"], "label": "product"},
    ],
    ids=str,
)
def test_a_detection_read_back_from_its_folder_is_the_one_that_was_stored(options, tmp_path):
    late = pl.when(pl.col("delivery_days") > 4).then(pl.lit("Yes")).otherwise(pl.lit("no"))
    pl.read_csv(ORDERS)[[*range(200), 3]].with_columns(anomaly_flag=late).write_csv(
        tmp_path / "a.csv"
    )
    run = Run(job="detect", file="", file_name="a.csv", choices={}, options=options, attached={})
    files = tasks.RunFiles(tmp_path / "a.csv", {}, tmp_path, tmp_path / "0", tmp_path / "0")
    tasks.produce(run, files, False, silent)
    fitted = tasks._last_detection.pop(files.latest)
    files.source.unlink()
    tasks.produce(run, files, False, silent)
    restored = tasks._last_detection.pop(files.latest)
    assert_frame_equal(restored.rows, fitted.rows)
    assert_frame_equal(restored.findings, fitted.findings)
    assert (restored.metrics, restored.notes) == (fitted.metrics, fitted.notes)
