"""Tables of cases and climate, read into a panel."""
