"""The options that decide how a detector is fitted."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from rarebird.core.errors import InputError
from rarebird.detectors.base import Detector
from rarebird.model.registry import DETECTORS, make_method, method_class


@dataclass(frozen=True, kw_only=True)
class Settings:
    """`detect` describes these. They are checked when made, before any file is read."""

    method: str
    params: Mapping[str, Any] | None
    seed: int
    top: int
    label: str | None
    positive: object
    clean: bool
    contamination: float | str
    threshold: float | None
    false_alarms: float | None
    tune: bool
    recall: float | None
    reduce: str | None
    reduce_to: int | None

    def __post_init__(self) -> None:
        self._check_combinations()
        self.new_detector()

    @property
    def rules(self) -> list[str]:
        """The given options that set the threshold; with none, rows that stand apart pass it."""
        share = (self.params or {}).get("contamination", self.contamination)
        given = {
            "--contamination": share != "auto",
            "--threshold": self.threshold is not None,
            "--false-alarms": self.false_alarms is not None,
            # With --threshold, --tune still decides which rows train and which are judged.
            "--tune": self.tune and self.threshold is None,
        }
        return [option for option, is_given in given.items() if is_given]

    def with_threshold(self, threshold: float) -> "Settings":
        """Return the settings with `threshold` in place of whichever rule they had."""
        return replace(self, threshold=threshold, contamination="auto", false_alarms=None)

    def new_detector(self) -> Detector:
        """Build the unfitted detector."""
        detector: Detector = make_method(self.method, DETECTORS, self.seed, self.params)
        if (self.clean or self.tune) and detector.takes_clean:
            detector.set_params(clean=True)
        if self.contamination != "auto":
            detector.set_params(contamination=self.contamination)
        if self.reduce is None:
            return detector
        wrapper: Detector = method_class("reduced")(
            detector=detector, how=self.reduce, n_columns=self.reduce_to
        )
        return wrapper.set_params(contamination=detector.contamination)

    def _check_combinations(self) -> None:
        if len(self.rules) > 1:
            raise InputError(f"{' and '.join(self.rules)} each set the threshold. Choose one.")
