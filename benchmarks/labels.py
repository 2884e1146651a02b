"""Classification tasks from public tables, and the peers' predictions for them."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

import rarebird as rb

LABEL = "label"
PEERS = ("logistic regression", "forest", "histogram boosting", "CatBoost")
_MOST_ROWS = 5_000
_FEWEST_CLASS_ROWS = 10
_TEST_SHARE = 0.4
_column = pl.col
# Each file's label, and the columns that give it away or only name the row. In sorted order, the
# first, third and so on were used for tuning, and the others held out.
_TASKS = {
    "mixed/adult": (_column("income"), ""),
    "mixed/bank-additional": (_column("y"), "duration"),
    "mixed/student-por": (_column("G3") < 10, "G1 G2"),
    "mixed/thyroid_sick": (_column("Class"), ""),
    "real/AER.GSS7402": (_column("immigrant"), ""),
    "real/AER.Medicaid1986": (_column("enroll"), ""),
    "real/AER.NMES1988": (_column("health"), ""),
    "real/Ecdat.Griliches": (_column("smsa80"), ""),
    "real/Ecdat.Heating": (_column("depvar"), "idcase"),
    "real/Ecdat.VietNamH": (_column("farm"), "commune"),
    "real/ISLR.Wage": (_column("health_ins"), ""),
    "real/Stat2Data.Kershaw": (_column("Swing"), "BatterNumber Outcome Class Result Time ABEvent"),
    "real/Stat2Data.MathPlacement": (_column("CourseSuccess"), "Student Grade"),
    "real/Stat2Data.NCbirths": (_column("Low"), "ID BirthWeightOz BirthWeightGm"),
    "real/carData.Arrests": (_column("released"), ""),
    "real/carData.BEPS": (_column("vote"), ""),
    "real/causaldata.social_insure": (_column("takeup_survey"), "address"),
    "real/ggplot2.diamonds": (_column("cut"), ""),
    "real/modeldata.hotel_rates": (_column("is_repeated_guest"), "arrival_date arrival_date_num"),
    "real/modeldata.mlc_churn": (_column("churn"), ""),
    "real/modeldata.wa_churn": (_column("churn"), ""),
    "real/mosaicData.SaratogaHouses": (_column("fuel"), "heating"),
    "real/openintro.birds": (_column("birds_struck") != "1", "remarks date opid birds_seen"),
    "real/openintro.smoking": (_column("smoke"), "amt_weekends amt_weekdays type"),
    "real/openintro.yrbss": (_column("school_night_hours_sleep") == "<5", ""),
    "real/stevedata.ESS10NO": (_column("eu_vote"), "idno inwds inwde psu stratum"),
    "real/stevedata.TV16": (_column("votetrump"), "uid"),
    "real/survival.flchain": (_column("death"), "futime chapter"),
}


class LabelTask(NamedTuple):
    """Both frames hold `LABEL` as class codes. `held_out` tasks took no part in tuning."""

    name: str
    held_out: bool
    train: pl.DataFrame
    test: pl.DataFrame


def label_tasks(data: Path) -> Iterator[LabelTask]:
    for position, name in enumerate(sorted(_TASKS)):
        label, leaking = _TASKS[name]
        frame = rb.read_table(data / f"{name}.csv").with_columns(label.alias(LABEL))
        frame = frame.drop(*label.meta.root_names(), *leaking.split()).drop_nulls(LABEL)
        frame = frame.sample(min(len(frame), _MOST_ROWS), seed=0)
        frame = frame.filter(pl.len().over(LABEL) >= _FEWEST_CLASS_ROWS)
        codes = np.unique(frame[LABEL].cast(pl.String).to_numpy(), return_inverse=True)[1]
        frame = pl.DataFrame(
            cells.cast(pl.Float64 if cells.dtype.is_numeric() else pl.String)
            for cells in frame
            if cells.drop_nulls().n_unique() > 1
        ).with_columns(pl.Series(LABEL, codes))
        rows = np.arange(len(frame))
        train, test = train_test_split(rows, test_size=_TEST_SHARE, stratify=codes, random_state=0)
        yield LabelTask(name.partition("/")[2], position % 2 == 1, frame[train], frame[test])


def peer_probabilities(task: LabelTask, cache: Path) -> dict[str, np.ndarray]:
    """Return each peer's probabilities for the test rows, at its defaults, computed only once."""
    path = cache / f"{task.name}.npz"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        np.savez(path, **_fit_peers(task))
    return dict(np.load(path))


def _fit_peers(task: LabelTask) -> dict[str, np.ndarray]:
    from catboost import CatBoostClassifier

    text = [name for name, dtype in task.train.schema.items() if dtype == pl.String]
    numbers = [name for name in task.train.columns if name not in (*text, LABEL)]
    filled = (frame.with_columns(pl.col(text).fill_null("")) for frame in task[2:])
    train, test = (frame[numbers + text].to_numpy().astype(object) for frame in filled)
    numeric, nominal = list(range(len(numbers))), list(range(len(numbers), train.shape[1]))

    def prepared(for_numbers, for_text, model):
        columns = [("numbers", for_numbers, numeric), ("text", for_text, nominal)]
        return make_pipeline(ColumnTransformer(columns, sparse_threshold=0), model)

    for matrix in (train, test):
        matrix[:, numeric] = matrix[:, numeric].astype(float)
    scaled = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    one_hot = OneHotEncoder(handle_unknown="ignore")
    codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
    codes.set_params(max_categories=250)
    boosting = HistGradientBoostingClassifier(categorical_features=nominal or None, random_state=0)
    models = (
        prepared(scaled, one_hot, LogisticRegression(max_iter=1000)),
        prepared("passthrough", one_hot, RandomForestClassifier(300, random_state=0)),
        prepared("passthrough", codes, boosting),
        CatBoostClassifier(cat_features=nominal, verbose=False, allow_writing_files=False),
    )
    with warnings.catch_warnings(action="ignore"):
        return {
            name: model.fit(train, task.train[LABEL].to_numpy()).predict_proba(test)
            for name, model in zip(PEERS, models, strict=True)
        }
