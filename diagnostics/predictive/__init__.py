"""Compare the responses with those that the model would give."""

from irt_models.moved import forward

__getattr__ = forward(__name__)
