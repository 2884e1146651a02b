"""The report and the terminal view of a sweep."""
