"""The backpropagation estimator."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, pairwise
from typing import Literal

import numpy as np

from rarebird.classifiers.backprop.network import Activation, Network
from rarebird.classifiers.backprop.passes import NetworkRows, Schedule
from rarebird.classifiers.backprop.training import epochs, initial_network, steps_per_epoch
from rarebird.classifiers.base import Classifier
from rarebird.classifiers.preprocessing.one_hot import InputEncoder
from rarebird.classifiers.preprocessing.repeats import merge_repeats, merged_groups
from rarebird.classifiers.preprocessing.targets import ClassWeight
from rarebird.core.arrays import Bools, Floats, Floats32, Ints
from rarebird.core.checks import check_choice, check_number, require
from rarebird.core.errors import InputError
from rarebird.core.method import Seed, make_rng
from rarebird.core.notes import Note
from rarebird.evaluation.splits import stratified_holdout

MAX_WEIGHTS = 50_000_000

Auto = Literal["auto"]

# A table this small is trained on as its distinct rows, so that a weight is exactly a repeat.
_MERGED_UP_TO_ROWS = 100
_DECAY_SHARE = {"sgd": 0.3, "adam": 0.1}
# If the penalty per row went on growing as tables shrink, a tiny one's weights would be zero.
_SMALL_TABLE = 500
# Rows times weights times epochs: a second or two of training.
_AUTO_PRODUCTS = 1e10
_LEAST_IMPROVEMENT = 1e-4


class BackpropClassifier(Classifier):
    """A feed-forward network, trained by backpropagation of the cross-entropy.

    It scales numbers, encodes categories and fills blanks by itself. It finds smooth boundaries
    that a tree can only approach in steps, but cannot say why it chose a class.

    Parameters
    ----------
    hidden_layer_sizes : int, sequence of int or "auto", default="auto"
        Units in each hidden layer. "auto" is one layer of (columns + classes) / 2, from 2 to 256.
    activation : {"logistic", "relu"}, default="logistic"
        The hidden units' function; "sigmoid" is another name for "logistic".
    solver : {"sgd", "adam"}, default="sgd"
        Gradient descent with momentum, or Adam.
    learning_rate_init : float or "auto", default="auto"
        "auto" is 0.3 for sigmoids and 0.03 for ReLU, or with Adam 0.01 and 0.003. The rate falls
        to zero over the last 30% of `max_iter`, or with Adam 10%.
    momentum : float, default=0.9
        The share of each step that carries over to the next; for Adam, its first decay rate.
    batch_size : int or "auto", default="auto"
        Rows per step. "auto" grows from 32 to 128 with the table.
    max_iter : int or "auto", default="auto"
        Epochs. "auto" falls from 500 on a small table to 10 on a very long or wide one.
    alpha : float, default=1.0
        The penalty on squared weights, against the loss summed over the rows and 500 more.
    early_stopping : bool, default=False
        Hold back `validation_fraction` of each class, stop once its loss has not fallen for
        `n_iter_no_change` epochs, and keep the best epoch's weights.
    validation_fraction : float, default=0.1
    n_iter_no_change : int, default=10
    class_weight : dict, "balanced" or None, default=None
        Multiplies each row's weight by its class's.
    random_state : int, RandomState or None, default=None
    n_jobs : int or None, default=None
        Threads; None means every core. A seed gives the same network on any number.

    Examples
    --------
    >>> X, y = [[1], [2], [3], [7], [8], [9]], ["low"] * 3 + ["high"] * 3
    >>> BackpropClassifier(random_state=0).fit(X, y).predict([[0], [10]]).tolist()
    ['low', 'high']
    """

    title = "The network"
    role_in_auto = "challenger"
    imputes_blanks = True

    inputs_: InputEncoder
    network_: Network
    loss_curve_: list[float]
    validation_loss_curve_: list[float]

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] | Auto = "auto",
        *,
        activation: str = "logistic",
        solver: str = "sgd",
        learning_rate_init: float | Auto = "auto",
        momentum: float = 0.9,
        batch_size: int | Auto = "auto",
        max_iter: int | Auto = "auto",
        alpha: float = 1.0,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 10,
        class_weight: ClassWeight = None,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.solver = solver
        self.learning_rate_init = learning_rate_init
        self.momentum = momentum
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.alpha = alpha
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.class_weight = class_weight
        self.random_state = random_state
        self.n_jobs = n_jobs

    @property
    def n_iter_(self) -> int:
        """The number of epochs that were run."""
        return len(self.loss_curve_)

    @property
    def coefs_(self) -> list[Floats32]:
        """Each layer's weights, by input and unit."""
        return list(self.network_.weights)

    @property
    def intercepts_(self) -> list[Floats32]:
        """Each layer's biases."""
        return list(self.network_.biases)

    def notes(self) -> list[Note]:
        if self.early_stopping and not self.validation_loss_curve_:
            text = "There were too few rows to hold any back, so the network did not stop early."
            return [Note("no-early-stopping", text)]
        return []

    def check(self) -> None:
        super().check()
        self.inputs_.check_against(self.encoder_.n_categories)
        network = self.network_
        wanted = (self.inputs_.n_dense, self.inputs_.width, len(self.classes_))
        require((network.n_dense, network.sizes[0], network.sizes[-1]) == wanted, "the network")

    def _predict_proba(self, matrix: Floats) -> Floats:
        return self.network_.probabilities(*self.inputs_.split(matrix, self.n_jobs), self.n_jobs)

    def _fit_grouped(self, matrix: Floats, codes: Ints, weights: Floats, groups: Ints) -> None:
        self._fit(matrix, codes, weights, groups)

    def _fit(
        self, matrix: Floats, codes: Ints, weights: Floats, groups: Ints | None = None
    ) -> None:
        self._check_parameters()
        rng = make_rng(self.random_state)
        if len(matrix) <= _MERGED_UP_TO_ROWS:
            given, (matrix, codes, weights) = matrix, merge_repeats(matrix, codes, weights)
            groups = merged_groups(matrix, given, groups if self.early_stopping else None)
        self.inputs_ = InputEncoder.fit(matrix, self.encoder_.n_categories, weights)
        data = NetworkRows(*self.inputs_.split(matrix, self.n_jobs), codes.astype(np.int32))
        shares = np.bincount(codes, weights, len(self.classes_)) / weights.sum()
        activation: Activation = "relu" if self.activation == "relu" else "logistic"
        start = initial_network(self._sizes(), data, shares, activation, rng)
        share = self.validation_fraction if self.early_stopping else 0
        held = (
            stratified_holdout(codes, share, rng, groups)
            if share and groups is not None
            else _validation_split(codes, share, rng)
        )
        n_epochs, schedule = self._plan(start, len(codes) - int(held.sum()))
        penalty = self.alpha / (weights.sum() + _SMALL_TABLE)
        run = epochs(start, data, weights * ~held, schedule, penalty, rng, self.n_jobs)
        validation = NetworkRows(data.dense[held], data.hot[held], data.labels[held])
        network = self._track_losses(islice(run, n_epochs), start, validation, weights[held])
        if not network.is_bounded():
            raise InputError("The network's weights grew without limit. Lower learning_rate_init.")
        self.network_ = _with_unseen_blanks(network, self.inputs_, data)

    def _track_losses(
        self,
        run: Iterator[tuple[float, Floats32]],
        start: Network,
        validation: NetworkRows,
        weights: Floats,
    ) -> Network:
        """Record the losses, and return the last network, or the best on the validation rows."""
        self.loss_curve_, self.validation_loss_curve_ = [], []
        best, least, last_progress = start, np.inf, 0
        for epoch, (loss, parameters) in enumerate(run):
            self.loss_curve_.append(loss)
            if not len(weights):
                continue
            network = start.with_parameters(parameters)
            found = network.probabilities(validation.dense, validation.hot, self.n_jobs)
            right = found[np.arange(len(found)), validation.labels]
            self.validation_loss_curve_.append(float(np.average(-np.log(right), weights=weights)))
            if self.validation_loss_curve_[-1] < least - _LEAST_IMPROVEMENT:
                best, least, last_progress = network, self.validation_loss_curve_[-1], epoch
            if epoch - last_progress >= self.n_iter_no_change:
                break
        return best if len(weights) else start.with_parameters(parameters)

    def _check_parameters(self) -> None:
        check_choice("activation", self.activation, ("logistic", "sigmoid", "relu"))
        check_choice("solver", self.solver, ("sgd", "adam"))
        check_number("momentum", self.momentum, 0, 0.999)
        check_number("alpha", self.alpha, 0, 1e6)
        check_number("validation_fraction", self.validation_fraction, 0, 0.9)
        check_number("n_iter_no_change", self.n_iter_no_change, 1, whole=True)
        if self.learning_rate_init != "auto":
            check_number("learning_rate_init", self.learning_rate_init, 1e-12, 100)
        for name in ("batch_size", "max_iter"):
            if getattr(self, name) != "auto":
                check_number(name, getattr(self, name), 1, 10**9, whole=True)

    def _sizes(self) -> list[int]:
        n_classes, asked = len(self.classes_), self.hidden_layer_sizes
        if isinstance(asked, str) and asked == "auto":
            asked = min(max((len(self.encoder_.features) + n_classes) // 2, 2), 256)
        hidden = np.array(asked, dtype=object).ravel().tolist()
        for size in hidden:
            check_number("Each of hidden_layer_sizes", size, 1, whole=True)
        sizes = [self.inputs_.width, *map(int, hidden), n_classes]
        n_weights = sum(n_inputs * n_units for n_inputs, n_units in pairwise(sizes))
        if n_weights > MAX_WEIGHTS:
            raise InputError(
                f"This network would have {n_weights:,} weights, and the limit is "
                f"{MAX_WEIGHTS:,}. Choose smaller hidden_layer_sizes, or fewer columns."
            )
        return sizes

    def _plan(self, network: Network, n_rows: int) -> tuple[int, Schedule]:
        """Return the number of epochs, and how to step through them."""
        batch, n_epochs, rate = self.batch_size, self.max_iter, self.learning_rate_init
        adam, relu = self.solver == "adam", self.activation == "relu"
        if batch == "auto":
            batch = 32 if n_rows < 10_000 else 64 if n_rows < 100_000 else 128
        if n_epochs == "auto":
            affordable = _AUTO_PRODUCTS / (n_rows * len(network.parameters))
            n_epochs = int(np.clip(min(4_000 / n_rows**0.45, affordable), 10, 500))
        if rate == "auto":
            rate = (0.003 if relu else 0.01) if adam else (0.03 if relu else 0.3)
        batch = min(int(batch), n_rows)
        n_steps = int(n_epochs) * steps_per_epoch(network, n_rows, batch)
        n_decay = max(_DECAY_SHARE[self.solver] * n_steps, 1.0)
        return n_epochs, Schedule(batch, float(rate), float(self.momentum), adam, n_steps, n_decay)


def _validation_split(codes: Ints, share: float, rng: np.random.Generator) -> Bools:
    """Pick `share` of each class's rows, leaving every class a row to learn from."""
    held = np.zeros(len(codes), dtype=bool)
    for label in np.unique(codes) if share else ():
        rows = rng.permutation(np.flatnonzero(codes == label))
        held[rows[: min(round(share * len(rows)), len(rows) - 1)]] = True
    return held


def _with_unseen_blanks(network: Network, inputs: InputEncoder, data: NetworkRows) -> Network:
    """Where a column had no blank to learn from, let a blank stand for its average category."""
    first = network.weights[0].copy()
    for column, slots in zip(data.hot.T, inputs.slots, strict=True):
        low, blank = inputs.n_dense + slots.min(), inputs.n_dense + slots[-1]
        counts = np.bincount(column - low, minlength=blank + 1 - low)
        if not counts[-1]:
            first[blank] = np.average(first[low : blank + 1], axis=0, weights=counts)
    return replace(network, weights=(first, *network.weights[1:]))
