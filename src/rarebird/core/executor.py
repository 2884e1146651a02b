"""Where a job's independent tasks (chunks, folds, refits) run."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol, TypeVar

from rarebird.core.progress import Progress, silent
from rarebird.core.threads import map_threads

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Value = TypeVar("Value")


class Executor(Protocol):
    """Runs `function(shared, item)` for each item, and yields the values in the items' order.

    `function` must be a module-level function, and its arguments and value must pickle. `shared`
    is sent to each worker once. A task may run twice, if its worker dies.
    """

    def map(
        self,
        function: Callable[[Shared, Item], Value],
        shared: Shared,
        items: Sequence[Item],
        progress: Progress = silent,
        stage: str = "",
    ) -> Iterator[Value]: ...


class LocalExecutor:
    """Runs tasks side by side on this process's threads."""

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


LOCAL = LocalExecutor()
