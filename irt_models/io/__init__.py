"""Bytes into a table and back. Nothing here knows of responses."""
