"""Evaluation logs as one long table. A format is a file here, and a row in FORMATS."""
