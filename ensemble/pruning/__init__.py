"""Order the members by margin, and keep the best."""
