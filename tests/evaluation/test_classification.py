import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from rarebird.evaluation.calibration import fit_sigmoid, sigmoid
from rarebird.evaluation.classification import ClassificationMetrics
from rarebird.evaluation.decisions import best_threshold, multipliers_threshold, tune_multipliers
from rarebird.evaluation.splits import stratified_folds, stratified_holdout, stratified_subsample

class_sizes = st.lists(st.integers(0, 60), min_size=2, max_size=6).filter(lambda sizes: sum(sizes))


def codes_of(sizes):
    return np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))


def test_figures_match_scikit_learn():
    rng = np.random.default_rng(0)
    codes = rng.choice(3, 500, p=[0.7, 0.2, 0.1])
    probabilities = rng.dirichlet(np.ones(3), 500).round(1) + np.eye(3)[codes] * 0.3
    predicted = probabilities.argmax(axis=1)
    found = ClassificationMetrics.of(codes, predicted, probabilities)
    assert found.confusion.tolist() == metrics.confusion_matrix(codes, predicted).tolist()
    truth = np.eye(3)[codes]
    assert (
        found.accuracy,
        found.kappa,
        found.average("f1"),
        found.mae,
        found.rmse**2,
    ) == pytest.approx(
        (
            metrics.accuracy_score(codes, predicted),
            metrics.cohen_kappa_score(codes, predicted),
            metrics.f1_score(codes, predicted, average="macro"),
            metrics.mean_absolute_error(truth, probabilities),
            metrics.mean_squared_error(truth, probabilities),
        )
    )
    for code, figures in enumerate(found.classes):
        actual, said = codes == code, predicted == code
        assert vars(figures) == pytest.approx(
            {
                "rows": actual.sum(),
                "tpr": metrics.recall_score(actual, said),
                "tnr": metrics.recall_score(~actual, ~said),
                "ppv": metrics.precision_score(actual, said),
                "npv": metrics.precision_score(~actual, ~said),
                "f1": metrics.f1_score(actual, said),
                "roc_area": metrics.roc_auc_score(actual, probabilities[:, code]),
                "pr_area": metrics.average_precision_score(actual, probabilities[:, code]),
            }
        )


def test_a_class_never_predicted_has_no_precision():
    found = ClassificationMetrics.of(
        np.array([0, 0, 1]), np.zeros(3, dtype=int), np.tile([0.9, 0.1], (3, 1))
    )
    assert (found.classes[1].ppv, found.classes[1].tpr, found.classes[1].f1) == (None, 0, 0)


@given(class_sizes, st.integers(2, 10))
def test_folds_share_out_every_class_evenly(sizes, n_folds):
    codes = codes_of(sizes)
    folds = stratified_folds(codes, n_folds, np.random.default_rng(0))
    for rows in (codes >= 0, *(codes == code for code in range(len(sizes)))):
        assert np.ptp(np.bincount(folds[rows], minlength=n_folds)) <= 1


@given(class_sizes, st.floats(0.01, 0.95))
def test_a_holdout_leaves_every_class_on_both_sides(sizes, share):
    codes = codes_of(sizes)
    held = stratified_holdout(codes, share, np.random.default_rng(0))
    for code, size in enumerate(sizes):
        count = held[codes == code].sum()
        assert (0 < count < size and abs(count - share * size) <= 1) if size > 1 else count == 0


def test_thinning_keeps_rare_classes_whole_and_the_shares_by_weight():
    codes = codes_of([9000, 30, 0, 970])
    rows, weights = stratified_subsample(codes, 1030, np.random.default_rng(0))
    assert np.bincount(codes[rows]).tolist() == [500, 30, 0, 500]
    assert np.bincount(codes[rows], weights) / len(rows) == pytest.approx([0.9, 0.003, 0, 0.097])


def test_the_sigmoid_is_logistic_regression_on_many_rows():
    rng = np.random.default_rng(0)
    scores, weights = rng.normal(size=5000), rng.uniform(0.5, 2, 5000)
    positive = rng.random(5000) < sigmoid(2 * scores - 1)
    peer = LogisticRegression(C=1e9).fit(scores[:, None], positive, weights)
    expected = (peer.coef_[0, 0], peer.intercept_[0])
    assert fit_sigmoid(scores, positive, weights) == pytest.approx(expected, rel=0.01)


@pytest.fixture(scope="module")
def calibrated():
    rng = np.random.default_rng(0)
    probabilities = rng.beta(0.3, 2, 200_000)
    return probabilities, rng.random(200_000) < probabilities


def test_the_f1_threshold_of_true_probabilities_is_half_the_best_f1(calibrated):
    # Lipton, Elkan and Naryanaswamy 2014.
    probabilities, positive = calibrated
    threshold = best_threshold(probabilities, positive)
    assert threshold == pytest.approx(
        metrics.f1_score(positive, probabilities > threshold) / 2, abs=0.02
    )


@pytest.mark.parametrize("code", [0, 1])
def test_the_cost_threshold_of_true_probabilities_is_bayes_rule(calibrated, code):
    probabilities, positive = calibrated
    both = np.column_stack([1 - probabilities, probabilities])
    multipliers = tune_multipliers(both, positive.astype(int), [code], np.array([[0, 1], [9, 0]]))
    assert multipliers_threshold(multipliers, 1) == pytest.approx(0.1, abs=0.02)


def test_a_threshold_falls_between_separate_classes():
    probabilities = np.repeat([0.0, 0.02, 0.1, 1.0], [50, 50, 5, 5])
    assert 0.02 < best_threshold(probabilities, probabilities >= 0.1) < 0.1
