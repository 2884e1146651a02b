from dataclasses import replace

import numpy as np
import pytest

from rarebird.core.checks import DamagedState
from rarebird.detectors.expectations import Expectations
from rarebird.detectors.expectations.cells import ColumnScales, ScaledCells
from rarebird.detectors.expectations.regression import fit_formula
from rarebird.detectors.expectations.relation import ResidualScale
from tests.support import stored_and_restored


def expectations(matrix, n_categories=None):
    sizes = np.array(n_categories or [0] * matrix.shape[1])
    return Expectations.fit(matrix, sizes, np.random.default_rng(0))


def formula_of(matrix, n_categories, terms, groups, rows):
    cells = ScaledCells(ColumnScales.fit(matrix, matrix, np.array(n_categories))[0], matrix)
    return cells, fit_formula(cells, 0, False, terms, groups, rows)


def test_a_formula_recovers_slopes_and_groups_despite_anomalies():
    rng = np.random.default_rng(0)
    first, second = rng.integers(4, size=(2, 600))
    x = rng.normal(size=600) + first
    truth = 3 * x + np.array([0, 5, -2, 9])[first] + np.array([1, 0, 0, 4])[second]
    y = truth + np.where(np.arange(600) < 12, 25, 0)
    matrix = np.column_stack([y, x, first, second])
    cells, formula = formula_of(matrix, [0, 0, 4, 4], [(1,)], [(2,), (3,)], np.ones(600, bool))
    scaling = cells.scales.scaling
    predicted = formula.predict(cells)[0] * scaling.spread[0] + scaling.centre[0]
    np.testing.assert_allclose(predicted, truth, atol=1e-4)


def test_errors_are_close_to_those_of_a_fit_without_the_row():
    rng = np.random.default_rng(0)
    group, x = np.arange(60) % 10, rng.normal(size=60)
    matrix = np.column_stack([x + 3 * group + rng.normal(size=60), x, group])
    spread, left_out = ResidualScale((), np.array([0.1])), []
    cells, formula = formula_of(matrix, [0, 0, 10], [(1,)], [(2,)], np.ones(60, bool))
    for row in range(60):
        _, without = formula_of(matrix, [0, 0, 10], [(1,)], [(2,)], np.arange(60) != row)
        new = ScaledCells(cells.scales, matrix[[row]], training_hashes=np.zeros(1, dtype=np.int64))
        left_out.append(without.errors(new, spread)[0])
    errors = formula.errors(cells, spread)
    assert errors @ left_out / (errors @ errors) == pytest.approx(1, abs=0.07)


@pytest.mark.parametrize(
    "total", [lambda a, b, c: a + b - c, lambda a, b, c: a * b / c, lambda a, b, c: a * b + c]
)
def test_exact_relations_are_learned(total):
    parts = np.random.default_rng(0).lognormal(0, 0.5, size=(3, 800))
    matrix = np.column_stack([*parts, total(*parts)])
    model = expectations(matrix)
    expected = model.as_written(3, model.by_column[3][1].expected(model.cells(matrix)))
    np.testing.assert_allclose(expected, matrix[:, 3], atol=1e-4)


def test_unrelated_columns_get_no_conditional_rules():
    rng = np.random.default_rng(0)
    matrix = np.hstack([rng.lognormal(size=(2_000, 6)), rng.integers(5, size=(2_000, 4))])
    assert expectations(matrix, [0] * 6 + [5] * 4).conditional == ()


def test_a_relation_is_found_in_a_wide_table():
    matrix = np.random.default_rng(0).normal(size=(400, 300))
    matrix[:, 299] = matrix[:, 100] + matrix[:, 200]
    assert set(expectations(matrix).by_column[299][1].context) == {100, 200}


def test_a_damaged_rule_is_refused():
    x = np.random.default_rng(0).normal(size=200)
    model = expectations(np.column_stack([x, 2 * x]))
    damaged = replace(model, conditional=(replace(model.conditional[0], context=(5,)),))
    with pytest.raises(DamagedState):
        stored_and_restored(damaged, Expectations)
