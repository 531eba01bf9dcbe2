"""Reading, typing, encoding and splitting data."""
