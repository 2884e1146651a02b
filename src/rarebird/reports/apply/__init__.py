"""What apply found with a classifier. With a detector it is shown as detect is."""
