import io
import json
import zipfile

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import rarebird as rb
from rarebird.model.registry import CLASSIFIERS, DETECTORS
from tests.support import ROOT

pytestmark = pytest.mark.filterwarnings("ignore:.*holds rows of the training data")
ORDERS = pl.read_csv(ROOT / "examples/orders.csv", try_parse_dates=True).head(150)


def fit(method):
    if method in DETECTORS:
        return rb.detect(ORDERS, method=method).model
    return rb.classify(ORDERS, target="region", method=method, folds=2).model


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewrite(path, contents):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in contents.items():
            archive.writestr(name, content)


def npy(array, **options):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version=(2, 0), **options)
    return stream.getvalue()


def damaged(content, rng):
    array = np.load(io.BytesIO(content))
    if array.size and array.dtype.kind in "iuf" and rng.random() < 0.7:
        extremes = [np.nan, np.inf, -1e300] if array.dtype.kind == "f" else [-1, -2, 0, 99, 2**30]
        array.flat[rng.integers(array.size)] = np.array(rng.choice(extremes)).astype(array.dtype)
        return npy(array)
    return npy([array[:-1], array[..., :-1], array[None], array.astype("U4")][rng.integers(4)])


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.rbm"
    rb.save(fit("iforest"), path)
    return path


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("method", [*DETECTORS, *CLASSIFIERS])
def test_a_file_opens_whole_and_a_damaged_one_never_crashes(method, tmp_path):
    model, path = fit(method), tmp_path / "model.rbm"
    rb.save(model, path)
    assert_frame_equal(rb.apply(rb.load(path), ORDERS).rows, rb.apply(model, ORDERS).rows)
    sound, rng, refused = members(path), np.random.default_rng(0), 0
    arrays = [name for name in sound if name.endswith(".npy")]
    for name in rng.choice(arrays, 20):
        rewrite(path, sound | {name: damaged(sound[name], rng)})
        try:
            assert rb.apply(rb.load(path), ORDERS.head(3)).rows.height == 3
        except rb.InputError:
            refused += 1
    assert refused


def test_damaged_bytes_only_raise_input_error(saved, tmp_path):
    sound, rng, path = saved.read_bytes(), np.random.default_rng(0), tmp_path / "model.rbm"
    for cut in rng.integers(len(sound) - 30, size=20):
        path.write_bytes(sound[:cut])
        with pytest.raises(rb.InputError, match="damaged"):
            rb.load(path)


def test_a_pickled_array_is_refused(saved, tmp_path):
    path = tmp_path / "model.rbm"
    rewrite(path, members(saved) | {"0.npy": npy(np.array([{}]), allow_pickle=True)})
    with pytest.raises(rb.InputError, match="damaged"):
        rb.load(path)


def test_a_newer_format_says_to_upgrade(saved, tmp_path):
    contents, path = members(saved), tmp_path / "model.rbm"
    manifest = json.loads(contents["model.json"]) | {"version": 99}
    rewrite(path, contents | {"model.json": json.dumps(manifest)})
    with pytest.raises(rb.InputError, match=r"newer rarebird.*Upgrade"):
        rb.load(path)


def test_a_file_that_unpacks_past_the_limit_is_refused(saved, monkeypatch):
    monkeypatch.setattr("rarebird.model.file.MODEL_UNPACKED_BYTES", 1_000)
    with pytest.raises(rb.InputError, match="limit"):
        rb.load(saved)


def test_saving_training_rows_says_so(tmp_path):
    with pytest.warns(UserWarning, match="holds rows of the training data"):
        rb.save(fit("knn"), tmp_path / "model.rbm")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", ["auto-reviewed", "lof", "c45", "vote"])
def test_a_damaged_format_1_file_never_crashes(name, tmp_path):
    path, rng, refused = tmp_path / "model.rbm", np.random.default_rng(0), 0
    sound = members(ROOT / f"tests/model/released/1/{name}.rbm")
    for member in rng.choice([each for each in sound if each.endswith(".npy")], 15):
        rewrite(path, sound | {member: damaged(sound[member], rng)})
        try:
            assert rb.apply(rb.load(path), ORDERS.head(3)).rows.height == 3
        except rb.InputError:
            refused += 1
    assert refused


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"method": "iforest", "params"', '"method": "os:system", "params"'),
        ('"method": "iforest", "params"', '"method": "c45", "params"'),
        ('"record": "DetectorModel"', '"record": "Path"'),
        ('{"array": 0}', '{"array": -1}'),
        ('"threshold":', '"limit":'),
    ],
)
def test_a_format_1_file_chooses_only_among_what_is_allowed(old, new, tmp_path):
    contents, path = members(ROOT / "tests/model/released/1/iforest.rbm"), tmp_path / "model.rbm"
    rewrite(path, contents | {"model.json": contents["model.json"].decode().replace(old, new)})
    with pytest.raises(rb.InputError, match="damaged"):
        rb.load(path)
