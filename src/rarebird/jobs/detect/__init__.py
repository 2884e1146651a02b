"""The detect job."""
