"""Isolation trees: `grow` makes them, splitting `axes` of `projections`, and `forest` scores."""
