"""SQL steps over (id, class, p): sums, softmax and calibration, and the final SELECT."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rarebird.classifiers.sql.cells import ROW, Inputs
from rarebird.classifiers.sql.query import Query, case, double, identifier, literal
from rarebird.core.arrays import Floats
from rarebird.evaluation.calibration import Calibrator

SCORES = "id, class, p"

# PostgreSQL takes underflow for an error.
_LEAST_EXPONENT = -300


def summed(query: Query, inputs: Inputs, start: Floats, terms: Sequence[str]) -> str:
    """Add up `terms`, which select (id, class, p), from each class's `start`."""
    starts = query.values("start", **{"class": np.arange(len(start)), "p": start})
    first = f"SELECT r.{ROW} AS id, s.class, s.p FROM {inputs.rows} r CROSS JOIN {starts} s"
    joined = "\n    UNION ALL ".join([first, *terms])
    select = f"SELECT id, class, SUM(p) FROM (\n    {joined}\n  ) AS term GROUP BY id, class"
    return query.step("sum", SCORES, select)


def normalised(query: Query, scores: str) -> str:
    select = f"SELECT id, class, p / SUM(p) OVER (PARTITION BY id) FROM {scores}"
    return query.step("probability", SCORES, select)


def softmax(query: Query, scores: str) -> str:
    below = f"SELECT id, class, p - MAX(p) OVER (PARTITION BY id) AS p FROM {scores}"
    power = f"EXP(CASE WHEN p < {_LEAST_EXPONENT} THEN {_LEAST_EXPONENT} ELSE p END)"
    select = f"SELECT id, class, {power} FROM ({below}) AS below"
    return normalised(query, query.step("odds", SCORES, select))


def calibrated(query: Query, scores: str, calibrator: Calibrator | None) -> str:
    if calibrator is None:
        return scores
    power = f"POWER(p + {double(calibrator.floor)}, {double(calibrator.power)})"
    select = f"SELECT id, class, {by_class(calibrator.multipliers)} * {power} FROM {scores}"
    return normalised(query, query.step("calibration", SCORES, select))


def by_class(values: Floats) -> str:
    return case("class", enumerate(map(double, values.tolist())))


def select_statement(
    query: Query, inputs: Inputs, labels: Sequence[Any], merits: str, probabilities: str | None
) -> str:
    """Add to each row the class of highest merit, the first of equals, and its probabilities."""
    ranks = query.step(
        "rank",
        "id, class, place",
        f"SELECT id, class, ROW_NUMBER() OVER (PARTITION BY id ORDER BY p DESC, class)\n"
        f"  FROM {merits}",
    )
    added = [case("best.class", enumerate(map(literal, labels))) + " AS predicted"]
    joins = f"JOIN {ranks} best ON best.id = r.{ROW} AND best.place < 2"
    if probabilities is not None:
        codes = range(len(labels))
        spread = ", ".join(f"MAX(CASE class WHEN {code} THEN p END)" for code in codes)
        wide = query.step(
            "result",
            "id, " + ", ".join(f"p{code}" for code in codes),
            f"SELECT id, {spread} FROM {probabilities} GROUP BY id",
        )
        added += [f"w.p{code} AS {identifier(f'probability_{labels[code]}')}" for code in codes]
        joins += f"\nJOIN {wide} w ON w.id = r.{ROW}"
    columns = ",\n  ".join(["r.*", *added])
    return query.text(f"SELECT {columns}\nFROM {inputs.rows} r\n{joins}\nORDER BY r.{ROW}")
