"""Seeded tables with every kind of column, for the tree's and the network's tests."""

import numpy as np
import polars as pl


def mixed_table(seed, n_rows=150, n_classes=2, blanks=0.0):
    rng = np.random.default_rng(seed)
    smooth, level = rng.normal(size=n_rows).round(2), rng.integers(6, size=n_rows)
    sparse = rng.exponential(size=n_rows).round(1) * (rng.random(n_rows) < 0.3)
    colour, side = rng.integers(4, size=n_rows), rng.random(n_rows) < 0.2
    signal = smooth + level % 2 + 2 * sparse + (colour == 1) - side + rng.normal(size=n_rows) / 2
    y = signal.argsort().argsort() * n_classes // n_rows
    colours = pl.Enum(["red", "green", "unused", "blue", "grey"])
    columns = [
        pl.Series("smooth", smooth),
        pl.Series("level", level),
        pl.Series("sparse", sparse),
        pl.Series("colour", np.array(["red", "green", "blue", "grey"])[colour], colours),
        pl.Series("side", side),
    ]
    return pl.DataFrame([c.set(pl.Series(rng.random(n_rows) < blanks), None) for c in columns]), y


def staircase(n_steps):
    """Return a table whose unpruned tree peels off one step at each level."""
    x = np.arange(30.0 * n_steps)
    return pl.DataFrame({"x": x}), x // 30 % 2
