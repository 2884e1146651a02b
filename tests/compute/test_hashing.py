import numpy as np

from rarebird.compute.hashing import row_hashes, shuffle_keys

ROWS = np.array([[0.0, 1.5], [-2.0, np.nan]])


def test_hashes_are_those_that_stored_models_hold():
    assert row_hashes(ROWS).tolist() == [1047922319797780480, 8621294666949591040]
    assert shuffle_keys(ROWS, np.array([0, 1])).tolist() == [
        14238743166964495367,
        7530975925978625737,
    ]


def test_rows_of_small_whole_numbers_do_not_collide():
    grid = np.indices((12, 12, 12, 12)).reshape(4, -1).T - 5.0
    assert len(np.unique(row_hashes(grid))) == len(grid)
    assert len(np.unique(shuffle_keys(grid, np.zeros(len(grid), dtype=int)))) == len(grid)
