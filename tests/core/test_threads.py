import multiprocessing

import numpy as np
import pytest

from rarebird.core.sampling import lowest_hashed
from rarebird.core.threads import map_ranges, map_threads, meanwhile, thread_limit


def nested_sums():
    return map_threads(lambda n: sum(map_ranges(lambda a, b: b - a, n, 3)), range(20))


def test_nested_maps_finish_in_order():
    assert nested_sums() == list(range(20))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_the_pool_works_after_a_fork():
    nested_sums()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(nested_sums).get(60) == list(range(20))


def test_an_error_in_any_task_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        map_threads(lambda n: 1 / (n - 7), range(20))


def test_a_hashed_sample_is_uniform_and_can_be_drawn_in_parts():
    positions = np.arange(100_000)
    whole = lowest_hashed(positions, 5_000, seed=3)
    parts = [part[lowest_hashed(part, 5_000, seed=3)] for part in np.array_split(positions, 7)]
    candidates = np.concatenate(parts)
    assert candidates[lowest_hashed(candidates, 5_000, seed=3)].tolist() == whole.tolist()
    for groups in (whole // 10_000, whole % 10):
        assert np.abs(np.bincount(groups) - 500).max() < 90
    assert len(np.intersect1d(whole, lowest_hashed(positions, 5_000, seed=4))) < 350


@pytest.mark.parametrize("limit", [1, 2])
def test_work_done_meanwhile_may_use_the_pool_and_raises_where_it_is_awaited(limit):
    with thread_limit(limit), meanwhile(lambda: map_threads(abs, [-1, -2])) as sizes:
        assert map_threads(abs, [-3, -4]) + sizes() == [3, 4, 1, 2]
    with thread_limit(limit), meanwhile(lambda: 1 / 0) as ratio, pytest.raises(ZeroDivisionError):
        ratio()
