"""The classic study's choices, each against each, in one table."""

from dataclasses import dataclass, replace
from itertools import product

import polars as pl

from rarebird.compute.blas import one_blas_thread
from rarebird.core.executor import Executor
from rarebird.core.progress import Progress
from rarebird.forecasting.baselines import History
from rarebird.forecasting.lags.base import MAX_JOINT_AREAS, SCOPES
from rarebird.forecasting.lags.features import available_groups
from rarebird.forecasting.lags.regression import REGRESSIONS
from rarebird.forecasting.panel import Panel
from rarebird.forecasting.schedule import Refit
from rarebird.jobs.forecast.methods import DEFAULT_LAGS, Choice
from rarebird.jobs.forecast.running import RollingForecast, as_frame, run_refit
from rarebird.jobs.forecast.skill import scored

_CLASSIFIERS = ("naive-bayes", "svm", "forest", "c45", "vote")
_SETTINGS = {"scope": pl.String, "features": pl.String, "lags": pl.String, "select": pl.Boolean}


@dataclass(frozen=True)
class VariantComparison:
    """Every variant is fitted once, at the refit's cutoff, and scored on the same forecasts."""

    history: History
    refit: Refit
    threshold: float | None

    def table(self, given: Choice, executor: Executor, progress: Progress) -> pl.DataFrame:
        """Return a row for each variant and baseline, the best first."""
        variants = _variants(given, self.history.panel)
        tasks = [(variant, variant is variants[0]) for variant in variants]
        with one_blas_thread():
            table = pl.concat(executor.map(_score, self, tasks, progress, "Comparing methods"))
        by_levels = given.classes is not None
        order = "f1" if by_levels else "mae"
        return table.sort(order, descending=by_levels, nulls_last=True, maintain_order=True)


def _variants(given: Choice, panel: Panel) -> list[Choice]:
    """Vary whatever the user did not set. Lags are cut back one at a time, and groups added."""
    methods = _CLASSIFIERS if given.classes else REGRESSIONS
    scopes = [scope for scope in SCOPES if scope != "joint" or panel.n_areas <= MAX_JOINT_AREAS]
    available, lags = tuple(available_groups(panel)), given.lags or DEFAULT_LAGS
    groups = [available[:size] for size in range(1, len(available) + 1)]
    variants = [
        replace(given, method=method, scope=scope, groups=group, lags=lags[:depth], select=select)
        for method, scope, group, depth, select in product(
            methods if given.method == "auto" else [given.method],
            [given.scope] if given.scope else scopes,
            [given.groups] if given.groups else groups,
            range(1, len(lags) + 1),
            [True] if given.select else [False, True],
        )
        # A joint model sees every area already, so neighbours would only repeat a row.
        if given.groups or given.scope or scope != "joint" or "neighbour" not in group[-1]
    ]
    return variants if given.classes else [default_of(given), *variants]


def default_of(given: Choice) -> Choice:
    return replace(
        given, method="auto", scope=None, groups=None, lags=None, select=False, params={}
    )


def _score(comparison: VariantComparison, task: tuple[Choice, bool]) -> pl.DataFrame:
    choice, with_baselines = task
    history, refit = comparison.history, comparison.refit
    forecaster = choice.forecaster(history.panel, refit.horizon)
    run = RollingForecast(choice.method, forecaster, history, comparison.threshold, with_baselines)
    groups, lags = (",".join(map(str, names or ())) for names in (choice.groups, choice.lags))
    tables = []
    for name, columns in run_refit(run, refit).items():
        classic = name == choice.method != "auto"
        settings = (choice.scope, groups, lags, choice.select) if classic else (None,) * 4
        described = pl.DataFrame(
            [(name, *settings)], {"method": pl.String} | _SETTINGS, orient="row"
        )
        scores = scored({name: as_frame(history.panel, [columns])}, choice.levels)[0].drop("model")
        tables.append(described.hstack(scores))
    return pl.concat(tables)
