import numpy as np
import pytest
from scipy import stats

from benchmarks.planted import NOISES
from rarebird.evaluation.tails import SurpriseCurve
from rarebird.evaluation.thresholds import share_threshold, surprise_threshold, tail_threshold
from rarebird.model.registry import DETECTORS, make_method

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize("n_rows", [1_000, 5_000])
def test_noise_is_left_alone(noise, power, n_rows):
    tables = NOISES[noise](np.random.default_rng(0), (11, n_rows, 4))
    fresh, *others = np.linalg.norm(tables - np.median(tables), axis=2) ** power
    for scores in others:
        assert (np.concatenate([scores, fresh]) > tail_threshold(scores)).mean() <= 0.002


@pytest.mark.parametrize("n_apart", [1, 20, 200])
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-300, 0), (1e300, 0), (1, -500)])
def test_a_group_cannot_hide_itself(n_apart, scale, shift):
    scores = np.random.default_rng(0).normal(size=2_000)
    scores[:n_apart] += 12
    scores = scores * scale + shift
    np.testing.assert_array_equal(
        np.flatnonzero(scores > tail_threshold(scores)), np.arange(n_apart)
    )


@pytest.mark.parametrize("surprises", [False, True])
@pytest.mark.parametrize("n_rows", [3, 500])
def test_equal_scores_are_not_flagged(surprises, n_rows):
    assert 0.5 <= (surprise_threshold if surprises else tail_threshold)(np.full(n_rows, 0.5)) < 10


def test_a_second_value_is_flagged_only_if_very_rare():
    assert tail_threshold(np.repeat([0.0, 1.0], [999, 1])) < 1
    assert tail_threshold(np.repeat([0.0, 1.0], [950, 50])) >= 1


def test_ties_at_a_share_are_all_flagged():
    scores = np.array([1.0, 2, 3, 3, 3])
    assert (scores > share_threshold(scores, 0.2)).sum() == 3


@pytest.mark.parametrize("law", [stats.expon(), stats.norm(), stats.t(4), stats.lognorm(1)])
def test_a_curve_gives_tail_probabilities(law):
    values = law.rvs(20_000, random_state=0)
    curve = SurpriseCurve.upper(values, outlier_share=0.01, least_scale=1e-9)
    shares = np.array([0.3, 0.1, 0.01, 0.001])
    np.testing.assert_allclose(curve(law.isf(shares)), -np.log(2 * shares), atol=0.6)


def test_five_rows_stand_apart_where_one_would_not():
    scores = stats.expon.isf(np.arange(1, 3_001) / 3_001)
    scores[-1] = 11
    assert surprise_threshold(scores) > 11
    scores[-5:] = 11
    assert (scores > surprise_threshold(scores)).sum() == 5


def test_a_straggler_does_not_follow_sure_rows_in():
    scores = stats.expon.isf(np.arange(1, 3_001) / 3_001)
    scores[-21:] = [11, *[30] * 20]
    assert (scores > surprise_threshold(scores)).sum() == 20


@pytest.mark.parametrize(
    ("method", "noise", "shape", "seed"),
    [
        ("mahalanobis", "lognormal", (1_000, 2), 0),
        ("lof", "exponential", (1_000, 1), 1),
        ("knn", "exponential", (1_000, 1), 0),
    ],
)
def test_a_heavy_tail_is_not_taken_for_a_group(method, noise, shape, seed):
    X = NOISES[noise](np.random.default_rng([*shape, seed]), shape)
    assert (make_method(method, DETECTORS, 0).fit_predict(X) == -1).mean() <= 0.002


def test_curves_fitted_together_are_those_fitted_alone():
    rng = np.random.default_rng(0)
    sets = [np.sort(rng.standard_t(3, size).round(1)) for size in [400] * 40 + [1, 7, 90, 7]]
    scales = rng.uniform(0.01, 2, len(sets)).tolist()
    together = SurpriseCurve.two_sided(sets, 0.01, scales)
    for values, scale, curve in zip(sets, scales, together, strict=True):
        (alone,) = SurpriseCurve.two_sided([values], 0.01, [scale])
        np.testing.assert_allclose(curve.knots, alone.knots, rtol=1e-12)
