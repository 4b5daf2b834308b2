"""The samplers, their chain driver and the numerics that they share."""
