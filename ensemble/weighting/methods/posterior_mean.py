"""The softmax averaged over the draws, which hedges where abilities are uncertain."""

import numpy as np

from ensemble.weighting.softmax import Summary, softmax

SEARCH_DRAWS = 400


def _weights(draws: np.ndarray, temperature: float) -> np.ndarray:
    return softmax(draws, temperature).mean(axis=0)


def _thinned(draws: np.ndarray) -> np.ndarray:
    return draws[:: max(len(draws) // SEARCH_DRAWS, 1)]


POSTERIOR_MEAN = Summary(_weights, _thinned)
