"""What ``train`` does: hold rows out, fit with and without pruning, and score."""
