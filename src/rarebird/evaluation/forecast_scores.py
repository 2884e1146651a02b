"""Scores of forecasts, as Polars expressions over rows that have an `observed` count."""

import polars as pl

LEVELS = (0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975)
QUANTILE_COLUMNS = tuple(f"q{level}" for level in LEVELS)
ALARM_PROBABILITY = 0.5

_OBSERVED = pl.col("observed")


def interval_scores() -> list[pl.Expr]:
    """Each row's `wis` (Bracher et al. 2021), twice its mean pinball loss, and its `log_wis`."""

    def score(observed: pl.Expr, quantiles: list[pl.Expr]) -> pl.Expr:
        errors = zip(LEVELS, (observed - quantile for quantile in quantiles), strict=True)
        return 2 * pl.mean_horizontal(error * (level - (error < 0)) for level, error in errors)

    quantiles = [pl.col(name) for name in QUANTILE_COLUMNS]
    return [
        score(_OBSERVED, quantiles).alias("wis"),
        score(_OBSERVED.log1p(), [quantile.log1p() for quantile in quantiles]).alias("log_wis"),
    ]


def distribution_scores() -> list[pl.Expr]:
    """Mean `interval_scores`, coverage, and how well alarms found the counts above `threshold`."""
    alarm = pl.col("p_outbreak") >= ALARM_PROBABILITY
    outbreak = pl.col("threshold") < _OBSERVED
    precision, recall, _ = _detection(alarm, outbreak)
    return [
        pl.col("wis", "log_wis").mean(),
        _OBSERVED.is_between(pl.col("q0.1"), pl.col("q0.9")).mean().alias("cover80"),
        _OBSERVED.is_between(pl.col("q0.025"), pl.col("q0.975")).mean().alias("cover95"),
        outbreak.sum().alias("outbreaks"),
        alarm.sum().alias("alarms"),
        precision.alias("alarm_precision"),
        recall.alias("alarm_recall"),
    ]


def point_scores() -> list[pl.Expr]:
    """R² is the squared correlation; the Nash-Sutcliffe efficiency also punishes bias."""
    predicted = pl.col("predicted")
    error = predicted - _OBSERVED
    squared = (error**2).mean()
    correlation = _finite(pl.corr(predicted, _OBSERVED))
    return [
        error.abs().mean().alias("mae"),
        squared.alias("mse"),
        squared.sqrt().alias("rmse"),
        correlation.alias("correlation"),
        (correlation**2).alias("r2"),
        _finite(1 - squared / _OBSERVED.var(ddof=0)).alias("nse"),
    ]


def level_scores(classes: tuple[str, ...]) -> list[pl.Expr]:
    """Precision, recall and F1 of `level` against `observed_level`: by class, and their means.

    The means are over the classes that occurred or were predicted, with 0 for an undefined score.
    The weighted means go by how often each occurred. MAE and RMSE are those of the probabilities
    against 1 for the actual class and 0 for the others, as in Weka.
    """
    predicted, actual = pl.col("level"), pl.col("observed_level")
    by_class = {name: _detection(predicted == name, actual == name) for name in classes}
    scores = [(predicted == actual).mean().alias("accuracy")]
    for position, score in enumerate(("precision", "recall", "f1")):
        present = [
            pl.when(parts[2].is_not_null()).then(parts[position].fill_null(0))
            for parts in by_class.values()
        ]
        scores.append(pl.mean_horizontal(present).alias(score))
        scores += [parts[position].alias(f"{score}_{name}") for name, parts in by_class.items()]
        weighted = (
            parts[position].fill_null(0) * (actual == name).mean()
            for name, parts in by_class.items()
        )
        scores.append(pl.sum_horizontal(weighted).alias(f"weighted_{score}"))
    errors = [pl.col(f"probability_{name}") - (actual == name).cast(pl.Float64) for name in classes]
    return [
        *scores,
        pl.mean_horizontal(error.abs() for error in errors).mean().alias("mae"),
        pl.mean_horizontal(error**2 for error in errors).mean().sqrt().alias("rmse"),
    ]


def _detection(predicted: pl.Expr, actual: pl.Expr) -> tuple[pl.Expr, pl.Expr, pl.Expr]:
    hits = (predicted & actual).sum()
    f1 = 2 * hits / (predicted.sum() + actual.sum())
    return _finite(hits / predicted.sum()), _finite(hits / actual.sum()), _finite(f1)


def _finite(score: pl.Expr) -> pl.Expr:
    return pl.when(score.is_finite()).then(score)
