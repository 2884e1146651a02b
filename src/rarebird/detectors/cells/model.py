"""A model of every column given the others, and the evidence that it gives against each cell."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from rarebird.compute.hashing import row_hashes
from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.core.checks import require
from rarebird.core.sampling import shuffled_positions
from rarebird.core.threads import map_threads
from rarebird.detectors.cells.boosting import N_FOLDS
from rarebird.detectors.cells.column import ColumnModel, Judge
from rarebird.detectors.cells.formulas import FormulaSearch
from rarebird.detectors.cells.lookups import LookupSearch
from rarebird.detectors.cells.marginal import LIMIT, Marginal
from rarebird.detectors.cells.records import Records
from rarebird.detectors.cells.repeats import Repeats
from rarebird.detectors.cells.rows import CellRows, Entity, Layout
from rarebird.detectors.cells.screening import CellScreen
from rarebird.detectors.cells.slips import SlipPriors, likelihood_ratios
from rarebird.detectors.expectations.related import MAX_RELATED
from rarebird.detectors.expectations.scopes import Scope

_SAMPLE_CELLS = 120_000
_SAMPLE_ROWS = (2_000, 10_000)
_LONG_ROWS = 50_000
_FORMULA_ROWS = 1_500
_MAX_ENTITIES = 3
# Trees can tell this many categories apart. A column with more is treated as an entity.
_FEW_CATEGORIES = 16
_MAX_HISTORY = 1_000_000
_NONE = np.empty(0, dtype=np.int64)
_LATE_EVENING, _DAWN = 2_200, 500


class CellEvidence(NamedTuple):
    """(column, row): a slip's likelihood ratio, and the value's mass given its row and alone.

    A cell that the screen finds plain has masses of 1.
    """

    ratios: Floats
    given: Floats
    alone: Floats


@dataclass(frozen=True)
class CellModel:
    layout: Layout
    columns: tuple[ColumnModel, ...]
    records: tuple[Records, ...]
    date_parts: tuple[int, ...]
    n_rows: int
    screen: CellScreen
    repeats: tuple[Repeats, ...] = ()
    priors: SlipPriors = field(default_factory=SlipPriors)

    @classmethod
    def fit(
        cls,
        matrix: Floats,
        n_categories: Ints,
        rng: np.random.Generator,
        candidates: Ints,
        entities: Sequence[int] = (),
        n_codes: int = 0,
        date_parts: Sequence[int] = (),
        *,
        ordered: bool = True,
    ) -> Self:
        """Count values and histories in all rows, and learn the rest from a sample.

        Only the columns `candidates` and `entities` predict each other.
        The columns `entities` come first among those whose values get a history each. The last
        `n_codes` columns hold codes. Nobody types the `date_parts`, so they are not judged; and
        weekdays and months predict nothing, as next month would break their ties to days.
        If the rows are `ordered`, each is judged by its neighbours, and by any that has its key.
        """
        width = min(matrix.shape[1], MAX_RELATED)
        size = int(np.clip(_SAMPLE_CELLS // width, *_SAMPLE_ROWS))
        drawn = matrix[shuffled_positions(len(matrix), size, rng)]

        def marginal(at: int) -> Marginal:
            column, sample = (rows[:, at].clip(-LIMIT, LIMIT) for rows in (matrix, drawn))
            return Marginal.fit(column, sample, int(n_categories[at]))

        # Threads would only contend for the GIL over short columns.
        n_jobs = None if len(matrix) > _LONG_ROWS else 1
        marginals = tuple(map_threads(marginal, range(matrix.shape[1]), n_jobs))
        in_order = ordered and len(matrix) <= _LONG_ROWS
        # Only counts, histories and the order hold a row's own values against it.
        counted = matrix if in_order or any(len(each.values) for each in marginals) else drawn
        hashes, positions = _placed(counted) if in_order else (np.sort(row_hashes(counted)), _NONE)
        n_measured = len(marginals) - n_codes
        unrelated = [at for at in date_parts if n_categories[at]]
        varied = [
            at for at in np.union1d(candidates, entities).astype(np.int64) if _varies(marginals[at])
        ]
        layout = Layout(
            marginals,
            np.setdiff1d(varied, unrelated).astype(np.int64),
            (),
            hashes,
            n_measured,
            positions,
        )
        table = CellRows(layout, counted)
        chosen = _entity_columns(CellRows(layout, drawn), entities)
        layout = replace(layout, entities=tuple(Entity.fit(table, at) for at in chosen))
        sample, related = _training_context(layout, drawn), layout.related.tolist()
        numeric = [at for at in related if marginals[at].scale and not marginals[at].is_clock]
        formulas = FormulaSearch(CellRows(layout, _distinct(drawn)[:_FORMULA_ROWS]), numeric)
        keys = LookupSearch(sample, table, [at for at in related if len(marginals[at].values)])

        judged = set(related).difference(date_parts)

        def column_model(at: int) -> ColumnModel:
            model = ColumnModel.alone(sample, at)
            return model.given_others(sample, formulas, keys) if at in judged else model

        columns = tuple(map_threads(column_model, range(len(marginals))))
        if not any(model.succession for model in columns):
            layout = replace(layout, positions=_NONE)
        skewed = [at for at in numeric if marginals[at].usual[2] > 10 * marginals[at].usual[1] > 0]
        records = (
            Records.fit(table, at, key) for at in skewed for key in chosen if key in entities
        )
        kept, screen = tuple(filter(None, records)), CellScreen.of(layout, columns)
        model = cls(layout, columns, kept, tuple(date_parts), len(matrix), screen)
        repeats = Repeats.find(
            table,
            [at for at in keys.keys if at in judged and in_order],
            lambda at: model.evidence(CellRows(layout, counted[at])).ratios,
        )
        return replace(model, repeats=repeats)

    def within(self, scopes: Sequence[Scope]) -> Self:
        """Return a model that judges a column alone in the rows outside its `scopes`."""
        columns = tuple(
            replace(model, scopes=tuple(each for each in scopes if each.column == model.column))
            for model in self.columns
        )
        return replace(self, columns=columns)

    def evidence(self, rows: CellRows) -> CellEvidence:
        found = CellEvidence(*np.empty((3, len(self.columns), rows.n_rows)))
        plain = self.screen.plain(rows.values)
        for at in np.flatnonzero(~plain.all(axis=1)).tolist():
            judge = Judge(self.columns[at], rows)
            found.given[at], found.alone[at] = masses = judge.own()
            found.ratios[at] = likelihood_ratios(judge, masses, self.priors)
            for scope in judge.model.scopes:
                if scope.in_other_units:
                    found.ratios[at, scope.excludes(rows.values)] = self.priors.borrowed
            if judge.marginal.is_clock:
                # The small hours follow the late ones, however far apart their numbers are.
                times = judge.values
                is_early = (times >= 0) & (times < _DAWN) & (times % 100 < 60)
                is_early &= (times % 1 == 0) & (judge.marginal.usual[2] >= _LATE_EVENING)
                found.ratios[at, is_early] = np.minimum(found.ratios[at, is_early], 1)
        if plain.any():
            np.copyto(found.ratios, self.priors.borrowed * ~np.isnan(rows.values), where=plain)
            found.given[plain] = found.alone[plain] = 1
        found.ratios[list(self.date_parts)] = self.priors.borrowed
        for records in self.records:
            ratios = records.evidence(rows).ratios
            for scope in self.columns[records.column].scopes:
                ratios[scope.excludes(rows.values)] = 0
            found.ratios[records.column] += ratios
        if self.repeats:
            # Two keys may be one by different names, so only the strongest counts.
            factors = np.ones_like(found.ratios)
            for repeats in self.repeats:
                shared, ratios = repeats.evidence(rows)
                cells = np.ix_(np.array(repeats.columns), shared)
                factors[cells] = np.maximum(factors[cells], ratios)
            found.ratios[:] *= factors
        return found

    @property
    def has_keys(self) -> bool:
        """Whether any column is judged by the other rows that share a key with its own."""
        return bool(self.layout.entities) or any(model.lookups for model in self.columns)

    @cached_property
    def linked(self) -> Bools:
        """Mark each pair of columns of which one predicts the other, or is the other."""
        linked = np.eye(len(self.columns), dtype=np.bool_)
        for model in self.columns:
            linked[model.column, model.predictors] = linked[model.predictors, model.column] = True
        return linked

    def check_against(self, n_categories: Ints) -> None:
        marginals = self.layout.marginals
        require(len(marginals) == len(n_categories), "the cell model's columns")
        for marginal, size in zip(marginals, n_categories.tolist(), strict=True):
            require(not size or (len(marginal.values) == size and not marginal.scale), "a column")
        n_measured = self.layout.n_measured
        require(0 < n_measured <= len(marginals) and n_categories[n_measured:].all(), "the codes")

    def check(self) -> None:
        places = [model.column for model in self.columns]
        require(places == list(range(len(self.layout.marginals))), "the columns' models")
        require(0 < self.n_rows < 1e15, "the number of rows")
        require(set(self.date_parts) <= set(places), "the parts of dates")
        self.screen.check_against(len(places))
        for model in self.columns:
            model.check_against(self.layout)
        for repeats in self.repeats:
            repeats.check_against(len(places))
        for records in self.records:
            records.check_against([len(marginal.values) for marginal in self.layout.marginals])


def _placed(matrix: Floats) -> tuple[Ints, Ints]:
    """Return the rows' distinct hashes, in order, and their `Layout.positions`."""
    hashes, first, copies = np.unique(row_hashes(matrix), return_index=True, return_counts=True)
    return hashes, (first + 1) * (copies == 1)


def _training_context(layout: Layout, matrix: Floats) -> CellRows:
    """Deal a row's copies to successive folds, or a common row would be new to its own model."""
    sample = CellRows(layout, matrix)
    order = np.argsort(sample.hashes, kind="stable")
    copy_number = np.arange(len(order)) - np.searchsorted(
        sample.hashes[order], sample.hashes[order]
    )
    sample.folds[order] = (sample.folds[order] + copy_number) % N_FOLDS
    sample.is_shared = True
    return sample


def _distinct(matrix: Floats) -> Floats:
    """Any formula through many copies of a row would look exact."""
    return matrix[np.sort(np.unique(row_hashes(matrix), return_index=True)[1])]


def _varies(marginal: Marginal) -> bool:
    return marginal.n_known >= 3 and np.count_nonzero(marginal.counts) != 1


def _entity_columns(sample: CellRows, named: Sequence[int]) -> list[int]:
    """Choose those `named`, then the columns of many categories whose histories say most."""
    layout, worth = sample.layout, {}
    numeric = [bool(layout.marginals[at].scale) for at in layout.related]
    for at in layout.related.tolist() if any(numeric) else ():
        marginal = layout.marginals[at]
        size = np.count_nonzero(marginal.counts > 1)
        if marginal.scale or len(marginal.values) * len(numeric) > _MAX_HISTORY:
            continue
        if at in named:
            worth[at] = np.inf
        elif size > _FEW_CATEGORIES:
            means, lines = Entity.fit(sample, at).history(sample).means, sample.powers[1]
            shares = (means * lines).mean(axis=1) ** 2 / ((means * means).mean(axis=1) + 1e-9)
            worth[at] = shares[numeric].max()
    ranked = sorted(worth, key=worth.__getitem__, reverse=True)
    return [at for at in ranked if worth[at] > 0.05][:_MAX_ENTITIES]
