"""Order the members by margin, and keep the best."""

from irt_models.moved import forward

__getattr__ = forward(__name__)
