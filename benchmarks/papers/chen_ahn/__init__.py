"""The studies of Chen and Ahn (2019)."""
