"""A grid search over methods, scopes, feature groups and lags, as one table of scores."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import polars as pl

from rarebird.compute.blas import one_blas_thread
from rarebird.core.executor import Executor
from rarebird.core.progress import Progress, silent
from rarebird.forecasting.alarms.rule import AlarmRule
from rarebird.forecasting.base import Forecaster
from rarebird.forecasting.baselines import History
from rarebird.forecasting.lags.base import MAX_JOINT_AREAS, SELECTION_P, LagForecaster
from rarebird.forecasting.lags.features import available_groups, default_lags
from rarebird.forecasting.panel import Panel
from rarebird.forecasting.schedule import Refit
from rarebird.jobs.forecast.methods import forecaster_class, make_forecaster, predicts_levels
from rarebird.jobs.forecast.options import SCOPES, ForecastOptions
from rarebird.jobs.forecast.running import RollingForecast, as_frame, run_refit
from rarebird.jobs.forecast.skill import scored
from rarebird.model.registry import FORECASTERS, method_class

# Each is fitted for every variant and area, so others are compared only when asked for by name.
_DEFAULT_CLASSIFIERS = ("naive-bayes", "svm", "forest", "c45", "vote")
_SETTINGS = {"scope": pl.String, "features": pl.String, "lags": pl.String, "select": pl.Boolean}


@dataclass(frozen=True)
class VariantComparison:
    """Every variant is fitted once, at the refit's cutoff, and scored on the same forecasts."""

    history: History
    refit: Refit
    rule: AlarmRule
    levels: tuple[str, ...]

    def table(self, given: ForecastOptions, executor: Executor, progress: Progress) -> pl.DataFrame:
        """Return a row for each variant and baseline, the best first."""
        tasks = [
            (method, variant)
            for method in _methods(given)
            for variant in _variants(given, method, self.history.panel)
        ]
        with one_blas_thread():
            parts = executor.map(
                _score, self, list(enumerate(tasks)), progress, "Comparing methods"
            )
            table = pl.concat(parts)
        order = "f1" if predicts_levels(given) else "mae"
        return table.sort(order, descending=order == "f1", nulls_last=True, maintain_order=True)


def with_defaults(given: ForecastOptions, method: str) -> ForecastOptions:
    return replace(
        given, method=method, scope=None, features=None, lags=None, select=None, params=None
    )


def _methods(given: ForecastOptions) -> list[str]:
    if given.method != "auto":
        return [given.method] if predicts_levels(given) else ["auto", given.method]
    kinds = {name: method_class(name, FORECASTERS) for name in FORECASTERS}
    if given.classes:
        return [*_DEFAULT_CLASSIFIERS, *(name for name in kinds if kinds[name].predicts_classes)]
    return [name for name in kinds if kinds[name].predicts_counts]


def _variants(given: ForecastOptions, method: str, panel: Panel) -> Iterator[Forecaster]:
    """Vary whatever the user did not set. Lags are cut back one at a time, and groups added."""
    takes_lags = issubclass(forecaster_class(method, given.classes), LagForecaster)
    options = replace(given, method=method)
    if not takes_lags and (method == "auto" or method != given.method):
        options = with_defaults(given, method)
    model = make_forecaster(options)
    if not isinstance(model, LagForecaster):
        yield model
        return
    scopes = [scope for scope in SCOPES if scope != "joint" or panel.n_areas <= MAX_JOINT_AREAS]
    available, lags = available_groups(panel), model.lags or default_lags(panel)
    groups = [available[:size] for size in range(1, len(available) + 1)]
    groups += [["climate"]] * ("climate" in available)
    for scope, group, depth, select in product(
        [model.scope] if model.scope else scopes,
        [model.features] if model.features else groups,
        range(1, len(lags) + 1),
        [model.select] if model.select else [None, SELECTION_P],
    ):
        # A joint model sees every area already, so neighbours would only repeat a row.
        if model.features or model.scope or scope != "joint" or "neighbour" not in group[-1]:
            yield replace(model, scope=scope, features=group, lags=lags[:depth], select=select)


def _score(comparison: VariantComparison, task: tuple[int, tuple[str, Forecaster]]) -> pl.DataFrame:
    position, (method, variant) = task
    history, refit = comparison.history, comparison.refit
    model = replace(variant)  # A copy, so that the list of tasks keeps no features alive.
    model.prepare(history.panel, refit.horizon, silent)
    run = RollingForecast(method, model, history, comparison.rule, position == 0)
    tables = []
    for name, columns in run_refit(run, refit).items():
        settings: tuple[object, ...] = (None,) * len(_SETTINGS)
        if name == method and isinstance(model, LagForecaster):
            groups, lags = (",".join(map(str, each or ())) for each in (model.features, model.lags))
            settings = model.scope, groups, lags, bool(model.select)
        row = pl.DataFrame([(name, *settings)], {"method": pl.String} | _SETTINGS, orient="row")
        scores = scored({name: as_frame(history.panel, [columns])}, comparison.levels)
        tables.append(row.hstack(scores[0].drop("model")))
    return pl.concat(tables)
