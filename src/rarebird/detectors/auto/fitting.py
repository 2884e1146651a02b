"""Fitting the default detector's parts, some of them side by side."""

from functools import partial
from typing import NamedTuple, Self

import numpy as np

from rarebird.compute.blas import one_blas_thread
from rarebird.core.arrays import Floats
from rarebird.core.threads import meanwhile
from rarebird.detectors.auto.components import ComponentModels, ComponentScores, density_forest
from rarebird.detectors.auto.slips import SlipScorer
from rarebird.detectors.auto.space import DistanceSpace
from rarebird.detectors.auto.table import TrainingTable, leading_columns
from rarebird.detectors.cells.model import CellModel
from rarebird.detectors.expectations import Expectations
from rarebird.detectors.expectations.related import related_columns


class FittedParts(NamedTuple):
    """`slips` is not yet calibrated. `checked` is what its checks say of the training rows.

    `scored` is what the `components` say of the rows that were to be scored.
    """

    expectations: Expectations
    components: ComponentModels
    slips: SlipScorer
    checked: Floats | None
    scored: ComponentScores

    @classmethod
    def fit(
        cls,
        table: TrainingTable,
        sample: Floats,
        to_score: Floats,
        forest_shape: tuple[int, int],
        rng: np.random.Generator,
        *,
        clean: bool,
    ) -> Self:
        """The searches hold the GIL, so linear algebra, Polars and kernels run beside them."""
        matrix, sizes = table.matrix, table.encoder.n_categories
        n_measured, times = len(sizes) - table.n_codes, [*table.date_parts, *table.periods]
        measured, drawn = (leading_columns(rows, n_measured) for rows in (matrix, sample))
        fit_space = partial(DistanceSpace.fit, drawn, sizes[:n_measured], rng.spawn(1)[0])
        with one_blas_thread(), meanwhile(fit_space) as space, meanwhile(table.checks) as checks:
            related = related_columns(sample, sizes)
            expectations = Expectations.fit(
                measured, sizes[:n_measured], rng, times, related, table.owners
            )
            forest = density_forest(measured, sizes[:n_measured], *forest_shape, rng)
            cells = expectations.cells(drawn)
            components = ComponentModels.fit(forest, space(), drawn, cells, rng, clean=clean)
            with components.transforming(to_score, expectations) as scored:
                model = CellModel.fit(
                    matrix,
                    sizes,
                    rng,
                    related,
                    table.entities,
                    table.n_codes,
                    table.date_parts,
                    ordered=not clean,
                ).within(expectations.scopes)
            slips = SlipScorer.of(model, checks(), len(expectations.rules), clean=clean)
        checked = None if table.rows is None else slips.checked(table.rows)
        return cls(expectations, components, slips, checked, scored)
