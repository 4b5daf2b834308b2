"""Measure newcomers against a fitted set of items."""

from irt_models.moved import forward

__getattr__ = forward(__name__)
