"""Outbreak thresholds: how many cases an area may have before it is in excess."""
