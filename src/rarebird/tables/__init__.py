"""Files to typed frames, and frames to arrays."""
