"""Mean AUROC of the classic detectors on ADBench, beside PyOD's recorded figures if present."""

import csv

import numpy as np
from sklearn.metrics import roc_auc_score

import rarebird as rb
from benchmarks.inputs import adbench, at_most

DETECTORS = {
    "gaussian": (rb.GaussianDetector(), None),
    "gaussian, reshape": (rb.GaussianDetector(reshape=True), None),
    "mahalanobis": (rb.MahalanobisDetector(), "pyod-mcd"),
    "mahalanobis, plain": (rb.MahalanobisDetector(robust=False), None),
    "lof": (rb.LocalOutlierFactor(), "pyod-lof"),
    "knn": (rb.NeighborDistance(), "pyod-knn"),
    "knn, 5 neighbours": (rb.NeighborDistance(5), "pyod-knn"),
}


def auroc(detector, labelled, protocol="contaminated"):
    """Fit and score every row; or, for "clean", fit half of the normal rows and score the rest."""
    _, X, y = labelled
    fitted = scored = np.arange(len(y))
    if protocol == "clean":
        normal = np.random.default_rng(0).permutation(np.flatnonzero(y == 0))
        fitted = normal[: len(normal) // 2]
        scored = np.setdiff1d(scored, fitted)
    return roc_auc_score(y[scored], -detector.fit(X[fitted]).score_samples(X[scored]))


def recorded(data, peer, protocol):
    path = data.parent / "expected" / "detectors.csv"
    if peer is None or not path.exists():
        return ""
    rows = csv.DictReader(path.read_text().splitlines())
    values = [float(r["auroc"]) for r in rows if (r["peer"], r["protocol"]) == (peer, protocol)]
    return f"{peer}: {np.mean(values):.3f}"


def run(bench):
    sets = [at_most(labelled) for labelled in adbench(bench.data)]
    for name, (detector, peer) in DETECTORS.items() if sets else ():
        for protocol in ("contaminated", "clean"):
            mean = np.mean([auroc(detector, labelled, protocol) for labelled in sets])
            case = f"{len(sets)} sets, {protocol}"
            bench.row(f"AUROC, {name}", case, f"{mean:.3f}", recorded(bench.data, peer, protocol))
