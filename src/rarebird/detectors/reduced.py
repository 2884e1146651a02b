"""Any detector, behind a step that cuts a wide table down to the columns that matter."""

from dataclasses import replace

import numpy as np

from rarebird.compute.reduction import (
    PrincipalComponents,
    excess_kurtosis,
    heavy_tailed,
    kurtosis_repeats,
)
from rarebird.core.arrays import Floats, Ints
from rarebird.core.checks import check_choice, check_number, require
from rarebird.core.errors import InputError
from rarebird.core.method import deferred
from rarebird.core.notes import Note
from rarebird.core.words import counted, listed
from rarebird.detectors.base import Detector
from rarebird.detectors.iforest import IsolationForest
from rarebird.tables.encode import Encoder, Feature

REDUCTIONS = ("kurtosis", "kurtosis-weights", "pca")


class ReducedDetector(Detector):
    """Reduce the columns of numbers, then run another detector. Categories pass through.

    Columns of noise drown an anomaly that shows in only a few. Kurtosis finds columns with rare
    extreme values, and misses one that matters only in relation to others; principal components
    find columns that vary together, and blur one that stands alone.

    Parameters
    ----------
    detector : detector, optional
        The detector to fit a copy of; by default an Isolation Forest.
    how : {"kurtosis", "kurtosis-weights", "pca"}, default="kurtosis"
        Keep the columns of highest kurtosis; keep them and count each up to four times, by its
        kurtosis; or keep the leading principal components and each row's distance from them.
    n_columns : int, optional
        How many columns or components to keep; by default, those that stand out from noise.
    contamination : "auto" or float, default="auto"
        The share of training rows to flag; "auto" leaves it to `detector`.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 40))
    >>> X[7, 3] = 9
    >>> int(ReducedDetector().fit(X).score_samples(X).argmin())
    7
    """

    # Columns of the matrix that go to the detector as they are, after any components.
    kept_: Ints
    components_: PrincipalComponents | None
    detector_: Detector

    def __init__(
        self,
        detector: Detector | None = None,
        *,
        how: str = "kurtosis",
        n_columns: int | None = None,
        contamination: float | str = "auto",
    ) -> None:
        self.detector = detector
        self.how = how
        self.n_columns = n_columns
        self.contamination = contamination

    @deferred
    def offset_(self) -> float:
        return self.detector_.offset_

    @property
    def job_fit_rows(self) -> int | None:
        return self._unfitted_detector().job_fit_rows

    def threshold(self, scores: Floats) -> float:
        return self.detector_.threshold(scores)

    def holds_training_rows(self) -> bool:
        return self.detector_.holds_training_rows()

    def notes(self) -> list[Note]:
        whole = counted(len(self._numeric), "column")
        if self.components_:
            kept = counted(len(self.components_.axes), "principal component")
            note = f"Reduced {whole} of numbers to {kept} and the distance from them."
        else:
            chosen = dict.fromkeys(at for at in self.kept_ if not self.encoder_.n_categories[at])
            names = listed([self.encoder_.features[at].name for at in chosen], 12)
            verb = "Kept" if self.how == "kurtosis" else "Kept and weighted"
            note = f"{verb} {len(chosen):,} of {whole} of numbers by kurtosis: {names}."
        own = [Note("columns-reduced", note, options=["reduce"])] if len(self._numeric) else []
        return own + self.detector_.notes()

    def check(self) -> None:
        super().check()
        in_range = (self.kept_ >= 0) & (self.kept_ < len(self.encoder_.features))
        require(self.kept_.ndim == 1 and in_range.all(), "the kept columns")
        if self.components_:
            require(self.components_.axes.shape[1] == len(self._numeric), "the components")
        require(self.detector_.encoder_ == self._reduced_encoder(), "the reduced columns")

    @property
    def _numeric(self) -> Ints:
        return np.flatnonzero(self.encoder_.n_categories == 0)

    def _fit(self, matrix: Floats) -> None:
        check_choice("reduction", self.how, REDUCTIONS)
        if self.n_columns is not None:
            check_number("n_columns", self.n_columns, 1, whole=True)
        detector = self._unfitted_detector()
        self.components_, self.kept_ = None, np.flatnonzero(self.encoder_.n_categories)
        numbers = matrix[:, self._numeric]
        if self.how == "pca" and numbers.size:
            self.components_ = PrincipalComponents.fit(numbers, self.n_columns)
        elif numbers.size:
            kurtosis = excess_kurtosis(numbers)
            chosen = heavy_tailed(kurtosis, len(matrix), self.n_columns)
            if self.how == "kurtosis-weights":
                chosen = np.repeat(chosen, kurtosis_repeats(kurtosis[chosen]))
            self.kept_ = np.concatenate([self._numeric[chosen], self.kept_])
        self.detector_ = detector.fit_encoded(self._reduce(matrix), self._reduced_encoder())

    def _score(self, matrix: Floats) -> Floats:
        return self.detector_._score(self._reduce(matrix))

    def _unfitted_detector(self) -> Detector:
        given = IsolationForest(random_state=0) if self.detector is None else self.detector
        if not isinstance(given, Detector):
            raise InputError(f"detector must be one of rarebird's detectors, not {given!r}.")
        params = given.get_params(deep=False)
        if self.contamination != "auto":
            params["contamination"] = self.contamination
        return type(given)(**params)

    def _reduce(self, matrix: Floats) -> Floats:
        kept = matrix.take(self.kept_, axis=1)
        if self.components_:
            kept = np.hstack([self.components_.transform(matrix[:, self._numeric]), kept])
        return np.ascontiguousarray(kept)

    def _reduced_encoder(self) -> Encoder:
        """Describe the reduced matrix to the detector."""
        features = []
        if self.components_:
            features = [Feature(f"component {at + 1}") for at in range(len(self.components_.axes))]
            features.append(Feature("distance from the components"))
        features += [self.encoder_.features[at] for at in self.kept_]
        columns = tuple(dict.fromkeys(feature.column for feature in features))
        return replace(self.encoder_, columns=columns, features=tuple(features))
