"""Methods that predict counts by area and period."""
