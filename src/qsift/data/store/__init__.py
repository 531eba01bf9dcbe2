"""Where datasets come from, and their processed files."""
