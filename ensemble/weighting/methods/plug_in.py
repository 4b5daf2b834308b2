"""The softmax of the mean abilities, as in Chen and Ahn (2019)."""

import numpy as np

from ensemble.weighting.softmax import Summary, softmax


def _mean(draws: np.ndarray) -> np.ndarray:
    # Divided first, so that the sum cannot overflow.
    return (draws / len(draws)).sum(axis=0, keepdims=True)


def _weights(draws: np.ndarray, temperature: float) -> np.ndarray:
    return softmax(_mean(draws)[0], temperature)


PLUG_IN = Summary(_weights, _mean)
