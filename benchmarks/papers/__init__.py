"""The studies of both papers."""
