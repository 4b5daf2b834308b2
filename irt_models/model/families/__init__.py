"""The response distributions, one to a file; ``base`` says what each provides."""
