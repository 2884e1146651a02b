"""What a sweep is asked to try."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from rarebird.core.checks import check_choice, check_number
from rarebird.core.errors import InputError
from rarebird.core.params import parse_value
from rarebird.detectors.base import Detector
from rarebird.jobs.sweep.options import Choices
from rarebird.model.registry import DETECTORS, make_method

PROTOCOLS = {
    "holdout": "fit on one part, score the other",
    "all": "fit and score every row",
    "clean": "fit the normal rows, score all",
}
MAX_GRID_VALUES = 100

_SWEPT = {"n_estimators": "--trees", "max_samples": "--sample-size", "random_state": "--seed"}


@dataclass(frozen=True)
class Plan:
    """`trees` and `sample_sizes` rise. `holdout` is the share of rows that protocol scores."""

    methods: tuple[str, ...]
    protocols: tuple[str, ...]
    trees: tuple[int, ...]
    sample_sizes: tuple[int, ...]
    repeats: int
    holdout: float
    top: int
    params: Mapping[str, Any]
    seed: int

    def __post_init__(self) -> None:
        for protocol in self.protocols:
            check_choice("protocol", protocol, PROTOCOLS)
        detectors = [make_method(method, DETECTORS, 0) for method in self.methods]
        for name, value in self.params.items():
            if name in _SWEPT:
                raise InputError(f"A sweep sets {name} itself. Use {_SWEPT[name]}.")
            if not any(name in detector.get_params() for detector in detectors):
                detectors[0].set_params(**{name: value})

    def new_detector(self, method: str, protocol: str, seed: int = 0) -> Detector:
        """Build `method` with those of the user's parameters that it has."""
        detector: Detector = make_method(method, DETECTORS, seed)
        wanted, known = {"clean": protocol == "clean", **self.params}, detector.get_params()
        return detector.set_params(**{name: wanted[name] for name in wanted if name in known})


def read_choices(option: str, given: Choices) -> tuple[Any, ...]:
    """Return an option's distinct values, in the order given."""
    items = [given] if isinstance(given, str) or not isinstance(given, Iterable) else given
    values: list[Any] = []
    for item in items:
        parts = [part.strip() for part in item.split(",")] if isinstance(item, str) else [item]
        values += [parse_value(p) if isinstance(p, str) else p for p in parts if p != ""]
    if not 0 < len(values) <= MAX_GRID_VALUES:
        raise InputError(f"{option} takes 1 to {MAX_GRID_VALUES} values, not {len(values):,}.")
    return tuple(value for at, value in enumerate(values) if value not in values[:at])


def read_counts(option: str, given: Choices, least: int, most: float) -> tuple[int, ...]:
    """Return an option's distinct whole numbers, rising."""
    counts = read_choices(option, given)
    for count in counts:
        check_number(f"Each value of {option}", count, least, most, whole=True)
    return tuple(sorted(map(int, counts)))
