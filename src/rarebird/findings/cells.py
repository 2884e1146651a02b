"""Suspect cells, and the findings that they make when grouped by cause."""

import math
import statistics
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import polars as pl

from rarebird.core.words import counted
from rarebird.findings.finding import Finding
from rarebird.findings.ranking import importance
from rarebird.tables.schema import Structure
from rarebird.tables.text import quoted

CELL_TYPES: dict[str, Any] = {
    "row": pl.Int64,
    "column": pl.String,
    "kind": pl.String,
    "value": pl.String,
    "suggestion": pl.String,
    "reason": pl.String,
}
# `strength` is about the log odds that the cell is wrong. `cause` tells apart the faults of one
# column and kind. A cell that only adds to its row's first reason is `secondary`, and makes no
# finding. `amount`, `key` and `entity` are the row's.
SUSPECT_TYPES = CELL_TYPES | {
    "strength": pl.Float64,
    "cause": pl.String,
    "secondary": pl.Boolean,
    "amount": pl.Float64,
    "key": pl.String,
    "entity": pl.String,
}
NO_CELLS = pl.DataFrame(schema=CELL_TYPES | {"strength": pl.Float64})
# The kind of a flagged row in which no one cell stands out. Its column is "".
WHOLE_ROW = "row"

_SEVERAL = "several"
_POOL = ("column", "kind")
# So few values are each a finding. Of more, those are that hold a share of the rows or the money.
_FEW_VALUES, _LARGE_SHARE = 3, 0.2
# A large amount is also this many times its pool's median.
_LARGE_RATIO = 3
_SOME_ROWS, _MANY_ROWS = 5, 30
# A wrong postcode puts less of a row's money in doubt than a wrong amount does.
_SHARE_IN_DOUBT = 0.1
_EVEN_ODDS_STRENGTH = 2.0
_OF_ITS_ROW = ("pair", "group", "relation", "order")
_FAULTS = {
    "high": "are unusually high",
    "low": "are unusually low",
    "rare": "are rare",
    "new": "were not seen in training",
    "blank": "are blank",
    "changed": "differ from the usual one",
    "typo": "look like typos",
    "format": "are written unlike the rest",
    "placeholder": "look like placeholders",
}


def cell_findings(suspects: pl.DataFrame, structure: Structure) -> list[Finding]:
    """Group cells by cause, the most important first.

    Cells of one column and kind are pooled. Those that share a value, an entity or a cause with
    many others leave the pool together, and a large amount leaves it to have its own line.
    """
    if suspects.is_empty():
        return []
    is_money = pl.col("column").eq_missing(structure.amount)
    size = pl.col("amount").abs().fill_null(0)
    money = pl.when(is_money).then(size).otherwise(0)
    same = (*_POOL, "value")
    many = (_LARGE_SHARE * pl.len().over(_POOL)).clip(_SOME_ROWS, _MANY_ROWS)
    is_large = (money.sum().over(same) > _LARGE_SHARE * money.sum().over(_POOL)) & (
        money > _LARGE_RATIO * money.median().over(_POOL)
    )
    stands_alone = (
        (pl.col("value").n_unique().over(_POOL) <= _FEW_VALUES)
        | (pl.len().over(same) >= many)
        | is_large
    )
    is_common_entity = pl.len().over(*_POOL, "alone", "entity") >= many
    is_common_cause = pl.len().over(*_POOL, "alone", "whose", "cause") >= many
    is_pooled = pl.col("alone").is_null() & pl.col("whose").is_null()
    groups = (
        _leading_cells(suspects.lazy(), is_money)
        .with_columns(alone=pl.when(stands_alone).then(pl.col("value").fill_null("")))
        .with_columns(whose=pl.when(pl.col("alone").is_null() & is_common_entity).then("entity"))
        .with_columns(why=pl.when(is_pooled & is_common_cause).then("cause"))
        .sort(money, pl.col("strength").round(6), -pl.col("row"), descending=True)
        .group_by(*_POOL, "alone", "whose", "why", maintain_order=True)
        .agg(
            pl.col("reason").first(),
            rows=pl.col("row").unique(maintain_order=True),
            n_reasons=pl.col("reason").n_unique(),
            n_values=pl.col("value").n_unique(),
            entity=pl.when(pl.col("entity").n_unique() == 1).then(pl.col("entity").first()),
            strength=pl.col("strength").max(),
            amount=pl.when(pl.col("amount").count() > 0).then(pl.col("amount").sum()),
            at_stake=pl.max_horizontal(money.sum(), _SHARE_IN_DOUBT * size.max()),
        )
        .collect()
    )
    findings = [_finding(group, structure) for group in groups.iter_rows(named=True)]
    usual = statistics.median([each.at_stake for each in findings if each.at_stake] or [0])
    return _merged(sorted(findings, key=lambda each: -importance(each, usual)))


def _leading_cells(suspects: pl.LazyFrame, is_money: pl.Expr) -> pl.LazyFrame:
    """Drop secondary cells, and pool rows that are extreme in several columns, as whole rows.

    Which of those columns comes first is chance, and would scatter one group over many findings.
    """
    is_extreme = pl.col("kind").is_in(["high", "low"]) & ~is_money
    is_far = is_extreme.all().over("row") & (pl.len().over("row") > 1)
    leads = pl.col("column").filter(pl.col("far") & ~pl.col("secondary"))
    is_scattered = (leads.n_unique() > _FEW_VALUES) & (leads.len() >= _SOME_ROWS)
    pooled = {
        "column": pl.lit(""),
        "kind": pl.lit(WHOLE_ROW),
        "value": pl.lit(_SEVERAL),
        "reason": pl.col("reason").str.join(" | ").over("row"),
    }
    return (
        suspects.with_columns(far=is_far)
        .with_columns(far=pl.col("far") & is_scattered)
        .with_columns(pl.when("far").then(new).otherwise(n).alias(n) for n, new in pooled.items())
        .filter(~pl.col("secondary") & (~pl.col("far") | pl.col("row").is_first_distinct()))
    )


def _finding(group: dict[str, Any], structure: Structure) -> Finding:
    column, kind, rows, reason = (group[name] for name in ("column", "kind", "rows", "reason"))
    whose = ""
    # A reason may name the entity itself. Beside a few cells it helps only to place an amount.
    matters = len(rows) >= _SOME_ROWS or (column == structure.amount and not structure.key)
    if group["entity"] and matters and structure.entities[0] not in reason:
        whose = f" for {structure.entities[0]} {quoted(group['entity'])}"
    if kind == WHOLE_ROW and group["alone"] == _SEVERAL:
        start = f"{counted(len(rows), 'row')}{whose} with several extreme values"
        summary = f"{start}. In the first, {reason}"
    elif kind == WHOLE_ROW:
        summary = "unusual as a whole, though no one cell stands out"
    elif len(rows) == 1:
        summary = f"{whose.lstrip()}, {reason}" if whose else reason
    elif kind == "combination":
        summary = f"{len(rows):,} rows{whose} mix uncommon values. In the first, {reason}"
    elif group["n_values"] == 1 and (kind not in _OF_ITS_ROW or group["n_reasons"] == 1):
        is_counted = not whose and f" occurs in only {len(rows):,} of " in reason
        summary = reason if is_counted else f"{reason}. The same value in {len(rows):,} rows{whose}"
    else:
        fault = _FAULTS.get(kind, "don't fit the rest of their rows")
        summary = f"{len(rows):,} values of {column}{whose} {fault}. In the first, {reason}"
    evidence = max(group["strength"], 0) / math.log(10) + math.log10(len(rows))
    return Finding(
        kind=kind,
        columns=(column,) if column else (),
        rows=rows,
        summary=summary,
        strength=round(_EVEN_ODDS_STRENGTH + evidence, 6),
        amount=group["amount"],
        entity=group["entity"],
        at_stake=None if group["amount"] is None else group["at_stake"],
    )


def _merged(findings: Iterable[Finding]) -> list[Finding]:
    """Join findings about the very same rows, such as the two halves of a swap."""
    by_rows: dict[frozenset[int], Finding] = {}
    for finding in findings:
        first = by_rows.setdefault(rows := frozenset(finding.rows), finding)
        if not set(finding.columns) <= set(first.columns):
            columns = first.columns + finding.columns
            summary = f"{first.summary} | {finding.summary}"
            by_rows[rows] = replace(first, columns=columns, summary=summary)
    return list(by_rows.values())
