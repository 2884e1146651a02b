"""How a model did in its backtest, beside the baselines."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from rarebird.core.words import counted, listed
from rarebird.evaluation.forecast_scores import (
    distribution_scores,
    interval_scores,
    level_scores,
    point_scores,
)


@dataclass(frozen=True)
class Skill:
    """Each table has a `model` column. The model comes first, then the baselines.

    For levels, `confusion` counts the model's forecasts: a row for each level that was observed.
    """

    overall: pl.DataFrame
    by_horizon: pl.DataFrame
    by_area: pl.DataFrame
    confusion: pl.DataFrame | None

    @classmethod
    def of(cls, backtests: Mapping[str, pl.DataFrame], levels: tuple[str, ...]) -> Self | None:
        """Score the rows that have an outcome, or return None if none has."""
        tables = scored(backtests, levels, ["horizon", "area"])
        if tables[1].is_empty():
            return None
        own, confusion = next(iter(backtests.values())), None
        if "observed_level" in own.columns:
            counts = {
                level: [len(own.filter(observed_level=seen, level=level)) for seen in levels]
                for level in levels
            }
            confusion = pl.DataFrame({"observed": levels, **counts})
        return cls(tables[0], tables[1], tables[2], confusion)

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
            **({} if self.confusion is None else {"confusion": self.confusion.to_dicts()}),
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


def scored(
    backtests: Mapping[str, pl.DataFrame], levels: tuple[str, ...], splits: Sequence[str] = ()
) -> list[pl.DataFrame]:
    """Score each model overall, and then by each of the columns in `splits`."""
    models = pl.Enum(list(backtests))
    rows = pl.concat(
        [
            frame.drop_nulls("observed").with_columns(model=pl.lit(name, models))
            for name, frame in backtests.items()
        ],
        how="diagonal",
        rechunk=False,
    )
    if "observed_level" in rows.columns:
        scores = level_scores(levels)
    else:
        point = pl.coalesce(name for name in ("predicted", "q0.5") if name in rows.columns)
        rows = rows.with_columns(interval_scores(), predicted=point)
        scores = [*distribution_scores(), *point_scores()]
    return [
        rows.group_by(keys)
        .agg(pl.len().alias("forecasts"), *scores)
        .sort(keys)
        .cast({"model": pl.String})
        for keys in (["model"], *(["model", split] for split in splits))
    ]
