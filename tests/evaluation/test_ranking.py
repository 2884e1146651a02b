import numpy as np
import pytest
from sklearn import metrics

from rarebird.evaluation.ranking import Confusion, Tally


@pytest.fixture(params=[0, 1, 8], ids="{} decimals".format)
def ranked(request):
    rng = np.random.default_rng(request.param)
    truth = rng.random(500) < 0.1
    return np.round(rng.normal(size=500) + 2 * truth, request.param), truth


def test_areas_match_scikit_learn(ranked):
    scores, truth = ranked
    tally = Tally.of(scores[:200], truth[:200]) + Tally.of(scores[200:], truth[200:])
    assert tally.auroc() == pytest.approx(metrics.roc_auc_score(truth, scores))
    assert tally.average_precision() == pytest.approx(
        metrics.average_precision_score(truth, scores)
    )
    assert Tally.of(scores, truth, coarse=True).auroc() == pytest.approx(tally.auroc(), abs=1e-4)


def test_the_best_threshold_matches_a_search(ranked):
    scores, truth = ranked
    tally = Tally.of(scores, truth)
    flagged = scores > tally.best_threshold()
    best = max(metrics.f1_score(truth, scores >= cut) for cut in np.unique(scores[truth]))
    assert Confusion.of(truth, flagged).f1 == pytest.approx(best)
    assert tally.confusion(tally.best_threshold()) == Confusion.of(truth, flagged)
    counts = metrics.confusion_matrix(truth, flagged, labels=[True, False])
    assert Confusion.of(truth, flagged).counts.tolist() == counts.tolist()
    assert (scores > tally.best_threshold(recall=1))[truth].all()


def test_precision_at_k_shares_out_ties():
    tally = Tally.of(np.array([3.0, 2, 2, 2, 2, 1]), np.array([1, 1, 0, 0, 0, 0], dtype=bool))
    assert tally.precision_at(2) == pytest.approx((1 + 1 / 4) / 2)
