"""Methods that score how unusual a row is."""
