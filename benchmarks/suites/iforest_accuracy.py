"""The forests' mean AUROC on ADBench, and the sweep's on the four sets of the published study."""

import numpy as np
import sklearn.ensemble
from sklearn.metrics import roc_auc_score

import rarebird as rb
from benchmarks.inputs import adbench, at_most
from benchmarks.suites.iforest import isotree_scores

SEEDS = range(5)
STUDIED = ("breast_cancer_wisconsin", "spambase", "pima_diabetes", "mammographic_mass")
PAIRS = {(200, 8), (100, 8), (100, 32), (100, 256)}


def fitted_by(forest):
    return lambda X, seed: -forest(random_state=seed).fit(X).score_samples(X)


def mean_auroc(sets, score):
    return np.mean([roc_auc_score(y, score(X, seed)) for _, X, y in sets for seed in SEEDS])


def run(bench):
    sets = [at_most(one) for one in adbench(bench.data)]
    if not sets:
        return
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
