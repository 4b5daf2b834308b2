"""Compiled numerics that the engines share."""
