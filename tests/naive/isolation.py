"""Isolation trees, one row and one node at a time."""

import math
import struct

import numpy as np


def bits(value):
    return struct.unpack("q", struct.pack("d", value))[0]


def position(views, view, row):
    """Return a row's position in a view before clamping; NaN for a blank."""
    value, start = float(row[views.column[view]]), views.starts[view]
    if math.isnan(value):
        return value
    if start < views.starts[view + 1]:
        return float(views.places[start + int(value)])
    return (value - float(views.centre[view])) * float(views.scale[view])


def key(views, axes, axis, row):
    """Return a row's key on an axis; None for a blank."""
    total = 0.0
    for view, weight in zip(axes.terms[axis], axes.weights[axis], strict=True):
        total += weight * np.clip(position(views, view, row), views.low[view], views.high[view])
    if math.isnan(total):
        return None
    size = (bits(abs(total) + 1) - bits(1.0)) << int(axes.shift[axis])
    return -size - 1 if total < 0 else size


def excess(views, row):
    total = 0.0
    for view, (low, high) in enumerate(zip(views.low, views.high, strict=True)):
        place = position(views, view, row)
        if math.isnan(place):
            continue
        if views.starts[view] < views.starts[view + 1]:
            total += views.surprises[views.starts[view] + int(row[views.column[view]])]
        widths = max(float(low) - place, place - float(high), 0) / float(high - low or 1)
        total += 2 * math.log(math.hypot(1, min(widths / 3, 1e308)))
    return total


def leaves(views, axes, trees, row):
    """Yield the node at which the row ends in each tree, numbered across all trees."""
    keys = [key(views, axes, axis, row) for axis in range(len(axes.terms))]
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
    reached = [list(leaves(forest.views, forest.axes, forest.trees, row)) for row in matrix]
    means = forest.values[reached].mean(axis=1) * forest.unit
    return means / [1 + excess(forest.views, row) for row in matrix]
