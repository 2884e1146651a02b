"""A network's weights, and their padded layout for the kernels."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from rarebird.classifiers.backprop import passes
from rarebird.classifiers.backprop.passes import CHUNK_ROWS, LAYER, ForwardState
from rarebird.classifiers.backprop.product import LANES
from rarebird.compute.simd import aligned_full, padded
from rarebird.core.arrays import Floats, Floats32, Ints32
from rarebird.core.checks import require
from rarebird.core.threads import map_ranges

Activation = Literal["logistic", "relu"]

_ROWS_PER_TASK = 8_192
_LARGEST_WEIGHT = 1e6


@dataclass(frozen=True)
class Network:
    """Per layer, `weights[input, unit]` and `biases[unit]`; the last layer is a softmax.

    The first `n_dense` inputs come as numbers. The others are 0 or 1, and come as a list of those
    that are 1.
    """

    weights: tuple[Floats32, ...]
    biases: tuple[Floats32, ...]
    n_dense: int
    activation: Activation

    @property
    def sizes(self) -> tuple[int, ...]:
        """The number of inputs, of units in each hidden layer, and of classes."""
        return (len(self.weights[0]), *map(len, self.biases))

    def check(self) -> None:
        require(0 < len(self.weights) == len(self.biases), "the network's layers")
        require(self.weights[0].ndim == 2 and all(b.ndim == 1 for b in self.biases), "a layer")
        shapes = [weights.shape for weights in self.weights]
        require(shapes == list(pairwise(self.sizes)) and all(self.sizes[1:]), "a layer's shape")
        require(0 <= self.n_dense <= self.sizes[0], "the network's inputs")
        require(self.is_bounded(), "the network's weights")

    def is_bounded(self) -> bool:
        return all((np.abs(part) < _LARGEST_WEIGHT).all() for part in self.weights + self.biases)

    def probabilities(self, dense: Floats32, hot: Ints32, n_jobs: int | None) -> Floats:
        """Return class probabilities for rows as `InputEncoder.split` gives them."""
        found = np.empty((len(dense), self.sizes[-1]), np.float32)
        parameters = self.parameters

        def predict_some(start: int, stop: int) -> None:
            rows = np.arange(start, stop, dtype=np.int32)
            passes.predict(self.forward_state(parameters), dense, hot, rows, found[start:stop])

        map_ranges(predict_some, len(dense), _ROWS_PER_TASK, n_jobs)
        probabilities: Floats = found / found.sum(axis=1, dtype=np.float64, keepdims=True)
        return probabilities

    def forward_state(self, parameters: Floats32) -> ForwardState:
        last = self.layers[-1]
        values = aligned_zeros(last["outputs"] + CHUNK_ROWS * last["width"])
        return ForwardState(self.layers, self.activation == "relu", parameters, values)

    @cached_property
    def layers(self) -> NDArray[Any]:
        layers = np.zeros(len(self.weights), LAYER)
        n_inputs, inputs, weights = self.n_dense, 0, 0
        for depth, (n_rows, n_units) in enumerate(pairwise(self.sizes)):
            input_width, width = padded(n_inputs, LANES), padded(n_units, LANES)
            outputs = inputs + CHUNK_ROWS * input_width
            biases = weights + padded(n_rows, LANES) * width
            offsets = inputs, outputs, weights, biases
            layers[depth] = (n_inputs, input_width, n_units, width, *offsets)
            n_inputs, inputs, weights = n_units, outputs, biases + width
        return layers

    @cached_property
    def parameters(self) -> Floats32:
        """All weights and biases in one array, as the kernels read them."""
        parameters = aligned_zeros(self.layers[-1]["biases"] + self.layers[-1]["width"])
        for depth, (weights, biases) in enumerate(self.layer_views(parameters)):
            weights[:] = self.weights[depth]
            biases[:] = self.biases[depth] + self._shift(depth, weights)
        return parameters

    def with_parameters(self, parameters: Floats32) -> Self:
        """Return a network of this shape that has the kernels' `parameters`."""
        views = self.layer_views(parameters)
        biases = (own - self._shift(depth, weights) for depth, (weights, own) in enumerate(views))
        return replace(self, weights=tuple(w.copy() for w, _ in views), biases=tuple(biases))

    def layer_views(self, flat: Floats32) -> list[tuple[Floats32, Floats32]]:
        """Return each layer's weights and biases within an array laid out as `parameters` is."""
        return [
            (
                flat[layer["weights"] : layer["biases"]].reshape(-1, layer["width"])[
                    :n_rows, :n_units
                ],
                flat[layer["biases"] :][:n_units],
            )
            for layer, (n_rows, n_units) in zip(self.layers, pairwise(self.sizes), strict=True)
        ]

    def _shift(self, depth: int, weights: Floats32) -> Any:
        """Return what the kernels' biases gain because their sigmoids are centred."""
        return weights.sum(axis=0) / 2 if depth and self.activation == "logistic" else 0


def aligned_zeros(length: int) -> Floats32:
    return aligned_full((length,), 0, np.float32)
