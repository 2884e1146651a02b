"""The default detector: several views of a row on one scale."""

from typing import ClassVar

import numpy as np

from rarebird.compute.isolation.forest import MAX_TREES
from rarebird.core.arrays import Floats
from rarebird.core.checks import check_number
from rarebird.core.method import Seed, deferred, make_rng
from rarebird.core.threads import map_ranges
from rarebird.detectors.auto.blend import Blend
from rarebird.detectors.auto.views import Sight, Views, density_forest
from rarebird.detectors.base import Detector
from rarebird.detectors.expectations import Expectations

_CHUNK_CELLS = 1 << 18
_MAX_SAMPLES = 4_096


class AutoDetector(Detector):
    """Score rows by several views that fail differently; lower means more anomalous."""

    _scores_are_surprises: ClassVar[bool] = True

    views_: Views
    blend_: Blend

    def __init__(
        self,
        *,
        clean: bool = False,
        n_estimators: int = 200,
        max_samples: int = 256,
        contamination: float | str = "auto",
        random_state: Seed = None,
    ) -> None:
        self.clean = clean
        self.n_estimators = n_estimators
        self.max_samples = max_samples
        self.contamination = contamination
        self.random_state = random_state

    @deferred
    def training_scores_(self) -> Floats:
        return -self._score(self._training)

    def holds_training_rows(self) -> bool:
        return True

    def check(self) -> None:
        super().check()
        self.views_.check_against(len(self.encoder_.features))

    def _fit(self, matrix: Floats) -> None:
        check_number("n_estimators", self.n_estimators, 1, MAX_TREES, whole=True)
        check_number("max_samples", self.max_samples, 2, _MAX_SAMPLES, whole=True)
        rng, sizes, clean = (
            make_rng(self.random_state),
            self.encoder_.n_categories,
            bool(self.clean),
        )
        self._training = matrix.copy()
        self.expectations_ = expectations = Expectations.fit(matrix, sizes, rng)
        n_samples = min(self.max_samples, len(matrix))
        forest = density_forest(matrix, sizes, self.n_estimators, n_samples, rng)
        cells = expectations.cells(self._sample)
        self.views_ = Views.fit(forest, self._sample, cells, clean=clean, rng=rng)
        self.blend_ = Blend.fit(
            self._look(self._sample).views, len(expectations.rules), clean=clean
        )

    def _score(self, matrix: Floats) -> Floats:
        return self.blend_.scores(self._look(matrix).views)

    def _look(self, matrix: Floats) -> Sight:
        step = int(np.clip(_CHUNK_CELLS // matrix.shape[1], 2_048, 16_384))
        parts = map_ranges(
            lambda start, stop: self.views_.look(matrix[start:stop], self.expectations_),
            len(matrix),
            step,
        )
        return Sight(*map(np.hstack, zip(*parts, strict=True)))
