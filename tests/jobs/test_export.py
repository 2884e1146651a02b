import csv
import sqlite3
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import rarebird as rb
from rarebird.classifiers.c45 import decide
from rarebird.model.file import read_model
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
    return [row[len(names) + 1 :] for row in connection.execute(sql).fetchall()]


@pytest.fixture(scope="module", params=FORMS)
def raw(request, tmp_path_factory):
    form, tmp_path = request.param, tmp_path_factory.mktemp("raw")
    mapping = tmp_path / "cities.csv"
    pl.DataFrame({STREET: list(CITIES), "city": list(CITIES.values())}).write_csv(mapping)
    write_raw(tmp_path / "old.csv", form, seed=0)
    options = {"generalise": mapping, "bins": {AMOUNT: 7}, "cost": 4, "folds": 2}
    model = rb.classify(tmp_path / "old.csv", target="late", method="c45", **options).model
    write_raw(tmp_path / "new.csv", form, seed=1)
    return model, tmp_path / "new.csv", rb.apply(model, tmp_path / "new.csv").rows


def test_sql_repeats_the_model_on_the_raw_table(raw, database):
    model, path, expected = raw
    rules = rb.export(model).text
    assert all(words in rules for words in ("O'Leeds, UK", "Đường", AMOUNT, "weekday", "Ít"))
    assert "Briggate" not in rules
    assert ((expected["probability_sí"] > 0.5) != (expected["predicted"] == "sí")).any()
    database.load_csv('"raw data"', path)
    assert_repeats(database, model, expected, "raw data")


def assert_repeats(database, model, expected, table):
    exported = rb.export(model, to="sql", table=table)
    assert not exported.metrics["companion"]
    names, rows = database.run(exported.text)
    found = dict(zip(names, zip(*rows, strict=True), strict=True))
    assert list(found["predicted"]) == expected["predicted"].to_list()
    for name in (f"probability_{label}" for label in model.labels):
        np.testing.assert_allclose(found[name], expected[name], rtol=1e-9, atol=1e-12)


def write_survey(path, n_rows, seed):
    """Write yes/no and t/f columns, decimals, dates and blanks, with a rare class of three."""
    rng = np.random.default_rng(seed)
    size, (paid, late) = rng.normal(size=n_rows).round(1), rng.random((2, n_rows)) < 0.4
    days = [date(2023, 12, 1) + timedelta(int(day)) for day in rng.integers(200, size=n_rows)]
    risk = size + paid + 1.5 * (late & (size > 0)) + [day.weekday() > 4 for day in days]
    risk += rng.normal(size=n_rows) / 2
    frame = pl.DataFrame(
        {
            "Size": size,
            "paid": np.where(paid, "yes", "no"),
            "late": np.where(late, "t", "f"),
            "shop": rng.choice(["north", "south", "Huế", *["new"] * seed], n_rows),
            "day": days,
        }
    )
    frame = pl.DataFrame([cells.set(pl.Series(rng.random(n_rows) < 0.05), None) for cells in frame])
    frame.with_columns(risk=np.array(["low", "mid", "top"])[np.digitize(risk, [1, 3])]).write_csv(
        path
    )


FEW_TREES = {"params": {"n_estimators": 8}}
METHODS = {
    "c45": {},
    "forest": FEW_TREES | {"cost": {"top": 5}},
    "extra-trees": FEW_TREES | {"bins": {"Size": 6}},
    "boosting": FEW_TREES,
    "logistic": {"select": 3},
    "additive": {},
    "vote": {"params": {"methods": ("c45", "logistic")}},
    "auto": FEW_TREES,
}


@pytest.fixture(scope="module", params=METHODS)
def survey(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("survey")
    write_survey(folder / "old.csv", 300, seed=0)
    write_survey(folder / "new.csv", 80, seed=1)
    options = {"method": request.param, "folds": 2, "time": "none", **METHODS[request.param]}
    model = rb.classify(folder / "old.csv", target="risk", **options).model
    assert model.method == request.param.replace("auto", "blend")
    return model, folder / "new.csv", rb.apply(model, folder / "new.csv").rows


@pytest.mark.parametrize("typed", [False, True])
def test_sql_is_the_model_that_predicts(survey, database, typed):
    model, path, expected = survey
    types = {"Size": "REAL", "paid": "BOOLEAN", "late": "BOOLEAN", "day": "DATE"}
    database.load_csv(f"{database.schema}.survey", path, types if typed else None)
    assert_repeats(database, model, expected, f"{database.schema}.survey")


def test_decimal_commas_in_training_and_numbers_in_the_database(database, tmp_path):
    amounts = np.random.default_rng(0).uniform(-2000, 3000, 80).round(2)
    frame = pl.DataFrame({"x": amounts, "y": np.where(amounts > 1000, "a", "b")})
    frame.write_csv(tmp_path / "old.csv", separator=";", decimal_comma=True)
    model = rb.classify(tmp_path / "old.csv", target="y", method="logistic", folds=2).model
    database.load_frame("amounts", frame)
    assert_repeats(database, model, rb.apply(model, frame).rows, "amounts")


@pytest.fixture(scope="module")
def wide():
    X = np.random.default_rng(0).normal(size=(24, 1_100)).round(2)
    frame = pl.DataFrame(X).with_columns(y=np.where(X[:, 0] > 0, "a", "b"))
    model = rb.classify(frame, target="y", method="logistic", folds=2).model
    return model, frame[:2, :-1].cast(pl.String), rb.apply(model, frame[:2], top=1).rows


def test_a_table_wider_than_a_sum_may_be_long(wide, database):
    model, frame, expected = wide
    database.load_frame("wide", frame)
    assert_repeats(database, model, expected, "wide")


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
    assert """can't be written as SQL, because "naive-bayes" can't""" in finished.out
    tree = read_model(path).tree
    codes = decide(tree.estimator.predict_proba(students), tree.decision)
    assert [row[0] for row in found] == tree.estimator.classes_[codes].tolist()


def test_only_a_classifier_exports():
    model = rb.detect(np.random.default_rng(0).normal(size=(50, 2)), method="gaussian").model
    with pytest.raises(rb.InputError, match="Only a model from classify"):
        rb.export(model)


def test_a_mapping_that_contradicts_itself_or_fits_nothing_is_refused():
    twice = pl.DataFrame({"job": ["no job", "No Job"], "works": ["no", "yes"]})
    for mapping, words in ((twice, "in both"), ({"job": {"idle": "no"}}, "lists none")):
        with pytest.raises(rb.InputError, match=words):
            rb.classify(STUDENTS, target="outcome", generalise=mapping)
