"""Ordinary inputs that detectors often get wrong, tried on every registered detector."""

import numpy as np
import polars as pl
import pytest

import rarebird as rb
from rarebird.core.errors import InputError
from rarebird.model.registry import DETECTORS, make_method

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
OUTLIER = 17


@pytest.fixture(params=DETECTORS)
def name(request):
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def planted(rng):
    X = rng.normal(size=(500, 4))
    X[OUTLIER] = [6, -6, 6, 6]
    return X


def fit(name, X, **params):
    return make_method(name, DETECTORS, 0, params).fit(X)


def scores(name, X):
    found = fit(name, X).anomaly_scores(X)
    assert np.isfinite(found).all()
    return found


def ranks(found):
    """Rank 1 is the strangest row; ties share the worse rank."""
    return (found[None, :] >= found[:, None]).sum(axis=1)


def as_frame(X, **others):
    return pl.DataFrame(X, schema=list("abcd")).with_columns(**others)


NOISE = {
    "normal": lambda rng, size: rng.normal(size=size),
    "uniform": lambda rng, size: rng.uniform(size=size),
    "lognormal": lambda rng, size: rng.lognormal(size=size),
    "exponential": lambda rng, size: rng.exponential(size=size),
    "poisson": lambda rng, size: rng.poisson(3, size=size),
}


@pytest.mark.parametrize("kind", NOISE)
def test_pure_noise_is_left_alone(name, kind, rng):
    tables = [NOISE[kind](rng, size) for size in [(500, 4), (2_000, 2), (3_000, 10)]]
    flags = np.concatenate([fit(name, X).predict(X) for X in tables])
    assert np.mean(flags == -1) <= 0.002


def test_the_outlier_is_on_top_and_flagged(name, planted):
    detector = fit(name, planted)
    assert ranks(detector.anomaly_scores(planted))[OUTLIER] == 1
    assert detector.predict(planted)[OUTLIER] == -1


@pytest.mark.parametrize("copies", [30, 300])
@pytest.mark.parametrize("jitter", [0, 1e-15])
def test_copies_of_one_row(name, planted, copies, jitter, rng):
    X = np.vstack([planted, planted[0] + jitter * rng.normal(size=(copies, 4))])
    found = scores(name, X)
    assert ranks(found)[OUTLIER] == 1
    assert np.abs(found).max() < 1e4


def test_one_different_row_among_copies(name):
    X = np.ones((200, 3))
    X[OUTLIER] = 2
    assert ranks(scores(name, X))[OUTLIER] == 1


def test_identical_rows_are_not_flagged(name):
    X = np.tile([3.0, -1.0, 0.0], (200, 1))
    detector = fit(name, X)
    assert (detector.predict(X) == 1).all()
    assert detector.predict(X[:1] + 1)[0] == -1


def test_a_value_far_outside_the_range_is_stranger_the_further_out(name, planted):
    detector = fit(name, planted)
    new = np.zeros((3, 4))
    new[:, 2] = [1e6, 1e7, 1e9]
    found = detector.anomaly_scores(new)
    assert detector.anomaly_scores(planted).max() < found[0] < found[1] < found[2]


def test_ordinary_new_rows_may_leave_the_training_range(name, rng):
    X, new = rng.normal(size=(2, 500, 30))
    assert ((new < X.min(axis=0)) | (new > X.max(axis=0))).any(axis=1).mean() > 0.05
    assert np.mean(fit(name, X).predict(new) == -1) <= 0.02


def test_a_huge_typo_does_not_blind_its_column(name, rng):
    X = rng.normal(size=(500, 4))
    X[OUTLIER, 0], X[3, 0] = 1e12, 9
    found = ranks(scores(name, X))
    assert found[OUTLIER] == 1
    assert found[3] <= 10


@pytest.mark.parametrize(("constant", "changed"), [(0, 1), (5, 5.01), (1.7e12, 1.7e12 + 1e3)])
def test_a_constant_column_that_changes_is_flagged_for_it(name, planted, constant, changed):
    detector = fit(name, as_frame(planted, fee=pl.lit(float(constant))))
    new = as_frame(np.zeros((2, 4)), fee=pl.Series([float(constant), float(changed)]))
    assert detector.predict(new).tolist() == [1, -1]
    assert detector.explain(new[1:])["column"][0] == "fee"


@pytest.mark.parametrize("name", ["mahalanobis", "auto"])
@pytest.mark.parametrize("error", [0.05, 2])
def test_a_broken_sum_comes_first(name, rng, error):
    X = rng.normal(size=(500, 4))
    X[:, 3] = X[:, 0] + X[:, 1]
    X[OUTLIER, 3] += error
    assert ranks(scores(name, X))[OUTLIER] == 1


@pytest.mark.parametrize(("factor", "shift"), [(1e-300, 0), (1e-9, 0), (1e300, 0), (1e3, 1.7e12)])
def test_units_do_not_change_the_ranking(name, planted, factor, shift):
    expected, found = ranks(scores(name, planted)), ranks(scores(name, planted * factor + shift))
    assert found[OUTLIER] == 1
    assert np.corrcoef(expected, found)[0, 1] > 0.999


def test_columns_on_different_scales(name, rng):
    X = rng.normal(size=(500, 4))
    X[OUTLIER, :3] = 7
    assert ranks(scores(name, X * [1e-3, 1e-3, 1, 1e6]))[OUTLIER] == 1


def test_rows_with_blanks_are_scored_on_what_is_there(name, rng):
    X = rng.normal(size=(500, 1)) + 0.4 * rng.normal(size=(500, 6))
    blank = rng.random(X.shape) < 0.03
    X[blank] = np.nan
    X[OUTLIER] = [8, np.nan, 8, -8, 8, 8]
    found = ranks(scores(name, X))
    assert found[OUTLIER] == 1
    # About one row in six has a blank.
    assert blank.any(axis=1)[(found > 1) & (found <= 25)].sum() <= 9


@pytest.mark.parametrize("infinity", [np.inf, -np.inf])
def test_infinity_is_the_most_extreme_value(name, rng, infinity):
    X = rng.normal(size=(500, 4))
    X[[3, OUTLIER]] = 0
    X[3, 1], X[OUTLIER, 1] = 50, infinity
    assert ranks(scores(name, X))[OUTLIER] == 1


def test_an_unseen_category_is_unusual_and_named(name, planted, rng):
    cities = pl.Series(rng.choice(["Huế", "Leeds", "Варна"], 500))
    training = as_frame(planted, city=cities)
    detector = fit(name, training)
    new = as_frame(np.zeros((2, 4)), city=pl.Series(["Leeds", "Atlantis"]))
    seen, unseen = detector.anomaly_scores(new)
    assert seen < np.quantile(detector.anomaly_scores(training), 0.9) < unseen
    assert detector.explain(new[1:]).select("column", "value").row(0) == ("city", "Atlantis")


def test_an_unseen_category_is_harmless_where_most_are_new(name, planted, rng):
    detector = fit(name, as_frame(planted, code=pl.Series([f"k{row}" for row in range(500)])))
    new = as_frame(rng.normal(size=(100, 4)), code=pl.Series([f"n{row}" for row in range(100)]))
    assert (detector.predict(new) == -1).sum() <= 2


def test_columns_are_matched_by_name(name, planted):
    frame = as_frame(planted * [1, 10, 100, 1000])
    detector = fit(name, frame)
    expected = detector.anomaly_scores(frame)
    np.testing.assert_array_equal(detector.anomaly_scores(frame.select(*"dbca")), expected)


def test_more_columns_than_rows(name, rng):
    X = rng.normal(size=(30, 100))
    X[OUTLIER] += 3
    assert ranks(scores(name, X))[OUTLIER] == 1


def test_collinear_columns(name, planted):
    X = np.hstack([planted, 2 * planted[:, :2], planted.sum(axis=1, keepdims=True)])
    assert ranks(scores(name, X))[OUTLIER] == 1


@pytest.mark.parametrize("n_rows", [0, 1, 2])
def test_too_few_rows_are_refused_with_the_number_needed(name, planted, n_rows):
    with pytest.raises(InputError, match="at least 3 rows"):
        fit(name, as_frame(planted)[:n_rows])


@pytest.mark.parametrize("n_rows", [3, 4, 12])
def test_a_handful_of_rows_is_enough(name, planted, n_rows):
    found = scores(name, planted[OUTLIER : OUTLIER + n_rows])
    assert n_rows < 12 or ranks(found)[0] == 1


def test_a_row_scores_the_same_alone_and_in_a_batch(name, planted, rng):
    planted[rng.random(planted.shape) < 0.03] = np.nan
    detector = fit(name, planted[:400])
    alone = [detector.anomaly_scores(planted[row : row + 1])[0] for row in range(370, 430)]
    np.testing.assert_allclose(alone, detector.anomaly_scores(planted)[370:430], rtol=1e-9)


def test_rows_tied_at_a_contamination_cut_are_all_flagged(name, planted):
    X = np.vstack([planted, np.tile([-40.0, 40, 40, -40], (9, 1))])
    X[OUTLIER] = 0
    flags = fit(name, X, contamination=0.005).predict(X)
    assert np.flatnonzero(flags == -1).tolist() == list(range(500, 509))


def test_a_contamination_of_zero_flags_no_row(name, planted):
    assert (fit(name, planted, contamination=0).predict(planted) == 1).all()


def test_a_contamination_of_zero_flags_no_row_beyond_the_sample(rng):
    X = rng.normal(size=(200_000, 1))
    assert (fit("gaussian", X, contamination=0).predict(X) == 1).all()


@pytest.mark.parametrize("options", [{}, {"clean": True}, {"reduce": "pca"}, {"stream": True}])
def test_a_job_with_a_contamination_of_zero_flags_no_row(rng, tmp_path, options):
    n_rows = 300_000 if "stream" in options else 500
    pl.DataFrame(rng.normal(size=(n_rows, 2))).write_parquet(path := tmp_path / "in.parquet")
    out = tmp_path / "out.parquet"
    found = rb.detect(path, method="gaussian", contamination=0, out=out, **options)
    assert found.metrics["flagged"] == pl.read_parquet(out)["anomaly_flag"].sum() == 0


def test_declared_abilities_match_the_parameters(name):
    detector = make_method(name, DETECTORS, 0)
    assert detector.takes_clean == ("clean" in detector.get_params())
    assert not detector.is_forest or {"n_estimators", "max_samples"} <= set(detector.get_params())
    if not detector.learns_from_verdicts:
        with pytest.raises(InputError, match="learns from verdicts"):
            detector.refine([[0.0]], [True])
