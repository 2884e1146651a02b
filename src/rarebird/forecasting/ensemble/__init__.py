"""The default forecaster: a quantile average of a damped trend and two pooled regressions."""
