"""Results as people read them: charts, pages and terminal tables."""
