"""Moved to `ensemble.data`."""
# ruff: noqa: F401

from ensemble.data.labelled import Labelled, as_features, beside_rows, read_labelled
from ensemble.data.labels import as_labels, sample_names
from ensemble.data.seeds import as_generator
