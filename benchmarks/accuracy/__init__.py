"""The ensemble beside its rivals, on real tables."""
