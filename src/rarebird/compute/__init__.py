"""Data structures and kernels that several methods share."""
