"""Check tables where they enter: their labels, their columns, and what would leak."""
