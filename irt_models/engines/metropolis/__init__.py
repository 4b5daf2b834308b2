"""The tuned sampler."""
