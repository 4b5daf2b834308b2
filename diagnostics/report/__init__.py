"""A fit as one HTML page."""

from irt_models.moved import forward

__getattr__ = forward(__name__)
