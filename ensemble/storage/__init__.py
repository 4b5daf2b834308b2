"""Save and load fitted ensembles."""

from irt_models.moved import forward

__getattr__ = forward(__name__)
