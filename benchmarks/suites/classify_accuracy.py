"""`classify` at its defaults on test rows, beside four peers and the best of them on each table.

The peers' predictions are kept in the user's cache folder, since CatBoost takes minutes.
"""

import numpy as np
from platformdirs import user_cache_path
from sklearn.metrics import average_precision_score

import rarebird as rb
from benchmarks.harness import Bench
from benchmarks.labels import LABEL, PEERS, LabelTask, label_tasks, peer_probabilities

# A forest that rules out the true class once would otherwise have an infinite loss.
_LEAST_PROBABILITY = 1e-6


def run(bench: Bench) -> None:
    if bench.data is None:
        bench.row("classify", "needs --data", "")
        return
    halves = {"tuning": [], "held out": []}
    for task in label_tasks(bench.data):
        peers = peer_probabilities(task, user_cache_path("rarebird") / "benchmark-peers")
        codes = task.test[LABEL].to_numpy()
        scores = [figures(codes, each) for each in (predict(task), *map(peers.get, PEERS))]
        halves["held out" if task.held_out else "tuning"].append(scores)
        show(bench, task.name, np.array([scores]))
    for half, tables in halves.items():
        scores = np.array(tables)
        show(bench, f"{half}, {len(tables)} tables", scores)
        for position, name in enumerate(("auto", *PEERS)):
            precision, loss, rate = scores[:, position].T
            ratio = geometric_mean(loss / scores[:, 1:, 1].min(axis=1))
            line = f"AP {precision.mean():.3f}, log loss {ratio:.3f}x the best peer's"
            bench.row(name, half, line, f"mean probability {rate.min():.2f}-{rate.max():.2f}x")


def predict(task: LabelTask) -> np.ndarray:
    """The test rows are a random share, so the training rows are validated at random too."""
    options = {"target": LABEL, "test": task.test, "entity": "none", "time": "none"}
    rows = rb.classify(task.train, **options).rows
    return rows[[f"probability_{code}" for code in np.unique(task.train[LABEL])]].to_numpy()


def figures(codes: np.ndarray, probabilities: np.ndarray) -> tuple[float, float, float]:
    """Return average precision, log loss, and the rarest class's mean probability over its rate.

    Average precision is the rarer class's of two, and otherwise the mean over the classes.
    """
    counts = np.bincount(codes)
    rarest = counts.argmin()
    judged = [rarest] if len(counts) == 2 else range(len(counts))
    precision = np.mean([average_precision_score(codes == k, probabilities[:, k]) for k in judged])
    own = probabilities[np.arange(len(codes)), codes].clip(_LEAST_PROBABILITY)
    return precision, -np.log(own).mean(), probabilities[:, rarest].sum() / counts[rarest]


def show(bench: Bench, case: str, scores: np.ndarray) -> None:
    """`scores` is [table, method, figure], with rarebird first."""
    (precision, loss, rate), peers = scores[:, 0].T, scores[:, 1:]
    best_precision, best_loss = peers[..., 0].max(axis=1), peers[..., 1].min(axis=1)
    bench.row(
        "classify",
        case,
        f"AP {precision.mean():.3f}, mean probability {rate.mean():.2f}x the rate",
        f"best peer: AP {best_precision.mean():.3f}",
        f"{(precision - best_precision).mean():+.3f}, {geometric_mean(loss / best_loss):.3f}x",
    )


def geometric_mean(ratios: np.ndarray) -> float:
    return float(np.exp(np.log(ratios).mean()))
