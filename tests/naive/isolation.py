"""Isolation trees, one row and one node at a time."""

import math
import struct

import numpy as np


def bits(value):
    return struct.unpack("q", struct.pack("d", value))[0]


def position(projections, index, row):
    """Return a row's position in a projection before clamping; NaN for a blank."""
    value, start = float(row[projections.column[index]]), projections.starts[index]
    if math.isnan(value):
        return value
    if start < projections.starts[index + 1]:
        return float(projections.by_category[start + int(value)])
    return (value - float(projections.centre[index])) * float(projections.scale[index])


def key(projections, axes, axis, row):
    """Return a row's key on an axis; None for a blank."""
    total = 0.0
    for index, weight in zip(axes.terms[axis], axes.weights[axis], strict=True):
        total += weight * np.clip(
            position(projections, index, row),
            projections.low[index],
            projections.high[index],
        )
    if math.isnan(total):
        return None
    size = (bits(abs(total) + 1) - bits(1.0)) << int(axes.shift[axis])
    return -size - 1 if total < 0 else size


def penalty(projections, row):
    total = 0.0
    for index, (low, high) in enumerate(zip(projections.low, projections.high, strict=True)):
        place = position(projections, index, row)
        if math.isnan(place):
            continue
        if projections.starts[index] < projections.starts[index + 1]:
            total += projections.penalties[
                projections.starts[index] + int(row[projections.column[index]])
            ]
        widths = max(float(low) - place, place - float(high), 0) / float(high - low or 1)
        total += 2 * math.log(math.hypot(1, min(widths / 3, 1e308)))
    return total


def leaves(projections, axes, trees, row):
    """Yield the node at which the row ends in each tree, numbered across all trees."""
    keys = [key(projections, axes, axis, row) for axis in range(len(axes.terms))]
    splits, root = iter(trees.splits.tolist()), 0
    for count in trees.counts:
        node = 0
        for number in range(count):
            parent, axis, threshold, blank_right = next(splits)
            if parent == node:
                right = blank_right if keys[axis] is None else keys[axis] > threshold
                node = 2 * number + 1 + right
        yield root + node
        root += 2 * count + 1


def mean_values(forest, matrix):
    reached = [list(leaves(forest.projections, forest.axes, forest.trees, row)) for row in matrix]
    means = forest.values[reached].mean(axis=1) * forest.unit
    return means / [1 + penalty(forest.projections, row) for row in matrix]
