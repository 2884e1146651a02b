"""Starting a network and training it, epoch by epoch."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal

import numpy as np

from rarebird.classifiers.backprop import passes
from rarebird.classifiers.backprop.network import Network, aligned_zeros
from rarebird.classifiers.backprop.passes import Examples, Learner, Pass, Schedule
from rarebird.core.arrays import Floats, Floats32, Ints32
from rarebird.core.threads import map_threads

# A step is too short to share between threads. From this many rows on, two copies of the network
# each take half of every round of steps and are then averaged, however many threads there are.
COPIED_FROM_ROWS = 100_000
_ROUND_ROWS = 16_384


def initial_network(
    sizes: Sequence[int],
    examples: Examples,
    class_shares: Floats,
    activation: Literal["logistic", "relu"],
    rng: np.random.Generator,
) -> Network:
    """Draw small random weights, and start the outputs at the classes' shares."""
    n_dense = examples.dense.shape[1]
    zeros = tuple(np.zeros(shape, np.float32) for shape in pairwise(sizes))
    blank = Network(zeros, tuple(np.zeros(n, np.float32) for n in sizes[1:]), n_dense, activation)
    parameters = blank.parameters.copy()
    views = blank.views(parameters)
    for depth, (weights, _) in enumerate(views):
        n_active = len(weights) if depth else n_dense + examples.hot.shape[1]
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
    examples: Examples,
    weights: Floats,
    schedule: Schedule,
    penalty: float,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Iterator[tuple[float, Floats32]]:
    """Train on, and yield after each epoch its mean loss and the parameters, which keep changing.

    A row is drawn in proportion to its weight. Multiplying its error instead would let one heavy
    row of a rare class jolt the whole network.
    """
    rows = np.zeros(np.count_nonzero(weights), np.int32)
    reached = np.cumsum(weights * (len(rows) / weights.sum()))
    copies = [
        new_learner(network, penalty) for _ in range(n_copies(len(rows), schedule.batch_size))
    ]
    step = 0
    while True:
        passes.draw_epoch(reached, int(rng.integers(2**62)), rows)
        if len(copies) == 1:
            loss = passes.train(*copies[0], examples, rows, schedule, step)
        else:
            loss = _train_copies(copies, examples, rows, schedule, step, n_jobs)
        step += steps_per_epoch(len(rows), schedule.batch_size)
        yield loss / len(rows), copies[0][0].parameters


def n_copies(n_rows: int, batch_size: int) -> int:
    return 2 if n_rows >= COPIED_FROM_ROWS and batch_size <= _ROUND_ROWS // 16 else 1


def steps_per_epoch(n_rows: int, batch_size: int) -> int:
    return -(-n_rows // (batch_size * n_copies(n_rows, batch_size)))


def new_learner(network: Network, penalty: float) -> tuple[Pass, Learner]:
    """Return a copy of `network` to train, with `penalty` on its weights but not its biases."""
    parameters, *state, decay = (aligned_zeros(len(network.parameters)) for _ in range(5))
    parameters[:] = network.parameters
    for weights, _ in network.views(decay):
        weights[:] = penalty
    net = network.new_pass(parameters)
    errors, transposed = aligned_zeros(len(net.values)), aligned_zeros(len(parameters))
    gradient, velocity, squares = state
    return net, Learner(errors, transposed, gradient, velocity, squares, decay)


def _train_copies(
    copies: list[tuple[Pass, Learner]],
    examples: Examples,
    rows: Ints32,
    schedule: Schedule,
    step: int,
    n_jobs: int | None,
) -> float:
    def train(task: tuple[tuple[Pass, Learner], Ints32, int]) -> float:
        copy, own_rows, own_step = task
        return passes.train(*copy, examples, own_rows, schedule, own_step)

    loss, share = 0.0, _ROUND_ROWS // 2 // schedule.batch_size * schedule.batch_size
    (first, _), (second, _) = copies
    for start in range(0, len(rows), 2 * share):
        halves = np.array_split(rows[start : start + 2 * share], 2)
        tasks = [(copy, half, step) for copy, half in zip(copies, halves, strict=True)]
        loss += sum(map_threads(train, tasks, n_jobs))
        first.parameters[:] = second.parameters[:] = (first.parameters + second.parameters) / 2
        step += share // schedule.batch_size
    return loss
