"""The network beside scikit-learn's `MLPClassifier`, at the same shape and number of epochs."""

import warnings

from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

import rarebird as rb
from benchmarks.harness import Bench
from benchmarks.inputs import Labelled, adbench
from benchmarks.labelled import overlapping

# scikit-learn's defaults, given to both.
PEER_SETTINGS = {
    "activation": "relu",
    "solver": "adam",
    "learning_rate_init": 1e-3,
    "batch_size": 200,
}


def run(bench: Bench) -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)
    real = list(adbench(bench.data, ("SpamBase", "satellite", "magic.gamma", "campaign")))
    for labelled in (overlapping(5_000, 4), *real):
        compare(bench, "Network, own defaults", labelled, (labelled.X.shape[1] // 2 + 1,), 30)
    compare(bench, "Network, own defaults", overlapping(300_000), (11,), 5)
    bench.summarise()
    for hidden in (100,), (256, 128):
        compare(
            bench, "Network, ReLU and Adam", overlapping(20_000, 4), hidden, 10, **PEER_SETTINGS
        )


def compare(
    bench: Bench, feature: str, labelled: Labelled, hidden: tuple[int, ...], epochs: int, **settings
) -> None:
    """Time both on three quarters of the rows, and score the rest. The peer's come ready scaled."""
    X, X_test, y, y_test = train_test_split(labelled.X, labelled.y, random_state=0)
    scaler = StandardScaler().fit(X)
    scaled = scaler.transform(X)
    shared = {"hidden_layer_sizes": hidden, "max_iter": epochs, "random_state": 0, **settings}
    ours, peer = rb.BackpropClassifier(**shared), MLPClassifier(n_iter_no_change=epochs, **shared)
    case = f"{labelled.case}, {' + '.join(map(str, hidden))} units, {epochs} epochs"
    bench.compare(
        feature, case, lambda: ours.fit(X, y), {"scikit-learn": lambda: peer.fit(scaled, y)}
    )
    accuracies = ours.score(X_test, y_test), peer.score(scaler.transform(X_test), y_test)
    bench.row("", "held-out accuracy", f"{accuracies[0]:.2%}", f"scikit-learn: {accuracies[1]:.2%}")
