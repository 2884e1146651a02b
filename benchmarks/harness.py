"""Timing rarebird beside its peers, and printing the outcome as Markdown."""

import os
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

Task = Callable[[], object]

# A child starts with its parent's peak memory on record, so a small process stands in between.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print("\\n", time.perf_counter() - start, usage.ru_maxrss)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Usage(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{seconds(self.seconds)}, {self.megabytes:,.0f} MB"


@dataclass
class Bench:
    """What a suite is given: real data if there is any, a scratch folder, and a stopwatch."""

    data: Path | None
    scratch: Path
    ratios: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))

    def compare(self, feature: str, case: str, ours: Task, peers: Mapping[str, Task]) -> float:
        """Time `ours` and each peer, print a row, and return the fastest peer's time over ours."""
        own = best_time(ours)
        times = {name: best_time(task) for name, task in peers.items()}
        fastest = min(times, key=times.__getitem__)
        ratio = times[fastest] / own
        self.ratios[feature].append(ratio)
        self.row(
            feature, case, seconds(own), f"{fastest}: {seconds(times[fastest])}", times_x(ratio)
        )
        return ratio

    def compare_processes(
        self,
        feature: str,
        case: str,
        ours: list[object],
        peer: list[object],
        name: str,
        runs: int = 3,
    ) -> None:
        """Time two whole Python processes, each the best of `runs`, with their peak memory."""
        own, other = (min(measure_process(*side) for _ in range(runs)) for side in (ours, peer))
        self.row(feature, case, str(own), f"{name}: {other}", times_x(other.seconds / own.seconds))

    def row(self, feature: str, case: str, ours: str, peer: str = "", ratio: str = "") -> None:
        print(f"| {feature} | {case} | {ours} | {peer} | {ratio} |", flush=True)

    def summarise(self) -> None:
        for feature, ratios in self.ratios.items():
            if len(ratios) > 1:
                mean = times_x(statistics.geometric_mean(ratios))
                self.row(feature, "geometric mean", "", "", f"**{mean}**")
        self.ratios.clear()


def best_time(task: Task, budget: float = 1.0) -> float:
    """Return the fastest of as many runs as fit in `budget` seconds, and of two at least.

    A first run of over ten seconds stands alone, so a suite compiles its kernels on a small input
    before it times a large one.
    """
    times: list[float] = []
    while (len(times) < 2 and sum(times) < 10) or (
        sum(times[1:]) < budget and 1 < len(times) < 200
    ):
        times.append(one_time(task))
    return min(times)


def one_time(task: Task) -> float:
    start = time.perf_counter()
    task()
    return time.perf_counter() - start


def run_process(*arguments: object, env: Mapping[str, str] | None = None) -> float:
    """Run Python with `arguments`, and return the process's peak memory in MB."""
    return measure_process(*arguments, env=env).megabytes


def measure_process(*arguments: object, env: Mapping[str, str] | None = None) -> Usage:
    """Run Python with `arguments` once."""
    finished = subprocess.run(
        [sys.executable, "-S", "-c", _LAUNCHER, sys.executable, *map(str, arguments)],
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        check=False,
    )
    if finished.returncode:
        raise RuntimeError(f"{arguments} failed:\n{finished.stderr}")
    elapsed, peak = map(float, finished.stdout.split()[-2:])
    return Usage(elapsed, peak / (1024**2 if sys.platform == "darwin" else 1024))


def seconds(value: float) -> str:
    for unit, scale in (("s", 1), ("ms", 1e3)):
        if value * scale >= 0.9995:
            return f"{value * scale:.3g} {unit}"
    return f"{value * 1e6:.3g} µs"


def times_x(ratio: float) -> str:
    return f"{ratio:.0f}x" if ratio >= 20 else f"{ratio:.1f}x" if ratio >= 2 else f"{ratio:.2f}x"
