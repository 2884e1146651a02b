"""The apply job."""
