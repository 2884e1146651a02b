import csv
import sqlite3
from datetime import date, timedelta

import duckdb
import numpy as np
import polars as pl
import pytest

import rarebird as rb
from tests.support import ROOT, run_cli

STUDENTS = ROOT / "examples" / "students.csv"
STREET, AMOUNT = 'Đường, "street"', "it's owed"
CITIES = {"Lê Lợi": "Huế", "Đội Cung": "Huế", "Briggate": "O'Leeds, UK", "Headrow": "O'Leeds, UK"}
FORMS = {
    "plain": (lambda x: f"{x:.2f}", "%Y-%m-%d"),
    "european": (lambda x: f"{x:,.2f} €".translate(str.maketrans(",.", ".,")), "%d.%m.%Y"),
    "american": (lambda x: f"${x:,.2f}", "%m/%d/%Y"),
}


def write_raw(path, form, seed):
    """Write a table as people type it: stray spaces and cases, words for blanks, local forms."""
    rng, (money, day_form) = np.random.default_rng(seed), FORMS[form]
    rows = []
    for _ in range(400):
        street, amount = rng.choice([*CITIES, "Unmapped"]), rng.uniform(0, 3000)
        day, level = date(2024, 1, 1) + timedelta(int(rng.integers(300))), rng.choice(["Ít", "Cao"])
        signs = (
            int(amount > 1500)
            + (CITIES.get(street) == "Huế")
            + (day.weekday() > 3)
            + (level == "Ít")
        )
        cells = [street, money(amount), day.strftime(day_form), level]
        for position in (0, 3):
            cells[position] = rng.choice(
                [cells[position], cells[position].upper() + " "], p=[0.8, 0.2]
            )
        cells = [rng.choice([cell, "", "NA"], p=[0.92, 0.04, 0.04]) for cell in cells]
        rows.append([*cells, "sí" if signs >= 3 else "no"])
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([[STREET, AMOUNT, "day", "level", "late"], *rows])
    return rows


def run_sql(engine, sql, names, rows):
    connection = engine.connect(":memory:")
    columns = ", ".join('"' + name.replace('"', '""') + '" TEXT' for name in names)
    cells = (
        "(" + ", ".join("'" + cell.replace("'", "''") + "'" for cell in row) + ")" for row in rows
    )
    connection.execute(f'CREATE TABLE "raw data" ({columns})')
    connection.execute(f'INSERT INTO "raw data" VALUES {", ".join(cells)}')
    return [row[len(names) :] for row in connection.execute(sql).fetchall()]


@pytest.mark.parametrize("form", FORMS)
def test_sql_repeats_the_model_on_the_raw_table(form, tmp_path):
    mapping = tmp_path / "cities.csv"
    pl.DataFrame({STREET: list(CITIES), "city": list(CITIES.values())}).write_csv(mapping)
    write_raw(tmp_path / "old.csv", form, seed=0)
    options = {"generalise": mapping, "bins": {AMOUNT: 7}, "cost": 4, "folds": 2}
    model = rb.classify(tmp_path / "old.csv", target="late", method="c45", **options).model
    rules = rb.export(model).text
    assert all(words in rules for words in ("O'Leeds, UK", "Đường", AMOUNT, "weekday", "Ít"))
    assert "Briggate" not in rules
    rows = write_raw(tmp_path / "new.csv", form, seed=1)[:120]
    expected = rb.apply(model, tmp_path / "new.csv").rows[:120]
    assert ((expected["probability_sí"] > 0.5) != (expected["predicted"] == "sí")).any()
    sql = rb.export(model, to="sql", table="raw data").text
    for engine in (sqlite3, duckdb):
        predicted, *chances = zip(*run_sql(engine, sql, expected.columns[:5], rows), strict=True)
        assert list(predicted) == expected["predicted"].to_list()
        np.testing.assert_allclose(
            chances, expected["probability_no", "probability_sí"].to_numpy().T
        )


def test_a_companion_is_labelled_in_every_format(tmp_path):
    path = tmp_path / "m.rbm"
    rb.classify(STUDENTS, target="outcome", method="naive-bayes", folds=2, save=path)
    for form, comment in {"rules": "#", "text": "#", "dot": "//", "sql": "--"}.items():
        finished = run_cli("export", path, "--to", form)
        assert finished.out.startswith(f"{comment} This is the model's companion")
        assert finished.out == f"{rb.export(path, to=form)}\n"
    students = pl.read_csv(STUDENTS)
    assert (
        run_cli(
            "export", path, "--to", "sql", "--table", "raw data", "--out", tmp_path / "q.sql"
        ).out
        == ""
    )
    found = run_sql(sqlite3, (tmp_path / "q.sql").read_text(), students.columns, students.rows())
    tree = rb.C45Classifier().fit(students.drop("outcome"), students["outcome"])
    assert [row[0] for row in found] == tree.predict(students).tolist()


def test_only_a_classifier_exports():
    model = rb.detect(np.random.default_rng(0).normal(size=(50, 2)), method="gaussian").model
    with pytest.raises(rb.InputError, match="Only a model from classify"):
        rb.export(model)


def test_a_mapping_that_contradicts_itself_or_fits_nothing_is_refused():
    twice = pl.DataFrame({"job": ["no job", "No Job"], "works": ["no", "yes"]})
    for mapping, words in ((twice, "in both"), ({"job": {"idle": "no"}}, "lists none")):
        with pytest.raises(rb.InputError, match=words):
            rb.classify(STUDENTS, target="outcome", generalise=mapping)
