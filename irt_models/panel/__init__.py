"""A panel of voters on items whose true class is unknown, and is summed out."""
