"""What a job learned, the registry of methods, and the model file."""
