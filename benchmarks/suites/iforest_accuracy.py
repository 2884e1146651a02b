"""The forests' mean AUROC on ADBench, and the sweep's on the four sets of the published study."""

from itertools import product

import numpy as np
import sklearn.ensemble
from sklearn.metrics import f1_score, roc_auc_score

import rarebird as rb
from benchmarks.inputs import adbench, at_most
from benchmarks.suites.iforest import isotree_scores

SEEDS = range(5)
NOISE_ROWS, NOISE_COLUMNS = (500, 2_000, 10_000), (1, 3, 10, 30)
STUDIED = ("breast_cancer_wisconsin", "spambase", "pima_diabetes", "mammographic_mass")
PAIRS = {(200, 8), (100, 8), (100, 32), (100, 256)}


def fitted_by(forest):
    return lambda X, seed: -forest(random_state=seed).fit(X).score_samples(X)


def mean_auroc(sets, score):
    return np.mean([roc_auc_score(y, score(X, seed)) for _, X, y in sets for seed in SEEDS])


def flag_rows(bench, forest, sets):
    """The rule for flags was chosen on every other set, from the first, and on other noise."""
    for part, chosen in (("tuning", sets[::2]), ("held-out", sets[1::2])):
        flags = [(forest(random_state=0).fit_predict(X) < 0, y == 1) for _, X, y in chosen]
        precisions = [y[flagged].mean() for flagged, y in flags if flagged.any()]
        f1 = np.mean([f1_score(y, flagged) for flagged, y in flags])
        found = f"on {len(precisions)}; precision there {np.mean(precisions):.2f}; F1 {f1:.3f}"
        bench.row(forest.__name__, f"flags, {len(chosen)} {part} sets", found)
    rng = np.random.default_rng(7)
    for kind in ("normal", "uniform", "lognormal", "exponential", "poisson"):
        tables = (getattr(rng, kind)(size=size) for size in product(NOISE_ROWS, NOISE_COLUMNS))
        shares = [np.mean(forest(random_state=0).fit_predict(X) < 0) for X in tables]
        found = f"mean {np.mean(shares):.3%}, most {max(shares):.2%}"
        bench.row(forest.__name__, f"rows flagged, {kind} noise", found)


def run(bench):
    sets = [at_most(one) for one in adbench(bench.data)]
    if not sets:
        return
    for forest in (rb.IsolationForest, rb.ExtendedIsolationForest):
        flag_rows(bench, forest, sets)
    rivals = [
        (rb.IsolationForest, "scikit-learn", fitted_by(sklearn.ensemble.IsolationForest)),
        (rb.ExtendedIsolationForest, "isotree", lambda X, seed: isotree_scores(X, 2, seed=seed)),
    ]
    for forest, name, peer in rivals:
        own, other = mean_auroc(sets, fitted_by(forest)), mean_auroc(sets, peer)
        case = f"mean AUROC, {len(sets)} sets"
        bench.row(forest.__name__, case, f"{own:.4f}", f"{name}: {other:.4f}")
    for name in STUDIED:
        path = bench.data / "thesis" / f"{name}.csv"
        for row in rb.sweep(path, label="class", protocol="all,clean").rows.iter_rows(named=True):
            if (row["trees"], row["sample_size"]) in PAIRS:
                case = "{file}, {protocol}, {trees} x {sample_size}".format(**row)
                bench.row("Sweep AUC", case, f"{row['auc']:.3f}")
