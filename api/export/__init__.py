"""A run as a file that stands on its own."""
