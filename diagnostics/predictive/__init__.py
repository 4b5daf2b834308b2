"""Compare the responses with those that the model would give."""
