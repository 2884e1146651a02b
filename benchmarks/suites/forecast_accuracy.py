"""The default forecaster's error beside persistence, and the coverage of its intervals."""

import statistics
from typing import Any

import rarebird as rb
from benchmarks.harness import Bench
from benchmarks.panels import n_origins, raw_options, tidy_panels

_SCORES = ("relative_wis", "relative_log_wis", "cover80", "cover95")
# Case tables, or stretches of them, that no tidy panel has; and how many origins to test.
_UNSEEN = {
    "vietnam_south_districts_dengue": 24,
    "hanoi_dengue": 24,
    "haiti_cholera": 52,
    "dengai": 260,
    "taiwan_dengue": 24,
    "ebola_sierra_leone": 52,
}


def run(bench: Bench) -> None:
    for windows_back in range(4):
        found = {}
        for name, panel, pairs in tidy_panels(bench.data):
            origins, periods = n_origins(panel), panel["period"].unique().sort()
            earlier = panel.filter(panel["period"] <= periods[-1 - windows_back * origins])
            found[name] = rb.forecast(earlier, neighbours=pairs, backtest=origins).metrics
        _show(bench, f"tidy, {windows_back} windows back", found)
    if bench.data is not None:
        found = {
            name: rb.forecast(**raw_options(bench.data, name), backtest=origins).metrics
            for name, origins in _UNSEEN.items()
        }
        _show(bench, "raw files", found)


def _show(bench: Bench, group: str, found: dict[str, dict[str, Any]]) -> None:
    means = {s: statistics.geometric_mean(own[s] for own in found.values()) for s in _SCORES}
    for name, own in (found | {"geometric mean": means}).items():
        wis, log_wis, cover80, cover95 = (own[score] for score in _SCORES)
        told = f"WIS {wis:.3f}, log-WIS {log_wis:.3f}, coverage {cover80:.1%} and {cover95:.1%}"
        bench.row(group, name, told, "persistence: 1")
