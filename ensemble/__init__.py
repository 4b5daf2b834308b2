"""Classifier ensembles, weighted by item response theory and pruned by margin."""

import lazy_loader

# The public names are in __init__.pyi. PyMC and numba take seconds to import, and many
# callers need neither, so each name is imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
