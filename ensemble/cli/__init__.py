"""The irt-ensemble command."""

from irt_models.moved import forward

__getattr__ = forward(__name__)
