"""Make and train the members."""
