"""One sequence of boosted trees, a round at a time."""

import math
from typing import NamedTuple

import numpy as np

from rarebird.classifiers.boosting.grow import (
    BLANK_RIGHT,
    CUT,
    FEATURE,
    GRADIENT,
    HESSIAN,
    L2,
    LEFT,
    RIGHT,
    GrowthSpace,
    grow,
)
from rarebird.compute.decision_trees import BLANK_BIN, BinCodes, DecisionTrees
from rarebird.compute.isolation.draws import State, uniform
from rarebird.compute.isolation.keys import as_int
from rarebird.core.arrays import Bools, Floats, Ints, Ints32
from rarebird.core.kernels import entry
from rarebird.evaluation.splits import stratified_subsample

_ROW_SHARE = 0.6
# Up to this many columns, every tree sees them all.
_FEW_COLUMNS = 6
# With more columns, and under so many rows for each, only this many are boosted.
_SCREENED_COLUMNS, _ROWS_PER_COLUMN = 200, 10
_SCREENING_CELLS = 20_000_000
# In log odds. Confidently wrong rows have tiny hessians, so their Newton step would overshoot.
_MAX_DELTA_STEP = 25.0


class _BoostedRows(NamedTuple):
    """`scores` is [output, row]; `outputs` gives the class of each."""

    binned: BinCodes
    top_bins: Ints
    codes: Ints
    weights: Floats
    outputs: Ints
    scores: Floats


class BoostingRun:
    """Trees that never learn from the `held` rows. A round grows one for each output."""

    def __init__(
        self,
        binned: BinCodes,
        codes: Ints,
        weights: Floats,
        held: Bools,
        baseline: Floats,
        max_depth: int,
        max_features: float,
        rng: np.random.Generator,
    ) -> None:
        order, self._n_free = np.argsort(held, kind="stable"), int(np.count_nonzero(~held))
        self._columns = _screened(binned, codes, order[: self._n_free], rng)
        binned, codes = binned.take(self._columns, axis=1)[order], codes[order]
        is_pair = len(baseline) == 2
        outputs = np.array([1]) if is_pair else np.unique(codes)
        scores = (baseline[outputs] - is_pair * baseline[0])[:, None].repeat(len(codes), axis=1)
        top_bins = np.where(binned == BLANK_BIN, 0, binned).max(axis=0).astype(np.int64)
        self._rows = _BoostedRows(binned, top_bins, codes, weights[order], outputs, scores)
        self._is_pair, self._fitted = is_pair, np.empty_like(scores)
        self._predict()
        n_columns = len(self._columns)
        n_chosen = max(round(max_features * n_columns), min(n_columns, _FEW_COLUMNS))
        self._space = GrowthSpace.of(len(codes), n_columns, n_chosen, max_depth)
        self._state = rng.integers(2**63, size=1, dtype=np.uint64)
        most_nodes = len(outputs) * min(2 << max_depth, 2 * len(codes) + 3)
        self._nodes, self._sums = np.empty((most_nodes, 5), np.int32), np.empty((most_nodes, 2))
        self._rounds: list[tuple[Ints32, Ints32, Floats]] = []

    def add_round(self, step: float) -> float:
        """Grow a round, each tree's Newton step shrunk by `step`; return the held rows' loss."""
        roots, values = np.empty(len(self._fitted), np.int32), np.empty(len(self._nodes))
        work = (self._space, self._state, self._nodes, self._sums)
        count = _add_round(self._rows, self._fitted, self._n_free, step, *work, roots, values)
        self._rounds.append((roots, self._nodes[:count].copy(), values[:count].copy()))
        self._predict()
        rows, held = self._rows, slice(self._n_free, None)
        fitted, codes = self._fitted[:, held], rows.codes[held]
        if self._is_pair:
            own = np.abs(fitted[0] + (codes - 1))
        else:
            own = fitted[np.searchsorted(rows.outputs, codes), np.arange(len(codes))]
        return float(-rows.weights[held] @ np.log(own + 1e-12))

    def trees(self, n_rounds: int) -> DecisionTrees:
        """Return the trees of the first `n_rounds`."""
        roots, parts, values = zip(*self._rounds[:n_rounds], strict=True)
        sizes = np.array(list(map(len, parts)))
        starts, nodes = (sizes.cumsum() - sizes).astype(np.int32), np.vstack(parts)
        return DecisionTrees(
            roots=(np.array(roots) + starts[:, None]).ravel(),
            first_output=np.tile(self._rows.outputs, len(sizes)).astype(np.int32),
            feature=self._columns[nodes[:, FEATURE]].astype(np.int32),
            cut=nodes[:, CUT].astype(np.uint8),
            blank_right=nodes[:, BLANK_RIGHT].astype(np.bool_),
            children=nodes[:, LEFT : RIGHT + 1] + starts.repeat(sizes)[:, None],
            values=np.concatenate(values).astype(np.float32)[:, None],
        )

    def _predict(self) -> None:
        scores, fitted = self._rows.scores, self._fitted
        if self._is_pair:
            np.exp(np.minimum(scores, 700, out=fitted), out=fitted)
            fitted /= 1 + fitted
        else:
            np.exp(np.subtract(scores, scores.max(axis=0), out=fitted), out=fitted)
            fitted /= fitted.sum(axis=0)


def _screened(binned: BinCodes, codes: Ints, rows: Ints, rng: np.random.Generator) -> Ints:
    """Return the columns to boost: of very many, those with the best coarse cut by chi-square."""
    n_columns = binned.shape[1]
    if n_columns <= max(_SCREENED_COLUMNS, len(rows) // _ROWS_PER_COLUMN) or not len(rows):
        return np.arange(n_columns)
    rows = rows[stratified_subsample(codes[rows], _SCREENING_CELLS // n_columns, rng)[0]]
    sample, codes = binned[rows], codes[rows]
    indicators = (codes == np.unique(codes)[:, None]).astype(np.float32)
    sizes = indicators.sum(axis=1, keepdims=True, dtype=np.float64)
    ordered = np.sort(sample, axis=0, kind="stable")
    best = np.zeros(n_columns)
    for cuts in (*ordered[:: math.ceil(len(rows) / 8)], ordered[-1] - 1):
        counts = indicators @ (sample <= cuts).astype(np.float32)
        share = counts.sum(axis=0, dtype=np.float64) / len(rows)
        squares = ((counts - sizes * share) ** 2 / sizes).sum(axis=0)
        best = np.maximum(best, squares / (share * (1 - share) + 1e-9))
    return np.sort(np.argsort(-best, kind="stable")[:_SCREENED_COLUMNS])


@entry
def _add_round(
    data: _BoostedRows,
    fitted: Floats,
    n_free: int,
    step: float,
    space: GrowthSpace,
    state: State,
    nodes: Ints32,
    sums: Floats,
    roots: Ints32,
    values: Floats,
) -> int:
    """Grow on a sample of the first `n_free` rows, update all scores, and count the nodes."""
    binned, columns, at = data.binned, space.columns, space.rows
    count = as_int(0)
    for output in range(len(data.outputs)):
        n_drawn = as_int(0)
        for row in range(n_free):
            probability, weight = fitted[output, row], data.weights[row]
            observed = data.codes[row] == data.outputs[output]
            space.derivatives[row, GRADIENT] = weight * (probability - observed)
            space.derivatives[row, HESSIAN] = weight * probability * (1 - probability)
            space.rows[n_drawn] = row
            n_drawn += uniform(state) < _ROW_SHARE
        for slot in range(space.histograms.shape[1]):
            drawn = slot + int(uniform(state) * (len(columns) - slot))
            columns[slot], columns[drawn] = columns[drawn], columns[slot]
        root = roots[output] = count
        count = grow(binned, data.top_bins, space, n_drawn, nodes, sums, root)
        for node in range(root, count):
            newton = -sums[node, GRADIENT] / (sums[node, HESSIAN] + L2)
            values[node] = step * min(max(newton, -_MAX_DELTA_STEP), _MAX_DELTA_STEP)
        # A level at a time, so that no row waits for the one before it.
        for row in range(len(binned)):
            at[row] = root
        for _ in range(min(len(space.waiting) - 1, (count - root) // 2)):
            for row in range(len(binned)):
                here = at[row]
                bin_code = binned[row, np.uint32(nodes[here, FEATURE])]
                may_go = (bin_code != BLANK_BIN) | (nodes[here, BLANK_RIGHT] != 0)
                at[row] = nodes[here, np.uint8(LEFT + ((bin_code > nodes[here, CUT]) & may_go))]
        for row in range(len(binned)):
            data.scores[output, row] += values[at[row]]
    return count
