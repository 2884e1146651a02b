"""Run with `make benchmark`. Each module in `suites/` has `run(bench)`."""
