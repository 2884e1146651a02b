"""Methods that learn a label."""
