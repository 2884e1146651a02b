"""Lag regression and classification: one direct model for each horizon."""
