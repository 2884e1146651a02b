"""The forward and backward passes, and the optimisers' steps, on flat float32 arrays.

A sigmoid unit is centred: it outputs its value less a half. That is the same network with other
biases, and gradient descent is far better conditioned on it.
"""

import math
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from rarebird.classifiers.backprop.product import add_product, add_row
from rarebird.core.arrays import Floats32, Ints32
from rarebird.core.kernels import entry, inner, kernel_with

CHUNK_ROWS = 64
# A layer of `n_units`, padded to `width`, reads `n_inputs` values a row, `input_width` apart.
# `inputs` and `outputs` are offsets among the values; `weights` and `biases` among the parameters.
_FIELDS = ("n_inputs", "input_width", "n_units", "width", "inputs", "outputs", "weights", "biases")
LAYER = np.dtype([(name, np.int64) for name in _FIELDS])

_MAX_GRADIENT_NORM = 2.0
_F = np.float32
# Numba would compile a second copy of `add_product` for a bare 1.
_UNIT_STEP = cast(int, np.int64(1))
# Unlike 0, this keeps the velocity of an unused weight from fading into slow, denormal numbers.
_ALMOST_ZERO = 1e-15


class ForwardState(NamedTuple):
    """A network's `LAYER`s and parameters, and room for the values of `CHUNK_ROWS` rows."""

    layers: NDArray[Any]
    relu: bool
    parameters: Floats32
    values: Floats32


class BackwardState(NamedTuple):
    """What training adds: deltas laid out as values are, and the rest as parameters are.

    `decay` is each parameter's penalty, and `transposed` holds each layer's weights by unit.
    """

    deltas: Floats32
    transposed: Floats32
    gradient: Floats32
    velocity: Floats32
    squares: Floats32
    decay: Floats32


class NetworkRows(NamedTuple):
    """Rows as `InputEncoder.split` gives them, and their classes."""

    dense: Floats32
    hot: Ints32
    labels: Ints32


class Schedule(NamedTuple):
    """The learning `rate` is constant, and falls to 0 over the last `decay_steps` of `n_steps`."""

    batch_size: int
    rate: float
    momentum: float
    adam: bool
    n_steps: int
    decay_steps: float


@entry
def predict(net: ForwardState, dense: Floats32, hot: Ints32, rows: Ints32, found: Floats32) -> None:
    """Write the class probabilities of `rows` to `found`."""
    last = net.layers[len(net.layers) - 1]
    for start in range(0, len(rows), CHUNK_ROWS):
        chunk = rows[start : start + CHUNK_ROWS]
        _forward(net, dense, hot, chunk)
        for row in range(len(chunk)):
            outputs = net.values[last["outputs"] + row * last["width"] :]
            for unit in range(last["n_units"]):
                found[start + row, unit] = outputs[unit]


@entry
def train(
    net: ForwardState,
    backward: BackwardState,
    data: NetworkRows,
    rows: Ints32,
    schedule: Schedule,
    step: int,
) -> float:
    """Learn from `rows` a batch at a time, after `step` earlier ones. Return their summed loss."""
    loss = 0.0
    for start in range(0, len(rows), schedule.batch_size):
        batch = rows[start : start + schedule.batch_size]
        loss += find_gradient(net, backward, data, batch)
        update(net.parameters, backward, schedule, step + start // schedule.batch_size)
    return loss


@entry
def find_gradient(
    net: ForwardState, backward: BackwardState, data: NetworkRows, rows: Ints32
) -> float:
    """Set `backward.gradient` to that of the rows' summed loss, and return the loss."""
    for position in range(len(backward.gradient)):
        backward.gradient[position] = _ALMOST_ZERO
    for layer in net.layers[1:]:
        weights = net.parameters[layer["weights"] :]
        for unit in range(layer["n_units"]):
            line = backward.transposed[layer["weights"] + unit * layer["input_width"] :]
            for source in range(layer["input_width"]):
                line[source] = weights[np.uint64(source * layer["width"] + unit)]
    loss = 0.0
    for start in range(0, len(rows), CHUNK_ROWS):
        chunk = rows[start : start + CHUNK_ROWS]
        _forward(net, data.dense, data.hot, chunk)
        loss += _output_deltas(net, backward.deltas, data.labels, chunk)
        _backward(net, backward, data.hot, chunk)
    return loss


@inner
def _forward(net: ForwardState, dense: Floats32, hot: Ints32, rows: Ints32) -> None:
    n_rows, values, parameters = len(rows), net.values, net.parameters
    for row in range(n_rows):
        source, target = dense[rows[row]], values[row * net.layers[0]["input_width"] :]
        for column in range(len(source)):
            target[column] = source[column]
    for depth in range(len(net.layers)):
        layer = net.layers[depth]
        width, weights = layer["width"], parameters[layer["weights"] :]
        outputs = values[layer["outputs"] : layer["outputs"] + n_rows * width]
        for position in range(len(outputs)):
            outputs[position] = 0
        for row in range(n_rows):
            add_row(outputs, row * width, parameters, layer["biases"], width)
            for column in range(0 if depth else hot.shape[1]):
                add_row(outputs, row * width, weights, hot[rows[row], column] * width, width)
        shape = (n_rows, layer["n_inputs"], width)
        add_product(
            outputs, values[layer["inputs"] :], weights, shape, layer["input_width"], _UNIT_STEP
        )
        if depth + 1 < len(net.layers):
            _activate(outputs, net.relu)
        else:
            for row in range(n_rows):
                _softmax(outputs[row * width : row * width + layer["n_units"]])


@inner
def _activate(values: Floats32, relu: bool) -> None:
    """Apply the activation. Both kinds keep 0 at 0, so padding has no effect."""
    if relu:
        for position in range(len(values)):
            values[position] = max(values[position], _F(0))
        return
    for position in range(len(values)):
        # A short series, squared five times, vectorises where a call to exp would not.
        x = min(max(values[position], _F(-16)), _F(16)) * _F(-1 / 32)
        tail = _F(1 / 6) + x * (_F(1 / 24) + x * _F(1 / 120))
        power = _F(1) + x * (_F(1) + x * (_F(1 / 2) + x * tail))
        for _ in range(5):
            power *= power
        values[position] = _F(1) / (_F(1) + power) - _F(0.5)


@inner
def _softmax(values: Floats32) -> None:
    top, total = values[0], _F(0)
    for unit in range(len(values)):
        top = max(top, values[unit])
    for unit in range(len(values)):
        # The floor keeps every later product clear of slow, denormal numbers.
        values[unit] = math.exp(max(values[unit] - top, _F(-36)))
        total += values[unit]
    for unit in range(len(values)):
        values[unit] /= total


@inner
def _output_deltas(net: ForwardState, deltas: Floats32, labels: Ints32, rows: Ints32) -> float:
    """Set the cross-entropy's derivative at each output, and return the rows' summed loss."""
    last = net.layers[len(net.layers) - 1]
    found, own = net.values[last["outputs"] :], deltas[last["outputs"] :]
    for position in range(len(rows) * last["width"]):
        own[position] = found[position]
    loss = 0.0
    for row in range(len(rows)):
        right = row * last["width"] + labels[rows[row]]
        loss -= math.log(found[right])
        own[right] -= _F(1)
    return loss


@inner
def _backward(net: ForwardState, backward: BackwardState, hot: Ints32, rows: Ints32) -> None:
    """Add the rows' gradient, passing deltas back from the last layer to the first."""
    n_rows = len(rows)
    for depth in range(len(net.layers) - 1, -1, -1):
        layer = net.layers[depth]
        width, input_width = layer["width"], layer["input_width"]
        deltas, inputs = backward.deltas[layer["outputs"] :], net.values[layer["inputs"] :]
        gradient = backward.gradient[layer["weights"] :]
        add_product(
            gradient, inputs, deltas, (layer["n_inputs"], n_rows, width), _UNIT_STEP, input_width
        )
        for row in range(n_rows):
            add_row(backward.gradient, layer["biases"], deltas, row * width, width)
            for column in range(0 if depth else hot.shape[1]):
                add_row(gradient, hot[rows[row], column] * width, deltas, row * width, width)
        if depth:
            below = backward.deltas[layer["inputs"] : layer["inputs"] + n_rows * input_width]
            for position in range(len(below)):
                below[position] = 0
            shape = (n_rows, layer["n_units"], input_width)
            add_product(
                below, deltas, backward.transposed[layer["weights"] :], shape, width, _UNIT_STEP
            )
            for position in range(len(below)):
                value = inputs[position]
                below[position] *= _F(value > 0) if net.relu else _F(0.25) - value * value


@kernel_with(_nrt=False, fastmath={"reassoc", "contract"})
def update(parameters: Floats32, backward: BackwardState, schedule: Schedule, n_done: int) -> None:
    """Step down `backward.gradient`, after `n_done` earlier steps."""
    rate = schedule.rate * min(1.0, max(schedule.n_steps - n_done, 1) / schedule.decay_steps)
    gradient, velocity, squares = backward.gradient, backward.velocity, backward.squares
    norm = _F(0)
    for position in range(len(gradient)):
        norm += gradient[position] * gradient[position]
    # A short last batch counts for less, and clipping the norm limits every step.
    scale = _F(1 / max(schedule.batch_size, math.sqrt(norm) / _MAX_GRADIENT_NORM))
    momentum = _F(schedule.momentum)
    if not schedule.adam:
        for position in range(len(gradient)):
            grad = gradient[position] * scale + backward.decay[position] * parameters[position]
            velocity[position] = momentum * velocity[position] + grad
            parameters[position] -= _F(rate) * velocity[position]
        return
    unbiased = _F(
        rate * math.sqrt(1 - 0.999 ** (n_done + 1.0)) / (1 - schedule.momentum ** (n_done + 1.0))
    )
    for position in range(len(gradient)):
        grad = gradient[position] * scale + backward.decay[position] * parameters[position]
        velocity[position] = momentum * velocity[position] + (_F(1) - momentum) * grad
        squares[position] = _F(0.999) * squares[position] + _F(0.001) * grad * grad + _F(1e-19)
        parameters[position] -= unbiased * velocity[position] / math.sqrt(squares[position])


@entry
def draw_epoch(cumulative: NDArray[np.float64], seed: int, rows: Ints32) -> None:
    """Fill `rows` by systematic resampling in proportion to the weights, in random order.

    `cumulative` is the running total of the weights, scaled to end at `len(rows)`.
    """
    state, row = np.uint64(seed), 0
    offset = (seed % 1_000_000 + 0.5) / 1_000_000
    for position in range(len(rows)):
        while cumulative[row] < position + offset and row + 1 < len(cumulative):
            row += 1
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = ((state >> np.uint64(32)) * np.uint64(position + 1)) >> np.uint64(32)
        rows[position] = rows[other]
        rows[other] = row
