"""What every registered method owes its users, whatever it does inside."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator

import rarebird as rb
from rarebird.core.method import Method
from rarebird.model.registry import CLASSIFIERS, DETECTORS, NAMES_BY_CLASS
from tests.support import stored_and_restored

NAMES = [name for name, method in NAMES_BY_CLASS.items() if method in DETECTORS | CLASSIFIERS]


def make(name):
    estimator = getattr(rb, name)()
    settings = {"random_state": 0, "contamination": 0.1}
    if name == "ForestClassifier":
        # The checks fit hundreds of times, and scikit-learn takes a millisecond for each tree.
        settings["n_estimators"] = 10
    if name == "VoteClassifier":
        settings["methods"] = ("c45", "naive-bayes", "backprop")
    return estimator.set_params(
        **{k: v for k, v in settings.items() if k in estimator.get_params()}
    )


def scores(estimator, X):
    is_detector = hasattr(estimator, "score_samples")
    return estimator.score_samples(X) if is_detector else estimator.predict_proba(X)


@pytest.fixture(scope="module")
def mixed():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "amount": rng.lognormal(size=200),
            "age": np.where(rng.random(200) < 0.1, np.nan, rng.integers(18, 70, 200)),
            "city": rng.choice(["Huế", "Варна", "Leeds", None], 200),
        }
    )
    return frame, np.where(frame["amount"] > 1.5, "high", "low")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", NAMES)
def test_passes_scikit_learns_checks(name):
    failures = []
    for estimator, check in estimator_checks_generator(make(name)):
        try:
            check(estimator)
        except pytest.skip.Exception:
            continue
        except Exception as error:
            if type(error).__name__ != "SkipTest":
                failures.append(f"{check.func.__name__}: {error!r}"[:400])
    assert failures == []


@pytest.mark.parametrize("name", NAMES)
def test_frames_with_text_and_blanks_match_by_name(name, mixed):
    frame, target = mixed
    fitted = make(name).fit(frame, target)
    expected = scores(fitted, frame)
    assert np.isfinite(expected).all()
    reordered = frame[frame.columns[::-1]].assign(extra=1)
    np.testing.assert_array_equal(scores(fitted, reordered), expected)
    np.testing.assert_allclose(scores(fitted, frame[7:8]), expected[7:8], rtol=1e-9, atol=1e-12)
    with pytest.raises(rb.InputError, match="age"):
        scores(fitted, frame.drop(columns="age"))


@pytest.mark.parametrize("name", NAMES)
def test_scores_survive_storing_pickling_and_threads(name, mixed):
    frame, target = mixed
    fitted = make(name).fit(frame, target)
    expected = scores(fitted, frame)
    for copy in (stored_and_restored(fitted, Method), pickle.loads(pickle.dumps(fitted))):
        np.testing.assert_array_equal(scores(copy, frame), expected)
    with ThreadPoolExecutor(3) as pool:
        for found in pool.map(lambda _: scores(clone(fitted).fit(frame, target), frame), range(3)):
            np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)


def test_pipelines_are_searched_in_worker_processes():
    X, y = load_wine(return_X_y=True)
    tree = make_pipeline(StandardScaler(), rb.C45Classifier())
    search = GridSearchCV(tree, {"c45classifier__min_leaf": [2, 80]}, n_jobs=2, cv=3).fit(X, y)
    assert search.best_params_ == {"c45classifier__min_leaf": 2}
