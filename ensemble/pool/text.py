"""Moved to `ensemble.data`."""
# ruff: noqa: F401

from ensemble.data.text import TextFeatures
