"""Metrics, splits and thresholds."""
