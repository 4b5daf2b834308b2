"""The samplers, and the rule that stops them. ``table`` lists them."""
