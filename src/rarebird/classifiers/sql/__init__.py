"""Classifiers as one SELECT that SQLite, DuckDB and PostgreSQL all run."""
