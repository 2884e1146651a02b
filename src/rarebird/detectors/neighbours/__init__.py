"""What the detectors that judge a row by its nearest neighbours have in common."""
