"""The cell model: what each cell should hold, given the rest of its row, and what went wrong."""
