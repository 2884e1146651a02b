"""What detect found."""
