"""What is done to rows and labels before a classifier learns from them."""
