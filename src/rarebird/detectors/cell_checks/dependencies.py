"""Approximate functional dependencies: a provider's number fixes its name, but for slips."""

from dataclasses import dataclass

import numpy as np

from rarebird.core.arrays import Floats, Ints
from rarebird.core.checks import require

_PAIRS = 1_000
_MOST_KEYS, _MOST_COLUMNS = 3, 64
_LEAST_AGREEMENT, _LEAST_KAPPA, _LEAST_PURITY = 0.7, 0.25, 0.85
_LEAST_SUPPORT = 2


@dataclass(frozen=True)
class Dependency:
    """What the column `key` says of another. Values are places in the two columns' lexicons.

    For each value of the key, `fixed` is the value that most of its rows have, or -1, and `support`
    counts those rows. For each value of the other column, `unexplained` is the share of its rows
    that no key accounts for. `purity` is the share of rows that have the value that is fixed.
    `exceptions` counts those that have what another key fixes, which is no misspelling.
    """

    key: str
    fixed: Ints
    support: Ints
    unexplained: Floats
    purity: float
    exceptions: int

    def check(self) -> None:
        require(self.fixed.ndim == self.unexplained.ndim == 1, "a dependency")
        require(self.fixed.shape == self.support.shape and self.exceptions >= 0, "a dependency")
        require(bool((self.fixed < len(self.unexplained)).all()), "a dependency")
        require(bool((self.support[self.fixed >= 0] > 0).all()), "a dependency")
        require(0 < self.purity < 1 and bool((self.unexplained > 0).all()), "a dependency")


def find_dependencies(codes: dict[str, Ints]) -> dict[str, tuple[Dependency, ...]]:
    """Return each column's best keys. A code is a place in a lexicon, -1 if rare, -2 if blank."""
    names = [name for name, column in codes.items() if column.max(initial=-1) > 0]
    # Every pair is screened, so a wide table keeps the columns with the most values.
    names = sorted(names, key=lambda name: -codes[name].max())[:_MOST_COLUMNS]
    found: dict[str, tuple[Dependency, ...]] = {}
    if len(names) < 2:
        return found
    kappas = _kappas(np.column_stack([codes[name].astype(np.int16) for name in names]))
    for name, kappa in zip(names, kappas.T, strict=True):
        best = np.argsort(-kappa, kind="stable")[:_MOST_KEYS]
        keys = [names[at] for at in best if kappa[at] > _LEAST_KAPPA]
        found[name] = tuple(filter(None, (_fit(key, codes[key], codes[name]) for key in keys)))
    return found


def _kappas(codes: np.ndarray) -> Floats:
    """Screen by Cohen's kappa: how far rows that share a key (axis 0) agree in a column (1)."""
    kappas = np.zeros((codes.shape[1],) * 2)
    shuffled = codes[np.random.default_rng(0).permutation(len(codes))[: 20 * _PAIRS]]
    chance = _agreement(shuffled[:-1][:_PAIRS], shuffled[1:][:_PAIRS])
    for at, key in enumerate(shuffled.T):
        order = np.argsort(key, kind="stable")
        pairs = np.flatnonzero((key[order[:-1]] == key[order[1:]]) & (key[order[1:]] >= 0))
        pairs = pairs[:: len(pairs) // _PAIRS + 1]
        agreement = _agreement(shuffled[order[pairs]], shuffled[order[pairs + 1]])
        kappa = (agreement - chance) / np.maximum(1 - chance, 1e-9)
        kappas[at] = np.where(agreement >= _LEAST_AGREEMENT, kappa, 0)
    np.fill_diagonal(kappas, 0)
    return kappas


def _agreement(first: np.ndarray, second: np.ndarray) -> Floats:
    filled = ((first > -2) & (second > -2)).sum(axis=0)
    return np.asarray(((first == second) & (first >= 0)).sum(axis=0) / (filled + 1))


def _fit(name: str, key: Ints, column: Ints) -> Dependency | None:
    n_keys, n_values = int(key.max()) + 1, int(column.max()) + 1
    counts = np.bincount(column[column >= 0], minlength=n_values)
    both = (key >= 0) & (column > -2)
    key, column = key[both], column[both]
    pairs, sizes = np.unique((key * n_values + column)[column >= 0], return_counts=True)
    keys, values = np.divmod(pairs, n_values)
    leads = (sizes >= _LEAST_SUPPORT) & (sizes > 0.6 * np.bincount(key, minlength=n_keys)[keys])
    fixed, support = np.full(n_keys, -1), np.zeros(n_keys, np.int64)
    fixed[keys[leads]], support[keys[leads]] = values[leads], sizes[leads]
    explained = np.bincount(values[leads], sizes[leads], n_values)
    purity = (support.sum() + 1) / (len(key) + 2)
    # Where one value fills the column, any key is pure: it must fix the other values too.
    others = np.flatnonzero(explained)[1:]
    misplaced = np.isin(column, others).sum() - explained[others].sum()
    if purity < _LEAST_PURITY or not len(others) or misplaced > 0.2 * explained[others].sum():
        return None
    unexplained = (counts - explained + 0.5) / (counts + 1)
    exceptions = sizes[~leads & (fixed[keys] >= 0) & (explained[values] > 0)].sum()
    return Dependency(name, fixed, support, unexplained, float(purity), int(exceptions))
