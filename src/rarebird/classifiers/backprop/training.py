"""Starting a network and training it, epoch by epoch."""

from collections.abc import Callable, Iterator, Sequence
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

_Copies = list[tuple[ForwardState, BackwardState]]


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
    train = _trainer(network, len(rows), schedule.batch_size)
    copies = [training_state(network, penalty) for _ in range(1 if train is _train_alone else 2)]
    for step in count(0, steps_per_epoch(network, len(rows), schedule.batch_size)):
        passes.draw_epoch(cumulative, int(rng.integers(2**62)), rows)
        loss = train(copies, data, rows, schedule, step, n_jobs)
        yield loss / len(rows), copies[0][0].parameters


def steps_per_epoch(network: Network, n_rows: int, batch_size: int) -> int:
    n_copies = 2 if _trainer(network, n_rows, batch_size) is _train_copies else 1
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


def _trainer(network: Network, n_rows: int, batch_size: int) -> Callable[..., float]:
    """Choose how to use two threads. Only sizes count, so that one thread gives the same result."""
    work = batch_size * int(np.dot(network.layers["n_inputs"], network.layers["width"]))
    if work >= SHARED_FROM_PRODUCTS:
        return _train_halves
    if n_rows >= COPIED_FROM_ROWS and batch_size <= _ROUND_ROWS // 16:
        return _train_copies
    return _train_alone


def _train_alone(
    copies: _Copies, data: NetworkRows, rows: Ints32, schedule: Schedule, step: int, _: int | None
) -> float:
    return passes.train(*copies[0], data, rows, schedule, step)


def _train_halves(
    copies: _Copies,
    data: NetworkRows,
    rows: Ints32,
    schedule: Schedule,
    step: int,
    n_jobs: int | None,
) -> float:
    """Find the gradient of each half of every batch apart."""
    (net, backward), (other_net, other) = copies
    sharing = other_net._replace(parameters=net.parameters)
    loss = 0.0
    for n_done, start in enumerate(range(0, len(rows), schedule.batch_size), step):
        first, second = _halves(rows[start : start + schedule.batch_size])
        tasks = [(net, backward, data, first), (sharing, other, data, second)]
        loss += sum(map_threads(lambda task: passes.find_gradient(*task), tasks, n_jobs))
        np.add(backward.gradient, other.gradient, out=backward.gradient)
        passes.update(net.parameters, backward, schedule, n_done)
    return loss


def _train_copies(
    copies: _Copies,
    data: NetworkRows,
    rows: Ints32,
    schedule: Schedule,
    step: int,
    n_jobs: int | None,
) -> float:
    """Local SGD, for steps too short to share: two copies take many, and are then averaged."""
    loss, n_steps = 0.0, _ROUND_ROWS // 2 // schedule.batch_size
    (first, _), (second, _) = copies
    n_rows = 2 * n_steps * schedule.batch_size
    for start in range(0, len(rows), n_rows):
        shares = zip(copies, _halves(rows[start : start + n_rows]), strict=True)
        tasks = [(*copy, data, own, schedule, step) for copy, own in shares]
        loss += sum(map_threads(lambda task: passes.train(*task), tasks, n_jobs))
        first.parameters[:] = second.parameters[:] = (first.parameters + second.parameters) / 2
        step += n_steps
    return loss


def _halves(rows: Ints32) -> tuple[Ints32, Ints32]:
    middle = (len(rows) + 1) // 2
    return rows[:middle], rows[middle:]
