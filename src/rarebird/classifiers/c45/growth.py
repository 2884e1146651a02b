"""Growing the unpruned tree on every core.

Threads share the columns of each large node, and then take whole subtrees. Neither changes any
arithmetic, so the tree is the same on any number of them.
"""

from itertools import pairwise
from typing import Self

import numpy as np

from rarebird.classifiers.c45 import splitting
from rarebird.classifiers.c45.columns import SortedColumns, sort_columns
from rarebird.classifiers.c45.numerics import EPS, LEAF, NODE, Records, enlarged
from rarebird.classifiers.c45.scoring import (
    CANDIDATE,
    OpenNode,
    SplitParams,
    make_scratch,
    score_columns,
)
from rarebird.classifiers.c45.splitting import (
    BRANCH,
    OUT_OF_ROOM,
    STATE,
    TASK,
    GrowthBuffers,
    RowRoutes,
)
from rarebird.core.arrays import Floats, Ints
from rarebird.core.threads import map_threads, thread_count

# Below this many entries, waking a thread costs more than it saves.
_SHARED_ENTRIES = 40_000
_SUBTREES_PER_THREAD = 2


def split_params(
    n_categories: Ints, weights: Floats, n_declared: int, min_leaf: float, hellinger: bool
) -> SplitParams:
    many = 0.3 * float(weights.sum()) - EPS
    if n_categories.min() >= many or many <= 0:
        many = np.inf
    # With two classes, bounds spare nearly every logarithm in a large node.
    whole = np.arange(1.0 + (len(weights) if n_declared > 2 else min(len(weights), 2**15)))
    return SplitParams(
        float(min_leaf), n_declared, many, hellinger, whole * np.log2(np.maximum(whole, 1))
    )


class C45Grower:
    """A tree in the making, and the memory that one thread needs to go on with it."""

    def __init__(
        self,
        columns: SortedColumns,
        params: SplitParams,
        entries: Ints,
        n_entries: int,
        labels: Ints,
        weights: Floats,
    ) -> None:
        """Start at a root whose spans and entries are the first `n_entries` of `entries`."""
        self.columns, self.params = columns, params
        n_rows, n_classes = len(labels), int(labels.max()) + 1
        counts = np.bincount(labels, weights)
        errors, n_nodes = counts.sum() - counts.max(), n_rows // 2 + 16
        grows = errors >= EPS and counts.sum() > 2 * params.min_leaf - EPS
        self.stores = stores = GrowthBuffers(
            np.array([(1, grows, 0, 0, 0)], STATE),
            np.empty(n_nodes, NODE),
            np.empty(n_nodes, TASK),
            np.empty(3 * n_rows, np.int32),
            np.empty(3 * n_rows),
            entries,
        )
        stores.nodes[0] = (LEAF, np.nan, 0, 0, errors)
        stores.tasks[0] = (0, 0, n_rows, 0, n_rows, n_entries)
        stores.labels[:n_rows], stores.weights[:n_rows] = labels, weights
        label, branch, number = np.empty((3, n_rows), np.int32)
        candidates = np.empty(len(columns.stats), CANDIDATE)
        branches = np.empty(max(columns.stats["n_categories"].max(), 2), BRANCH)
        self.node = OpenNode(label, np.empty(n_rows), np.empty(n_classes), candidates)
        self.routes = RowRoutes(branch, number, branches, np.empty(n_classes, np.int32))
        self.scratch = [make_scratch(n_rows, n_classes)]
        self.free = (n_rows, n_entries)

    @classmethod
    def at_root(
        cls,
        matrix: Floats,
        n_categories: Ints,
        labels: Ints,
        weights: Floats,
        params: SplitParams,
        n_jobs: int | None,
    ) -> Self:
        n_entries = (len(matrix) + 3) * matrix.shape[1]
        # Pages that are never reached cost nothing.
        entries = np.empty(3 * n_entries, np.int64)
        columns = sort_columns(matrix, n_categories, entries, n_jobs)
        return cls(columns, params, entries, n_entries, labels, weights)

    def grow(self, n_jobs: int | None) -> Records:
        """Return the nodes of the finished tree."""
        n_threads = thread_count(n_jobs)
        size = self._size(self.stores.tasks[0])
        if n_threads == 1 or size < _SHARED_ENTRIES:
            return self._finish()
        limit = max(size / (_SUBTREES_PER_THREAD * n_threads), _SHARED_ENTRIES)
        waiting = self._split_largest(limit, n_threads)
        apart = [task for own_size, task in waiting if own_size > limit / 16]
        self._set_tasks([task for _, task in waiting[len(apart) :]])
        *subtrees, top = map_threads(
            lambda task: (self if task is None else self._subtree(task))._finish(),
            [*apart, None],
            n_jobs,
        )
        return _grafted(top, [task["node"] for task in apart], subtrees)

    def score_last(self, n_threads: int) -> Records:
        """Return each column's candidate split for the last task."""
        stores = self.stores
        spans = stores.entries[self._tasks()[-1]["spans"] :]
        totals = splitting.open_node(stores, self.node, self.routes)
        while len(self.scratch) < n_threads:
            self.scratch.append(make_scratch(len(self.node.label), len(self.node.totals)))
        shared = (self.columns, self.params, stores.entries, spans, self.node, totals)
        bounds = self._shares(self._tasks()[-1], n_threads)
        map_threads(lambda i: score_columns(*shared, self.scratch[i], *bounds[i]), range(n_threads))
        return self.node.candidates

    def _finish(self) -> Records:
        working = (self.node, self.routes, self.scratch[0])
        while not splitting.grow(self.columns, self.params, self.stores, *working):
            self._make_room()
        return self.stores.nodes[: self.stores.state[0]["n_nodes"]]

    def _split_largest(self, limit: float, n_threads: int) -> list[tuple[int, np.void]]:
        """Split until no task has over `limit` entries. Return sizes and tasks, largest first."""
        waiting: list[tuple[int, np.void]] = []
        while True:
            for task in self._tasks().copy():
                waiting.append((self._size(task), task))
                rows, entries = self.free
                self.free = (max(rows, task["free_rows"]), max(entries, task["free_entries"]))
            waiting.sort(key=lambda item: -item[0])
            if not waiting or waiting[0][0] <= limit:
                return waiting
            self._split_together(waiting.pop(0)[1], n_threads)

    def _split_together(self, task: np.void, n_threads: int) -> None:
        self._set_tasks([task])
        self.score_last(n_threads)
        bounds = self._shares(task, n_threads)
        fixed, working = (self.columns, self.params), (self.node, self.routes)
        while (n_branches := splitting.split_node(*fixed, self.stores, *working)) == OUT_OF_ROOM:
            self._make_room()
        if n_branches:
            shared = (self.stores.entries, int(task["spans"]), self.routes, n_branches)
            map_threads(lambda columns: splitting.deal_entries(*shared, *columns), bounds)

    def _subtree(self, task: np.void) -> "C45Grower":
        """Copy a task's data into a grower of its own."""
        stores, spans = self.stores, self._spans(task)
        lengths = spans[:, 1] - spans[:, 0]
        stops = spans.size + lengths.cumsum()
        parts = [np.column_stack([stops - lengths, stops]).ravel()]
        parts += [stores.entries[start:stop] for start, stop in spans.tolist()]
        n_entries = int(stops[-1])
        entries = np.empty(3 * n_entries, np.int64)
        np.concatenate(parts, out=entries[:n_entries])
        rows = slice(task["rows"], task["rows"] + task["n_rows"])
        labels = stores.labels[rows].astype(np.int64)
        return C45Grower(
            self.columns, self.params, entries, n_entries, labels, stores.weights[rows]
        )

    def _tasks(self) -> Records:
        return self.stores.tasks[: self.stores.state[0]["n_tasks"]]

    def _set_tasks(self, tasks: list[np.void]) -> None:
        """Make `tasks` the waiting ones, with only the memory that no task at all uses."""
        self.stores.state["n_tasks"] = len(tasks)
        waiting = self._tasks()
        waiting[:] = np.array(tasks, TASK)
        waiting["free_rows"], waiting["free_entries"] = self.free

    def _spans(self, task: np.void) -> Ints:
        start = task["spans"]
        return self.stores.entries[start : start + 2 * len(self.columns.stats)].reshape(-1, 2)

    def _size(self, task: np.void) -> int:
        starts, stops = self._spans(task).sum(axis=0).tolist()
        return int(stops - starts)

    def _shares(self, task: np.void, n_threads: int) -> list[tuple[int, int]]:
        """Cut the columns into ranges with about equally many entries."""
        spans = self._spans(task)
        lengths = spans[:, 1] - spans[:, 0]
        reached = lengths.cumsum()
        targets = [reached[-1] * share / n_threads for share in range(1, n_threads)]
        cuts = [0, *(reached - lengths / 2).searchsorted(targets).tolist(), len(spans)]
        return list(pairwise(cuts))

    def _make_room(self) -> None:
        state, nodes, tasks, labels, weights, entries = self.stores
        _, _, n_nodes, n_rows, n_entries = state[0].tolist()
        self.stores = GrowthBuffers(
            state,
            enlarged(nodes, n_nodes),
            enlarged(tasks, n_nodes),
            enlarged(labels, n_rows),
            enlarged(weights, n_rows),
            enlarged(entries, n_entries),
        )


def _grafted(top: Records, places: list[int], subtrees: list[Records]) -> Records:
    """Put each subtree's root in its place in `top`, and its other nodes at the end."""
    length = len(top)
    for place, nodes in zip(places, subtrees, strict=True):
        nodes["first_child"] += length - 1
        nodes["errors"][0] = top["errors"][place]
        top[place] = nodes[0]
        length += len(nodes) - 1
    return np.concatenate([top, *(nodes[1:] for nodes in subtrees)])
