"""The three jobs in a browser, served on this computer only."""
