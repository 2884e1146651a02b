import operator

import pytest
from distributed import LocalCluster

from rarebird import InputError
from rarebird.core.cluster import on_cluster


@pytest.fixture
def cluster(monkeypatch):
    monkeypatch.setattr("rarebird.core.cluster._CONNECT_SECONDS", 2)
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **options) as started:
        yield started


def add_after(mishap, cluster):
    with on_cluster(cluster.scheduler_address, None) as executor:
        sums = executor.map(operator.add, 1, range(50))
        assert next(sums) == 1
        mishap()
        return list(sums)


def test_a_lost_scheduler_is_named(cluster):
    with pytest.raises(InputError, match="scheduler was lost"):
        add_after(cluster.close, cluster)


def test_a_job_gives_up_when_no_workers_are_left(cluster, monkeypatch):
    monkeypatch.setattr("rarebird.core.cluster._NO_WORKERS_SECONDS", 0.2)
    with pytest.raises(InputError, match="has had no workers"):
        add_after(lambda: cluster.scale(0), cluster)
