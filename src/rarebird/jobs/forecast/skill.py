"""How a model did in its backtest, beside the baselines."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from rarebird.core.words import counted, listed
from rarebird.evaluation.forecast_scores import distribution_scores, level_scores, point_scores


@dataclass(frozen=True)
class Skill:
    """Each table has a `model` column. The model comes first, then the baselines."""

    overall: pl.DataFrame
    by_horizon: pl.DataFrame
    by_area: pl.DataFrame

    @classmethod
    def of(cls, backtests: Mapping[str, pl.DataFrame], levels: tuple[str, ...]) -> Self | None:
        """Score the rows that have an outcome, or return None if none has."""
        known = {name: rows.lazy().drop_nulls("observed") for name, rows in backtests.items()}
        tables = pl.collect_all(
            pl.concat(_scored(name, rows, by, levels) for name, rows in known.items())
            for by in (None, "horizon", "area")
        )
        return None if tables[1].is_empty() else cls(*tables)

    @property
    def model(self) -> str:
        return str(self.overall["model"][0])

    @property
    def score(self) -> str:
        """Name the score that decides who wins."""
        return "wis" if "wis" in self.overall.columns else "f1"

    def metrics(self) -> dict[str, Any]:
        scores = {row.pop("model"): row for row in self.overall.to_dicts()}
        own = scores.pop(self.model)
        if self.score == "wis":
            for name in ("wis", "log_wis"):
                base = scores["persistence"][name]
                own[f"relative_{name}"] = own[name] / base if base else None
        return own | {
            "baselines": scores,
            "by_horizon": self.by_horizon.to_dicts(),
            "by_area": self.by_area.with_columns(pl.col("area").cast(pl.String)).to_dicts(),
        }

    def verdict(self) -> str:
        """Say how the model compares, and plainly where a baseline wins."""
        own, *others = self.overall[self.score].to_list()
        baselines = dict(zip(self.overall["model"][1:], others, strict=True))
        measure = "error (WIS)" if self.score == "wis" else "F1"
        figures = listed([f"{value:.3g} for {_NAMES[name]}" for name, value in baselines.items()])
        told = f"In the backtest the model's {measure} was {own:.3g}, against {figures}."
        if winners := self._winners(self.overall, [])["model"].to_list():
            return (
                f"{told} A baseline wins: {listed([_NAMES[name] for name in winners])} did better."
            )
        horizons = self._winners(self.by_horizon, ["horizon"])["horizon"].unique().sort()
        areas = self._winners(self.by_area, ["area"])["area"].n_unique()
        where = [f"at horizon {listed(horizons.cast(pl.String).to_list())}"] * bool(len(horizons))
        total = counted(self.by_area["area"].n_unique(), "area")
        where += [f"in {areas:,} of {total}"] * bool(areas)
        return f"{told} A baseline did better {listed(where)}." if where else told

    def _winners(self, table: pl.DataFrame, by: list[str]) -> pl.DataFrame:
        loss = pl.col("wis") if self.score == "wis" else -pl.col("f1")
        own = loss.first().over(by) if by else loss.first()
        return table.filter(loss < own - 1e-9)


_NAMES = {"persistence": "persistence", "seasonal": "the seasonal baseline"}


def scores_for(columns: list[str], levels: tuple[str, ...]) -> list[pl.Expr]:
    if "observed_level" in columns:
        return [pl.len().alias("forecasts"), *level_scores(levels)]
    predicted = pl.col("predicted" if "predicted" in columns else "q0.5")
    return [pl.len().alias("forecasts"), *distribution_scores(), *point_scores(predicted)]


def _scored(name: str, rows: pl.LazyFrame, by: str | None, levels: tuple[str, ...]) -> pl.LazyFrame:
    scores = scores_for(rows.collect_schema().names(), levels)
    table = rows.select(scores) if by is None else rows.group_by(by).agg(scores).sort(by)
    return table.select(pl.lit(name).alias("model"), pl.all())
