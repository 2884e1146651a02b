"""Where a job's independent tasks (chunks, folds, refits) run."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from operator import length_hint
from typing import Protocol, TypeVar

from rarebird.core.progress import Progress, silent
from rarebird.core.threads import map_threads

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Value = TypeVar("Value")

_STREAMED_AT_ONCE = 2


class Executor(Protocol):
    """Runs `function(shared, item)` for each item, and yields the values in the items' order.

    `function` must be a module-level function, and its arguments and value must pickle. `shared`
    is sent to each worker once. A task may run twice, if its worker dies.
    """

    is_remote: bool

    def map(
        self,
        function: Callable[[Shared, Item], Value],
        shared: Shared,
        items: Sequence[Item],
        progress: Progress = silent,
        stage: str = "",
    ) -> Iterator[Value]:
        """Run tasks whose values all fit in memory, as many at once as there are cores."""
        ...

    def stream(
        self,
        function: Callable[[Shared, Item], Value],
        shared: Shared,
        items: Iterable[Item],
        progress: Progress = silent,
        stage: str = "",
    ) -> Iterator[Value]:
        """Run tasks only a little ahead of whoever takes their values, to bound memory."""
        ...


class LocalExecutor:
    """Runs tasks side by side on this process's threads."""

    is_remote = False

    def map(
        self,
        function: Callable[[Shared, Item], Value],
        shared: Shared,
        items: Sequence[Item],
        progress: Progress = silent,
        stage: str = "",
    ) -> Iterator[Value]:
        finished: list[None] = []

        def run(item: Item) -> Value:
            progress(stage, len(finished) / len(items))
            value = function(shared, item)
            finished.append(None)
            return value

        return iter(map_threads(run, items))

    def stream(
        self,
        function: Callable[[Shared, Item], Value],
        shared: Shared,
        items: Iterable[Item],
        progress: Progress = silent,
        stage: str = "",
    ) -> Iterator[Value]:
        # Each task uses every core for much of its time. A second fills the gaps.
        with ThreadPoolExecutor(_STREAMED_AT_ONCE) as pool:
            started = (pool.submit(function, shared, item) for item in items)
            running = deque(islice(started, _STREAMED_AT_ONCE))
            n_done = 0
            while running:
                progress(stage, share_done(n_done, items))
                running[0].result()
                running.extend(islice(started, 1))
                n_done += 1
                yield running.popleft().result()


def share_done(n_done: int, items: Iterable[object]) -> float:
    """Return the share of `items` that is done, or 0 if their number is unknown."""
    return min(n_done / length_hint(items), 1) if length_hint(items) else 0


LOCAL = LocalExecutor()
