"""Reading, scoring and writing a chunk at a time, on this computer or on a cluster."""
