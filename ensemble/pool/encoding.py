"""Moved to `ensemble.data`."""
# ruff: noqa: F401

from ensemble.data.encoding import MAX_DENSE_COLUMNS, TableEncoder, stays_sparse
