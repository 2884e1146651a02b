"""Errors, limits, safe writes, progress and threads."""
