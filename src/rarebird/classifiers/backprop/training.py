"""Starting a network and training it, epoch by epoch."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, pairwise

import numpy as np

from rarebird.classifiers.backprop import passes
from rarebird.classifiers.backprop.network import Activation, Network, aligned_zeros
from rarebird.classifiers.backprop.passes import BackwardState, ForwardState, NetworkRows, Schedule
from rarebird.core.arrays import Floats, Floats32, Ints32
from rarebird.core.threads import map_threads

SHARED_FROM_PRODUCTS = 3_000_000
COPIED_FROM_ROWS = 100_000
_ROUND_ROWS = 16_384


def initial_network(
    sizes: Sequence[int],
    data: NetworkRows,
    class_shares: Floats,
    activation: Activation,
    rng: np.random.Generator,
) -> Network:
    """Draw small random weights, and start the outputs at the classes' shares."""
    n_dense = data.dense.shape[1]
    zeros = tuple(np.zeros(shape, np.float32) for shape in pairwise(sizes))
    blank = Network(zeros, tuple(np.zeros(n, np.float32) for n in sizes[1:]), n_dense, activation)
    parameters = blank.parameters.copy()
    views = blank.layer_views(parameters)
    for depth, (weights, _) in enumerate(views):
        n_active = len(weights) if depth else n_dense + data.hot.shape[1]
        # A sigmoid's slope is a quarter at most, which larger weights make up for.
        is_sigmoid = activation == "logistic" and depth < len(views) - 1
        gain = (4.0 if depth else 2.0) if is_sigmoid else 1.0
        bound = gain * np.sqrt(6 / (n_active + weights.shape[1]))
        weights[:] = rng.uniform(-bound, bound, weights.shape)
    for _, biases in views[:-1]:
        biases[:] = rng.uniform(-0.5, 0.5, len(biases)) * (activation != "relu")
    views[-1][1][:] = np.log(np.maximum(class_shares, 1e-12))
    return blank.with_parameters(parameters)


def epochs(
    network: Network,
    data: NetworkRows,
    weights: Floats,
    schedule: Schedule,
    penalty: float,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Iterator[tuple[float, Floats32]]:
    """Train on, and yield after each epoch its mean loss and the parameters, which keep changing.

    A row is drawn in proportion to its weight. Multiplying its error instead would let one heavy
    row of a rare class cause a very large step.
    """
    rows = np.zeros(np.count_nonzero(weights), np.int32)
    cumulative = np.cumsum(weights * (len(rows) / weights.sum()))
    train = _strategy(network, len(rows), schedule.batch_size)
    copies = [training_state(network, penalty) for _ in range(1 if train is _Trainer.serial else 2)]
    trainer = _Trainer(copies, data, schedule, n_jobs)
    for step in count(0, steps_per_epoch(network, len(rows), schedule.batch_size)):
        passes.draw_epoch(cumulative, int(rng.integers(2**62)), rows)
        loss = train(trainer, rows, step)
        yield loss / len(rows), copies[0][0].parameters


def steps_per_epoch(network: Network, n_rows: int, batch_size: int) -> int:
    n_copies = 2 if _strategy(network, n_rows, batch_size) is _Trainer.local_sgd else 1
    return -(-n_rows // (batch_size * n_copies))


def training_state(network: Network, penalty: float) -> tuple[ForwardState, BackwardState]:
    """Return a copy of `network` to train, with `penalty` on its weights but not its biases."""
    parameters, *state, decay = (aligned_zeros(len(network.parameters)) for _ in range(5))
    parameters[:] = network.parameters
    for weights, _ in network.layer_views(decay):
        weights[:] = penalty
    net = network.forward_state(parameters)
    deltas, transposed = aligned_zeros(len(net.values)), aligned_zeros(len(parameters))
    gradient, velocity, squares = state
    return net, BackwardState(deltas, transposed, gradient, velocity, squares, decay)


@dataclass(frozen=True)
class _Trainer:
    """Three ways to learn from `rows` after `step` earlier steps, which return the summed loss."""

    copies: list[tuple[ForwardState, BackwardState]]
    data: NetworkRows
    schedule: Schedule
    n_jobs: int | None

    def serial(self, rows: Ints32, step: int) -> float:
        return passes.train(*self.copies[0], self.data, rows, self.schedule, step)

    def data_parallel(self, rows: Ints32, step: int) -> float:
        """Find the gradient of each half of every batch on its own thread."""
        (net, backward), (other_net, other) = self.copies
        sharing = other_net._replace(parameters=net.parameters)
        loss, size = 0.0, self.schedule.batch_size
        for n_done, start in enumerate(range(0, len(rows), size), step):
            first, second = _halves(rows[start : start + size])
            tasks = [(net, backward, self.data, first), (sharing, other, self.data, second)]
            loss += sum(map_threads(lambda task: passes.find_gradient(*task), tasks, self.n_jobs))
            np.add(backward.gradient, other.gradient, out=backward.gradient)
            passes.update(net.parameters, backward, self.schedule, n_done)
        return loss

    def local_sgd(self, rows: Ints32, step: int) -> float:
        """Where a step is too short to share, let two copies take many, and then average them."""
        loss, n_steps = 0.0, _ROUND_ROWS // 2 // self.schedule.batch_size
        first, second = (net.parameters for net, _ in self.copies)
        n_rows = 2 * n_steps * self.schedule.batch_size
        for start in range(0, len(rows), n_rows):
            shares = zip(self.copies, _halves(rows[start : start + n_rows]), strict=True)
            tasks = [(*copy, self.data, own, self.schedule, step) for copy, own in shares]
            loss += sum(map_threads(lambda task: passes.train(*task), tasks, self.n_jobs))
            first[:] = second[:] = (first + second) / 2
            step += n_steps
        return loss


def _strategy(network: Network, n_rows: int, batch_size: int) -> Callable[..., float]:
    """Choose how to use two threads. Only sizes count, so that one thread gives the same result."""
    work = batch_size * int(np.dot(network.layers["n_inputs"], network.layers["width"]))
    if work >= SHARED_FROM_PRODUCTS:
        return _Trainer.data_parallel
    if n_rows >= COPIED_FROM_ROWS and batch_size <= _ROUND_ROWS // 16:
        return _Trainer.local_sgd
    return _Trainer.serial


def _halves(rows: Ints32) -> tuple[Ints32, Ints32]:
    middle = (len(rows) + 1) // 2
    return rows[:middle], rows[middle:]
