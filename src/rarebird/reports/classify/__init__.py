"""The report of `classify`."""
