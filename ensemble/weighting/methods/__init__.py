"""One file for each weight method, and their table."""
