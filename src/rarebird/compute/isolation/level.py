"""Splitting the nodes of one level along one axis.

Rows stay where they are and `record_of` holds where each one's node record starts. Loops over the
whole sample beat loops per node, whose lengths no branch predictor can guess.
"""

from typing import NamedTuple

import numpy as np

from rarebird.compute.isolation.keys import BLANK, as_int, from_key, to_key
from rarebird.compute.isolation.trees import BLANK_RIGHT, NODE, THRESHOLD
from rarebird.core.arrays import Floats, Ints, Ints32
from rarebird.core.kernels import inlined

# A threshold is rounded to as few bytes as leave it this many candidates in its node's range.
_MIN_CANDIDATES = 32
_LAST_KEY = 2**63 - 1
# The layout of a node's record. Neighbouring rows update different copies of a tally, so that they
# need not wait for each other.
RECORD, _COPIES = 16, 4
_LEAST, _GREATEST, _COUNT = 0, _COPIES, 2 * _COPIES
_CUT, _LEFT, _BLANKS = range(3 * _COPIES, 3 * _COPIES + 3)


class GrowingTree(NamedTuple):
    """Buffers for a tree's splits, and per node a record and the figures of `GrownTrees`."""

    splits: Ints
    size: Ints32
    depth: Ints32
    volume: Floats
    records: Ints


@inlined
def init_node(records: Ints, node: int) -> None:
    """Start a node as a leaf, which is its own left child, with an empty range and count."""
    record = records[node * RECORD :]
    record[_CUT], record[_LEFT], record[_BLANKS] = _LAST_KEY, node * RECORD, 0
    for copy in range(_COPIES):
        record[_LEAST + copy], record[_GREATEST + copy], record[_COUNT + copy] = _LAST_KEY, BLANK, 0


@inlined
def find_ranges(keys: Ints, record_of: Ints, records: Ints) -> None:
    """Note each node's greatest key, and one less than its least, blanks aside."""
    for row in range(len(keys)):
        copy = np.uint64(record_of[row] + row % _COPIES)
        least, greatest = copy + np.uint64(_LEAST), copy + np.uint64(_GREATEST)
        # One less than a blank wraps around to the last key.
        key, before = keys[row], as_int(np.uint64(keys[row]) - np.uint64(1))
        low, high = records[least], records[greatest]
        records[least] = before if before < low else low
        records[greatest] = key if key > high else high


@inlined
def split_node(tree: GrowingTree, split: int, node: int, shift: int, share: float) -> bool:
    """Split `node` at `share` of its range, as the tree's next `split`, unless it has no range."""
    record, before, greatest = tree.records[node * RECORD :], as_int(_LAST_KEY), as_int(BLANK)
    for copy in range(_COPIES):
        before = min(before, record[_LEAST + copy])
        greatest = max(greatest, record[_GREATEST + copy])
        record[_LEAST + copy], record[_GREATEST + copy] = _LAST_KEY, BLANK
    if greatest == BLANK or before == greatest - 1:
        return False
    low, high = from_key(before + 1, shift), from_key(greatest, shift)
    threshold = _round_threshold(to_key(low + share * (high - low), shift), before + 1, greatest)
    left = 2 * split + 1
    tree.splits[split, NODE], tree.splits[split, THRESHOLD] = node, threshold
    record[_CUT], record[_LEFT] = threshold, left * RECORD
    tree.volume[left] = tree.volume[node] * share
    tree.volume[left + 1] = tree.volume[node] * (1 - share)
    for child in range(left, left + 2):
        init_node(tree.records, child)
    return True


@inlined
def _round_threshold(key: int, least: int, greatest: int) -> int:
    """Return the nearest short threshold (its last bytes all ones) between the two keys."""
    dropped = 48
    while dropped and (greatest >> dropped) - (least >> dropped) < _MIN_CANDIDATES:
        dropped -= 8
    place = ((key >> (dropped - 1)) + 1) >> 1 if dropped else key
    return (min(max(place, (least >> dropped) + 1), greatest >> dropped) << dropped) - 1


@inlined
def move_rows(
    tree: GrowingTree, first_split: int, n_splits: int, keys: Ints, record_of: Ints
) -> None:
    """Send rows down the splits from `first_split` on. Blanks follow the larger side."""
    splits, size, depth, records = tree.splits, tree.size, tree.depth, tree.records
    n_blank = 0
    for row in range(len(keys)):
        n_blank += keys[row] == BLANK
    for row in range(len(keys)):
        record = record_of[row]
        above = keys[row] > records[np.uint64(record + _CUT)]
        child = record_of[row] = records[np.uint64(record + _LEFT)] + above * RECORD
        records[np.uint64(child + _COUNT + row % _COPIES)] += 1
    for row in range(len(keys) if n_blank else 0):
        records[record_of[row] + _BLANKS] += keys[row] == BLANK
    for split in range(first_split, n_splits):
        node, left = splits[split, NODE], 2 * split + 1
        record, n_left = records[left * RECORD :], 0
        for copy in range(_COPIES):
            n_left += record[_COUNT + copy]
        blank_right = size[node] - n_left > n_left - record[_BLANKS]
        n_left -= record[_BLANKS] * blank_right
        splits[split, BLANK_RIGHT] = blank_right
        size[left], size[left + 1] = n_left, size[node] - n_left
        depth[left] = depth[left + 1] = depth[node] + 1
    for row in range(len(keys) if n_blank else 0):
        if keys[row] == BLANK and record_of[row] > 2 * first_split * RECORD:
            record_of[row] += splits[record_of[row] // (2 * RECORD), BLANK_RIGHT] * RECORD
