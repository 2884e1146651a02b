"""A tree as one SELECT that DuckDB and SQLite both run, with the arithmetic of `C45Tree.descend`.

The tree goes in as rows of values, and a recursive query walks it. Nested CASEs could not send a
blank down several branches, and SQLite refuses them beyond a few dozen levels.
"""

import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rarebird.classifiers.c45.decision import SNAP, Costs, checked_costs
from rarebird.classifiers.c45.tree import C45Tree
from rarebird.core.arrays import Floats
from rarebird.core.errors import InputError
from rarebird.evaluation.calibration import Calibrator
from rarebird.tables.encode import Feature
from rarebird.tables.text import fold

_ROW = "input_row"

# CROSS JOIN fixes the order of a join in SQLite, which then indexes the tree's tables.
_WALK = """(
    WITH RECURSIVE walk(node, part) AS (
      SELECT 0, 1e0
      UNION ALL
      SELECT branch.child, walk.part * branch.share
      FROM walk CROSS JOIN tree_test AS test CROSS JOIN tree_branch AS branch
      WHERE test.node = walk.node AND branch.node = walk.node AND branch.taken = COALESCE(
        {taken}, -1)
    ), reached(class, probability) AS (
      SELECT leaf.class, SUM((walk.part * leaf.probability + {snap}) - {snap})
      FROM walk CROSS JOIN tree_leaf AS leaf WHERE leaf.node = walk.node
      GROUP BY leaf.class
    )
    {answer}
  ) AS {name}"""

# The first class is always on offer, as it wins when every score is 0.
_LIKELIEST = """SELECT choice.label
    FROM (SELECT * FROM reached UNION ALL SELECT 0, 0e0) AS found CROSS JOIN tree_class AS choice
    WHERE choice.class = found.class
    ORDER BY found.probability * choice.multiplier DESC, choice.class LIMIT 1"""

_CHEAPEST = """SELECT choice.label
    FROM reached CROSS JOIN tree_class AS choice WHERE choice.actual = reached.class
    GROUP BY choice.class, choice.label
    ORDER BY SUM((reached.probability * choice.cost + {snap}) - {snap}), choice.class LIMIT 1"""


def identifier(name: str) -> str:
    """Quote the name of a table or a column."""
    return '"' + name.replace('"', '""') + '"'


def cell(column: str) -> str:
    """Return SQL for a column's value in the row that is being classified."""
    return f"{_ROW}.{identifier(column)}"


def literal(value: object) -> str:
    """Return SQL for text, a truth value, a whole number or a finite float, exactly."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int):
        return str(value)
    if isinstance(value, float):
        return _float(value)
    if "\0" in str(value):
        raise InputError(
            f"SQL cannot hold the NUL character in {value!r}. Remove it from the table."
        )
    return "'" + str(value).replace("'", "''") + "'"


def select_statement(
    tree: C45Tree,
    features: Sequence[Feature],
    classes: NDArray[Any],
    table: str,
    costs: Costs,
    probabilities: bool,
    expressions: Mapping[int, str],
    calibrator: Calibrator | None = None,
) -> str:
    labels, checked = classes.tolist(), checked_costs(costs, len(classes))
    snap = literal(SNAP)
    answers = {"predicted": _LIKELIEST if checked.ndim == 1 else _CHEAPEST.format(snap=snap)}
    for code, label in enumerate(labels if probabilities else ()):
        answers[f"probability_{label}"] = _probability(code, calibrator)
    taken = _taken(tree, features, expressions)
    added = [
        _WALK.format(taken=taken, snap=snap, answer=answer, name=identifier(name))
        for name, answer in answers.items()
    ]
    tables = [*_tree_tables(tree), _class_table(labels, checked)]
    if calibrator is not None:
        multipliers = list(enumerate(calibrator.multipliers.tolist()))
        tables.append(_values("tree_calibration(class, multiplier)", multipliers))
    return (
        f"WITH {', '.join(tables)}\n"
        f"SELECT\n  {_ROW}.*,\n  " + ",\n  ".join(added) + f"\nFROM {identifier(table)} AS {_ROW}\n"
        "ORDER BY ROW_NUMBER() OVER ()"
    )


def _probability(code: int, calibrator: Calibrator | None) -> str:
    if calibrator is None:
        return f"SELECT COALESCE(SUM(probability), 0e0) FROM reached WHERE class = {code}"
    floor, power = literal(calibrator.floor), literal(calibrator.power)
    score = f"own.multiplier * POWER(COALESCE(reached.probability, 0e0) + {floor}, {power})"
    return (
        f"SELECT SUM(CASE own.class WHEN {code} THEN {score} END) / SUM({score})\n"
        "    FROM tree_calibration AS own LEFT JOIN reached ON reached.class = own.class"
    )


def _tree_tables(tree: C45Tree) -> list[str]:
    """List the tests, the branches (-1 is taken by a blank) and the leaves' probabilities."""
    tests, children = np.flatnonzero(tree.n_children), np.arange(1, len(tree))
    threshold = np.nan_to_num(tree.threshold[tests], neginf=-sys.float_info.max)
    parent, share = tree.parent[children], tree.share[children]
    known = _rows(parent, children - tree.first_child[parent], children, np.ones(len(children)))
    blank = [row for row in _rows(parent, np.full(len(children), -1), children, share) if row[-1]]
    leaves, classes = np.nonzero(tree.probabilities * (tree.n_children == 0)[:, None])
    # VALUES needs a row, so a tree that is one leaf gets rows for a node that does not exist.
    test_rows = _rows(tests, tree.column[tests], threshold) or [(-1, -1, 0.0)]
    branch_rows = sorted(known + blank) or [(-1, -1, -1, 0.0)]
    leaf_rows = _rows(leaves, classes, tree.probabilities[leaves, classes])
    return [
        _values("tree_test(node, feature, threshold)", test_rows),
        _values("tree_branch(node, taken, child, share)", branch_rows),
        _values("tree_leaf(node, class, probability)", leaf_rows),
    ]


def _class_table(labels: list[Any], costs: Floats) -> str:
    if costs.ndim == 1:
        rows = zip(range(len(labels)), labels, costs.tolist(), strict=True)
        return _values("tree_class(class, label, multiplier)", rows)
    pairs = [(j, labels[j], i, float(cost)) for (i, j), cost in np.ndenumerate(costs)]
    return _values("tree_class(class, label, actual, cost)", pairs)


def _rows(*columns: NDArray[Any]) -> list[tuple[Any, ...]]:
    return list(zip(*(column.tolist() for column in columns), strict=True))


def _values(heading: str, rows: Iterable[tuple[Any, ...]]) -> str:
    lines = ",\n".join(f"  ({', '.join(map(literal, row))})" for row in rows)
    return f"{heading} AS MATERIALIZED (VALUES\n{lines}\n)"


def _taken(tree: C45Tree, features: Sequence[Feature], expressions: Mapping[int, str]) -> str:
    """Return SQL for the branch that the row takes at a test, which is NULL for a blank."""
    cases = []
    for position in np.unique(tree.column[tree.n_children > 0]).tolist():
        feature = features[position]
        value = expressions.get(position) or cell(feature.column)
        cases.append(f"  WHEN {position} THEN {_branch(feature, value)}")
    return "\n        ".join(["CASE test.feature", *cases, "END"]) if cases else "NULL"


def _branch(feature: Feature, value: str) -> str:
    text = f"CAST({value} AS TEXT)"
    if feature.part:
        text = f"NULLIF({text}, '')"
    if feature.part == "weekday":
        return f"(CAST(strftime('%w', date(substr({text}, 1, 10))) AS INTEGER) + 6) % 7"
    if feature.part == "month":
        return f"CAST(substr({text}, 6, 2) AS INTEGER) - 1"
    if feature.part == "hour":
        # The hour comes before the first colon, and a plain date is at midnight.
        hour = f"substr({text} || ' 00:', instr({text} || ' 00:', ':') - 2, 2)"
        return f"CAST(CAST({hour} AS INTEGER) > test.threshold AS INTEGER)"
    if feature.categories:
        return _category_code(feature, text)
    # Anything but a number is a blank. DuckDB would sort NaN last, and SQLite read "NA" as 0.
    is_number = f"trim({text}, ' +-.0123456789eEIinf') = '' AND {text} GLOB '*[0-9f]*'"
    above = f"CAST(CAST({value} AS DOUBLE) > test.threshold AS INTEGER)"
    return f"CASE WHEN {is_number} THEN {above} END"


def _category_code(feature: Feature, text: str) -> str:
    """Match as the encoder does, apart from case and outer spaces; an unseen category is NULL."""
    categories = feature.categories or ()
    folded = [fold(name) for name in categories]
    others = ["0", "1", *(f"{name}.0" for name in folded if name.lstrip("-").isdecimal())]
    spellings = list(dict.fromkeys(folded + others))
    codes = feature.encode(pl.Series(spellings)).astype(int).tolist()
    loose = {name: code for name, code in zip(spellings, codes, strict=True) if code < len(folded)}
    # SQLite only lowers the case of ASCII letters.
    exact = {
        name: code
        for code, name in enumerate(categories)
        if not name.isascii() or loose.get(name.strip(" ").lower()) != code
    }
    matched = f"CASE lower(trim({text})) {_whens(loose)} END"
    return f"CASE {text} {_whens(exact)} ELSE {matched} END" if exact else matched


def _whens(codes: Mapping[str, int]) -> str:
    return " ".join(f"WHEN {literal(name)} THEN {code}" for name, code in codes.items())


def _float(value: float) -> str:
    """Spell a float so that SQLite, whose parser does not always round correctly, reads it back."""
    if 0 < abs(value) < 1e-280:
        return f"{_float(value * 2.0**200)} / {_float(2.0**200)}"
    text = repr(value)
    if abs(Fraction(text) - Fraction(value)) > Fraction(math.ulp(value)) / 5:
        text = f"{value:.17e}"
    # Without an exponent, DuckDB would read a decimal.
    return text if "e" in text else f"{text.removesuffix('.0')}e0"
