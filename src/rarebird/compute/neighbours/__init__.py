"""Exact nearest neighbours by Euclidean distance."""

from rarebird.compute.neighbours.distinct import RowTable, distinct_rows
from rarebird.compute.neighbours.index import NeighbourIndex, Neighbours

__all__ = ["NeighbourIndex", "Neighbours", "RowTable", "distinct_rows"]
