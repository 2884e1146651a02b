"""The inspect job."""
