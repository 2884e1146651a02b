"""The report of `export`."""
