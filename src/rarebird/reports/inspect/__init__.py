"""How a table was read, on a terminal and as a page."""
