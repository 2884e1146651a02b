"""The default forecaster: a quantile average of two pooled regressions."""
